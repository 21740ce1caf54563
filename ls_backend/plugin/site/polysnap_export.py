"""Label Studio's COCO and YOLO exports take every shape with shared `Labels` for a rectangle, and drop polygons."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from label_studio_sdk.converter.converter import Converter


def keep_polygons_in_exports() -> None:
    for name in ("convert_to_coco", "convert_to_yolo"):
        setattr(Converter, name, _reading_polygon_labels(getattr(Converter, name)))


def _reading_polygon_labels(convert: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(convert)
    def repaired(converter: Any, *arguments: Any, **options: Any) -> Any:
        read = converter.annotation_result_from_task
        converter.annotation_result_from_task = lambda task: map(_as_polygon_labels, read(task))
        try:
            return convert(converter, *arguments, **options)
        finally:
            converter.annotation_result_from_task = read

    return repaired


def _as_polygon_labels(item: dict[str, Any]) -> dict[str, Any]:
    """The item is the converter's own copy, so the annotation does not change."""
    for values in item["output"].values():
        for value in values:
            if "points" in value and "labels" in value:
                value["polygonlabels"] = value.pop("labels")
    return item
