"""The objects that people outlined in tasks, whether those come from a project or from an export."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks
from pydantic import BaseModel

from ls_backend.protocol.config import KIND_OF_TYPE, Kind
from ls_backend.protocol.region_ids import object_id
from ls_backend.protocol.regions import Place, Region, Size, regions_in
from ls_backend.protocol.wire import Json, Result, Saved, refusing_bad
from polysnap import Mask, Polygon, PolysnapError
from polysnap.datasets.instance import Instance, rings_to_rle

UNLABELLED = "object"
OUTLINE_TYPES = {name for name, kind in KIND_OF_TYPE.items() if kind in (Kind.POLYGON, Kind.BRUSH)}
BOX_TYPES = {name for name, kind in KIND_OF_TYPE.items() if kind is Kind.RECTANGLE}

Report = Callable[[str], None]
"""Is told of each thing that was left out."""
ImageSource = Callable[[str, Json], Any]
"""From an Image tag's name and a task's data, to a reference or a list of them."""


class _Annotation(Saved):
    id: int | None = None
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    created_at: str | None = None


class _Task(BaseModel):
    id: int | None = None
    data: Json
    annotations: list[_Annotation] | None = None


@dataclass(frozen=True)
class OutlinedPicture:
    name: str
    """For messages."""
    task_id: int | None
    reference: str
    regions: list[Region]

    def instances(self, image: Path, size: Size, report: Report) -> list[Instance]:
        objects: dict[tuple[str, str, Kind], list[Polygon | Mask]] = {}
        for region in self.regions:
            with reporting(f"{self.name}, region {region.id[:40]!r}", report):
                _check_proportions(region, size)
                whole = object_id(region.id) if region.kind is Kind.POLYGON else region.id
                key = whole, next(iter(region.labels), UNLABELLED), region.kind
                if shape := region.shape(size):
                    objects.setdefault(key, []).append(shape)
        instances = (_instance(image, size, category, parts) for (_, category, _), parts in objects.items())
        return [instance for instance in instances if instance.area]


def outlined_pictures(tasks: Iterable[Any], image_source: ImageSource, report: Report) -> Iterator[OutlinedPicture]:
    """The pictures that have submitted polygons or brush masks. Boxes and points are prompts, or other labels."""
    for number, raw_task in enumerate(tasks, 1):
        has_id = isinstance(raw_task, dict) and isinstance(raw_task.get("id"), int)
        name = f"task {raw_task['id']}" if has_id else f"task number {number}"
        by_place: dict[Place, list[Region]] = {}
        with reporting(name, report):
            with refusing_bad("task"):
                task = _Task.model_validate(raw_task)
            for region in _outlines(task, name, report):
                by_place.setdefault(region.place, []).append(region)
        for place, regions in by_place.items():
            with reporting(name, report):
                source = image_source(place.image, task.data)
                reference = dict(enumerate(source)).get(place.item_index or 0) if isinstance(source, list) else source
                if not isinstance(reference, str):
                    raise PolysnapError(f"It has no picture for the tag {place.image[:60]!r}.")
                yield OutlinedPicture(name, task.id, reference.strip(), regions)


@contextmanager
def reporting(what: str, report: Report) -> Iterator[None]:
    try:
        yield
    except PolysnapError as error:
        report(f"Left out {what}: {error}")


def submitted(task: Json) -> list[Json]:
    return [each for each in task.get("annotations") or [] if not each.get("was_cancelled")]


def has_outlines(annotation: Json) -> bool:
    return bool(_ids(annotation, OUTLINE_TYPES))


def is_superseded(old: Json, new: Json) -> bool:
    """Whether `new` has outlines in place of the boxes that `old` ended with. `convert` keeps their ids."""
    is_later = (new.get("created_at") or "") > (old.get("updated_at") or "")
    return is_later and bool(_ids(old, BOX_TYPES) & _ids(new, OUTLINE_TYPES))


def _ids(annotation: Json, types: set[str]) -> set[str]:
    """`convert` names a result that has no id by its place."""
    results = Saved(result=annotation.get("result")).raw_results()
    return {str(each.get("id") or f"r{index}") for index, each in enumerate(results) if str(each.get("type")) in types}


def _outlines(task: _Task, name: str, report: Report) -> list[Region]:
    """Of one annotation, so that no object counts twice: the ground truth, or else the last one saved."""
    outlined = [each for each in reversed(submitted(task.model_dump(warnings=False))) if has_outlines(each)]
    if not outlined:
        return []
    current = [old for old in outlined if not any(is_superseded(old, new) for new in outlined)]
    chosen = Saved(**max(current, key=lambda each: (bool(each["ground_truth"]), each["updated_at"] or "")))
    results = []
    for index, raw in enumerate(chosen.raw_results()):
        if str(raw.get("type")) in (*OUTLINE_TYPES, "labels"):
            with reporting(f"{name}, result {index}", report), refusing_bad("result"):
                # Annotations that came through the API need not have ids.
                results.append(Result.model_validate({**raw, "id": str(raw.get("id") or f"#{index}")}))
    return [region for region in regions_in(results) if region.main.value.get("closed") is not False]


def _check_proportions(region: Region, size: Size) -> None:
    """Percentages fit a resized copy too, but not a turned one or another picture."""
    width, height = region.browser_size or size
    if abs(width * size[1] - height * size[0]) > max(width, height, *size):
        raise PolysnapError(f"It was drawn on {width} x {height} pixels, but the image is {size[0]} x {size[1]}.")


def _instance(image: Path, size: Size, category: str, parts: list[Polygon | Mask]) -> Instance:
    if isinstance(parts[0], Mask):
        return Instance(image, coco_masks.encode(np.asfortranarray(parts[0].in_frame(*size), np.uint8)), category)
    rings = tuple(part.points for part in parts if isinstance(part, Polygon))
    return Instance(image, rings_to_rle(rings, size), category, rings)
