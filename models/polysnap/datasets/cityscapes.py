"""Cityscapes' fine polygons, prepared as in the Polygon-RNN paper."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from pycocotools import mask as coco_masks

from polysnap.datasets.instance import Instance, check_size, picture_header, rings_to_rle
from polysnap.datasets.json_file import load_json
from polysnap.errors import PolysnapError

Split = Literal["train", "val", "test"]
CLASSES = ("person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle")
VALIDATION_CITIES = ("weimar", "zurich")
SUFFIX = "_gtFine_polygons.json"


def is_cityscapes(path: Path) -> bool:
    return (path / "gtFine").is_dir()


def read_cityscapes(path: Path, split: Split) -> list[Instance]:
    """Each visible component of each object. `path` holds `gtFine` and `leftImg8bit`.

    The paper's split: "val" is Weimar and Zurich, "train" the other training cities, and "test" Cityscapes' `val`.
    """
    if split not in ("train", "val", "test"):
        raise PolysnapError(f"A Cityscapes split is train, val or test, not {split!r}.")
    folder = "val" if split == "test" else "train"
    files = sorted((path / "gtFine" / folder).glob(f"*/[!.]*{SUFFIX}"))
    if not files:
        raise PolysnapError(f"{path / 'gtFine' / folder} has no city folders with files named *{SUFFIX}.")
    instances = []
    for file in files:
        city = file.parent.name
        if split == "test" or (city in VALIDATION_CITIES) == (split == "val"):
            image = path / "leftImg8bit" / folder / city / f"{file.name.removesuffix(SUFFIX)}_leftImg8bit.png"
            instances += _instances(file, image, held_out=split != "train")
    return instances


def _instances(file: Path, image: Path, held_out: bool) -> list[Instance]:
    content = load_json(file)
    try:
        size = int(content["imgWidth"]), int(content["imgHeight"])
        components = list(_visible_components(content["objects"], size))
    except (KeyError, TypeError, ValueError, AttributeError, shapely.errors.GEOSException) as error:
        raise PolysnapError(f"{file} is not a Cityscapes polygon file: {type(error).__name__}: {error}") from None
    check_size(image, picture_header(image).size(), size)
    instances = []
    for label, component in components:
        ring, *holes = (shapely.get_coordinates(each)[:-1] for each in shapely.get_rings(component))
        rle = rings_to_rle([ring], size)
        if holes:
            rle = coco_masks.encode(coco_masks.decode(rle) & ~coco_masks.decode(rings_to_rle(holes, size)))
        instances.append(Instance(image, rle, label, (ring,), held_out))
    return [instance for instance in instances if instance.area]


def _visible_components(objects: list[Any], size: tuple[int, int]) -> Iterator[tuple[str, shapely.Polygon]]:
    """Objects are listed from back to front, so each is hidden by all that follow it."""
    # Cityscapes' own masks leave licence plates out, so that they belong to their cars.
    drawn = [
        each
        for each in objects
        if not each.get("deleted") and each["label"] != "license plate" and len(each["polygon"]) >= 3
    ]
    layers = [_covered(each["polygon"]) for each in drawn]
    tree = shapely.STRtree(layers)
    for depth, (each, layer) in enumerate(zip(drawn, layers, strict=True)):
        if each["label"] in CLASSES:
            in_front = [layers[other] for other in tree.query(layer, "intersects") if other > depth]
            visible = (layer & shapely.box(0, 0, *size)) - shapely.union_all(in_front)
            yield from ((each["label"], part) for part in shapely.get_parts(visible) if part.area >= 1)


def _covered(vertices: Any) -> shapely.Geometry:
    """Vertices name pixels, and the pixels under the outline belong to the object."""
    through_centres = shapely.make_valid(shapely.Polygon(np.array(vertices, np.float64) + 0.5))
    return shapely.buffer(through_centres, 0.5, cap_style="square", join_style="mitre")
