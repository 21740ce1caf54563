"""The objects that are outlined in tasks, whether those come from a project or from an export."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks
from pydantic import BaseModel

from ls_backend.learning.annotations import OUTLINE_TYPES, outlined_results
from ls_backend.protocol.region_ids import is_answer, object_id
from ls_backend.protocol.regions import Place, Region, Size, regions_in
from ls_backend.protocol.wire import Json, Result, refusing_bad
from polysnap import Mask, Polygon, PolysnapError
from polysnap.datasets.instance import Instance, rings_to_rle
from polysnap.geometry.bridges import separated
from polysnap.shapes import Points

UNLABELLED = "object"

Report = Callable[[str], None]
"""Is told of each thing that was left out."""


@dataclass(frozen=True)
class References:
    """To a picture of a task, and to its depth."""

    image: str
    depth: str | None = None
    disparity: bool = False

    @property
    def links(self) -> set[str]:
        """Those that do not hold their file themselves."""
        return {each for each in (self.image, self.depth) if each and not each.startswith("data:")}


FindReferences = Callable[[Place, Json], References | None]
"""From a place and a task's data."""


class _Task(BaseModel):
    id: int | None = None
    data: Json
    annotations: list[Json] | None = None


@dataclass(frozen=True, eq=False)
class OutlinedObject:
    """In pixels. It has a mask or rings, and those may have bridges."""

    label: str
    size: Size
    mask: Mask | None
    rings: list[Points]
    is_uncorrected: bool

    @cached_property
    def rle(self) -> Any:
        if self.mask:
            return coco_masks.encode(np.asfortranarray(self.mask.in_frame(*self.size), np.uint8))
        return rings_to_rle(self.rings, self.size)


@dataclass(frozen=True)
class OutlinedPicture:
    name: str
    """The task's, for messages."""
    task_id: int | None
    references: References
    regions: list[Region]

    @property
    def labels(self) -> set[str]:
        labels = set()
        for region in self.regions:
            with suppress(PolysnapError):  # `objects` reports it.
                labels.add(_label(region))
        return labels

    def objects(self, size: Size, report: Report) -> list[OutlinedObject]:
        groups: dict[tuple[str, str], list[tuple[Region, Polygon | Mask | None]]] = {}
        for region in self.regions:
            with reporting(f"{self.name}, region {region.id[:40]!r}", report):
                _check_proportions(region, size)
                shape, label = region.shape(size), _label(region)
                whole = object_id(region.id) if isinstance(shape, Polygon) else f"mask {region.id}"
                groups.setdefault((whole, label), []).append((region, shape))
        objects = []
        for (_, label), parts in groups.items():
            regions, shapes = zip(*parts, strict=True)
            rings = [shape.points for shape in shapes if isinstance(shape, Polygon)]
            found = OutlinedObject(label, size, None if rings else shapes[0], rings, all(map(_is_uncorrected, regions)))
            if shapes[0] and coco_masks.area(found.rle):
                objects.append(found)
            else:
                report(f"Left out {self.name}, region {regions[0].id[:40]!r}: It covers no pixel.")
        return objects

    def instances(self, image: Path, depth: Path | None, size: Size, report: Report) -> list[Instance]:
        return [
            Instance(
                image,
                each.rle,
                each.label,
                tuple(part for ring in each.rings for part in separated(ring)[0]),
                depth=depth,
                source=self.name,
                is_uncorrected=each.is_uncorrected,
            )
            for each in self.objects(size, report)
        ]


def outlined_pictures(tasks: Iterable[Any], find: FindReferences, report: Report) -> Iterator[OutlinedPicture]:
    for number, task in enumerate(tasks, 1):
        yield from pictures_of(task, number, find, report)


def pictures_of(raw_task: Any, number: int, find: FindReferences, report: Report) -> Iterator[OutlinedPicture]:
    """Those that have submitted polygons or masks. Boxes and points are prompts, or other labels."""
    name = task_name(raw_task, number)
    by_place: dict[Place, list[Region]] = {}
    with reporting(name, report):
        with refusing_bad("task"):
            task = _Task.model_validate(raw_task)
        for region in _outlines(raw_task, name, report):
            by_place.setdefault(region.place, []).append(region)
    for place, regions in by_place.items():
        with reporting(name, report):
            if not (references := find(place, task.data)):
                raise PolysnapError(f"It has no picture for the tag {place.image[:60]!r}.")
            yield OutlinedPicture(name, task.id, references, regions)


def task_name(task: Any, number: int) -> str:
    has_id = isinstance(task, dict) and isinstance(task.get("id"), int)
    return f"task {task['id']}" if has_id else f"task number {number}"


def unused_regions(task: Json) -> int:
    """How many shapes the annotation that counts has beside its outlines."""
    results = (each for each in outlined_results(task) if isinstance(each.get("value"), dict))
    shapes = {each["id"] for each in results if each["value"].keys() & {"x", "points", "vertices"}}
    return len(shapes - {region.id for region in _outlines(task, "", lambda _: None)})


@contextmanager
def reporting(what: str, report: Report) -> Iterator[None]:
    try:
        yield
    except PolysnapError as error:
        report(f"Left out {what}: {error}")


def _outlines(task: Json, name: str, report: Report) -> list[Region]:
    results = []
    for index, raw in enumerate(outlined_results(task)):
        if str(raw.get("type")) in (*OUTLINE_TYPES, "labels"):
            with reporting(f"{name}, result {index}", report), refusing_bad("result"):
                results.append(Result.model_validate(raw))
    return [region for region in regions_in(results) if region.is_outline]


def _label(region: Region) -> str:
    return next(iter(region.labels), UNLABELLED)


def _is_uncorrected(region: Region) -> bool:
    """Without the plugin the editor saves an answer as "manual", changed or not, so only its id tells."""
    origin = getattr(region.main, "origin", None)
    return origin == "prediction" or (origin != "prediction-changed" and is_answer(region.id))


def _check_proportions(region: Region, size: Size) -> None:
    """Percentages fit a resized copy too, but not a turned one or another picture."""
    width, height = region.browser_size or size
    if abs(width * size[1] - height * size[0]) > max(width, height, *size):
        raise PolysnapError(f"It was drawn on {width} x {height} pixels, but the image is {size[0]} x {size[1]}.")
