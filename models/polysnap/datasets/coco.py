"""Outlined objects from COCO files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_masks

from polysnap.datasets.coco_file import CocoFile, Record, Size, load_coco
from polysnap.datasets.instance import Instance, check_size, rings_to_rle
from polysnap.errors import PolysnapError
from polysnap.geometry.bridges import separated
from polysnap.shapes import Points

MAX_REACH = 10
"""How many image sides away a vertex may lie. Filling a polygon takes memory by the length of its outline."""


def read_coco(path: Path) -> list[Instance]:
    """`path` is a COCO file, or a folder with `instances.json`. Crowds, and outlines with no area, are left out."""
    return instances_in(load_coco(path))


def instances_in(coco: CocoFile) -> list[Instance]:
    images, categories = _by_id(coco, "images"), _by_id(coco, "categories")
    pictures: dict[str, _Picture] = {}
    instances = []
    for index, annotation in enumerate(coco.content["annotations"]):
        if is_crowd(annotation) or not annotation.get("segmentation"):
            continue
        with _naming(f"{coco.path}: annotations[{index}]"):
            image = _referred(annotation, "image_id", images)
            if str(image["id"]) not in pictures:
                pictures[str(image["id"])] = _Picture(str(image["file_name"]).replace("\\", "/"), *coco.picture(image))
            _, file, size, depth = pictures[str(image["id"])]
            segmentation = annotation["segmentation"]  # Only now, as reading the picture may correct it.
            category = str(_referred(annotation, "category_id", categories)["name"])
            source = f"task {image['task_id']}" if image.get("task_id") else ""
            # As `polysnap convert` and `polysnap export` mark them.
            is_uncorrected = "polygon_score" in annotation or bool(annotation.get("uncorrected"))
            instance = partial(Instance, file, depth=depth, source=source, is_uncorrected=is_uncorrected)
            if isinstance(segmentation, dict):
                instances.append(instance(_checked_rle(segmentation, file, size), category))
            elif rings := polygon_rings(segmentation, size):
                parts = tuple(part for ring in rings for part in separated(ring)[0])
                instances.append(instance(rings_to_rle(rings, size), category, parts))
    _check_distinct(coco, pictures.values())
    return [instance for instance in instances if instance.area]


def is_crowd(annotation: Record) -> bool:
    return annotation.get("iscrowd") not in (None, 0, "0")


class _Picture(NamedTuple):
    name: str
    file: Path
    size: Size
    depth: Path | None


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except PolysnapError as error:
        raise PolysnapError(f"{place}: {error}") from None


def _by_id(coco: CocoFile, section: str) -> dict[str, Record]:
    """Keyed by text, since tools mix 7 and "7"."""
    records: dict[str, Record] = {}
    for record in coco.content.get(section, []):
        if records.setdefault(str(record["id"]), record) != record:
            raise PolysnapError(f"{coco.path}: two {section} have the id {record['id']}.")
    return records


def _referred(annotation: Record, key: str, records: dict[str, Record]) -> Record:
    if str(annotation.get(key)) not in records:
        raise PolysnapError(f"Its {key} is {annotation.get(key)}, which the file does not list.")
    return records[str(annotation[key])]


def _check_distinct(coco: CocoFile, pictures: Iterable[_Picture]) -> None:
    """Matching paths by their ends must not put one photo's outlines on another."""
    names: dict[Path, str] = {}
    for name, file, *_ in pictures:
        if (other := names.setdefault(file, name)) != name:
            raise PolysnapError(f"{coco.path}: {other} and {name} both lead to {file}. Make the names relative.")


def polygon_rings(segmentation: Any, size: Size) -> tuple[Points, ...]:
    try:
        # Some tools write an object's only polygon without the list around it.
        polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
        rings: list[Points] = [np.array(polygon, np.float64).reshape(-1, 2) for polygon in polygons]
    except (TypeError, ValueError, OverflowError, IndexError):
        raise PolysnapError("Its segmentation is not RLE, nor polygons like [[x1, y1, x2, y2, ...]].") from None
    if not all((np.abs(ring) <= MAX_REACH * max(size)).all() for ring in rings):
        raise PolysnapError("Its polygon has a vertex that is not a number, or lies far outside the image.")
    if len(rings) > 2 and all(len(ring) == 1 for ring in rings):  # One polygon, as [[x1, y1], [x2, y2], ...].
        rings = [np.vstack(rings)]
    if rings and all(ring.max(initial=0) <= 1 for ring in rings) and any((ring % 1).any() for ring in rings):
        raise PolysnapError("Its polygon lies between 0 and 1. COCO's coordinates are pixels, not shares of the image.")
    distinct = (ring[(ring != np.roll(ring, -1, axis=0)).any(1)] for ring in rings)
    return tuple(ring for ring in distinct if len(ring) >= 3)


def _checked_rle(segmentation: Record, file: Path, size: Size) -> Any:
    try:
        (height, width), counts = map(int, segmentation["size"]), segmentation["counts"]
        check_size(file, size, (width, height))
        rle = {"size": [height, width], "counts": counts}
        if isinstance(counts, list):
            runs = [int(count) for count in counts]
            if sum(runs) != width * height:
                raise ValueError
            return coco_masks.frPyObjects({**rle, "counts": runs}, height, width)
        if not _fits(counts, width * height) or _fits(counts, width * height - 1):
            raise ValueError
        return rle
    except PolysnapError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError):
        raise PolysnapError('Its RLE is damaged: the "counts" do not fill the "size".') from None


def _fits(counts: str, pixels: int) -> bool:
    """pycocotools refuses runs that overflow a mask, but not runs that stop short of its end."""
    try:
        coco_masks.decode({"size": [pixels, 1], "counts": counts})
    except ValueError:
        return False
    return True
