"""What an annotator asks for, in `(x, y)` pixels."""

import math
from dataclasses import dataclass

import numpy as np

from polysnap.errors import PolysnapError
from polysnap.shapes import Mask, Points, Polygon, as_ring


@dataclass(frozen=True)
class Box:
    """`rotation` is in degrees, clockwise around the corner `(x, y)`."""

    x: float
    y: float
    width: float
    height: float
    rotation: float = 0.0

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.x, self.y, self.width, self.height, self.rotation))):
            raise PolysnapError("A box needs finite coordinates.")
        if self.width < 0 or self.height < 0:
            raise PolysnapError("A box cannot have a negative width or height.")

    @property
    def corners(self) -> Points:
        """Clockwise from `(x, y)`."""
        cos, sin = math.cos(math.radians(self.rotation)), math.sin(math.radians(self.rotation))
        upright = np.array([[0, 0], [self.width, 0], [self.width, self.height], [0, self.height]], dtype=np.float64)
        corners: Points = upright @ np.array([[cos, sin], [-sin, cos]]) + (self.x, self.y)
        return corners


@dataclass(frozen=True)
class Click:
    x: float
    y: float
    positive: bool = True

    def __post_init__(self) -> None:
        if not (math.isfinite(self.x) and math.isfinite(self.y)):
            raise PolysnapError("A click needs finite coordinates.")


@dataclass(frozen=True)
class Prompt:
    """All that is known of one object: its box, the clicks in the order made, and the shape that they refine."""

    box: Box | None = None
    clicks: tuple[Click, ...] = ()
    previous: Polygon | Mask | None = None


@dataclass(frozen=True, eq=False)
class Drag:
    """A ring whose vertex `index` has just moved from `origin`. `pinned` lists the vertices placed by hand."""

    points: Points
    index: int
    origin: tuple[float, float]
    pinned: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", as_ring(self.points))
        if not all(0 <= index < len(self.points) for index in (self.index, *self.pinned)):
            raise PolysnapError("A dragged or pinned vertex is not one of the polygon's.")
        if not all(map(math.isfinite, self.origin)):
            raise PolysnapError("A drag needs a finite origin.")
