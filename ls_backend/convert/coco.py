"""A COCO file's boxes, and the same file with polygons."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ls_backend.bulk.journal import Journal, open_journal
from ls_backend.bulk.method import Method
from ls_backend.bulk.pictures import Picture
from ls_backend.bulk.report import Report
from ls_backend.convert.batches import Runner
from ls_backend.convert.item import Item
from ls_backend.convert.twin import Twin
from ls_backend.convert.work import Outline, Target, Workers, as_rectangle, in_percent
from ls_backend.protocol.regions import Size
from polysnap import Box, PolysnapError
from polysnap.datasets import CocoFile, load_coco
from polysnap.datasets.coco import is_crowd, polygon_rings
from polysnap.datasets.coco_file import Record
from polysnap.geometry.bridges import joined
from polysnap.geometry.rings import signed_area
from polysnap.shapes import Points


def convert_coco(coco: CocoFile, out: Path, replace: bool, method: Method, workers: Workers, report: Report) -> None:
    if out.is_dir() or (out.exists() and out.samefile(coco.path)):
        raise PolysnapError(f"{out} is {'a folder' if out.is_dir() else 'the input'}. Give --out a new file's name.")
    with open_journal(out, workers.model) as journal:
        _Conversion(coco, method, journal, report).run(out, replace, workers)


def convert_coco_folder(
    files: list[Path], twin: Twin, replace: bool, method: Method, workers: Workers, report: Report
) -> None:
    """Such as Roboflow's, which has a file for each split."""
    with open_journal(twin.out, workers.model) as journal:
        for file in twin.files():
            if file not in files:
                twin.copy(file, journal)
        places = [twin.claim(file) for file in files]
        twin.remove_stale(journal, report)
        for file, place in zip(files, places, strict=True):
            _Conversion(load_coco(file), method, journal, report).run(place, replace, workers)


@dataclass(frozen=True)
class _Conversion:
    coco: CocoFile
    method: Method
    journal: Journal
    report: Report
    keys: dict[int, bytes] = field(default_factory=dict)
    """By an annotation's index. The polygons themselves wait on disk."""

    def run(self, out: Path, replace: bool, workers: Workers) -> None:
        self.journal.check_replaceable(out)
        wanted = self.boxes_by_image(replace)
        with self.report.showing(len(wanted), "images"):
            Runner(workers, self.report, self.journal).run(self.items(wanted))
        self.journal.write(out, (piece.encode() for piece in self.as_json()))

    def boxes_by_image(self, replace: bool) -> dict[str, list[int]]:
        """Keyed by text, since tools mix 7 and "7"."""
        wanted: dict[str, list[int]] = {}
        for index, annotation in enumerate(self.coco.content["annotations"]):
            if is_crowd(annotation) or (_is_outlined(annotation) and not replace):
                self.report.kept += 1
            else:
                wanted.setdefault(str(annotation["image_id"]), []).append(index)
        return wanted

    def items(self, wanted: dict[str, list[int]]) -> Iterator[Item]:
        images: dict[str, list[Record]] = {}
        names: dict[Path, set[str]] = {}
        for image in self.coco.content["images"]:
            images.setdefault(str(image["id"]), []).append(image)
            names.setdefault(self.coco.image_path(image), set()).add(str(image["file_name"]).replace("\\", "/"))
        for image_id, indices in wanted.items():
            name = f"image {image_id} of {self.coco.path}"
            try:
                picture, size = self._picture(images.get(image_id, []), names)
            except PolysnapError as error:
                self.report.skip(name, error, len(indices))
                yield Item(name, [])
            else:
                targets = dict(self._targets(indices, picture, size))
                finished = [ring * 100 / size for ring in self._kept_rings(images[image_id][0], indices, size)]
                item = Item(str(picture.image), list(targets.values()), finished={picture: finished})
                self.keys.update(zip(targets, item.keys(self.journal), strict=True))
                yield item

    def _kept_rings(self, image: Record, redone: list[int], size: Size) -> Iterator[Points]:
        boxes = {id(self.coco.content["annotations"][index]) for index in redone}
        for annotation in self.coco.annotations_of(image):
            segmentation = annotation.get("segmentation")
            if id(annotation) not in boxes and isinstance(segmentation, list) and not is_crowd(annotation):
                with suppress(PolysnapError):  # It is only copied, so its faults are no reason to stop.
                    if rings := polygon_rings(segmentation, size):
                        yield joined(rings)

    def _picture(self, records: list[Record], names: dict[Path, set[str]]) -> tuple[Picture, Size]:
        if len({record["file_name"] for record in records}) != 1:
            raise PolysnapError("Several images have this id." if records else "The file lists no image with this id.")
        image = records[0]
        file = self.coco.image_path(image)
        if len(names[file]) > 1:  # Paths from another machine are matched by their ends.
            raise PolysnapError(
                f"{' and '.join(sorted(names[file])[:2])} both lead to {file}. Make the names relative."
            )
        file, size, depth = self.coco.picture(image)
        return Picture(file, size, depth), size

    def _targets(self, indices: list[int], picture: Picture, size: Size) -> Iterator[tuple[int, Target]]:
        for index in indices:
            annotation = self.coco.content["annotations"][index]
            name = f"annotation {annotation.get('id', f'at index {index}')} of {self.coco.path}"
            try:
                target = Target(name, picture, in_percent(_box(annotation), size), self.method, size)
            except PolysnapError as error:
                self.report.skip(name, error)
            else:
                yield index, target

    def as_json(self) -> Iterator[str]:
        """In pieces, so that the polygons are never all in memory."""
        for position, (section, content) in enumerate(self.coco.content.items()):
            yield f"{',' if position else '{'}\n{json.dumps(section)}: "
            if section != "annotations":
                yield json.dumps(content)
                continue
            yield "["
            for index, annotation in enumerate(content):
                outline = Outline.restored(self.journal.get(self.keys[index])) if index in self.keys else None
                fields = _fields(annotation, outline) if outline else {}
                yield f"{',' if index else ''}\n{json.dumps(annotation | fields)}"
            yield "\n]"
        yield "\n}\n"


def _is_outlined(annotation: Record) -> bool:
    segmentation = annotation.get("segmentation")
    points = _vertices(segmentation or [])
    return points is None or (len(np.unique(points, axis=0)) >= 3 and not as_rectangle(points))


def _vertices(segmentation: Any) -> Points | None:
    """None for a mask, or for polygons of different lengths."""
    try:
        return np.array(segmentation, np.float64).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):
        return None


def _box(annotation: Record) -> Box:
    """Four corners come before the bbox, which cannot say how a box is turned."""
    points = _vertices(annotation.get("segmentation") or [])
    box = (points is not None and as_rectangle(points)) or _bbox(annotation)
    if box.rotation or not (rotation := _rotation(annotation)):
        return box
    turned = Box(box.x, box.y, box.width, box.height, rotation)
    x, y = (np.array([box.x, box.y]) + box.corners.mean(0) - turned.corners.mean(0)).tolist()
    return Box(x, y, box.width, box.height, rotation)


def _bbox(annotation: Record) -> Box:
    try:
        x, y, width, height = np.array(annotation["bbox"], np.float64).tolist()
        box = Box(x, y, width, height)
    except PolysnapError:
        raise
    except (KeyError, TypeError, ValueError, OverflowError):
        raise PolysnapError('It has no "bbox" of the form [x, y, width, height].') from None
    if max(x, y, width, height) <= 1 and 0 < width * height < 1:
        raise PolysnapError("Its bbox lies between 0 and 1. COCO's coordinates are pixels, not shares of the image.")
    return box


def _rotation(annotation: Record) -> float:
    """CVAT's: degrees, clockwise about the box's centre."""
    attributes = annotation.get("attributes")
    try:
        return float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
    except (TypeError, ValueError, OverflowError):
        raise PolysnapError('The "rotation" in its attributes is not a number of degrees.') from None


def _fields(annotation: Record, outline: Outline) -> Record:
    rings = [part.points.round(3) for part in outline.parts]  # Finer than a bridge to a hole is wide.
    fields: Record = {
        "segmentation": [ring.ravel().tolist() for ring in rings],
        "area": round(sum(abs(signed_area(ring)) for ring in rings), 2),
        "polygon_score": outline.score,
    }
    if _rotation(annotation):  # Its bbox is the box before the turn, and does not hold the object.
        low, high = np.vstack(rings).min(0), np.vstack(rings).max(0)
        fields["bbox"] = np.round([*low, *(high - low)], 2).tolist()
        fields["attributes"] = annotation["attributes"] | {"rotation": 0.0}
    return fields
