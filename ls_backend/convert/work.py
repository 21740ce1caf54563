"""What is asked of a model, and what comes back, whatever the boxes' source and wherever the model runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ls_backend.bulk import runner
from ls_backend.bulk.method import Method
from ls_backend.bulk.pictures import Picture
from ls_backend.protocol.config import Kind
from ls_backend.protocol.regions import Region, Size
from ls_backend.protocol.wire import RectangleValue, Result, refusing_bad
from polysnap import Box, Polygon
from polysnap.geometry.bridges import as_list, joined
from polysnap.shapes import Points

RECTANGLE_TOLERANCE = 0.002
"""Of the diagonal. Rounding to a few decimals stays within it, and four corners placed by hand hardly do."""
ROUNDING_PIXELS = 2.01
"""How much rounding four corners to whole pixels can make opposite sides differ, along each axis."""


@dataclass(frozen=True)
class Target:
    """One box to outline."""

    name: str
    """For messages."""
    picture: Picture
    box: RectangleValue
    method: Method
    drawn_on: Size = (100, 100)
    """The picture's size, where that is known before it is read. A turned box depends on its proportions."""

    def corners(self, size: Size) -> Points:
        return _region("", self.box, size).box(size).corners


@dataclass(frozen=True)
class Outline:
    parts: list[Polygon]
    """In pixels, the largest first. Never empty."""
    size: Size

    @classmethod
    def of(cls, whole: Polygon, size: Size) -> "Outline":
        """From the one ring that a backend answers with."""
        return cls([Polygon(part, whole.score) for part in as_list(whole.points)], size)

    @classmethod
    def restored(cls, stored: Any) -> "Outline | None":
        """From `stored`, or from None."""
        if stored is None:
            return None
        rings, score, (width, height) = stored
        return cls([Polygon(ring, score) for ring in rings], (width, height))

    @property
    def stored(self) -> Any:
        """For the journal."""
        return [[part.points.tolist() for part in self.parts], self.score, self.size]

    @property
    def score(self) -> float:
        return round(float(self.parts[0].score), 4)

    @property
    def ring(self) -> Points:
        """The whole object as one ring."""
        return joined(part.points for part in self.parts)


@dataclass(frozen=True)
class Ask:
    box: RectangleValue
    neighbours: tuple[Points | Outline | int, ...] = ()
    """Rings in percent, outlines of earlier batches, and the places of earlier boxes of this batch."""


@dataclass(frozen=True)
class Batch:
    """A few boxes on one picture: one request, or one turn of a worker."""

    picture: Picture
    method: Method
    asks: list[Ask]
    """To be answered in this order."""

    def prompt(self, place: int) -> Region:
        return _region(str(place), self.asks[place].box, self.picture.size)

    def neighbours(self, place: int, answered: Mapping[int, Outline | None]) -> list[Points]:
        """In percent."""
        found = (answered[each] if isinstance(each, int) else each for each in self.asks[place].neighbours)
        return [
            each.ring * 100 / each.size if isinstance(each, Outline) else each for each in found if each is not None
        ]


def _region(region_id: str, box: RectangleValue, size: Size | None) -> Region:
    width, height = size or (None, None)
    tags = {"type": "rectangle", "from_name": "box", "to_name": "image"}
    drawn_on = {"original_width": width, "original_height": height}
    result = Result.model_validate({"id": region_id, "value": box.model_dump(), **tags, **drawn_on})
    return Region(Kind.RECTANGLE, result, (result,))


Answer = list[Outline | None] | str
"""For each box its outline, or None if nothing is there. Text says why the picture cannot be used."""


Workers = runner.Workers[Batch, Answer]


def in_percent(box: Box, size: Size) -> RectangleValue:
    across, down = 100 / size[0], 100 / size[1]
    with refusing_bad("box, in percent of the image,"):
        return RectangleValue(
            x=box.x * across, y=box.y * down, width=box.width * across, height=box.height * down, rotation=box.rotation
        )


def as_rectangle(ring: Points) -> Box | None:
    """The box whose corners these are, if they are. Many tools save a box so, and all do for a turned one.

    Resizing a picture makes a parallelogram of a turned box, so any parallelogram counts.
    """
    corners = ring[:4] if len(ring) == 5 and (ring[0] == ring[4]).all() else ring
    if len(corners) != 4 or not np.isfinite(corners).all():
        return None
    a, b, c, d = corners
    diagonal = max(math.dist(a, c), math.dist(b, d))
    slack = RECTANGLE_TOLERANCE * diagonal + min(ROUNDING_PIXELS, diagonal / 8)
    return box_round(corners) if np.abs(a + c - b - d).max() < slack else None


def box_round(points: Points) -> Box:
    """The smallest, turned by at most 45 degrees, so that an upright one is not turned."""
    boxes = []
    for x, y in np.roll(points, -1, axis=0) - points:  # One of its sides lies along one of theirs.
        angle = (math.atan2(y, x) + math.pi / 4) % (math.pi / 2) - math.pi / 4
        axes = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        along = points @ axes.T
        (left, top), (width, height) = (along.min(0) @ axes).tolist(), np.ptp(along, axis=0).tolist()
        boxes.append(Box(left, top, width, height, math.degrees(angle)))
    return min(boxes, key=lambda box: box.width * box.height)
