"""Which depth file belongs to which photo."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

DEPTH_WORDS = {"d", "depth", "depths", "disp", "disparity"}
COLOUR_WORDS = {"r", "rgb", "color", "colour", "image", "images", "img", "photo"}
PHOTO_SUFFIXES = {".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"}
DEPTH_SUFFIXES = {".exr", ".jpeg", ".jpg", ".npy", ".npz", ".pfm", ".pgm", ".png", ".tif", ".tiff"}
SYSTEM_FILES = {"thumbs.db", "desktop.ini"}

Key = tuple[str, ...]


@dataclass(frozen=True)
class Pair:
    photo: Path
    depth: Path


def pair_files(colour: Path, depth: Path) -> tuple[list[Pair], dict[Path, str]]:
    """The pairs, and the reason why each other file is left over. Both folders are absolute.

    `a/Frame_007-color.jpg` goes with `a/frame-7.depth.png`: case, punctuation, leading zeros and the words that only
    tell colour from depth do not count.
    """
    photos: dict[Key, list[Path]] = defaultdict(list)
    depths: dict[Key, list[Path]] = defaultdict(list)
    left_over, depth_words = {}, {}
    for path in sorted({*_files(colour), *_files(depth)}):
        folder = max((each for each in (colour, depth) if path.is_relative_to(each)), key=lambda each: len(each.parts))
        name = normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())  # macOS stores accents apart.
        words = re.findall(r"\d+|[^\W\d_]+", name.casefold())
        suffix = path.suffix.lower()
        depth_words[path] = sum(word in DEPTH_WORDS for word in words)
        is_depth = folder == depth
        if colour == depth:
            is_depth = depth_words[path] > 0 or suffix not in PHOTO_SUFFIXES
        if suffix in (DEPTH_SUFFIXES if is_depth else PHOTO_SUFFIXES):
            key = tuple(word.lstrip("0") for word in words if word not in DEPTH_WORDS | COLOUR_WORDS)
            (depths if is_depth else photos)[key].append(path)
        else:
            left_over[path] = "It is not a photo or a depth file."

    pairs = []
    for key in {**photos, **depths}:
        if colour == depth and not photos[key] and len(depths[key]) == 2:
            # A depth word that both names have, such as the d of 3f2d91.jpg, tells nothing.
            plain, marked = sorted(depths[key], key=depth_words.__getitem__)
            if plain.suffix.lower() in PHOTO_SUFFIXES and depth_words[plain] < depth_words[marked]:
                photos[key], depths[key] = [plain], [marked]
        if len(photos[key]) == len(depths[key]) == 1:
            pairs.append(Pair(photos[key][0], depths[key][0]))
        elif photos[key] and depths[key]:
            names = ", ".join(path.name for path in photos[key] + depths[key])
            left_over |= dict.fromkeys(photos[key] + depths[key], f"More than two files match: {names}.")
        else:
            left_over |= dict.fromkeys(photos[key], "No depth file has its name.")
            left_over |= dict.fromkeys(depths[key], "No photo has its name.")
    return pairs, left_over


def _files(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and path.name.lower() not in SYSTEM_FILES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
