"""Outlined objects from any of the formats that `train` and `evaluate` take."""

from pathlib import Path
from typing import Literal

from polysnap import PolysnapError
from polysnap.datasets import Instance, is_cityscapes, read_cityscapes, read_coco
from polysnap.datasets.json_file import load_json


def read_instances(path: Path, side: Literal["train", "test"] = "train") -> list[Instance]:
    """A COCO file or folder, a Label Studio JSON export or a Cityscapes folder.

    Only Cityscapes has sides. Its "train" side includes the validation cities, whose objects are `is_held_out`.
    """
    if is_cityscapes(path):
        is_test = side == "test"
        found = read_cityscapes(path, side) + ([] if is_test else read_cityscapes(path, "val"))
    elif path.is_dir() and not (path / "instances.json").exists():
        raise PolysnapError(f"{path} holds no instances.json and no gtFine folder. Name the annotation file itself.")
    elif not path.is_dir() and isinstance(load_json(path), list):
        from ls_backend.learning.export import read_export

        found = read_export(path)
    else:
        found = read_coco(path)
    if not found:
        raise PolysnapError(f"{path} has no object with a polygon or a mask. For boxes, see `polysnap convert`.")
    return found
