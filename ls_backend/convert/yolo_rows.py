"""The rows of a YOLO label file. Their coordinates are shares of the image."""

from dataclasses import dataclass

import numpy as np

from ls_backend.convert.work import Outline, as_rectangle
from ls_backend.protocol.regions import Size
from polysnap import Box, PolysnapError
from polysnap.geometry.rings import pairwise_distances
from polysnap.shapes import Points

REACH = 2
"""Boxes may overhang the image. Beyond this, the numbers are rather pixels."""


@dataclass(frozen=True, eq=False)
class Row:
    category: str
    ring: Points
    """A box's corners, or a polygon's vertices."""
    confidence: list[str]
    """One word where a detector wrote the file, or none."""
    is_box: bool

    @classmethod
    def parse(cls, line: str) -> "Row":
        category, *words = line.split()
        try:
            _, *numbers = map(float, (category, *words))
        except ValueError:
            numbers = []
        if len(numbers) < 4:
            raise PolysnapError("It is not `class x y width height` or a polygon, with spaces and decimal points.")
        count = len(numbers) // 2 * 2
        points = np.reshape(numbers[:count], (-1, 2))
        if not (np.abs(points) <= REACH).all():
            raise PolysnapError("Its coordinates are not between 0 and 1. YOLO's are shares of the image, not pixels.")
        if count > 4:
            return cls(category, points, words[count:], is_box=False)
        x, y, width, height = numbers[:4]
        return cls(category, Box(x - width / 2, y - height / 2, width, height).corners, words[count:], is_box=True)

    def box(self, size: Size, replace: bool) -> Box | None:
        """In pixels. None for a polygon that is to stay."""
        pixels = self.ring * size
        if not self.is_box and (turned := as_rectangle(pixels)):
            return turned
        return Box(*pixels.min(0).tolist(), *np.ptp(pixels, axis=0).tolist()) if self.is_box or replace else None

    def as_polygon(self, outline: Outline | None) -> str:
        """With no outline, its own corners: Ultralytics misreads a box in a file that has polygons."""
        ring = joined([part.points for part in outline.parts]) / outline.size if outline else self.ring
        return " ".join([self.category, *(f"{value:.6f}" for value in ring.clip(0, 1).ravel()), *self.confidence])


def joined(rings: list[Points]) -> Points:
    """A row holds one ring, so each further part is reached by a bridge that has no area."""
    whole, *others = rings
    for ring in others:
        here, there = divmod(int(pairwise_distances(whole, ring).argmin()), len(ring))
        whole = np.vstack([whole[: here + 1], ring[there:], ring[: there + 1], whole[here:]])
    return whole
