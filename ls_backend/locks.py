"""File locks, which even `kill -9` gives up."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from polysnap import PolysnapError


def try_lock(path: Path, seconds: float) -> TextIO | None:
    """The open file, locked until every process that has it closes it or dies. None if another holds it too long."""
    file = path.open("a+", encoding="utf-8", errors="replace")
    deadline = time.monotonic() + seconds
    while not _took_lock(file, exclusive=True):
        if time.monotonic() >= deadline:
            file.close()
            return None
        time.sleep(0.05)
    return file


def lock_holder(path: Path) -> str | None:
    """What the holder of a lock wrote into it, or None if it is free."""
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return None if _took_lock(file, exclusive=False) else file.read()
    except FileNotFoundError:
        return None


def _took_lock(file: TextIO, exclusive: bool) -> bool:
    import fcntl  # Windows lacks it, and commands that only read the store need no lock.

    try:
        fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def using_folder(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PolysnapError(f"Cannot use {error.filename or folder}: {error.strerror}. See POLYSNAP_MODELS.") from None
