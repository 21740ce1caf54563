"""A window of a frame on a grid of fixed area, so that the work does not grow with the photo."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from polysnap.frame import Frame
from polysnap.rgbd.arrays import Flags, Floats
from polysnap.rgbd.depth_files import resize_nearest
from polysnap.shapes import Mask, Points

GRID_PIXELS = 320 * 240
MIN_GRID_SIDE = 16
FINE = 2
"""Outlines are drawn on a grid that is this much finer."""
FOCAL = 1.0
"""Of the frame's longer side: a field of view of 53 degrees."""
ZOOM_STEP = 2
MIN_ZOOM_SIDE = 160


@dataclass(frozen=True)
class View:
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, size: tuple[int, int], points: Points | None = None) -> "View":
        """The whole frame, or a square on a lattice if the object that spans `points` is small in it."""
        if points is None:
            return cls(0, 0, *size)
        needed = max(MIN_ZOOM_SIDE, 3 * float(np.ptp(points, axis=0).max()))
        side = MIN_ZOOM_SIDE * ZOOM_STEP ** math.ceil(math.log(needed / MIN_ZOOM_SIDE, ZOOM_STEP))
        if 4 * side > max(size) or side > min(size):
            return cls(0, 0, *size)
        corner = np.round(((points.min(axis=0) + points.max(axis=0)) / 2 - side / 2) / (side / 4)) * (side / 4)
        left, top = corner.clip(0, np.subtract(size, side)).astype(int).tolist()
        return cls(left, top, side, side)

    @property
    def grid(self) -> tuple[int, int]:
        """(columns, rows)"""
        scale = math.sqrt(GRID_PIXELS / (self.width * self.height))
        columns, rows = np.clip([self.width * scale, self.height * scale], MIN_GRID_SIDE, GRID_PIXELS / MIN_GRID_SIDE)
        return round(columns), round(rows)

    @property
    def scale(self) -> Points:
        """Grid cells per pixel, along x and y."""
        return np.divide(self.grid, (self.width, self.height))

    def to_grid(self, points: ArrayLike) -> Points:
        return np.asarray(np.subtract(points, (self.left, self.top)) * self.scale)

    def cell(self, x: float, y: float) -> tuple[int, int]:
        """The (row, column) of the cell that holds a point of the frame, or of the nearest one."""
        column, row = self.to_grid((x, y)).clip(0, np.subtract(self.grid, 1))
        return int(row), int(column)

    def focal(self, frame: Frame) -> float:
        return float(FOCAL * max(frame.size) * self.scale[0])

    def fine_colour(self, frame: Frame) -> NDArray[np.uint8]:
        window = frame.rgb[self.top : self.top + self.height, self.left : self.left + self.width]
        method = cv2.INTER_AREA if self.scale[0] * FINE < 1 else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(window, self._fine, interpolation=method), np.uint8)

    def depth(self, frame: Frame) -> Floats:
        """On the grid, with 0 for no reading."""
        if frame.depth is None:
            return np.zeros(self.grid[::-1], np.float32)
        window = frame.depth[self.top : self.top + self.height, self.left : self.left + self.width]
        fine = np.nan_to_num(resize_nearest(window, self._fine), posinf=0, neginf=0)
        return np.asarray(cv2.medianBlur(fine, 3)[::FINE, ::FINE], np.float32)

    def cells_of(self, mask: Mask) -> Flags:
        columns, rows = (np.arange(count) + 0.5 for count in self.grid)
        x = np.floor(columns / self.scale[0]).astype(int) + self.left - mask.left
        y = np.floor(rows / self.scale[1]).astype(int) + self.top - mask.top
        in_x, in_y = (x >= 0) & (x < mask.pixels.shape[1]), (y >= 0) & (y < mask.pixels.shape[0])
        cells = np.zeros(self.grid[::-1], np.bool_)
        cells[np.ix_(in_y, in_x)] = mask.pixels[np.ix_(y[in_y], x[in_x])]
        return cells

    @property
    def _fine(self) -> tuple[int, int]:
        return FINE * self.grid[0], FINE * self.grid[1]
