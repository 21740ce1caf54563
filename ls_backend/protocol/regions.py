"""Label Studio's regions, in percent, to and from prompts and shapes, in pixels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ls_backend.protocol import bitmask, rle, vector
from ls_backend.protocol.config import BOXES, KIND_OF_TYPE, MASKS, OUTLINES, RINGS, Kind, LabelConfig, Tag
from ls_backend.protocol.wire import (
    BitmaskValue,
    BrushValue,
    EllipseValue,
    Json,
    PointValue,
    PolygonValue,
    RectangleValue,
    Result,
    VectorValue,
    VertexEdit,
    refusing_bad,
)
from polysnap import Box, Click, Drag, Mask, Polygon, PolysnapError
from polysnap.geometry.bridges import as_one
from polysnap.shapes import Points

Size = tuple[int, int]
"""(width, height) in pixels."""

_KEPT_IN_CONVERSION = "score", "origin", "meta", "parentID"
_GEOMETRY_KEYS = "points", "closed", "format", "rle"


@dataclass(frozen=True)
class Place:
    """An Image tag, and which of its pictures where it shows a list."""

    image: str
    item_index: int | None = None


@dataclass(frozen=True, eq=False)
class Region:
    """`results` are all that share its id: the `main` one with the shape, and any labels and attributes."""

    kind: Kind
    main: Result
    results: tuple[Result, ...]

    @property
    def id(self) -> str:
        return self.main.id

    @property
    def place(self) -> Place:
        return Place(self.main.to_name, self.main.item_index)

    @property
    def browser_size(self) -> Size | None:
        width, height = self.main.original_width, self.main.original_height
        return (width, height) if width and height else None

    @property
    def labels(self) -> dict[str, str]:
        """Each label, and the name of the tag that it was picked from."""
        lists = [(each, each.value.get(each.type) or []) for each in self.results if each.type.endswith("labels")]
        if not all(isinstance(names, list) and all(isinstance(name, str) for name in names) for _, names in lists):
            raise PolysnapError("A region's labels must be a list of strings.")
        return {name: result.from_name for result, names in lists for name in names}

    @property
    def is_outline(self) -> bool:
        """Whether it is a mask or a finished polygon."""
        is_closed = self.main.value.get("closed") is not False or vector.is_loop(self.main.value)
        return self.kind in MASKS or (self.kind in RINGS and is_closed)

    @property
    def mask_bytes(self) -> int:
        encoded = self.main.value.get("rle") or self.main.value.get("imageDataURL")
        return len(encoded) if isinstance(encoded, list | str) else 0

    @property
    def score(self) -> float | None:
        score = getattr(self.main, "score", None)
        return score if isinstance(score, int | float) and 0 <= score <= 1 else None

    def box(self, size: Size) -> Box:
        across, down = size[0] / 100, size[1] / 100
        if self.kind is Kind.ELLIPSE:
            with refusing_bad("ellipse"):
                oval = EllipseValue.model_validate(self.main.value)
            box = Box(0, 0, 2 * oval.across * across, 2 * oval.down * down, oval.rotation)
            x, y = ((oval.x * across, oval.y * down) - box.corners.mean(axis=0)).tolist()
            return replace(box, x=x, y=y)
        with refusing_bad("rectangle"):
            value = RectangleValue.model_validate(self.main.value)
        return Box(value.x * across, value.y * down, value.width * across, value.height * down, value.rotation)

    def click(self, size: Size) -> Click:
        with refusing_bad("point"):
            value = PointValue.model_validate(self.main.value)
        return Click(value.x * size[0] / 100, value.y * size[1] / 100, self.main.is_positive)

    def ring(self, size: Size) -> Points:
        return _to_pixels(self._percent_ring(), size)

    def shape(self, size: Size) -> Polygon | Mask | None:
        if self.kind in RINGS:
            return Polygon(self.ring(size))
        if self.kind is Kind.BITMASK:
            with refusing_bad("bitmask"):
                return bitmask.decode(BitmaskValue.model_validate(self.main.value).url, size)
        with refusing_bad("brush mask"):
            return rle.decode(BrushValue.model_validate(self.main.value).rle, size)

    def drag(self, edit: VertexEdit, size: Size) -> Drag:
        x, y = _to_pixels(np.array(edit.origin), size).tolist()
        return Drag(self.ring(size), edit.index, (x, y), tuple(edit.pinned), self.score)

    def reshaped(self, shape: Polygon | Mask, size: Size) -> list[Json]:
        """This region's results with a new shape of its own kind, and all else as it came."""
        geometry = _geometry(shape, size, self.kind)
        if isinstance(shape, Polygon) and self.kind is Kind.POLYGON:
            # The editor knows pins by their exact floats, which a round trip through pixels would change.
            sent = self._percent_ring()
            exact = dict(zip(map(tuple, _to_pixels(sent, size).tolist()), sent.tolist(), strict=True))
            pairs = zip(shape.points.tolist(), geometry["points"], strict=True)
            geometry["points"] = [exact.get(tuple(pixels), percent) for pixels, percent in pairs]
        # No estimate is ever perfect: a score of 1 is a shape's default, where a provider has none.
        change = _frame(size) | ({"score": _score(shape)} if shape.score < 1 else {})
        return [
            {**result.model_dump(exclude_unset=True, exclude={"value"}), **change, "value": result.value | geometry}
            for result in self.results
        ]

    def converted(self, shape: Polygon | Mask, output: "Output", size: Size) -> list[Json]:
        """This region's results with a shape of the output's kind. Its id, notes and attributes stay."""
        extras = {key: value for key, value in (self.main.model_extra or {}).items() if key in _KEPT_IN_CONVERSION}
        made = [
            {key: value for key, value in result.items() if key != "score"} | extras
            for result in output.results(self.id, [shape], size)
        ]
        geometry = _geometry(shape, size, output.tag.kind)
        attributes = [each for each in self.results if each is not self.main and not each.type.endswith("labels")]
        return made + [
            each.model_dump(exclude_unset=True)
            | {"value": {key: value for key, value in each.value.items() if key not in _GEOMETRY_KEYS} | geometry}
            for each in attributes
        ]

    def _percent_ring(self) -> Points:
        with refusing_bad(self.kind):
            if self.kind is Kind.VECTOR:
                return np.array(vector.decode(VectorValue.model_validate(self.main.value)))
            return np.array(PolygonValue.model_validate(self.main.value).points)


def regions_in(results: Iterable[Result]) -> list[Region]:
    """In the order given. Regions of kinds that we do not know are left out."""
    by_id: dict[str, list[Result]] = {}
    for result in results:
        by_id.setdefault(result.id, []).append(result)
    mains = (next((result for result in group if result.type in KIND_OF_TYPE), None) for group in by_id.values())
    return [Region(KIND_OF_TYPE[main.type], main, tuple(by_id[main.id])) for main in mains if main]


@dataclass(frozen=True)
class Output:
    """Where new regions go: the shape's tag, and the labels for it or for shared `Labels` tags."""

    tag: Tag
    place: Place
    labels: dict[Tag, list[str]]
    image_rotation: float = 0

    @classmethod
    def labelled(cls, config: LabelConfig, tag: Tag, place: Place, labels: dict[str, str]) -> "Output":
        """`labels` maps each label to the name of the tag to prefer for it."""
        owners = [tag] * tag.has_labels + config.label_tags(place.image)
        by_owner: dict[Tag, list[str]] = {}
        for label, picked_from in labels.items():
            offering = [owner for owner in owners if owner.offers(label)]
            if not offering:
                raise PolysnapError(f"The tag {tag.name!r} has no label {label[:60]!r}. Add it to the config.")
            owner = next((each for each in offering if each is tag or each.name == picked_from), offering[0])
            by_owner.setdefault(owner, []).append(label)
        if tag.has_labels and tag not in by_owner:
            if labels or len(tag.labels) != 1:
                raise PolysnapError(f"Pick a label that the tag {tag.name!r} has, and prompt again.")
            by_owner[tag] = list(tag.labels)
        return cls(tag, place, by_owner)

    @classmethod
    def for_prompt(cls, config: LabelConfig, prompt: Region) -> "Output":
        output = cls.labelled(config, output_tag(config, prompt), prompt.place, prompt.labels)
        return replace(output, image_rotation=prompt.main.image_rotation or 0)

    def results(self, region_id: str, parts: Sequence[Polygon | Mask], size: Size) -> list[Json]:
        """The one region of an object, given its mask or its polygons. With none there is no region."""
        if not parts:
            return []
        shape = (
            parts[0] if isinstance(parts[0], Mask) else as_one([each for each in parts if isinstance(each, Polygon)])
        )
        geometry = _geometry(shape, size, self.tag.kind)
        common = {"id": region_id, "to_name": self.place.image, **_frame(size), "image_rotation": self.image_rotation}
        common["score"] = _score(shape)
        if self.place.item_index is not None:
            common["item_index"] = self.place.item_index
        values = {self.tag: geometry} | {tag: {**geometry, tag.type: names} for tag, names in self.labels.items()}
        return [{**common, "from_name": tag.name, "type": tag.type, "value": value} for tag, value in values.items()]


def output_tag(config: LabelConfig, prompt: Region) -> Tag:
    """A box gives a polygon and a point gives a brush mask, where the config has both."""
    preferred = Kind.POLYGON if prompt.kind in BOXES else Kind.BRUSH
    return config.output(prompt.place.image, preferred, tuple(prompt.labels))


def nearest_outputs(config: LabelConfig) -> list[Output]:
    """Where the predictions of `model_nearest` go."""
    return [
        Output.labelled(config, tag, Place(image.name), {tag.routing.nearest: tag.name})
        for image in config.images()
        for tag in config.tools(image.name, *OUTLINES)
        if tag.attributes.get("model_nearest")
    ]


def in_percent(polygon: Polygon, size: Size) -> list[list[float]]:
    points: list[list[float]] = (polygon.points * 100 / np.array(size)).clip(0, 100).tolist()
    return points


def _to_pixels(percent: Points, size: Size) -> Points:
    pixels: Points = percent * np.array(size) / 100
    return pixels


def _geometry(shape: Polygon | Mask, size: Size, kind: Kind | None) -> Json:
    if isinstance(shape, Mask):
        if kind is Kind.BITMASK:
            return {"imageDataURL": bitmask.encode(shape, size)}
        return {"format": "rle", "rle": rle.encode(shape, size)}
    points = in_percent(shape, size)
    return ({"vertices": vector.encode(points)} if kind is Kind.VECTOR else {"points": points}) | {"closed": True}


def _frame(size: Size) -> Json:
    return {"original_width": size[0], "original_height": size[1]}


def _score(shape: Polygon | Mask) -> float:
    return round(float(shape.score), 4)
