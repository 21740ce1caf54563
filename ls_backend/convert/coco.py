"""A COCO file's boxes, and the same file with polygons."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ls_backend.convert.journal import Journal, open_journal
from ls_backend.convert.report import Report
from ls_backend.convert.runner import Item, Runner
from ls_backend.convert.work import Method, Outline, Picture, Target, Workers, as_rectangle, in_percent
from ls_backend.protocol.regions import Size
from polysnap import Box, PolysnapError
from polysnap.datasets import CocoFile, load_coco
from polysnap.datasets.coco_file import Record
from polysnap.geometry.rings import signed_area
from polysnap.shapes import Points


def convert_coco(
    source: Path, out: Path, images: Path | None, replace: bool, method: Method, workers: Workers, report: Report
) -> None:
    coco = load_coco(source)
    if out.is_dir() or (out.exists() and out.samefile(coco.path)):
        raise PolysnapError(f"{out} is {'a folder' if out.is_dir() else 'the input'}. Give --out a new file's name.")
    finder = CocoFile(images / coco.path.name, coco.content) if images else coco
    with open_journal(out, workers.model) as journal:
        journal.check_replaceable(out)
        conversion = _Conversion(coco, finder, method, journal, report)
        wanted = conversion.boxes_by_image(replace)
        with report.showing(len(wanted), "images"):
            Runner(workers, report, journal).run(conversion.items(wanted))
        journal.write(out, (piece.encode() for piece in conversion.as_json()))


@dataclass(frozen=True)
class _Conversion:
    coco: CocoFile
    finder: CocoFile
    """Knows where the images are."""
    method: Method
    journal: Journal
    report: Report
    keys: dict[int, bytes] = field(default_factory=dict)
    """By an annotation's index. The polygons themselves wait on disk."""

    def boxes_by_image(self, replace: bool) -> dict[str, list[int]]:
        """Keyed by text, since tools mix 7 and "7"."""
        wanted: dict[str, list[int]] = {}
        for index, annotation in enumerate(self.coco.content["annotations"]):
            is_crowd = annotation.get("iscrowd") not in (None, 0, "0")
            if is_crowd or (_is_outlined(annotation) and not replace):
                self.report.kept += 1
            else:
                wanted.setdefault(str(annotation["image_id"]), []).append(index)
        return wanted

    def items(self, wanted: dict[str, list[int]]) -> Iterator[Item]:
        images: dict[str, list[Record]] = {}
        names: dict[Path, set[str]] = {}
        for image in self.coco.content["images"]:
            images.setdefault(str(image["id"]), []).append(image)
            names.setdefault(self.finder.image_path(image), set()).add(str(image["file_name"]).replace("\\", "/"))
        for image_id, indices in wanted.items():
            name = f"image {image_id} of {self.coco.path}"
            try:
                picture, size = self._picture(images.get(image_id, []), names)
            except PolysnapError as error:
                self.report.skip(name, error, len(indices))
                yield Item(name, [])
            else:
                yield Item(str(picture.image), list(self._targets(indices, picture, size)))

    def _picture(self, records: list[Record], names: dict[Path, set[str]]) -> tuple[Picture, Size]:
        if len({record["file_name"] for record in records}) != 1:
            raise PolysnapError("Several images have this id." if records else "The file lists no image with this id.")
        image = records[0]
        file = self.finder.image_path(image)
        if len(names[file]) > 1:  # Paths from another machine are matched by their ends.
            raise PolysnapError(
                f"{' and '.join(sorted(names[file])[:2])} both lead to {file}. Make the names relative."
            )
        file, size, depth = self.finder.picture(image)
        return Picture(file, size, depth), size

    def _targets(self, indices: list[int], picture: Picture, size: Size) -> Iterator[Target]:
        for index in indices:
            annotation = self.coco.content["annotations"][index]
            name = f"annotation {annotation.get('id', f'at index {index}')} of {self.coco.path}"
            try:
                target = Target(name, picture, in_percent(_box(annotation), size), self.method)
            except PolysnapError as error:
                self.report.skip(name, error)
            else:
                self.keys[index] = self.journal.key(target)
                yield target

    def as_json(self) -> Iterator[str]:
        """In pieces, so that the polygons are never all in memory."""
        for position, (section, content) in enumerate(self.coco.content.items()):
            yield f"{',' if position else '{'}\n{json.dumps(section)}: "
            if section != "annotations":
                yield json.dumps(content)
                continue
            yield "["
            for index, annotation in enumerate(content):
                outline = self.journal.get(self.keys[index]) if index in self.keys else None
                yield f"{',' if index else ''}\n{json.dumps(annotation | (_fields(outline) if outline else {}))}"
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
    points = _vertices(annotation.get("segmentation") or [])
    if points is not None and (turned := as_rectangle(points)):  # A bbox cannot say how a box is turned.
        return turned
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


def _fields(outline: Outline) -> Record:
    rings = [part.points.round(2) for part in outline.parts]
    return {
        "segmentation": [ring.ravel().tolist() for ring in rings],
        "area": round(sum(abs(signed_area(ring)) for ring in rings), 2),
        "polygon_score": outline.score,
    }
