"""The file beside the output that makes a run resumable: the outlines so far, and which files are our own work."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from polysnap import PolysnapError
from polysnap.io.atomic import replacing

FORMAT_VERSION = 1
TABLES = """
    CREATE TABLE IF NOT EXISTS outlines (key BLOB PRIMARY KEY, outline TEXT);
    CREATE TABLE IF NOT EXISTS written (digest BLOB PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS copies (name BLOB PRIMARY KEY, stamp TEXT);
"""


def journal_path(out: Path) -> Path:
    return Path(f"{out.resolve()}.resume")


@contextmanager
def open_journal(out: Path, model: str, command: str = "convert") -> Iterator["Journal"]:
    path = journal_path(out)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")  # Held from the first write, so one run at a time.
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version not in (0, FORMAT_VERSION):
                raise PolysnapError(f"{path} has format {version}; this release reads {FORMAT_VERSION}. Delete it.")
            database.executescript(f"PRAGMA user_version = {FORMAT_VERSION}; {TABLES}")
            yield Journal(database, model, out.absolute())
            database.commit()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise PolysnapError(f"Another `polysnap {command}` is writing {out}.") from None
        raise PolysnapError(f"{path}, which records the progress, cannot be used: {error}.") from None
    except OSError as error:
        raise PolysnapError(f"{error.filename or out}: {error.strerror or error}.") from None


class Journal:
    def __init__(self, database: sqlite3.Connection, model: str, out: Path) -> None:
        self._database, self._model, self._out = database, model, out

    def key(self, files: Iterable[Path | str | None], *rest: object) -> "hashlib._Hash":
        """From all that an answer depends on: the files as they are now, the rest, and the model."""
        return hashlib.sha256(repr(([_identity(Path(file)) for file in files if file], *rest, self._model)).encode())

    def get(self, key: bytes) -> Any:
        """What was kept under the key, or None."""
        row = self._database.execute("SELECT outline FROM outlines WHERE key = ?", [key]).fetchone()
        return None if row is None else json.loads(row[0])

    def keep(self, answers: Mapping[bytes, Any]) -> None:
        rows = [(key, json.dumps(answer)) for key, answer in answers.items()]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO outlines VALUES (?, ?)", rows)

    def is_written(self, path: Path) -> bool:
        """Whether an earlier run wrote it, and nobody has changed it since."""
        return path.is_file() and self._knows(_digest(path))

    def note_copy(self, path: Path) -> None:
        self._database.execute("INSERT OR REPLACE INTO copies VALUES (?, ?)", [self._name(path), repr(_stamp(path))])

    def was_copied(self, path: Path, like: Path | None = None) -> bool:
        """Whether an earlier run put a copy there, and if asked, one with the size and time that `like` has now."""
        row = self._database.execute("SELECT stamp FROM copies WHERE name = ?", [self._name(path)]).fetchone()
        return bool(row) and (like is None or row[0] == repr(_stamp(like)))

    def check_replaceable(self, path: Path) -> None:
        if path.exists() and path.stat().st_size and not self.is_written(path):
            raise PolysnapError(f"{path} exists, and is not as a run left it. Move it, or choose another --out.")

    def update(self, path: Path, content: bytes) -> None:
        """As `write`, but people's changes to the file are no obstacle while there is nothing new to put in it."""
        if not (path.exists() and self._knows(hashlib.sha256(content).digest()) and not self.is_written(path)):
            self.write(path, [content])

    def write(self, path: Path, pieces: Iterable[bytes]) -> None:
        """In one step, so that nobody meets half a file."""
        self.check_replaceable(path)
        with replacing(path) as partial:
            with partial.open("wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            with self._database:
                self._database.execute("INSERT OR IGNORE INTO written VALUES (?)", [_digest(partial)])

    def _knows(self, digest: bytes) -> bool:
        return bool(self._database.execute("SELECT 1 FROM written WHERE digest = ?", [digest]).fetchone())

    def _name(self, path: Path) -> bytes:
        return os.fsencode(path.relative_to(self._out))


def _identity(file: Path) -> tuple[object, ...]:
    stamp = _stamp(file)
    return (file.resolve(), *stamp) if stamp else (file,)


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        status = file.stat()
    except (OSError, ValueError):  # The worker that reads it says what is wrong.
        return ()
    return status.st_size, status.st_mtime_ns


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
