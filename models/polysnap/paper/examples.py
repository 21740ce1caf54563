"""What the networks are taught: augmented crops of single components, and their targets."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from polysnap.datasets import Instance
from polysnap.geometry.outlines import mask_to_polygons
from polysnap.geometry.rings import signed_area
from polysnap.paper.grid import CELLS, END, NEAR, SIDE, Cells, chessboard, crop_around, places, quantised
from polysnap.shapes import Mask, Points
from polysnap.training.sampling import MIN_AREA

FALLOFF = 0.15
"""A target's weight on a cell, against that on a cell one nearer the true vertex."""


class Component(NamedTuple):
    """One connected part of an object."""

    instance: Instance
    ring: Points


class Example(NamedTuple):
    """`pixels` is (SIDE, SIDE, 3), and `cells` is the clockwise outline on it."""

    pixels: NDArray[np.uint8]
    cells: Cells


def components(instances: Sequence[Instance]) -> list[Component]:
    """The rings as they were drawn. An object that came as a mask is given some."""
    found = []
    for instance in instances:
        rings = instance.rings or [polygon.points for polygon in mask_to_polygons(Mask(instance.mask()))]
        inside = (ring.clip(0, instance.size) for ring in rings)
        found += [Component(instance, ring) for ring in inside if abs(signed_area(ring)) >= MIN_AREA]
    return found


def augmented(component: Component, random: Generator) -> Example:
    """With 10% to 20% of context, and flipped half of the time."""
    crop = crop_around(component.ring, component.instance.size, random.uniform(0.1, 0.2))
    pixels, unit = crop.cut(component.instance.rgb(), SIDE), crop.to_unit(component.ring)
    if random.random() < 0.5:
        pixels, unit = pixels[:, ::-1], unit * (-1, 1) + (1, 0)
    return Example(np.ascontiguousarray(pixels), quantised(unit))


def epochs(taught: Sequence[Component], random: Generator) -> Iterator[Example]:
    while True:
        for index in random.permutation(len(taught)):
            yield augmented(taught[index], random)


def first_vertex_targets(cells: Cells) -> NDArray[np.float32]:
    """(2, CELLS * CELLS): the cells that the sides run through, and those of the vertices."""
    boundary = np.zeros((CELLS, CELLS), np.uint8)
    cv2.polylines(boundary, [places(cells).astype(np.int32)], isClosed=True, color=[1])
    return np.array([boundary.ravel(), np.isin(np.arange(END), cells)], np.float32)


def smoothed_targets() -> NDArray[np.float32]:
    """(END + 1, END + 1): for each true cell, and for the end token, the distribution that is taught."""
    distances = chessboard(np.arange(END)[:, None], np.arange(END))
    targets = np.eye(END + 1, dtype=np.float32)
    targets[:END, :END] = FALLOFF**distances * (distances <= NEAR)
    targets /= targets.sum(1, keepdims=True)
    return targets
