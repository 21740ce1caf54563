"""Rows of labels in a labelling config: the one that shows, and those folded behind it.

Label Studio's COCO and YOLO exports need a polygon to have labels of its own, from a PolygonLabels tag. But the editor
drops the smart tool when such a label is picked. So annotators pick from another row, and the output's own row takes
that one's place only while one of its regions is selected. The plugin knows the rows by these class names.
"""

from collections.abc import Iterator
from copy import deepcopy

from lxml import etree

Element = etree._Element

SHOWN, FOLDED = "polysnap-row", "polysnap-folded"
_STYLE = (
    f".{SHOWN}:has(~ .{FOLDED}:not([style*=none])) {{ display: none }}",
    f".{FOLDED} .lsf-label__hotkey {{ width: 1ch; visibility: hidden }}",  # A wider row would wrap, and move the image.
)
_ROW_LOOKS = ("value", "choice", "showinline", "maxusages")
_LABEL_LOOKS = ("value", "alias", "background")
_MODIFIERS = ("alt+", "alt+shift+", "ctrl+alt+")  # One for each folded row.
_DIGITS = "1234567890"
_NO_KEY = " "  # A label with no hotkey at all gets the next free key, which would shift the team's other keys.


def is_in(row: Element, class_name: str) -> bool:
    return any(view.get("className") == class_name for view in row.iterancestors())


def with_same_keys(row: Element, tag: str, attributes: dict[str, str]) -> Element:
    """A new row just before `row`, that looks the same. It has the same keys once `row` is folded."""
    kept = {str(key): str(value) for key, value in row.items() if str(key).lower() in _ROW_LOOKS}
    twin = etree.Element(tag, attributes | kept)
    twin.extend(map(deepcopy, row))
    for label in twin.iter("Label"):
        label.attrib.pop("category", "")  # The exports would list the category twice.
    twin.tail = row.tail
    row.addprevious(twin)
    for search in row.getroottree().iter("Filter"):
        if search.get("toName") == row.get("name"):
            search.set("toName", attributes["name"])
    return twin


def fold(row: Element, shown: Element) -> None:
    """Puts `row` behind `shown`, and gives it any labels that it lacks."""
    lacking = [label for label in shown.iter("Label") if _name(label) not in map(_name, row.iter("Label"))]
    if is_in(row, FOLDED) and not lacking:
        return
    for label in lacking:
        etree.SubElement(row, "Label", {key: str(label.get(key)) for key in _LABEL_LOOKS if key in label.attrib})
    if "value" in shown.attrib:
        row.set("value", shown.attrib["value"])
    if not is_in(shown, SHOWN):
        view = etree.Element("View", className=SHOWN)
        style = etree.Element("Style")
        margin = "\n" + "  " * _depth(shown)
        style.text = "".join(f"{margin}  {rule}" for rule in _STYLE) + margin
        insert_after(shown, style)
        insert_after(style, view)
        _move(shown, view)
    front = next(shown.iterancestors())
    if not is_in(row, FOLDED):
        when = {"visibleWhen": "region-selected", "whenTagName": row.get("name", "")}
        view = etree.Element("View", {"className": FOLDED, **when})
        insert_after([front, *_folded_behind(front)][-1], view)
        _move(row, view)
    own = next(row.iterancestors())
    position = [*_folded_behind(front), own].index(own)
    keys = (modifier + digit for modifier in _MODIFIERS[position : position + 1] for digit in _DIGITS)
    for label in row.iter("Label"):
        label.set("hotkey", next(keys, _NO_KEY))
        label.attrib.pop("selected", "")
    etree.indent(own, level=_depth(own))


def insert_after(anchor: Element, element: Element) -> None:
    """On a line of its own."""
    element.tail, anchor.tail = anchor.tail, "\n" + "  " * _depth(anchor)
    anchor.addnext(element)
    etree.indent(element, level=_depth(element))


def remove(element: Element) -> None:
    parent, before = element.getparent(), element.getprevious()
    if before is not None:
        before.tail = element.tail
    if parent is not None:
        parent.remove(element)


def _move(row: Element, view: Element) -> None:
    remove(row)
    view.append(row)
    etree.indent(view, level=_depth(view))


def _folded_behind(front: Element) -> Iterator[Element]:
    return (view for view in front.itersiblings() if view.get("className") == FOLDED)


def _name(label: Element) -> str | None:
    return label.get("alias") or label.get("value")


def _depth(element: Element) -> int:
    return sum(1 for _ in element.iterancestors())
