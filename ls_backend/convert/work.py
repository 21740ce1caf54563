"""What is asked of a model, and what comes back, whatever the boxes' source and wherever the model runs."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ls_backend.protocol.config import Kind
from ls_backend.protocol.regions import Region, Size
from ls_backend.protocol.wire import RectangleValue, Result, refusing_bad
from polysnap import Box, Options, Polygon
from polysnap.geometry.bridges import separated
from polysnap.shapes import Points

RECTANGLE_TOLERANCE = 0.002
"""Of the diagonal. Rounding stays within it, and four corners placed by hand hardly do."""


@dataclass(frozen=True)
class Method:
    provider: str
    options: Options


@dataclass(frozen=True)
class Picture:
    """A `Path` is a file here, and text is a reference in the data of `task`."""

    image: Path | str
    size: Size | None
    """What the boxes were drawn on, if that is known."""
    depth: Path | str | None = None
    disparity: bool = False
    task: int | None = None


@dataclass(frozen=True)
class Target:
    """One box to outline."""

    name: str
    """For messages."""
    picture: Picture
    box: RectangleValue
    method: Method


@dataclass(frozen=True)
class Outline:
    parts: list[Polygon]
    """In pixels, the largest first. Never empty."""
    size: Size

    @classmethod
    def of(cls, whole: Polygon, size: Size) -> "Outline":
        """From the one ring that a backend answers with. It stays one if it has holes, which a list of parts cannot."""
        parts, holes = separated(whole.points)
        return cls([whole] if holes else [Polygon(part, whole.score) for part in parts], size)

    @property
    def score(self) -> float:
        return round(float(self.parts[0].score), 4)


@dataclass(frozen=True)
class Batch:
    """A few boxes on one picture: one request, or one turn of a worker."""

    picture: Picture
    method: Method
    boxes: list[RectangleValue]

    def prompts(self) -> list[Region]:
        width, height = self.picture.size or (None, None)
        common = {"type": "rectangle", "from_name": "box", "to_name": "image"}
        common_size = {"original_width": width, "original_height": height}
        results = (
            Result.model_validate({"id": str(index), "value": box.model_dump(), **common, **common_size})
            for index, box in enumerate(self.boxes)
        )
        return [Region(Kind.RECTANGLE, result, (result,)) for result in results]


Answer = list[Outline | None] | str
"""For each box its outline, or None if nothing is there. Text says why the picture cannot be used."""


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    answer: Callable[[Batch], Answer]
    """Raises only if no picture can be answered, so that the run must stop."""
    model: str
    """Changes when the answers would."""


def in_percent(box: Box, size: Size) -> RectangleValue:
    across, down = 100 / size[0], 100 / size[1]
    with refusing_bad("box, in percent of the image,"):
        return RectangleValue(
            x=box.x * across, y=box.y * down, width=box.width * across, height=box.height * down, rotation=box.rotation
        )


def as_rectangle(ring: Points) -> Box | None:
    """The box whose corners these are, if they are. Many tools save a box so, and all do for a turned one."""
    corners = ring[:4] if len(ring) == 5 and (ring[0] == ring[4]).all() else ring
    if len(corners) != 4:
        return None
    a, b, c, d = corners
    diagonal = math.dist(a, c)
    if not max(math.dist(a + c, b + d), abs(diagonal - math.dist(b, d))) < RECTANGLE_TOLERANCE * diagonal:
        return None
    clockwise = corners if np.linalg.det([b - a, d - a]) >= 0 else corners[::-1]
    # Starting at the side that runs most nearly rightwards leaves an upright box unturned.
    angles = [math.atan2(y, x) for x, y in np.roll(clockwise, -1, axis=0) - clockwise]
    start = int(np.abs(angles).argmin())
    a, b, _, d = np.roll(clockwise, -start, axis=0).tolist()
    return Box(a[0], a[1], math.dist(a, b), math.dist(a, d), math.degrees(angles[start]))
