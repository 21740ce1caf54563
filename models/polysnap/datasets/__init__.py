"""Outlined objects from annotation files, for training and evaluation."""

from polysnap.datasets.cityscapes import is_cityscapes, read_cityscapes
from polysnap.datasets.coco import read_coco
from polysnap.datasets.coco_file import CocoFile, load_coco
from polysnap.datasets.instance import Instance

__all__ = ["CocoFile", "Instance", "is_cityscapes", "load_coco", "read_cityscapes", "read_coco"]
