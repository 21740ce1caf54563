"""The files of a data set's folder."""

from collections.abc import Iterator
from pathlib import Path

from polysnap import PolysnapError
from polysnap.io.pictures import ENDINGS, UNREAD_ENDINGS

IMAGE_ENDINGS = ENDINGS | UNREAD_ENDINGS
CACHE_ENDING = ".cache"
"""Ultralytics' caches of the labels."""


def files_in(folder: Path, visited: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Without hidden files and caches. Links are followed, unless they lead back to or above a `visited` folder."""
    if any(each.is_relative_to(folder.resolve()) for each in visited):
        return
    try:
        entries = sorted(each for each in folder.iterdir() if each.name[0] != "." and each.suffix != CACHE_ENDING)
    except OSError as error:
        raise PolysnapError(f"{folder} cannot be read: {error.strerror}.") from None
    yield from filter(Path.is_file, entries)
    for inner in filter(Path.is_dir, entries):
        yield from files_in(inner, (*visited, folder.resolve()))
