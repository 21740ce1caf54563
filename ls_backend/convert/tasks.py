"""A task's boxes, and the prediction that has polygons in their place."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ls_backend.bulk.method import Method
from ls_backend.bulk.pictures import Picture
from ls_backend.convert.work import Outline, Target
from ls_backend.learning.annotations import with_ids
from ls_backend.media.download import Login
from ls_backend.protocol.config import KIND_OF_TYPE, RINGS, Kind, LabelConfig
from ls_backend.protocol.region_ids import Answered
from ls_backend.protocol.regions import Output, Place, Region, regions_in
from ls_backend.protocol.wire import Json, RectangleValue, Result, refusing_bad
from ls_backend.studio.predictions import Predictions, stored_digest, with_digest
from polysnap import PolysnapError
from polysnap.shapes import Points

VERSION = "polysnap-convert"
"""The predictions' model version. It never changes, so that a task has one, and the project can select them all."""
PREDICTIONS = Predictions(VERSION)


def source_of(task: Json, config: LabelConfig) -> tuple[Json | None, list[Json]]:
    """What holds the boxes to convert, and its results without prompts.

    That is the ground truth, or else the newest annotation with boxes. Until there is an annotation, a prediction.
    """
    saved = task.get("annotations") or task.get("predictions") or []
    usable = [each for each in saved if not each.get("was_cancelled") and each.get("model_version") != VERSION]
    usable.sort(key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or "", each["id"]))
    for source in reversed(usable):
        results = _without_prompts(with_ids(source), config)
        if Kind.RECTANGLE in map(_kind, results):
            return source, results
    return None, []


def _without_prompts(results: list[Json], config: LabelConfig) -> list[Json]:
    """The editor submits the prompts that were left on the image."""
    smart_only = [name for name, tag in config.tags.items() if tag.is_smart_only]
    drawn = [each for each in results if each.get("from_name") in smart_only]
    prompts = {_id(each) for each in drawn if _kind(each) in (Kind.KEYPOINT, Kind.ELLIPSE)}
    answered = Answered(results)
    for box in boxes_in(results):
        # Where the only Rectangle tag is for prompts, its unanswered boxes are all that the project has.
        has_real_boxes = any(not tag.is_smart_only for tag in config.tools(box.place.image, Kind.RECTANGLE))
        if (box.main.from_name in smart_only and has_real_boxes) or box.id in answered:
            prompts.add(box.id)
    return [each for each in results if _id(each) not in prompts]


def _kind(result: Json) -> Kind | None:
    return KIND_OF_TYPE.get(str(result.get("type")))


def boxes_in(results: list[Json]) -> list[Region]:
    ids = {_id(each) for each in results if _kind(each) is Kind.RECTANGLE}
    with refusing_bad("box"):
        parsed = [Result.model_validate(each) for each in results if _id(each) in ids]
    return [region for region in regions_in(parsed) if region.kind is Kind.RECTANGLE]


def polygons_in(results: list[Json], place: Place) -> Iterator[Points]:
    """In percent."""
    for result in results:
        if _kind(result) in RINGS:
            with suppress(PolysnapError), refusing_bad("polygon"):  # It is only copied, so its faults are no obstacle.
                (region,) = regions_in([Result.model_validate(result)])
                if region.place == place and region.is_outline:
                    yield region.ring((100, 100))


def _id(result: Json) -> str | None:
    """Relations have none."""
    return str(result["id"]) if "id" in result else None


@dataclass(frozen=True)
class Upgrade:
    """One box, and where its polygons go."""

    box: Region
    output: Output
    target: Target

    @classmethod
    def of(
        cls,
        box: Region,
        task: Json,
        config: LabelConfig,
        provider: str | None,
        detail: float | None,
        login: Login | None,
    ) -> "Upgrade":
        """`provider` and `detail` override the `model_*` options of the config."""
        output = Output.for_prompt(config, box)
        tag, place = output.tag, output.place
        if tag.kind not in RINGS:
            raise PolysnapError(f"The labelling config has no Polygon tag for the image {place.image!r}.")
        image, depth = config.references(place.image, place.item_index or 0, tag.routing, task["data"])
        if not image:
            raise PolysnapError(f"The task has no picture for the tag {place.image!r}.")
        with refusing_bad("box"):
            value = RectangleValue.model_validate(box.main.value)
        picture = Picture(image, None, depth, tag.routing.disparity, task["id"], login=login)
        method = Method.of_tag(tag, provider, detail)
        return cls(
            box, output, Target(box_name(box, task), picture, value, method, box.browser_size or Target.drawn_on)
        )

    def results(self, outline: Outline) -> Iterator[Json]:
        """With the box's id, so that relations hold, and with its notes and per-region values."""
        self._check_proportions(outline)
        kept = self.box.main.model_dump(include={"meta", "parentID"})
        origin = {"origin": "prediction"}  # Until a person changes the polygon.
        attributes = [each for each in self.box.results if each is not self.box.main and each.type != "labels"]
        for result in self.output.results(self.box.id, outline.parts, outline.size):
            yield kept | result | origin
            for attribute in attributes if result["from_name"] == self.output.tag.name else ():
                value = {key: each for key, each in attribute.value.items() if key not in RectangleValue.model_fields}
                geometry = {key: each for key, each in result["value"].items() if not key.endswith("labels")}
                yield (
                    result
                    | origin
                    | {"from_name": attribute.from_name, "type": attribute.type, "value": value | geometry}
                )

    def _check_proportions(self, outline: Outline) -> None:
        (width, height), found = self.box.browser_size or outline.size, outline.size
        if abs(width * found[1] - height * found[0]) > max(width, height, *found):
            raise PolysnapError(f"It was drawn on {width} x {height} pixels, but the image is {found[0]} x {found[1]}.")


def box_name(box: Region, task: Json) -> str:
    return f"box {box.id[:40]} of task {task['id']}"


def source_digest(results: list[Json], upgrades: list[Upgrade], model: str) -> str:
    return f"{_digest(results)}-{_digest(([(each.target, each.output.tag.name) for each in upgrades], model))}"


def is_made_from(prediction: Json, results: list[Json]) -> bool:
    return stored_digest(prediction).startswith(_digest(results))


def _digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def with_polygons(results: list[Json], polygons: dict[str, list[Json]], digest: str) -> list[Json]:
    """All else stays, so that an annotation made from the prediction lacks nothing."""
    waiting, upgraded = dict(polygons), []
    for result in results:
        region = _id(result)
        upgraded += waiting.pop(region, []) if region in polygons else [result]
    return with_digest(upgraded, digest)
