"""The cells that a picture is searched in, and how an object lies on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from polysnap.geometry import bridges
from polysnap.geometry.outlines import drawn_parts, rasterise, trace
from polysnap.geometry.rings import is_simple
from polysnap.rgbd.arrays import Floats
from polysnap.shapes import Points, Polygon, Shape

Area: TypeAlias = shapely.Geometry
"""An object's polygons, in pixels."""

OVERSAMPLING = 3
MARGIN = 2
"""In cells: how far an object's surroundings reach."""


def area_of(shape: Shape, frame_size: tuple[int, int]) -> Area:
    """The valid part inside the frame, which may be empty. A mask's holes are filled."""
    rings = [each.points for each in ([shape] if isinstance(shape, Polygon) else drawn_parts(shape, detail=2))]
    rings = [part for ring in rings for part in ([ring] if len(ring) < 60 or is_simple(ring) else _traced(ring))]
    inside = shapely.get_parts(bridges.area_of(rings).intersection(shapely.box(0, 0, *frame_size)))
    return shapely.MultiPolygon([part for part in inside if part.area > 1e-3])


def _traced(ring: Points, side: int = 256) -> list[Points]:
    """Untangling a ring takes time by the number of its crossings. Filling it does not."""
    low, scale = ring.min(0), side / np.ptp(ring, axis=0).clip(1)
    filled = cv2.fillPoly(np.zeros((side, side), np.uint8), [((ring - low) * scale).astype(np.int32)], [1])
    closed = cv2.morphologyEx(filled, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return [low + each / scale for each in trace(closed - np.float32(0.5))]


def typical_side(areas: Iterable[Area]) -> float:
    """The side of a square as large as the median object."""
    return float(np.sqrt(np.median([each.area for each in areas])))


class Footprint(NamedTuple):
    """An object on a window of the grid. `centre` is the distance from its edge, and rises to 1."""

    window: tuple[slice, slice]
    coverage: Floats
    centre: Floats

    @property
    def surroundings(self) -> Floats:
        near = cv2.dilate(self.coverage, np.ones((2 * MARGIN + 1,) * 2, np.uint8))
        return np.asarray(near * (self.coverage < 0.1), np.float32)

    def mean(self, values: Floats, weights: Floats | None = None) -> Floats:
        """Of (rows, columns, ...) values, weighed by the coverage unless told otherwise."""
        weights = self.coverage if weights is None else weights
        return np.asarray(np.tensordot(weights, values[self.window], 2) / (weights.sum() + 1e-6), np.float32)


class Layout(NamedTuple):
    """Several objects on the whole grid. `owner` is the index of each cell's object, or -1."""

    coverage: Floats
    centre: Floats
    owner: NDArray[np.intp]


@dataclass(frozen=True)
class Grid:
    """It spans the frame, so its cells need not be square."""

    frame_size: tuple[int, int]
    rows: int
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def cell(self) -> Points:
        """(width, height) in pixels."""
        return np.divide(self.frame_size, (self.columns, self.rows), dtype=np.float64)

    @cached_property
    def centres(self) -> Points:
        """(rows, columns, 2) in pixels."""
        return np.asarray((np.indices(self.shape)[::-1].transpose(1, 2, 0) + 0.5) * self.cell)

    def footprint(self, area: Area) -> Footprint:
        """`area` is not empty, and lies inside the frame."""
        corners = np.reshape(area.bounds, (2, 2)) / self.cell
        low = (np.floor(corners[0]) - MARGIN).clip(0).astype(int)
        high = np.minimum(np.ceil(corners[1]) + MARGIN, (self.columns, self.rows)).astype(int)
        columns, rows = (high - low).tolist()
        fine = np.zeros((rows * OVERSAMPLING, columns * OVERSAMPLING), np.bool_)
        for part in shapely.get_parts(area):
            ring = (shapely.get_coordinates(part.exterior) / self.cell - low) * OVERSAMPLING
            fine |= rasterise(ring, fine.shape[1], len(fine))
        if not fine.any():
            x, y = ((corners.mean(0) - low) * OVERSAMPLING).astype(int).clip(0, np.subtract(fine.shape[::-1], 1))
            fine[y, x] = True
        depth = cv2.distanceTransform(np.pad(fine, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        coverage, centre = (resized(each.astype(np.float32), (rows, columns)) for each in (fine, depth))
        return Footprint(np.s_[low[1] : high[1], low[0] : high[0]], coverage, centre / centre.max())

    def layout(self, areas: Sequence[Area]) -> Layout:
        """Where objects overlap, the smaller one is on top."""
        coverage, centre = np.zeros((2, *self.shape), np.float32)
        owner = np.full(self.shape, -1, np.intp)
        for index in np.argsort([-each.area for each in areas], kind="stable"):
            own = self.footprint(areas[index])
            is_own = (own.coverage > 0.5) | (own.centre > 0.7) | ((own.coverage > 0) & (owner[own.window] < 0))
            owner[own.window][is_own], centre[own.window][is_own] = index, own.centre[is_own]
            coverage[own.window] += own.coverage
        return Layout(coverage.clip(0, 1), centre, owner)

    def boxes(self, reaches: Floats) -> Points:
        """(rows, columns, 4): the left, top, right and bottom that are so many cells from each, inside the frame."""
        pixels = reaches * np.tile(self.cell, 2)
        return np.asarray((np.tile(self.centres, 2) + pixels * (-1, -1, 1, 1)).clip(0, np.tile(self.frame_size, 2)))


def resized(values: Floats, shape: tuple[int, ...]) -> Floats:
    """To (rows, columns), by averaging where it shrinks."""
    how = cv2.INTER_AREA if shape[0] <= len(values) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(values, (shape[1], shape[0]), interpolation=how), np.float32)
