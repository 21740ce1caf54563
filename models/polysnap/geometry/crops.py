"""The window of a frame that the networks look at."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from polysnap.shapes import Points

GRID = 128
"""Cells across a crop's mask logits."""

CONTEXT, CONTEXT_PIXELS = 1.2, 12
SCALES_PER_OCTAVE, POSITIONS_PER_SIDE = 3, 8


def cells_at(unit: Points) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows and columns of the grid that hold these points, or are nearest to them."""
    columns, rows = (unit * GRID).astype(np.int64).clip(0, GRID - 1).T
    return rows, columns


@dataclass(frozen=True)
class Crop:
    """In pixels. Its *unit* coordinates run from 0 to 1 across it."""

    left: int
    top: int
    width: int
    height: int

    @staticmethod
    def around(points: Points, frame_size: tuple[int, int]) -> "Crop":
        """Snapped to a lattice of scales and positions, so that a box and its corrections mostly share one encoding."""
        low, high = np.clip([points.min(0), points.max(0)], 0, frame_size)
        wanted = CONTEXT * (high - low).max() + CONTEXT_PIXELS
        side = 2 ** (math.ceil(SCALES_PER_OCTAVE * math.log2(wanted)) / SCALES_PER_OCTAVE)
        step = side / POSITIONS_PER_SIDE
        size = np.minimum(round(side), frame_size)
        corner = np.clip(np.round((low + high) / 2 / step) * step - side / 2, 0, frame_size - size).round()
        return Crop(*map(int, corner), *map(int, size))

    @staticmethod
    def spanning(points: Points) -> "Crop":
        """The whole pixels that hold these points."""
        low, high = np.floor(points.min(0) + 1e-6), np.ceil(points.max(0) - 1e-6)
        return Crop(*map(int, low), *map(int, np.maximum(high - low, 1)))

    @property
    def corners(self) -> Points:
        """The top left and the bottom right."""
        return self.to_pixels(np.array([[0.0, 0.0], [1.0, 1.0]]))

    def to_unit(self, pixels: Points) -> Points:
        return (pixels - (self.left, self.top)) / (self.width, self.height)

    def to_pixels(self, unit: Points) -> Points:
        return unit * (self.width, self.height) + (self.left, self.top)

    def window(self, image: NDArray[Any]) -> NDArray[Any]:
        """Of a frame-sized array."""
        return image[self.top : self.top + self.height, self.left : self.left + self.width]

    def cut(self, image: NDArray[Any], side: int) -> NDArray[Any]:
        return squared(self.window(image), side)


def squared(image: NDArray[Any], side: int) -> NDArray[Any]:
    if max(image.shape[:2]) <= side:
        return cv2.resize(image, (side, side), interpolation=cv2.INTER_CUBIC)
    # Sampling at up to four times the size and averaging that takes a bounded time for any window.
    finer = side * min(4, math.ceil(max(image.shape[:2]) / side))
    sampled = cv2.resize(image, (finer, finer), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(sampled, (side, side), interpolation=cv2.INTER_AREA)
