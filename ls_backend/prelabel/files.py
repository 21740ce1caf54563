"""From a COCO file of examples and a folder of photos to a COCO file of proposals."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from ls_backend.bulk.folders import IMAGE_ENDINGS, files_in
from ls_backend.bulk.journal import Journal
from ls_backend.bulk.pictures import Picture
from ls_backend.bulk.report import Report
from ls_backend.prelabel.examples import Labelled, chosen, outline_of
from ls_backend.prelabel.running import Item, Runner
from ls_backend.prelabel.work import Ask, Example, Found, Outline
from ls_backend.protocol.regions import Size
from polysnap import Mask, PolysnapError
from polysnap.datasets import CocoFile, Instance, load_coco
from polysnap.datasets.coco import instances_in, is_crowd
from polysnap.datasets.coco_file import Record
from polysnap.errors import naming
from polysnap.geometry.bridges import as_list
from polysnap.geometry.rings import signed_area


@dataclass(frozen=True)
class Files:
    examples: tuple[Example, ...]
    categories: list[Record]
    photos: list[Path]
    """Those of the folder that the examples' file has no object on."""

    @classmethod
    def read(cls, folder: Path, labelled: Path, images: Path | None, report: Report) -> "Files":
        if not folder.is_dir():
            raise PolysnapError(f"{folder} is not a folder. Give the one that holds the photos.")
        coco = load_coco(labelled, images)
        if not images:  # The labelled photos are often among the others.
            coco = max(coco, CocoFile(coco.path, coco.content, folder), key=_files_found)
        done = {coco.image_path(image).resolve() for image in coco.content["images"] if coco.annotations_of(image)}
        by_image: dict[Path, list[Instance]] = {}
        for instance in instances_in(_without_unusable(coco, report)):
            by_image.setdefault(instance.image, []).append(instance)
        pictures = (Labelled({x.category for x in each}, partial(_example, each)) for each in by_image.values())
        photos = [x for x in files_in(folder) if x.suffix.lower() in IMAGE_ENDINGS and x.resolve() not in done]
        return cls(chosen(pictures, report), coco.content.get("categories", []), photos)


def _files_found(coco: CocoFile) -> int:
    return sum(os.path.isfile(coco.image_path(image)) for image in coco.content["images"])  # noqa: PTH113, never raises


def _without_unusable(coco: CocoFile, report: Report) -> CocoFile:
    for image in filter(coco.annotations_of, coco.content["images"]):
        try:
            file, *_ = coco.picture(image)
            if any(map(is_crowd, coco.annotations_of(image))):
                raise PolysnapError(f"{file} has a crowd, whose objects would be learnt as background.")
        except PolysnapError as error:
            report.say(f"Left out an example: {error}")
            for annotation in coco.annotations_of(image):
                annotation["segmentation"] = []
    return coco


def _example(instances: list[Instance]) -> Example:
    image, size = instances[0].image, instances[0].size
    with naming(image):
        outlines = [outline_of(x.category, x.rings, None if x.rings else Mask(x.mask()), size) for x in instances]
    return Example(str(image), Picture(image, None), outlines)


@dataclass(frozen=True)
class Proposals:
    """They wait in the journal, so that they are never all in memory."""

    files: Files
    ask: Callable[[Picture], Ask]
    runner: Runner
    _done: list[tuple[float, Path, Size, bytes]] = field(default_factory=list)

    def make(self) -> None:
        with self.runner.report.showing(len(self.files.photos), "photos", "Pre-labelling"):
            self.runner.run(map(self._item, self.files.photos))

    def write(self, out: Path, journal: Journal) -> None:
        journal.write(out, (piece.encode() for piece in self._as_json(out.absolute().parent)))

    def _item(self, photo: Path) -> Item:
        ask = self.ask(Picture(photo, None))
        return Item(str(photo), [ask], partial(self._finish, photo, self.runner.key(ask)))

    def _finish(self, photo: Path, key: bytes, answers: list[Found], is_resumed: bool) -> None:
        (found,) = answers
        self._done.append((found.certainty, photo, found.size, key))
        self.runner.report.count_picture(len(found.outlines), is_resumed)

    def _as_json(self, folder: Path) -> Iterator[str]:
        """The least certain photo comes first."""
        ids = {str(each["name"]): each["id"] for each in self.files.categories}
        done, count = list(enumerate(sorted(self._done), 1)), 0
        yield f'{{\n"categories": {json.dumps(self.files.categories)},\n"images": ['
        for number, (certainty, photo, (width, height), _) in done:
            name = Path(os.path.relpath(photo, folder)).as_posix()
            image = {"id": number, "file_name": name, "width": width, "height": height, "certainty": certainty}
            yield f"{',' * (number > 1)}\n{json.dumps(image)}"
        yield '\n],\n"annotations": ['
        for number, (*_, size, key) in done:
            found = self.runner.kept(key)
            for outline in found.outlines if found else ():
                count += 1
                annotation = {"id": count, "image_id": number, "category_id": ids[outline.label]}
                yield f"{',' * (count > 1)}\n{json.dumps(annotation | _fields(outline, size))}"
        yield "\n]\n}\n"


def _fields(outline: Outline, size: Size) -> Record:
    rings = [ring.round(3) for ring in as_list(outline.polygon(size).points)]  # Finer than a bridge to a hole is wide.
    low, high = np.vstack(rings).min(0), np.vstack(rings).max(0)
    return {
        "segmentation": [ring.ravel().tolist() for ring in rings],
        "area": round(sum(abs(signed_area(ring)) for ring in rings), 2),
        "bbox": np.round([*low, *(high - low)], 2).tolist(),
        "iscrowd": 0,
        "score": outline.score,
        "uncorrected": True,
    }
