"""An output folder that mirrors the input, and goes on doing so when the input changes."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ls_backend.bulk.folders import CACHE_ENDING, IMAGE_ENDINGS, files_in
from ls_backend.bulk.journal import Journal, journal_path
from ls_backend.bulk.report import Report
from polysnap import PolysnapError
from polysnap.io.atomic import replacing


@dataclass(frozen=True)
class Twin:
    """Paths are absolute."""

    out: Path
    mirrored: dict[Path, Path]
    """Each folder or file of the input, and its place inside `out`."""
    _wanted: set[Path] = field(default_factory=set)

    def check(self) -> None:
        out = self.out.resolve()
        for source in self.mirrored:
            if source.resolve().is_relative_to(out) or out.is_relative_to(source.resolve()):
                raise PolysnapError(f"{out} and {source} lie one inside the other. Give --out a folder beside it.")
        if out.is_file() or (out.is_dir() and any(out.iterdir()) and not journal_path(out).exists()):
            raise PolysnapError(f"{self.out} exists. Give --out a new folder's name.")

    def files(self) -> Iterator[Path]:
        for source in self.mirrored:
            if not any(parent in self.mirrored for parent in source.parents):
                yield from files_in(source, (self.out.resolve(),)) if source.is_dir() else [source] * source.exists()

    def place(self, source: Path) -> Path | None:
        top = next((each for each in (*reversed(source.parents), source) if each in self.mirrored), None)
        return top and self.out / self.mirrored[top] / source.relative_to(top)

    def claim(self, source: Path) -> Path:
        """The place of a file that this run accounts for."""
        place = self.place(source)
        assert place
        self._wanted.add(place)
        return place

    def copy(self, source: Path, journal: Journal) -> None:
        place, is_image = self.claim(source), source.suffix.lower() in IMAGE_ENDINGS
        if place.exists() and journal.was_copied(place, like=source):
            return
        if not (place.exists() and filecmp.cmp(source, place)):
            if not (is_image or journal.was_copied(place, like=place)):
                journal.check_replaceable(place)
            with replacing(place) as new:
                if not (is_image and _link(source, new)):
                    shutil.copy2(source, new)
        journal.note_copy(place)

    def remove_stale(self, journal: Journal, report: Report) -> None:
        """What an earlier run wrote for a file that is gone. What people put there or changed stays."""
        for file in (Path(folder, name) for folder, _, names in os.walk(self.out) for name in names):
            if file in self._wanted:
                continue
            is_image = file.suffix.lower() in IMAGE_ENDINGS
            is_copy = journal.was_copied(file, like=None if is_image else file)  # A hard link changes with the input.
            if is_copy or file.suffix == CACHE_ENDING or journal.is_written(file):
                file.unlink()
            elif is_image or "labels" in file.relative_to(self.out).parts:
                report.say(f"{file} stays, though the input has no such file: it is not as a run left it.")


def _link(source: Path, new: Path) -> bool:
    """A hard link takes no room, and outlives the input. Not every disk has them."""
    try:
        new.hardlink_to(source.resolve())
    except OSError:
        return False
    return True
