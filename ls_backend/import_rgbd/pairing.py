"""Which depth file belongs to which photo."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ls_backend.import_rgbd.realsense import RAW, metadata_of
from polysnap.io.pictures import ENDINGS, UNREAD_ENDINGS

DEPTH_WORDS = {"d", "depth", "depths", "disp", "disparity"}
COLOUR_WORDS = {"r", "rgb", "color", "colour", "image", "images", "img", "photo", "left"}
"""A stereo camera's depth is registered to its left picture."""
PHOTO_SUFFIXES = (ENDINGS | UNREAD_ENDINGS) - {".pgm"}
DEPTH_SUFFIXES = {".exr", ".jpeg", ".jpg", ".npy", ".npz", ".pfm", ".pgm", ".png", RAW, ".tif", ".tiff"}
SYSTEM_FILES = {"thumbs.db", "desktop.ini"}
MOST_SECONDS_APART = 0.05
"""Half a frame at ten frames a second."""
_UNIX_TIME = re.compile(r"(?<!\d)([12]\d{9})\.?(\d+)")  # In seconds with a fraction, or in any finer unit.

Key = tuple[str, ...]


@dataclass(frozen=True)
class Pair:
    photo: Path
    depth: Path


@dataclass(frozen=True)
class _File:
    path: Path
    folder: Key
    stem: Key
    depth_words: int

    @classmethod
    def of(cls, path: Path, top: Path) -> "_File":
        folder, stem = (_words(each) for each in (path.parent.relative_to(top).as_posix(), path.stem))
        return cls(path, _key(folder), _key(stem), sum(word in DEPTH_WORDS for word in folder + stem))

    @property
    def time(self) -> float | None:
        found = _UNIX_TIME.search(self.path.stem)
        return float(f"{found[1]}.{found[2]}") if found else None

    def numbered(self) -> tuple[Key, str | None]:
        """Its name without the frame's number, which is the last, and that number."""
        last = max((index for index, word in enumerate(self.stem) if word.isdigit()), default=None)
        return (self.stem, None) if last is None else (self.stem[:last] + self.stem[last + 1 :], self.stem[last])


def pair_files(colour: Path, depth: Path) -> tuple[list[Pair], dict[Path, str]]:
    """The pairs, and the reason why each other file is left over. Both folders are absolute.

    `a/Frame_007-color.jpg` goes with `a/frame-7.depth.png`: case, punctuation, leading zeros and the words that only
    tell colour from depth do not count. Files that are left then pair by their time, or by their number.
    """
    photos, depths, left_over = _sorted_out(colour, depth)
    pairs = []
    unpaired: dict[Key, tuple[list[_File], list[_File]]] = defaultdict(lambda: ([], []))
    for key in {**photos, **depths}:
        if colour == depth and not photos[key] and len(depths[key]) == 2:
            # A depth word that both names have, such as the d of 3f2d91.jpg, tells nothing.
            plain, marked = sorted(depths[key], key=lambda file: file.depth_words)
            if plain.path.suffix.lower() in PHOTO_SUFFIXES and plain.depth_words < marked.depth_words:
                photos[key], depths[key] = [plain], [marked]
        paths = [file.path for file in photos[key] + depths[key]]
        if len(photos[key]) == len(depths[key]) == 1:
            pairs.append((photos[key][0], depths[key][0]))
        elif photos[key] and depths[key]:
            left_over |= dict.fromkeys(paths, f"More than two files match: {', '.join(each.name for each in paths)}.")
        else:
            left_over |= dict.fromkeys(paths, f"No {'depth file' if photos[key] else 'photo'} has its name.")
            for file in photos[key] + depths[key]:
                unpaired[file.folder][bool(depths[key])].append(file)
    named_alike = {photo.folder for photo, _ in pairs}
    for folder, (its_photos, its_depths) in unpaired.items():
        if any(file.time for file in its_photos):
            pairs += _by_time(*([file for file in files if file.time] for files in (its_photos, its_depths)))
        elif folder not in named_alike:
            pairs += _by_number(its_photos, its_depths)
    paired = {file.path for pair in pairs for file in pair}
    left_over = {path: reason for path, reason in left_over.items() if path not in paired}
    return sorted((Pair(photo.path, depth.path) for photo, depth in pairs), key=lambda pair: pair.photo), left_over


def _sorted_out(colour: Path, depth: Path) -> tuple[dict[Key, list[_File]], dict[Key, list[_File]], dict[Path, str]]:
    photos: dict[Key, list[_File]] = defaultdict(list)
    depths: dict[Key, list[_File]] = defaultdict(list)
    paths, left_over = {*_files(colour), *_files(depth)}, {}
    for path in sorted(paths - {metadata_of(each) for each in paths}):
        top = max((each for each in (colour, depth) if path.is_relative_to(each)), key=lambda each: len(each.parts))
        file, suffix = _File.of(path, top), path.suffix.lower()
        is_depth = top == depth
        if colour == depth:
            is_depth = file.depth_words > 0 or suffix not in (*PHOTO_SUFFIXES, RAW)
        if is_depth and suffix == ".png" and path.with_suffix(RAW) in paths:
            left_over[path] = "It only shows the depth that the .raw file holds."
        elif suffix in (DEPTH_SUFFIXES if is_depth else PHOTO_SUFFIXES):
            (depths if is_depth else photos)[file.folder + file.stem].append(file)
        else:
            left_over[path] = "It is not a photo or a depth file."
    return photos, depths, left_over


def _by_time(photos: list[_File], depths: list[_File]) -> Iterator[tuple[_File, _File]]:
    """Those that are each other's nearest."""
    photo_times, depth_times = (np.array([file.time for file in files]) for files in (photos, depths))
    for index, time in enumerate(photo_times if depths else ()):
        nearest = int(np.abs(depth_times - time).argmin())
        apart = np.abs(photo_times - depth_times[nearest])
        if apart.argmin() == index and apart[index] <= MOST_SECONDS_APART:
            yield photos[index], depths[nearest]


def _by_number(photos: list[_File], depths: list[_File]) -> Iterator[tuple[_File, _File]]:
    """Only if each side is one series. Otherwise the words tell series apart, as in cat_1 and dog_1."""
    sides = [{file.numbered(): file for file in files} for files in (photos, depths)]
    series = [{name for name, number in side if number} for side in sides]
    if len(series[0]) == len(series[1]) == 1 and list(map(len, sides)) == [len(photos), len(depths)]:
        by_number = {number: file for (_, number), file in sides[1].items() if number}
        yield from ((file, by_number[number]) for (_, number), file in sides[0].items() if number in by_number)


def _words(name: str) -> list[str]:
    """A time is one word, since the zeros after its point do count."""
    plain = _UNIX_TIME.sub(r"\1\2", normalize("NFC", name).casefold())  # macOS stores accents apart.
    return re.findall(r"\d+|[^\W\d_]+", plain)


def _key(words: list[str]) -> Key:
    return tuple(word.lstrip("0") or "0" for word in words if word not in DEPTH_WORDS | COLOUR_WORDS)


def _files(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.name.lower() not in SYSTEM_FILES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
