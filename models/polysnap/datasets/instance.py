"""One outlined object, whatever file it came from."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_masks

from polysnap.errors import PolysnapError, naming
from polysnap.io import pictures
from polysnap.shapes import Points

HELD_OUT_SHARE = 0.06


@dataclass(frozen=True)
class Instance:
    image: Path
    rle: Any
    """COCO's compressed run-length mask, on the upright image."""
    category: str
    rings: tuple[Points, ...] = field(default=(), compare=False)
    """The polygons as they were drawn. An object that came as a mask has none."""
    held_out: bool | None = None
    """Set where the data set has a validation split of its own."""
    depth: Path | None = None
    source: str = ""
    """Where people find it, such as "task 7", if the image's name does not tell."""
    is_uncorrected: bool = False
    """Whether a model drew it, and nobody is known to have changed it."""

    @property
    def size(self) -> tuple[int, int]:
        """The image's (width, height)."""
        return self.rle["size"][1], self.rle["size"][0]

    @property
    def area(self) -> int:
        return int(coco_masks.area(self.rle))

    @property
    def is_precise(self) -> bool:
        """Drawn polygons cut the true edge short, and a model's masks only come near it."""
        return not self.rings and not self.is_uncorrected

    @property
    def is_held_out(self) -> bool:
        """By file name, so that an image which two sets share is on the same side in both."""
        if self.held_out is not None:
            return self.held_out
        return zlib.crc32(self.image.name.encode()) % 1000 < 1000 * HELD_OUT_SHARE

    def rgb(self) -> NDArray[np.uint8]:
        with naming(self.image):
            rgb = pictures.decode_picture(self.image.read_bytes())
        check_size(self.image, (rgb.shape[1], rgb.shape[0]), self.size)
        return rgb

    def mask(self) -> NDArray[np.bool_]:
        return np.ascontiguousarray(coco_masks.decode(self.rle), dtype=np.bool_)


def rings_to_rle(rings: Sequence[Points], size: tuple[int, int]) -> Any:
    """The rings' union, on an image of (width, height)."""
    return coco_masks.merge(coco_masks.frPyObjects([ring.ravel().tolist() for ring in rings], size[1], size[0]))


def picture_header(image: Path) -> pictures.Header:
    with naming(image), image.open("rb") as file:
        return pictures.read_header(file)


def check_size(image: Path, found: tuple[int, int], outlined: tuple[int, int]) -> None:
    if found != outlined:
        raise PolysnapError(
            f"{image} is {found[0]} x {found[1]} pixels, but its outlines are for {outlined[0]} x {outlined[1]}."
        )
