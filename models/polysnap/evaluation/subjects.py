"""Which objects are measured, and each of them in the forms that the measurements need."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as coco_masks

from polysnap.datasets import Instance
from polysnap.datasets.instance import rings_to_rle
from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.geometry.outlines import trace
from polysnap.prompts import Box
from polysnap.rgbd.depth_files import read_depth
from polysnap.shapes import Points
from polysnap.training.annotator import Pixels

MIN_AREA = 400
"""Pixels. A smaller object measures the noise of its label more than the model."""


def sample(
    instances: Sequence[Instance],
    count: int | None = None,
    categories: Collection[str] = (),
    min_area: int = MIN_AREA,
    seed: int = 0,
) -> list[Instance]:
    """At most `count` objects, chosen at random from the large enough ones of `categories`, or of all."""
    known = {instance.category for instance in instances}
    if unknown := sorted(set(categories) - known):
        raise PolysnapError(f"No object has the class {unknown[0]!r}. The classes are: {', '.join(sorted(known))}.")
    fitting = [each for each in instances if each.area >= min_area and (not categories or each.category in categories)]
    if not fitting:
        raise PolysnapError(f"No object covers {min_area} pixels or more. Lower the minimum area.")
    random.Random(seed).shuffle(fitting)
    return fitting[:count]


@dataclass(frozen=True)
class Subject:
    instance: Instance
    frame: Frame

    @cached_property
    def truth(self) -> Pixels:
        return self.instance.mask()

    @cached_property
    def bounds(self) -> tuple[int, int, int, int]:
        """(left, top, width, height)"""
        left, top, width, height = cv2.boundingRect(self.truth.view(np.uint8))
        return left, top, width, height

    @property
    def box(self) -> Box:
        return Box(*self.bounds)

    @cached_property
    def edge(self) -> Points:
        """The largest part's outline, along the pixels' sides."""
        left, top, width, height = self.bounds
        window = self.truth[top : top + height, left : left + width]
        middles = trace(window - np.float32(0.5))[0]
        corners = np.round((middles + np.roll(middles, -1, axis=0)) / 2)
        edge: Points = np.stack([middles, corners], axis=1).reshape(-1, 2) + np.array([left, top])
        return edge

    def iou(self, rings: Sequence[Points]) -> float:
        if not rings:
            return 0.0
        return float(coco_masks.iou([rings_to_rle(rings, self.frame.size)], [self.instance.rle], [False])[0, 0])


def subjects(instances: Iterable[Instance], use_depth: bool = True) -> Iterator[Subject]:
    """Image by image, so that each is read once and only one is held."""
    for _, group in groupby(sorted(instances, key=lambda each: each.image), key=lambda each: each.image):
        first, *others = group
        frame = _frame(first, first.depth if use_depth else None)
        yield from (Subject(instance, frame) for instance in (first, *others))


def _frame(instance: Instance, depth: Path | None) -> Frame:
    rgb = instance.rgb()
    try:
        return Frame(rgb, read_depth(depth.read_bytes(), instance.size) if depth else None)
    except (OSError, PolysnapError) as error:
        raise PolysnapError(f"The depth file {depth} cannot be used: {error}") from None
