"""Between a frame's pixels and the cells of the output grid, which are numbered row by row."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polysnap.geometry.crops import Crop
from polysnap.geometry.rings import signed_area
from polysnap.shapes import Points

SIDE, CELLS = 224, 28
"""Pixels across the network's input, and cells across its output."""
END = CELLS * CELLS
"""The end token's place after the cells."""
MAX_STEPS = 70
CONTEXT = 0.15
NEAR = 2
"""In cells: how far a target is smoothed."""

Cells = NDArray[np.int64]


def crop_around(points: Points, frame_size: tuple[int, int], context: float = CONTEXT) -> Crop:
    """The points' box, made larger by the share `context` and kept inside the frame."""
    low, high = np.clip([points.min(0), points.max(0)], 0, frame_size)
    margin = (high - low) * context / 2
    low = np.round(low - margin).clip(0, np.subtract(frame_size, 1))
    high = np.round(high + margin).clip(low + 1, frame_size)
    return Crop(*map(int, low), *map(int, high - low))


def places(cells: ArrayLike) -> NDArray[np.int64]:
    """Each cell's (column, row), on a new last axis."""
    return np.stack(np.divmod(np.asarray(cells, np.int64), CELLS)[::-1], axis=-1)


def to_cells(unit: Points) -> Cells:
    cells: Cells = (unit * CELLS).clip(0, CELLS - 1).astype(np.int64) @ (1, CELLS)
    return cells


def to_unit(cells: ArrayLike) -> Points:
    """The cells' centres."""
    return (places(cells) + 0.5) / CELLS


def chessboard(cells: ArrayLike, others: ArrayLike) -> NDArray[np.int64]:
    """The distance in king's moves. The arguments broadcast."""
    distances: NDArray[np.int64] = np.abs(places(cells) - places(others)).max(-1)
    return distances


def quantised(unit_ring: Points) -> Cells:
    """Clockwise, and simplified with zero error: no cell twice in a row, and none on the way between its neighbours."""
    cells = to_cells(unit_ring if signed_area(unit_ring) >= 0 else unit_ring[::-1])
    if (cells == cells[0]).all():
        return cells[:1]
    cells = cells[cells != np.roll(cells, 1)]
    arriving = places(cells) - places(np.roll(cells, 1))
    leaving = np.roll(arriving, -1, axis=0)
    turns = arriving[:, 0] * leaving[:, 1] != arriving[:, 1] * leaving[:, 0]
    corners: Cells = cells[turns | ((arriving * leaving).sum(1) < 0)]
    return corners
