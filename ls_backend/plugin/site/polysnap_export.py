"""Label Studio's COCO and YOLO exports take every shape with shared `Labels` for a rectangle, and drop the others."""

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
    for values in item["output"].values():
        for value in values:
            for shape, key in LABEL_KEYS.items():
                if shape in value and "labels" in value:
                    value[key] = value.pop("labels")
    return item
