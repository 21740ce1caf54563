"""What providers return. Coordinates are `(x, y)` pixels, and pixel (0, 0) covers the square from 0 to 1."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polysnap.errors import PolysnapError

Points = NDArray[np.float64]
"""Shape (n, 2)."""


def as_ring(points: ArrayLike) -> Points:
    try:
        ring = np.array(points, dtype=np.float64)
    except (TypeError, ValueError):
        ring = np.empty(0)
    if ring.ndim != 2 or ring.shape[1] != 2 or len(ring) < 3 or not np.isfinite(ring).all():
        raise PolysnapError("A polygon needs three or more finite (x, y) points.")
    return ring


@dataclass(frozen=True, eq=False)
class Polygon:
    """A closed ring whose first point is not repeated. `score` estimates its IoU with the object."""

    points: Points
    score: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", as_ring(self.points))


@dataclass(frozen=True, eq=False)
class Mask:
    """A (height, width) window of a frame, so that a small object on a large photo stays small."""

    pixels: NDArray[np.bool_]
    left: int = 0
    top: int = 0
    score: float = 1.0

    def __post_init__(self) -> None:
        pixels = np.asarray(self.pixels)
        if pixels.ndim != 2 or pixels.dtype.kind not in "bfiu" or not pixels.size:
            raise PolysnapError(f"A mask must have the shape (height, width), not {pixels.shape} of {pixels.dtype}.")
        if pixels.dtype != np.bool_ and not ((pixels == 0) | (pixels == max(1, pixels.max()))).all():
            raise PolysnapError("A mask must hold False and True, or 0 and one other value such as 255. Threshold it.")
        if not all(isinstance(each, Integral) and int(each) >= 0 for each in (self.left, self.top)):
            raise PolysnapError("A mask's left and top must be whole numbers of pixels, 0 or more.")
        object.__setattr__(self, "pixels", pixels.astype(np.bool_, copy=False))

    def in_frame(self, width: int, height: int) -> NDArray[np.bool_]:
        whole = np.zeros((height, width), dtype=np.bool_)
        rows, columns = self.pixels.shape
        if self.top + rows > height or self.left + columns > width:
            raise PolysnapError(f"The mask reaches outside a frame of {width} x {height}.")
        whole[self.top : self.top + rows, self.left : self.left + columns] = self.pixels
        return whole


Shape = Polygon | Mask
