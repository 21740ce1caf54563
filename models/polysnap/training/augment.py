"""Random changes to a photo and its mask."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from polysnap.geometry.crops import Crop

Image = NDArray[np.uint8]


@dataclass(frozen=True)
class Motion:
    """A flip, turn and stretch of a picture, into one of `size` (width, height). `matrix` is (2, 3)."""

    matrix: NDArray[np.float64]
    size: tuple[int, int]

    @staticmethod
    def random(shape: tuple[int, ...], random: Generator) -> "Motion":
        linear = np.diag([random.choice([-1.0, 1.0]), 1])
        if random.random() < 0.12:
            linear = np.linalg.matrix_power(np.array([[0, 1], [-1, 0]]), int(random.integers(1, 4))) @ linear
        if random.random() < 0.4:
            linear = np.diag(np.exp(random.uniform(-0.2, 0.2, 2)) * random.uniform(0.6, 1)) @ linear
        size = np.ceil(np.abs(linear) @ shape[::-1])
        if random.random() < 0.25:
            linear = np.asarray(cv2.getRotationMatrix2D((0, 0), random.uniform(-20, 20), 1))[:, :2] @ linear
        shift = (size - 1) / 2 - linear @ (np.array(shape[::-1]) - 1) / 2
        return Motion(np.column_stack([linear, shift]), (int(size[0]), int(size[1])))

    def applied(self, image: Image, window: Crop | None = None) -> Image:
        window = window or Crop(0, 0, *self.size)
        matrix = self.matrix - np.array([[0, 0, window.left], [0, 0, window.top]])
        return np.asarray(cv2.warpAffine(image, matrix, (window.width, window.height)), np.uint8)


def displaced(values: NDArray[Any], shifts: NDArray[np.float64]) -> NDArray[Any]:
    """Warped smoothly, by a coarse grid of shifts (rows, columns, 2)."""
    places = np.moveaxis(np.indices(values.shape, np.float32)[::-1], 0, -1)
    field = cv2.resize(shifts.astype(np.float32), values.shape[::-1], interpolation=cv2.INTER_CUBIC)
    x, y = np.moveaxis(places + field, -1, 0)
    return cv2.remap(values, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def recoloured(rgb: Image, random: Generator) -> Image:
    if random.random() < 0.3:
        return rgb
    saturation = 0 if random.random() < 0.08 else random.uniform(0.6, 1.4)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(random.normal(0, 0.07, (3, 1)))
    if random.random() < 0.15:
        mixing = random.permutation(mixing)
    curve = 255 * random.uniform(0.75, 1.2) * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.2))
    return np.asarray(cv2.LUT(cv2.transform(rgb, mixing), curve.clip(0, 255).astype(np.uint8)))
