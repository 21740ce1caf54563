"""The file beside the output that makes a run resumable: the outlines so far, and which files are our own work."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ls_backend.convert.work import Outline, Target
from polysnap import Polygon, PolysnapError
from polysnap.io.atomic import replacing

FORMAT_VERSION = 1
TABLES = """
    CREATE TABLE IF NOT EXISTS outlines (key BLOB PRIMARY KEY, outline TEXT);
    CREATE TABLE IF NOT EXISTS written (digest BLOB PRIMARY KEY);
"""


def journal_path(out: Path) -> Path:
    return Path(f"{out.resolve()}.resume")


@contextmanager
def open_journal(out: Path, model: str) -> Iterator["Journal"]:
    path = journal_path(out)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")  # Held from the first write, so one run at a time.
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version not in (0, FORMAT_VERSION):
                raise PolysnapError(f"{path} has format {version}; this release reads {FORMAT_VERSION}. Delete it.")
            database.executescript(f"PRAGMA user_version = {FORMAT_VERSION}; {TABLES}")
            yield Journal(database, model)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise PolysnapError(f"Another `polysnap convert` is writing {out}.") from None
        raise PolysnapError(f"{path}, which records the progress, cannot be used: {error}.") from None
    except OSError as error:
        raise PolysnapError(f"{error.filename or out}: {error.strerror or error}.") from None


class Journal:
    def __init__(self, database: sqlite3.Connection, model: str) -> None:
        self._database, self._model = database, model

    def key(self, target: Target) -> bytes:
        """Of all that the answer depends on, so that a changed box, picture or model is outlined again."""
        picture = target.picture
        files = [_stamp(Path(file)) for file in (picture.image, picture.depth) if file]
        return hashlib.sha256(repr((files, target.box, target.method, self._model)).encode()).digest()

    def get(self, key: bytes) -> Outline | None:
        row = self._database.execute("SELECT outline FROM outlines WHERE key = ?", [key]).fetchone()
        if row is None:
            return None
        rings, score, (width, height) = json.loads(row[0])
        return Outline([Polygon(ring, score) for ring in rings], (width, height))

    def keep(self, outlines: dict[bytes, Outline]) -> None:
        rows = [
            (key, json.dumps([[part.points.tolist() for part in outline.parts], outline.score, outline.size]))
            for key, outline in outlines.items()
        ]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO outlines VALUES (?, ?)", rows)

    def check_replaceable(self, path: Path) -> None:
        """Only what an earlier run wrote, and nobody has changed since, may be replaced."""
        if path.exists() and path.stat().st_size:
            is_ours = self._database.execute("SELECT 1 FROM written WHERE digest = ?", [_digest(path)]).fetchone()
            if not is_ours:
                raise PolysnapError(f"{path} exists, and is not as a run left it. Move it, or choose another --out.")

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


def _stamp(file: Path) -> tuple[object, ...]:
    try:
        status = file.stat()
    except (OSError, ValueError):  # The worker that reads it says what is wrong.
        return (file,)
    return file.resolve(), status.st_size, status.st_mtime_ns


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
