"""Label Studio's COCO and YOLO exports take every shape with shared `Labels` for a rectangle, and drop the others.

Only configs with a bare Polygon or Brush tag need this, such as those made from Polysnap 0.1.0's default.xml.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from label_studio_sdk.converter.converter import Converter

LABEL_KEYS = {"points": "polygonlabels", "rle": "brushlabels"}
"""By the key that holds the shape."""


def keep_shapes_in_exports() -> None:
    Converter.convert = _with_labels_by_shape(Converter.convert)  # type: ignore[method-assign]


def _with_labels_by_shape(convert: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(convert)
    def repaired(converter: Any, source: Any, target: Any, format: Any, *arguments: Any, **options: Any) -> Any:
        read = converter.annotation_result_from_task
        if "COCO" in str(format) or "YOLO" in str(format):
            converter.annotation_result_from_task = lambda task: map(_relabelled, read(task))
        try:
            return convert(converter, source, target, format, *arguments, **options)
        finally:
            converter.annotation_result_from_task = read

    return repaired


def _relabelled(item: dict[str, Any]) -> dict[str, Any]:
    """The item is the converter's own copy, so the annotation does not change."""
    values = [value for each in item["output"].values() for value in each]
    for shape, key in LABEL_KEYS.items():
        with_own_labels = [value[shape] for value in values if shape in value and value.get(key)]
        for value in values:
            if shape in value and "labels" in value and value[shape] not in with_own_labels:
                value[key] = value.pop("labels")
    return item
