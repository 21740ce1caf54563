"""Frames with their true masks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polysnap.datasets import Instance, read_coco
from polysnap.frame import Frame
from polysnap.rgbd.arrays import Flags
from polysnap.rgbd.depth_files import read_depth
from polysnap.training.rgbd.sensor import capture
from polysnap.training.rgbd.table_scenes import Picture, random_scene

MIN_AREA = 400
"""Pixels, at 640 x 480."""


@dataclass(frozen=True)
class LabelledFrame:
    frame: Frame
    masks: list[Flags]


def coco_frames(folder: Path) -> Iterator[LabelledFrame]:
    """`folder` holds an `instances.json`, whose images may have a `depth_file_name`."""
    by_image: dict[Path, list[Instance]] = defaultdict(list)
    for instance in read_coco(folder):
        if instance.area >= MIN_AREA:
            by_image[instance.image].append(instance)
    for first, *others in by_image.values():
        depth = read_depth(first.depth.read_bytes(), first.size) if first.depth else None
        yield LabelledFrame(Frame(first.rgb(), depth), [instance.mask() for instance in (first, *others)])


def table_frame(seed: int, photos: list[Picture]) -> LabelledFrame:
    random = np.random.default_rng(seed)
    scene, without_last = random_scene(random, photos)
    masks = [scene.owner == index for index in range(scene.owner.max() + 1)]
    return LabelledFrame(capture(random, scene, without_last), [mask for mask in masks if mask.sum() >= MIN_AREA / 2])
