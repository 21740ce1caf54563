"""Outlined objects from COCO files."""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as coco_masks

from polysnap.errors import PolysnapError

MIN_AREA, FULL_WEIGHT_AREA = 120, 500
"""Pixels. The smaller an object, the more of its outline is labelling noise."""
HELD_OUT_SHARE = 0.06


@dataclass(frozen=True)
class Instance:
    image: Path
    size: tuple[int, int]
    segmentation: Any
    category: str
    area: float

    def rgb(self) -> NDArray[np.uint8]:
        with Image.open(self.image) as image:
            return np.asarray(image.convert("RGB"))

    def mask(self) -> NDArray[np.bool_]:
        (width, height), encoded = self.size, self.segmentation
        if isinstance(encoded, list):
            encoded = coco_masks.merge(coco_masks.frPyObjects(encoded, height, width))
        elif isinstance(encoded["counts"], list):
            encoded = coco_masks.frPyObjects(encoded, height, width)
        return np.ascontiguousarray(coco_masks.decode(encoded), dtype=np.bool_)

    @property
    def is_held_out(self) -> bool:
        """By file name, so that an image which two sets share is on the same side in both."""
        return zlib.crc32(self.image.name.encode()) % 1000 < 1000 * HELD_OUT_SHARE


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
                (image["width"], image["height"]),
                annotation["segmentation"],
                categories[annotation["category_id"]],
                annotation["area"],
            )
            for annotation in coco["annotations"]
            if not annotation.get("iscrowd") and annotation.get("segmentation") and annotation["area"] >= MIN_AREA
            for image in [images[annotation["image_id"]]]
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PolysnapError(f"{file} cannot be read as a COCO file: {error!r}") from error
    for image_path in {instance.image for instance in instances}:
        if not image_path.is_file():
            raise PolysnapError(f"{file} names the image {image_path}, which does not exist.")
    return instances


def sampling_weights(instances: Sequence[Instance]) -> NDArray[np.float64]:
    """Damps common classes and tiny objects."""
    counts = Counter(instance.category for instance in instances)
    weights = np.array([max(counts[i.category], 60) ** -0.3 * min(1, i.area / FULL_WEIGHT_AREA) for i in instances])
    return weights / weights.sum()
