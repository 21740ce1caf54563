"""A project's labelling config: its images, its tools, and the `model_*` options on its output tags."""

import re
from copy import deepcopy
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import cached_property
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from lxml import etree
from pydantic import TypeAdapter

from ls_backend import limits
from ls_backend.protocol.wire import Json, refusing_bad
from polysnap import Options, PolysnapError


class Kind(StrEnum):
    """Each is the name of a tag and the type of its results, as it is or with "labels" appended."""

    RECTANGLE = "rectangle"
    KEYPOINT = "keypoint"
    POLYGON = "polygon"
    BRUSH = "brush"
    ELLIPSE = "ellipse"
    VECTOR = "vector"
    BITMASK = "bitmask"


BOXES = Kind.RECTANGLE, Kind.ELLIPSE
RINGS = Kind.POLYGON, Kind.VECTOR
MASKS = Kind.BRUSH, Kind.BITMASK
OUTLINES = *RINGS, *MASKS

KIND_OF_TYPE = {kind + suffix: kind for kind in Kind for suffix in ("", "labels")}
_FILE = re.compile(r"^(data:|/|upload/|[\w+-]+://)|\.[a-z]\w{1,4}$", re.IGNORECASE)
_VARIABLE = re.compile(r"\$([\w\[\].]+)")


@dataclass(frozen=True)
class Routing:
    """The options that the backend acts on itself. The others are `polysnap.Options`."""

    provider: str = "auto"
    depth: str = "depth"
    """The task's data key. Empty to ignore depth."""
    disparity: bool = False
    nearest: str = ""
    """The label of the nearest object, which is predicted without a prompt. Empty for no such prediction."""

    @property
    def depth_key(self) -> str:
        """People also write it as they do in an Image tag, with a dollar sign."""
        return self.depth.removeprefix("$")


OPTION_NAMES = frozenset(f"model_{field.name}" for field in (*fields(Routing), *fields(Options)))
_ROUTING, _OPTIONS = TypeAdapter(Routing), TypeAdapter(Options)


@dataclass(frozen=True, eq=False)
class Tag:
    """Tag types and attribute names are in lower case, because the editor ignores their case."""

    type: str
    spelling: str
    """The type as the config has it."""
    attributes: dict[str, str]
    labels: tuple[str, ...]
    """Values and aliases."""

    @property
    def name(self) -> str:
        return self.attributes["name"]

    @property
    def kind(self) -> Kind | None:
        return KIND_OF_TYPE.get(self.type)

    @property
    def has_labels(self) -> bool:
        return self.type.endswith("labels")

    @property
    def is_smart(self) -> bool:
        return self.attributes.get("smart") != "false"

    @property
    def is_smart_only(self) -> bool:
        return self.attributes.get("smartonly") == "true"

    def offers(self, label: str) -> bool:
        labels_come_with_tasks = self.attributes.get("value", "").startswith("$")
        return label in self.labels or (self.has_labels and labels_come_with_tasks)

    @cached_property
    def routing(self) -> Routing:
        with refusing_bad(f"model_* option on the tag {self.name!r}"):
            return _ROUTING.validate_python(self._model_attributes())

    @cached_property
    def options(self) -> Options:
        with refusing_bad(f"model_* option on the tag {self.name!r}"):
            return _OPTIONS.validate_python(self._model_attributes())

    def _model_attributes(self) -> dict[str, str]:
        return {name.removeprefix("model_"): value for name, value in self.attributes.items() if name in OPTION_NAMES}


@dataclass(frozen=True)
class LabelConfig:
    tags: dict[str, Tag]

    def tag(self, name: str) -> Tag:
        if name not in self.tags:
            raise PolysnapError(f"The labelling config has no tag named {name!r}. Reload the page.")
        return self.tags[name]

    def images(self) -> list[Tag]:
        return [tag for tag in self.tags.values() if tag.type == "image"]

    def controls(self, image: str) -> list[Tag]:
        return [tag for tag in self.tags.values() if image in tag.attributes.get("toname", "").split(",")]

    def tools(self, image: str, *kinds: Kind) -> list[Tag]:
        """In the order of `kinds`, then of the config."""
        return [tag for kind in kinds for tag in self.controls(image) if tag.kind is kind]

    def outputs(self, image: str, preferred: Kind = Kind.POLYGON) -> list[Tag]:
        """The tags that could get an answer: all of the best kind that the image has."""
        # Vector and Bitmask come last, as the plugin cannot edit their regions.
        newer = (Kind.VECTOR, Kind.BITMASK) if preferred is Kind.POLYGON else (Kind.BITMASK, Kind.VECTOR)
        for kind in (preferred, Kind.POLYGON, Kind.BRUSH, *newer):
            if tags := [tag for tag in self.tools(image, kind) if tag.attributes.get("skeleton") != "true"]:
                return tags
        return []

    def label_tags(self, image: str) -> list[Tag]:
        """The `Labels` tags that all shapes on this image share."""
        return [tag for tag in self.controls(image) if tag.type == "labels"]

    def output(self, image: str, preferred: Kind, labels: tuple[str, ...]) -> Tag:
        """The tag that gets the answer: of the preferred kind if there is one, and one that has these labels."""
        tags = self.outputs(image, preferred)
        if not tags:
            raise PolysnapError(f"The labelling config has no Polygon or Brush tag for the image {image!r}.")
        return next((tag for tag in tags if all(map(tag.offers, labels))), tags[0])

    def image_source(self, image: str, data: Json) -> Any:
        """What the task holds for an Image tag: a reference, a list of them, or None."""
        attributes = self.tag(image).attributes
        template = attributes.get("valuelist") or attributes.get("value", "")
        if whole := _VARIABLE.fullmatch(template):
            return look_up(data, whole[1])
        return _VARIABLE.sub(lambda variable: str(look_up(data, variable[1])), template)

    def references(self, image: str, index: int, routing: Routing, data: Json) -> tuple[str | None, str | None]:
        """The task's references to one picture of an Image tag, and to its depth."""
        return references_at(self.image_source(image, data), index, routing, data)


def references_at(images: Any, index: int, routing: Routing, data: Json) -> tuple[str | None, str | None]:
    """As `LabelConfig.references`, given what the task holds for the Image tag."""
    depths = look_up(data, routing.depth_key)
    # A single depth file cannot belong to every picture of a list.
    is_paired = isinstance(images, list) == isinstance(depths, list)
    depth = _item(depths, index) if is_paired else None
    # Unless the config names the key, it may hold something else, such as how deep a diver was.
    is_unrelated = routing.depth == Routing.depth and not _FILE.search(depth or "")
    return _item(images, index), None if is_unrelated else depth


def _item(source: Any, index: int) -> str | None:
    if isinstance(source, list):
        source = source[index] if index < len(source) else None
    return source.strip() if isinstance(source, str) else None


def look_up(data: Any, path: str) -> Any:
    """The value at a path such as `views[0].rgb`, or None."""
    if path in data:
        return data[path]
    for step in re.findall(r"[^.\[\]]+", path):
        if isinstance(data, list):
            data = {str(index): item for index, item in enumerate(data)}
        data = data.get(step) if isinstance(data, dict) else None
    return data


def parse_xml(xml: str) -> etree._Element:
    if len(xml) > limits.CONFIG_CHARACTERS:
        raise PolysnapError(f"The labelling config is over the limit of {limits.CONFIG_CHARACTERS} characters.")
    if "<!DOCTYPE" in xml:
        raise PolysnapError("The labelling config must not have a DOCTYPE.")
    try:
        return etree.fromstring(xml.encode(), etree.XMLParser(encoding="utf-8", resolve_entities=False))
    except (etree.XMLSyntaxError, UnicodeError) as error:
        raise PolysnapError(f"The labelling config is not valid XML: {str(error)[:120]}") from None


def parse_config(xml: str, data: Json | None = None) -> LabelConfig:
    """Given a task's `data`, each Repeater's tags are there once for each item, as in the editor."""
    return _parse_tags(xml if data is None or "<repeater" not in xml.lower() else _repeated(xml, data))


def _repeated(xml: str, data: Json) -> str:
    root, characters = etree.Element("View"), len(xml)
    root.append(parse_xml(xml))
    waiting = [root]
    while waiting:
        element = waiting.pop()
        if element.tag.lower() == "repeater":
            attributes, template = _attributes(element), list(element.iterchildren("*"))
            items = look_up(data, attributes.get("on", "").removeprefix("$"))
            count = len(items) if isinstance(items, list) else 0
            if (characters := characters + count * len(etree.tostring(element))) > limits.CONFIG_CHARACTERS:
                raise PolysnapError(f"Repeated, the labelling config is over {limits.CONFIG_CHARACTERS} characters.")
            element.clear()
            for index, copy in ((index, deepcopy(child)) for index in range(count) for child in template):
                for each in copy.iter("*"):
                    for name, value in each.items():
                        each.set(name, str(value).replace(attributes.get("indexflag") or "{{idx}}", str(index)))
                element.append(copy)
        waiting += element.iterchildren("*")
    return etree.tostring(root, encoding="unicode")


def _attributes(element: etree._Element) -> dict[str, str]:
    return {str(name).lower(): str(value) for name, value in element.items()}


@cached(LRUCache(16), lock=Lock())
def _parse_tags(xml: str) -> LabelConfig:
    """The SDK's parser leaves out the tags' attributes, which hold our options."""
    tags = {}
    for element in parse_xml(xml).iter("*"):
        if "name" in (attributes := _attributes(element)):
            names = (label.get(key) for label in element.iter("Label") for key in ("alias", "value"))
            tags[attributes["name"]] = Tag(element.tag.lower(), element.tag, attributes, tuple(filter(None, names)))
    return LabelConfig(tags)
