"""Gives a project's labelling config the tags that Polysnap needs, with no further row of labels on the screen."""

from lxml import etree

from ls_backend.protocol.config import MASKS, Kind, LabelConfig, Tag, parse_config, parse_xml
from ls_backend.studio import rows
from ls_backend.studio.rows import Element
from polysnap import PolysnapError

_OURS = "polysnap_"
_PROMPTS = {Kind.RECTANGLE: ("Rectangle", "box"), Kind.KEYPOINT: ("KeyPoint", "point")}
_ROWS_FOR_PROMPTS = ("labels", "rectanglelabels", "keypointlabels")
_FOR_PROMPTS = {"smart": "true", "smartOnly": "true"}


def labelled_image(config: LabelConfig) -> str:
    """The name of the Image tag to work on: one with an output tag if there is one, or else the one with most tools."""
    names = [tag.name for tag in config.images()]
    if not names:
        raise PolysnapError("The labelling config has no Image tag. Start from label_config/default.xml.")
    return max(names, key=lambda name: (bool(config.outputs(name)), len(config.controls(name))))


def completed(xml: str) -> str:
    """With tools for boxes and points, and a tag for their answers. `xml` itself if it lacks nothing."""
    draft = _Draft(xml)
    draft.remove_rows_for_prompts()
    draft.put_a_row_in_front()
    draft.add_prompt_tools()
    if not draft.has_output() or draft.has_polygons_that_exports_drop():
        draft.add_polygons()
    draft.fold_outputs()
    return draft.finished()


def with_polygons(xml: str) -> str:
    """With a tag for polygons, for a config that has none."""
    draft = _Draft(xml)
    draft.add_polygons()
    draft.fold_outputs()
    return draft.finished()


class _Draft:
    """A config that is being changed."""

    def __init__(self, xml: str) -> None:
        self._xml, self._root = xml, parse_xml(xml)
        self._unchanged = self._text()
        self._image = labelled_image(parse_config(xml))

    def tools(self, *kinds: Kind) -> list[Tag]:
        return self._config().tools(self._image, *kinds)

    def has_output(self) -> bool:
        return bool(self._config().outputs(self._image))

    def remove_rows_for_prompts(self) -> None:
        """Those that `connect` added in 0.1.0."""
        for tag in self.tools(*_PROMPTS):
            if _is_ours(tag) and tag.has_labels and not rows.is_in(self._element(tag), rows.SHOWN):
                rows.remove(self._element(tag))

    def put_a_row_in_front(self) -> None:
        """Of the rows whose labels the stock editor keeps off boxes and points."""
        controls = self._config().controls(self._image)
        own = [tag for tag in controls if tag.has_labels and tag.type not in _ROWS_FOR_PROMPTS and not _is_ours(tag)]
        if not own or self._config().label_tags(self._image) or self._has_prompt_tool(Kind.RECTANGLE):
            return
        if any(tag.type == "rectanglelabels" for tag in self.tools(Kind.RECTANGLE)):
            # A shared label would also go on the team's rectangles, and the exports would count those twice.
            tag_type, attributes = "RectangleLabels", self._naming("box") | _FOR_PROMPTS
        else:
            tag_type, attributes = "Labels", self._naming("label")
        shown = rows.with_same_keys(self._element(own[0]), tag_type, attributes)
        for tag in own:
            if set(tag.labels) == set(own[0].labels):
                rows.fold(self._element(tag), shown)
                if tag.kind in MASKS:  # Its smart tool would come first in the toolbar, and sends no prompt.
                    self._element(tag).set("smart", "false")

    def add_prompt_tools(self) -> None:
        for kind, (tag_type, name) in _PROMPTS.items():
            if not self._has_prompt_tool(kind):
                self._append(tag_type, self._naming(name) | _FOR_PROMPTS)

    def has_polygons_that_exports_drop(self) -> bool:
        polygons = self.tools(Kind.POLYGON)
        return self._shown_row() is not None and bool(polygons) and all(tag.type == "polygon" for tag in polygons)

    def add_polygons(self) -> None:
        attributes = self._naming("polygon")
        for earlier in self.tools(Kind.POLYGON)[:1]:
            attributes |= {name: value for name, value in earlier.attributes.items() if name.startswith("model_")}
            attributes["smart"] = "false"  # So that the toolbar gets no second button for polygons.
            self._element(earlier).attrib.pop("model_nearest", "")  # Two tags with it would predict twice.
        self._append("Polygon" if self._shown_row() is None else "PolygonLabels", attributes)

    def fold_outputs(self) -> None:
        """Those that we added, and those already folded, which may lack a label that the team has added since."""
        shown = self._shown_row()
        for tag in self._config().controls(self._image):
            row = self._element(tag)
            is_our_output = _is_ours(tag) and tag.type == "polygonlabels"
            if shown is not None and (is_our_output or rows.is_in(row, rows.FOLDED)):
                rows.fold(row, shown)

    def finished(self) -> str:
        return self._xml if self._text() == self._unchanged else self._text()

    def _shown_row(self) -> Element | None:
        """The row that annotators pick labels from."""
        config = self._config()
        tags = [*config.label_tags(self._image), *config.controls(self._image)]
        found = [self._element(tag) for tag in tags if tag.has_labels and not _is_ours(tag)]
        in_front = [row for row in map(self._element, tags) if rows.is_in(row, rows.SHOWN)]
        return next(iter(in_front + found), None)

    def _has_prompt_tool(self, kind: Kind) -> bool:
        """Every tag is smart unless it says otherwise, but one that does not say so holds the project's real labels."""
        return any(tag.is_smart and (tag.is_smart_only or "smart" in tag.attributes) for tag in self.tools(kind))

    def _naming(self, name: str) -> dict[str, str]:
        name = _OURS + name
        if (repeater := self._repeater()) is not None:
            name += "_" + repeater.get("indexFlag", "{{idx}}")
        while name in self._config().tags:
            name += "_"
        return {"name": name, "toName": self._image}

    def _append(self, tag_type: str, attributes: dict[str, str]) -> None:
        repeater = self._repeater()
        rows.insert_after((self._root if repeater is None else repeater)[-1], etree.Element(tag_type, attributes))

    def _repeater(self) -> Element | None:
        """The one that the image is in. Its tools must be in there too."""
        ancestors = self._element_named(self._image).iterancestors()
        return next((each for each in ancestors if str(each.tag).lower() == "repeater"), None)

    def _element(self, tag: Tag) -> Element:
        return self._element_named(tag.name)

    def _element_named(self, name: str) -> Element:
        return next(each for each in self._root.iter("*") if name in (each.get("name"), each.get("Name")))

    def _config(self) -> LabelConfig:
        return parse_config(self._text())

    def _text(self) -> str:
        return etree.tostring(self._root.getroottree(), encoding="unicode")


def _is_ours(tag: Tag) -> bool:
    return tag.name.startswith(_OURS)
