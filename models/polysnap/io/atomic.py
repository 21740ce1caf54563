"""Writes that neither a reader nor `kill -9` can find half done."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yields a path to write to, which then takes the place of `target`. After a failure, `target` is as it was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # Not the target's own name with a suffix, which might be too long for the file system.
    partial = target.with_name(".polysnap-" + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16])
    partial.unlink(missing_ok=True)
    try:
        yield partial
        move_into_place(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def move_into_place(source: Path, target: Path) -> None:
    """In one step, and on the disk before whatever is written next."""
    _sync(source)
    source.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    if os.name == "posix":  # Windows cannot sync a folder, nor a file that is open only for reading.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
