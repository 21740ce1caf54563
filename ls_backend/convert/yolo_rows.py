"""The rows of a YOLO label file. Their coordinates are shares of the image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ls_backend.convert.work import Outline, as_rectangle, box_round
from ls_backend.protocol.regions import Size
from polysnap import Box, PolysnapError
from polysnap.shapes import Points

REACH = 2
"""Boxes may overhang the image. From this on, the numbers are rather pixels."""


@dataclass(frozen=True, eq=False)
class Row:
    category: str
    ring: Points
    """A box's corners, or a polygon's vertices."""
    extras: list[str]
    """A detector's confidence, a tracker's id, both or neither."""
    is_box: bool

    @classmethod
    def parse(cls, line: str, is_tracked: bool) -> "Row":
        category, *words = line.split()
        numbers = _numbers(line)
        if len(numbers) < 4:
            raise PolysnapError("It is not `class x y width height` or a polygon, with spaces and decimal points.")
        count = len(numbers) - 2 if is_tracked and _may_end_in_id(numbers) else len(numbers) // 2 * 2
        points = np.reshape(numbers[:count], (-1, 2))
        if not (np.abs(points) <= REACH).all():
            raise PolysnapError("Its coordinates are not between 0 and 1. YOLO's are shares of the image, not pixels.")
        if count > 4:
            return cls(category, points, words[count:], is_box=False)
        x, y, width, height = numbers[:4]
        return cls(category, Box(x - width / 2, y - height / 2, width, height).corners, words[count:], is_box=True)

    def as_polygon(self, outline: Outline | None) -> str:
        """With no outline, its own corners: Ultralytics misreads a box in a file that has polygons."""
        ring = outline.ring / outline.size if outline else self.ring
        return " ".join([self.category, *(f"{value:.6f}" for value in ring.clip(0, 1).ravel()), *self.extras])


def parse_rows(lines: list[str], refuse: Callable[[int, PolysnapError], None]) -> dict[int, Row]:
    """By the index of their line."""
    rows, is_tracked = {}, _is_tracked([line for line in lines if line])
    for index, line in enumerate(lines):
        try:
            if line:
                rows[index] = Row.parse(line, is_tracked)
        except PolysnapError as error:
            refuse(index, error)
    return rows


def boxes_of(rows: dict[int, Row], size: Size, replace: bool) -> dict[int, Box]:
    """In pixels. Polygons that are to stay have none."""
    quads = {index: row.ring * size for index, row in rows.items() if len(row.ring) == 4 and not row.is_box}
    turned = {index: box for index, ring in quads.items() if (box := as_rectangle(ring))}
    if turned and len(quads) == len(rows):  # A file of oriented boxes, of which the image's border has cut some.
        return {index: turned.get(index) or box_round(ring) for index, ring in quads.items()}
    rings = {index: row.ring * size for index, row in rows.items() if row.is_box or replace}
    return {i: Box(*ring.min(0).tolist(), *np.ptp(ring, axis=0).tolist()) for i, ring in rings.items()} | turned


def _is_tracked(lines: list[str]) -> bool:
    """Whether rows end in `confidence id`, which the count of their numbers does not tell from one more vertex."""
    rows = [_numbers(line) for line in lines]
    if any(_may_end_in_id(row) and row[-1] >= REACH for row in rows):
        return True
    # The ids 0 and 1 could be a last vertex on the border. But hardly every row's, with a box before it.
    return all(
        _may_end_in_id(row) and (len(row) == 6 or _is_parallelogram(np.reshape(row[:-2], (-1, 2))))
        for row in rows
        if len(row) > 5
    )


def _may_end_in_id(numbers: list[float]) -> bool:
    return len(numbers) >= 6 and len(numbers) % 2 == 0 and numbers[-1].is_integer() and 0 < numbers[-2] <= 1


def _is_parallelogram(ring: Points) -> bool:
    return len(ring) == 4 and np.allclose(ring[0] + ring[2], ring[1] + ring[3], atol=1e-3)


def _numbers(line: str) -> list[float]:
    """Those after the class. None at all if any word is no number."""
    try:
        return [float(word) for word in line.split()][1:]
    except ValueError:
        return []
