"""The tags that a labelling config lacks, and how to add them without touching the others."""

from lxml import etree

from ls_backend.protocol.config import Kind, LabelConfig, Tag, parse_config, parse_xml
from polysnap import PolysnapError

# The editor ignores case, but Label Studio's YOLO export drops all polygons if it sees "KeyPointLabels" spelt so.
_PROMPTS = {Kind.RECTANGLE: ("Rectangle", "polysnap_box"), Kind.KEYPOINT: ("Keypoint", "polysnap_point")}


def labelled_image(config: LabelConfig) -> str:
    """The name of the Image tag to work on: one with an output tag if there is one, or else the one with most tools."""
    names = [tag.name for tag in config.images()]
    if not names:
        raise PolysnapError("The labelling config has no Image tag. Start from label_config/default.xml.")
    return max(names, key=lambda name: (bool(config.tools(name, Kind.POLYGON, Kind.BRUSH)), len(config.controls(name))))


def missing_tags(xml: str) -> list[str]:
    """As XML, in the config's own style of labels."""
    config = parse_config(xml)
    image = labelled_image(config)
    outputs = config.tools(image, Kind.POLYGON, Kind.BRUSH)
    shares_labels = bool(config.label_tags(image))
    sources = outputs or ([] if shares_labels else config.tools(image, Kind.RECTANGLE, Kind.KEYPOINT))
    labels_from = next((tag for tag in sources if tag.has_labels), None)

    wanted = [] if outputs else [("Polygon", "polysnap_polygon", {"smart": "false"})]
    for kind, (tag_type, name) in _PROMPTS.items():
        if not any(map(_is_meant_for_prompts, config.tools(image, kind))):
            wanted.append((tag_type, name, {"smart": "true", "smartOnly": "true"}))

    tags = []
    for tag_type, name, attributes in wanted:
        while name in config.tags:
            name += "_"
        element = etree.Element(tag_type, {"name": name, "toName": image, **attributes})
        if labels_from:
            _copy_labels(xml, labels_from, element)
        etree.indent(element)
        tags.append(etree.tostring(element, encoding="unicode"))
    return tags


def with_tags(xml: str, tags: list[str]) -> str:
    root = parse_xml(xml)
    for tag in tags:
        element = parse_xml(tag)
        etree.indent(element, level=1)
        if len(root):
            root[-1].tail = (root[-1].tail or "").rstrip() + "\n  "
        element.tail = "\n"
        root.append(element)
    return etree.tostring(root.getroottree(), encoding="unicode")


def _is_meant_for_prompts(tag: Tag) -> bool:
    """Every tag is smart unless it says otherwise, but one that does not say so holds the project's real labels."""
    return tag.is_smart and (tag.is_smart_only or "smart" in tag.attributes)


def _copy_labels(xml: str, source: Tag, element: etree._Element) -> None:
    element.tag += "Labels"
    if "value" in source.attributes:
        element.set("value", source.attributes["value"])
    original = next(each for each in parse_xml(xml).iter("*") if each.get("name") == source.name)
    for label in original.iter("Label"):
        kept = {str(key): str(value) for key, value in label.items() if key in ("value", "alias", "background")}
        etree.SubElement(element, "Label", kept)
