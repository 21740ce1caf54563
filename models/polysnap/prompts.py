"""What an annotator asks for, in `(x, y)` pixels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from types import UnionType
from typing import Any

import numpy as np

from polysnap.errors import PolysnapError
from polysnap.shapes import Points, Polygon, Shape, as_ring


def _are_finite(*values: object) -> bool:
    return all(isinstance(value, Real) and math.isfinite(value) for value in values)


def _as_tuple(items: object, kind: type | UnionType, complaint: str) -> tuple[Any, ...]:
    found = tuple(items) if isinstance(items, Iterable) else None
    if found is None or not all(isinstance(item, kind) for item in found):
        raise PolysnapError(complaint)
    return found


def _check_hypothesis(hypothesis: object) -> None:
    if not (isinstance(hypothesis, Integral) and int(hypothesis) >= 0):
        raise PolysnapError("hypothesis must be a whole number, 0 or more.")


@dataclass(frozen=True)
class Box:
    """`rotation` is in degrees, clockwise around the corner `(x, y)`."""

    x: float
    y: float
    width: float
    height: float
    rotation: float = 0.0

    def __post_init__(self) -> None:
        if not _are_finite(self.x, self.y, self.width, self.height, self.rotation):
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
        if not _are_finite(self.x, self.y):
            raise PolysnapError("A click needs finite coordinates.")


@dataclass(frozen=True)
class Prompt:
    """All that is known of one object: its box, the clicks in the order made, and the shape that they refine.

    `neighbours` are finished regions near it. `hypothesis` counts on from the likeliest answer, round and round.
    """

    box: Box | None = None
    clicks: tuple[Click, ...] = ()
    previous: Shape | None = None
    neighbours: tuple[Shape, ...] = ()
    hypothesis: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.box, Box | None):
            raise PolysnapError(
                "A prompt's box must be a Box. Give clicks by name, as in Prompt(clicks=[Click(x, y)])."
            )
        if not isinstance(self.previous, Shape | None):
            raise PolysnapError("A prompt's previous shape must be a Polygon or a Mask.")
        object.__setattr__(self, "clicks", _as_tuple(self.clicks, Click, "clicks must be a sequence of Click."))
        neighbours = _as_tuple(self.neighbours, Shape, "neighbours must be a sequence of Polygon or Mask.")
        object.__setattr__(self, "neighbours", neighbours)
        _check_hypothesis(self.hypothesis)


@dataclass(frozen=True, eq=False)
class Drag:
    """A ring whose vertex `index` has just moved from `origin`. `pinned` lists the vertices placed by hand.

    `score` is the polygon's before the drag. It is kept where the repair has no new estimate.
    """

    points: Points
    index: int
    origin: tuple[float, float]
    pinned: tuple[int, ...] = ()
    score: float | None = None
    hypothesis: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", as_ring(self.points))
        object.__setattr__(self, "pinned", _as_tuple(self.pinned, Integral, "pinned must be a sequence of indices."))
        object.__setattr__(self, "origin", _as_tuple(self.origin, Real, "A drag needs a finite origin (x, y)."))
        indices = self.index, *self.pinned
        if not all(isinstance(index, Integral) and 0 <= int(index) < len(self.points) for index in indices):
            raise PolysnapError("A dragged or pinned vertex is not one of the polygon's.")
        if len(self.origin) != 2 or not _are_finite(*self.origin):
            raise PolysnapError("A drag needs a finite origin (x, y).")
        _check_hypothesis(self.hypothesis)

    def unrepaired(self) -> Polygon:
        return Polygon(self.points) if self.score is None else Polygon(self.points, self.score)
