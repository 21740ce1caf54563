"""Finds an image whose name was written by another tool, or on another machine."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

# Label Studio puts eight hexadecimal digits before an upload's name, and before a file that its export fetched.
_UPLOADED, _FETCHED = re.compile(r"^[0-9a-f]{8}-"), re.compile(r"^[0-9a-f]{8}__")


class ImageFinder:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, name: str) -> Path | None:
        """By the longest end of a path or a link that is in one of the folders. It never leads out of them."""
        places = (self._follow(folder, ending) for ending in _endings(name) for folder in self._folders)
        return next((place for place in places if place and os.path.isfile(place)), None)  # noqa: PTH113, never raises

    def _follow(self, place: Path, parts: list[str]) -> Path | None:
        """Case, accents' encoding and percent signs do not count, unless they tell two files apart."""
        for part in parts:
            alike = self._listing(place).get(_folded(part), [])
            if part not in alike and len(alike) != 1:
                return None
            place /= part if part in alike else alike[0]
        return place

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with suppress(OSError, ValueError):
                for file in folder.iterdir():
                    for key in {_folded(file.name), _FETCHED.sub("", _folded(file.name))}:
                        listing.setdefault(key, []).append(file.name)
        return self._listings[folder]


def path_in(link: str) -> str:
    """Label Studio's links to local files and to uploads in a bucket have the path in the query."""
    if in_query := re.search(r"/\?(?:d|filepath)=([^&]*)", link):
        link = unquote(in_query[1])
    elif re.match(r"[\w-]+://|/data/", link):
        link = link.partition("?")[0]
    return link.replace("\\", "/")


def _endings(name: str) -> Iterator[list[str]]:
    parts = [part for part in path_in(name).split("/") if part not in ("", ".", "..")]
    yield from (parts[start:] for start in range(len(parts)))
    if parts and ("upload" in parts or not parts[-1][:8].isdigit()):  # Or it may be a date.
        yield [_UPLOADED.sub("", parts[-1])]


def _folded(name: str) -> str:
    return normalize("NFC", unquote(name)).casefold().strip()
