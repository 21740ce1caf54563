"""A picture with the masks of one object and of those around it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from pycocotools import mask as coco_masks

from polysnap.datasets import Instance
from polysnap.training.augment import Image

LARGEST_SIDE, MOST_OTHERS = 1024, 7
MOST_SHARED_SPAN = 0.75
"""A union whose box is much the same as one member's would only teach that a box is ambiguous."""


@dataclass(frozen=True)
class Scene:
    """Masks run from 0 to 255. `is_precise` is false for drawn polygons, whose sides cut the true edge short."""

    rgb: Image
    target: Image
    others: list[Image]
    is_precise: bool
    is_uncorrected: bool = False

    @property
    def nbytes(self) -> int:
        return self.target.size * (4 + len(self.others))


def photographed(instance: Instance, on_image: Sequence[Instance] = ()) -> Scene:
    """With the nearest of the image's other objects. A large photo is cut down, so that it costs no more to use."""
    others = [each for each in on_image if each is not instance]
    if others:
        boxes = coco_masks.toBbox([each.rle for each in (instance, *others)])
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        others = [others[index] for index in np.abs(corners[1:] - corners[0]).sum(1).argsort()[:MOST_OTHERS]]
    layers = [instance.rgb(), *(each.mask().view(np.uint8) * np.uint8(255) for each in (instance, *others))]
    if max(instance.size) > LARGEST_SIDE:
        x, y, width, height = cv2.boundingRect(layers[1])
        margin = max(width, height, LARGEST_SIDE // 8) * 3 // 4
        window = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
        shape = layers[1][window].shape
        size = np.ceil(np.multiply(shape[::-1], min(1, LARGEST_SIDE / max(shape)))).astype(int).tolist()
        layers = [np.asarray(cv2.resize(each[window], size, interpolation=cv2.INTER_AREA), np.uint8) for each in layers]
    return Scene(layers[0], layers[1], layers[2:], instance.is_precise, instance.is_uncorrected)


def union(scene: Scene, random: Generator) -> Scene | None:
    """The target joined with one or two objects that touch it, as a rider is with a bike."""
    joined, members, kernel = scene.target, [scene.target], np.ones((5, 5), np.uint8)
    for _ in range(1 + (random.random() < 0.3)):
        reach = np.asarray(cv2.dilate(joined, kernel), np.uint8)
        touching = [each for each in scene.others if (reach & each).any() and (each > joined).any()]
        if touching:
            members.append(touching[random.integers(len(touching))])
            joined = np.maximum(joined, members[-1])
    if max(map(_box_area, members)) >= MOST_SHARED_SPAN * _box_area(joined):
        return None
    if not scene.is_precise:  # Drawn neighbours leave a crack between them.
        joined = np.asarray(cv2.morphologyEx(joined, cv2.MORPH_CLOSE, kernel[:3, :3]), np.uint8)
    return replace(scene, target=joined, others=[scene.target, *scene.others])


def cut_short(scene: Scene, random: Generator) -> Scene:
    """One end of the target, as a box that leaves out the rest asks for."""
    x, y, width, height = cv2.boundingRect(scene.target)
    cut, axis = scene.target.copy(), int(width > height)
    line = round((y, x)[axis] + random.uniform(0.3, 0.7) * max(width, height))
    np.moveaxis(cut, axis, 0)[np.s_[line:] if random.random() < 0.5 else np.s_[:line]] = 0
    return replace(scene, target=cut)


def _box_area(levels: Image) -> int:
    _, _, width, height = cv2.boundingRect(levels)
    return width * height
