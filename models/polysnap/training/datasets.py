"""Outlined objects from COCO files."""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_masks

from polysnap.errors import PolysnapError

MIN_AREA, FULL_WEIGHT_AREA = 120, 500
"""Pixels. The smaller an object, the more of its outline is labelling noise."""
HELD_OUT_SHARE = 0.06


@dataclass(frozen=True)
class Instance:
    image: Path
    rle: Any
    """COCO's compressed run-length mask."""
    category: str

    @property
    def size(self) -> tuple[int, int]:
        return self.rle["size"][1], self.rle["size"][0]

    @property
    def area(self) -> int:
        return int(coco_masks.area(self.rle))

    @property
    def is_held_out(self) -> bool:
        """By file name, so that an image which two sets share is on the same side in both."""
        return zlib.crc32(self.image.name.encode()) % 1000 < 1000 * HELD_OUT_SHARE

    def rgb(self) -> NDArray[np.uint8]:
        rgb = cv2.imread(str(self.image), cv2.IMREAD_COLOR_RGB)
        if rgb is None:
            raise PolysnapError(f"{self.image} cannot be read as an image.")
        if rgb.shape[1::-1] != self.size:
            raise PolysnapError(f"{self.image} is {rgb.shape[1::-1]} pixels, but its outlines are for {self.size}.")
        return np.asarray(rgb)

    def mask(self) -> NDArray[np.bool_]:
        return np.ascontiguousarray(coco_masks.decode(self.rle), dtype=np.bool_)


def read_coco(path: Path) -> list[Instance]:
    """`path` is a COCO file, or a folder with `instances.json`. Image names are relative to the file."""
    file = path / "instances.json" if path.is_dir() else path
    try:
        coco = json.loads(file.read_bytes())
        images = {image["id"]: image for image in coco["images"]}
        categories = {category["id"]: category["name"] for category in coco["categories"]}
        instances = [
            Instance(
                file.parent / PureWindowsPath(image["file_name"]).as_posix(),
                _compressed(annotation["segmentation"], image["height"], image["width"]),
                categories[annotation["category_id"]],
            )
            for annotation in coco["annotations"]
            if not annotation.get("iscrowd") and annotation.get("segmentation")
            for image in [images[annotation["image_id"]]]
        ]
    except Exception as error:  # pycocotools raises bare Exceptions.
        raise PolysnapError(f"{file} cannot be read as a COCO file: {type(error).__name__}: {error}") from error
    for image_path in {instance.image for instance in instances}:
        if not image_path.is_file():
            raise PolysnapError(f"{file} names the image {image_path}, which does not exist.")
    return [instance for instance in instances if instance.area >= MIN_AREA]


def _compressed(segmentation: Any, height: int, width: int) -> Any:
    if isinstance(segmentation, list):
        return coco_masks.merge(coco_masks.frPyObjects(segmentation, height, width))
    is_plain = isinstance(segmentation["counts"], list)
    return coco_masks.frPyObjects(segmentation, height, width) if is_plain else segmentation


def sampling_weights(instances: Sequence[Instance]) -> NDArray[np.float64]:
    """Damps common classes and tiny objects."""
    counts = Counter(instance.category for instance in instances)
    weights = np.array([max(counts[i.category], 60) ** -0.3 * min(1, i.area / FULL_WEIGHT_AREA) for i in instances])
    weights /= weights.sum()
    return weights
