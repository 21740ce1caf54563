"""Pure functions on rings and paths of `(x, y)` points, with y pointing down."""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from polysnap.shapes import Points


def signed_area(ring: Points) -> float:
    """Positive if the ring runs clockwise on screen."""
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def diagonal(points: Points) -> float:
    return float(np.hypot(*np.ptp(points, axis=0)))


def is_simple(ring: Points) -> bool:
    """Whether it has an area, and neither crosses nor touches itself."""
    return len(ring) >= 3 and bool(shapely.Polygon(ring).is_valid)


def closed(ring: Points) -> Points:
    return np.vstack([ring, ring[:1]])


def distances_along(path: Points) -> NDArray[np.float64]:
    return np.concatenate([[0], np.hypot(*np.diff(path, axis=0).T).cumsum()])


def resampled(path: Points, count: int) -> Points:
    """`count` evenly spaced points, both ends included."""
    along = distances_along(path)
    wanted = np.linspace(0, along[-1], count)
    return np.column_stack([np.interp(wanted, along, axis) for axis in path.T])


def pairwise_distances(points: Points, others: Points) -> NDArray[np.float64]:
    """(points, others)"""
    return np.asarray(cdist(points, others), np.float64)


def distances_to_sides(points: Points, ring: Points) -> NDArray[np.float64]:
    """(points, sides), where side i runs from vertex i to the next."""
    dx, dy = (np.roll(ring, -1, axis=0) - ring).T
    x, y = points[:, :1] - ring[:, 0], points[:, 1:] - ring[:, 1]
    along = ((x * dx + y * dy) / np.maximum(dx * dx + dy * dy, 1e-18)).clip(0, 1)
    distances: NDArray[np.float64] = np.hypot(x - along * dx, y - along * dy)
    return distances


def iou(a: NDArray[np.bool_], b: NDArray[np.bool_]) -> float:
    return np.count_nonzero(a & b) / max(1, np.count_nonzero(a | b))
