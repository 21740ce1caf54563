"""Photos at each size, with two objects on each. Positions are in percent."""

from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from ls_backend.demo.projects import sample
from polysnap.io.pictures import decode_picture
from support.wire import encoded

SIZES = {"0.3": (640, 480), "2": (1632, 1224), "12": (4000, 3000), "48": (8000, 6000)}
"""By megapixels."""
DEPTH_SIZE = 640, 480  # A sensor's depth stays small, however large the photo.
GRAIN, GRAIN_TILE, JPEG_QUALITY = 5, 512, 94  # About 4 MB at 12 megapixels, as from a phone.
PHOTO_ENDINGS = (".jpg", ".jpeg", ".png", ".webp")

# (left, top, right, bottom)
OBJECTS = {
    "coffee.png": [(28, 5, 69, 72), (53, 16, 72, 82)],
    "astronaut.png": [(54, 66, 99, 99), (29, 5, 58, 38)],
    "chelsea.png": [(30, 28, 46, 50), (50, 72, 66, 90)],
}
DEPTH_OBJECTS = [(15, 38, 41, 78), (68, 52, 93, 91)]
UNKNOWN_OBJECTS = [(30, 25, 70, 75), (10, 55, 30, 85)]

_copies = count()


@dataclass(frozen=True)
class Photo:
    name: str
    size: tuple[int, int]
    objects: list[tuple[float, float, float, float]]
    jpeg: bytes
    depth_png: bytes | None = None

    def unseen(self):
        """Bytes after a JPEG's end make it a new file to every cache, at no cost."""
        number = next(_copies)
        return replace(self, name=f"{self.name}-{number}", jpeg=self.jpeg + str(number).encode())


@dataclass(frozen=True)
class Plan:
    sizes: list[str]
    repeats: int
    folder: Path | None

    def runs(self, share=1.0, with_depth=False):
        """(column, photo), with the sizes by turns, so that a change in the machine's load falls on all alike."""
        for repeat in range(max(1, round(share * self.repeats))):
            for megapixels in self.sizes:
                yield f"{megapixels} MP", self.photo(megapixels, repeat, with_depth)

    def photo(self, megapixels, number=0, with_depth=False):
        choices = photos(megapixels, self.folder, with_depth)
        return choices[number % len(choices)]


@cache
def photos(megapixels, folder, with_depth):
    """Every size shows the same scenes, so that only the size differs. A folder's photos stand in for colour alone."""
    size = SIZES[megapixels]
    if with_depth:
        return [Photo("depth", size, DEPTH_OBJECTS, enlarged(sample("motorcycle_left.png")[1], size), _depth_png())]
    if folder:
        files = [file.read_bytes() for file in photo_files(folder)]
        return [Photo("own", size, UNKNOWN_OBJECTS, enlarged(file, size)) for file in files]
    return [Photo("sample", size, objects, enlarged(sample(name)[1], size)) for name, objects in OBJECTS.items()]


def photo_files(folder, most=12):
    return sorted(file for file in Path(folder).glob("*") if file.suffix.lower() in PHOTO_ENDINGS)[:most]


def enlarged(content, size):
    rgb = cv2.resize(decode_picture(content), size, interpolation=cv2.INTER_CUBIC)
    tile = np.random.default_rng(0).normal(0, GRAIN, (GRAIN_TILE, GRAIN_TILE, 3)).round().astype(np.int8)
    grain = np.pad(tile, [(0, size[1]), (0, size[0]), (0, 0)], mode="wrap")[: size[1], : size[0]]
    return encoded(cv2.add(rgb, grain, dtype=cv2.CV_8U), "JPEG", quality=JPEG_QUALITY)


def _depth_png():
    (disparity,) = np.load(BytesIO(sample("motorcycle_disp.npz")[1])).values()
    millimetres = np.nan_to_num(100_000 / disparity).astype(np.uint16)
    return encoded(cv2.resize(millimetres, DEPTH_SIZE, interpolation=cv2.INTER_NEAREST))
