"""A COCO file's JSON, and where its images are."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from polysnap.datasets.image_files import ImageFinder
from polysnap.datasets.instance import check_size, picture_header
from polysnap.datasets.json_file import load_json
from polysnap.errors import PolysnapError

Record = dict[str, Any]
Size = tuple[int, int]
NEEDED_KEYS = {"images": ("id", "file_name"), "annotations": ("image_id",), "categories": ("id", "name")}
IMAGE_FOLDERS = ("images", "data", "JPEGImages")
"""As Label Studio and CVAT, FiftyOne, and labelme's converter name them."""
OVERHANG = 0.02
"""Of the image's side. Boxes that are drawn up to the border pass it by less."""


@dataclass(frozen=True)
class CocoFile:
    path: Path
    content: Record
    """As in the file. `images` and `annotations`, and `categories` if it is there, are lists with `NEEDED_KEYS`."""
    images: Path | None = None
    """The images' folder, if it is not near the file."""

    def image_path(self, image: Record, key: str = "file_name") -> Path:
        """Where a record of `images` is. If it is nowhere, where it was looked for first."""
        name = str(image[key]).replace("\\", "/")
        as_written = (self.images or self.path.parent) / name
        return as_written if os.path.isfile(as_written) else self._finder.find(name) or as_written  # noqa: PTH113

    def picture(self, image: Record) -> tuple[Path, Size, Path | None]:
        """A record's file, its upright (width, height), checked against the record, and its depth file.

        A record that gives the size of a photo before its EXIF orientation is corrected, in `content`.
        """
        file = self.image_path(image)
        header = picture_header(file)
        size = header.size()
        try:
            stated = int(image.get("width") or size[0]), int(image.get("height") or size[1])
        except (TypeError, ValueError, OverflowError):
            raise PolysnapError(f"The width and height given for {file} are not whole numbers.") from None
        if stated == header.stored_size != size:
            self._make_upright(image, file, size)
        else:
            check_size(file, size, stated)
        return file, size, self.image_path(image, "depth_file_name") if image.get("depth_file_name") else None

    def annotations_of(self, image: Record) -> list[Record]:
        return self._annotations.get(str(image["id"]), [])

    def _make_upright(self, image: Record, file: Path, size: Size) -> None:
        """Label Studio writes the stored size for what was drawn on the upright photo. So do tools that ignore EXIF."""
        annotations, stored = self.annotations_of(image), size[::-1]
        is_label_studio = self.path.name == "result.json" or "Label Studio" in str(self.content.get("info"))
        # Its boxes are in upright pixels, but it scales polygons by the size that it writes.
        stretched = [each for each in annotations if is_label_studio and each.get("segmentation")]
        boxes = [each.get("bbox") for each in annotations if not (is_label_studio and each.get("segmentation"))]
        if not (_fit(boxes, size) and (is_label_studio or not _fit(boxes, stored))):
            raise PolysnapError(
                f"{file} is {size[0]} x {size[1]} pixels once turned by its EXIF orientation, but the file gives "
                f"{size[1]} x {size[0]}. If the objects were drawn on the upright photo, swap its width and height. "
                "If they were drawn on the photo lying on its side, remove that tag from the photo."
            )
        for annotation in stretched:
            with suppress(TypeError, ValueError):  # Whoever reads the outline says what is wrong with it.
                rings = [np.reshape(ring, (-1, 2)) * np.divide(size, stored) for ring in annotation["segmentation"]]
                low, high = np.vstack(rings).min(0), np.vstack(rings).max(0)
                annotation["segmentation"] = [ring.ravel().tolist() for ring in rings]
                annotation["bbox"] = [*low.tolist(), *(high - low).tolist()]
        image["width"], image["height"] = size

    @cached_property
    def _annotations(self) -> dict[str, list[Record]]:
        """Keyed by text, since tools mix 7 and "7"."""
        by_image: dict[str, list[Record]] = {}
        for annotation in self.content["annotations"]:
            by_image.setdefault(str(annotation["image_id"]), []).append(annotation)
        return by_image

    @cached_property
    def _finder(self) -> ImageFinder:
        here = self.images or self.path.parent
        roots = [here, here.absolute().parent] if here.absolute().name.lower() == "annotations" else [here]
        stem = self.path.stem  # Such as instances_val2017, whose images are in val2017.
        subsets = stem.removeprefix("instances_"), stem.rpartition("_")[2], stem.partition("_")[0]
        parents = [root / name for root in roots for name in ("", *IMAGE_FOLDERS)]
        # A subset's folder first, as other subsets may use the same names.
        return ImageFinder(list(dict.fromkeys([*(each / name for each in parents for name in subsets), *parents])))


def _fit(boxes: list[Any], size: Size) -> bool:
    try:
        numbers = np.array([box for box in boxes if box], np.float64).reshape(-1, 4)
    except (TypeError, ValueError, OverflowError):
        return False
    return bool((numbers[:, :2] + numbers[:, 2:] <= np.multiply(size, 1 + OVERHANG)).all())


def load_coco(path: Path, images: Path | None = None) -> CocoFile:
    """`path` is a COCO file, or a folder with `instances.json`."""
    file = path / "instances.json" if path.is_dir() else path
    content = load_json(file)
    for section, keys in NEEDED_KEYS.items():
        records = content.get(section, [] if section == "categories" else None) if isinstance(content, dict) else None
        if not isinstance(records, list):
            raise PolysnapError(f'{file} is not a COCO file: it has no list of "{section}".')
        for index, record in enumerate(records):
            for key in keys:
                if not isinstance(record, dict) or not isinstance(record.get(key), str | int | float):
                    raise PolysnapError(f'{file}: {section}[{index}] has no "{key}".')
    return CocoFile(file, content, images)
