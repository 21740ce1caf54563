"""The labels of a training set, written image by image."""

import json
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Protocol

import numpy as np
import shapely
import yaml
from PIL import Image
from pycocotools import mask as coco_masks
from skimage.measure import find_contours

from ls_backend.learning.outlines import OutlinedObject
from ls_backend.protocol.regions import Size
from ls_backend.protocol.wire import Json
from polysnap import Mask
from polysnap.geometry.bridges import area_of, as_list, joined, ring_of
from polysnap.geometry.rings import signed_area
from polysnap.shapes import Points

TRACING_TOLERANCE = 0.45
"""In pixels. It smooths the pixels' steps, which would be most of a traced mask's vertices. At 0.5 corners go too."""


@dataclass(frozen=True)
class Sample:
    """Paths are relative to the set's folder."""

    split: str
    """Empty in a set with no split."""
    image: Path
    depth: Path | None
    size: Size
    task_id: int | None
    objects: list[OutlinedObject]

    def file_in(self, folder: Path, ending: str) -> Path:
        (folder / self.split).mkdir(parents=True, exist_ok=True)
        return folder / self.split / f"{self.image.stem}{ending}"


class Write(Protocol):
    def __call__(self, sample: Sample) -> None: ...


class Writer(Protocol):
    """The set is complete once the context ends."""

    def __call__(self, folder: Path, classes: list[str], splits: list[str]) -> AbstractContextManager[Write]: ...


@contextmanager
def coco(folder: Path, classes: list[str], splits: list[str]) -> Iterator[Write]:
    image_ids, annotation_ids = count(1), count(1)
    with ExitStack() as files:
        # Each list waits in a file of its own.
        lists = {
            split: {name: files.enter_context(TemporaryFile(dir=folder)) for name in ("images", "annotations")}
            for split in splits
        }

        def write(sample: Sample) -> None:
            image: Json = {"id": next(image_ids), "file_name": sample.image.as_posix(), "task_id": sample.task_id}
            image |= {"width": sample.size[0], "height": sample.size[1]}
            depth = {"depth_file_name": sample.depth.as_posix()} if sample.depth else {}
            _append(lists[sample.split]["images"], image | depth)
            for each in sample.objects:
                ids = {
                    "id": next(annotation_ids),
                    "image_id": image["id"],
                    "category_id": classes.index(each.label) + 1,
                }
                _append(lists[sample.split]["annotations"], ids | _coco_fields(each))

        yield write
        categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
        for split, sections in lists.items():
            with (folder / f"instances{'_' * bool(split)}{split}.json").open("wb") as file:
                file.write(b'{"info": {}, "licenses": [], "categories": %b' % json.dumps(categories).encode())
                for name, records in sections.items():
                    file.write(f',\n"{name}": ['.encode())
                    records.seek(0)
                    shutil.copyfileobj(records, file)
                    file.write(b"\n]")
                file.write(b"}\n")


def _append(records: IO[bytes], record: Json) -> None:
    records.write(f"{',' * bool(records.tell())}\n{json.dumps(record)}".encode())


def _coco_fields(outlined: OutlinedObject) -> Json:
    rle = outlined.rle
    polygons = [part.round(3).ravel().tolist() for ring in outlined.rings for part in as_list(ring)]
    return {
        "segmentation": polygons or {"size": rle["size"], "counts": rle["counts"].decode()},
        "area": int(coco_masks.area(rle)),
        "bbox": coco_masks.toBbox(rle).tolist(),
        "iscrowd": 0,
        **({"uncorrected": True} if outlined.is_uncorrected else {}),
    }


@contextmanager
def yolo(folder: Path, classes: list[str], splits: list[str]) -> Iterator[Write]:
    def write(sample: Sample) -> None:
        with sample.file_in(folder / "labels", ".txt").open("w") as file:
            for each in sample.objects:
                ring = (traced(each.mask) if each.mask else joined(each.rings)) / sample.size
                print(classes.index(each.label), *(f"{value:.6f}" for value in ring.clip(0, 1).ravel()), file=file)

    yield write
    train = Path("images", splits[0]).as_posix()
    # Ultralytics insists on a val. With no `path`, it starts from this file's folder.
    content = {"train": train, "val": train} | {split: f"images/{split}" for split in splits[1:]}
    with (folder / "data.yaml").open("w", encoding="utf-8") as file:
        yaml.safe_dump({**content, "names": dict(enumerate(classes))}, file, sort_keys=False, allow_unicode=True)


def traced(mask: Mask) -> Points:
    """One ring, with every part and hole however small."""
    contours = find_contours(np.pad(mask.pixels, 1), 0.5, fully_connected="high", positive_orientation="low")
    rings = [contour[:-1, ::-1] + (mask.left - 0.5, mask.top - 0.5) for contour in contours]
    parts, holes = ([ring for ring in rings if (signed_area(ring) > 0) == is_part] for is_part in (True, False))
    area = area_of(parts, holes)
    # Smoothing would take too much of a line a few pixels wide.
    return ring_of(shapely.simplify(area, min(TRACING_TOLERANCE, area.area / area.length / 10)))


@contextmanager
def png(folder: Path, classes: list[str], splits: list[str]) -> Iterator[Write]:
    def write(sample: Sample) -> None:
        objects = sorted(sample.objects, key=lambda each: -int(coco_masks.area(each.rle)))  # So that a part shows.
        instances = np.zeros(sample.size[::-1], np.uint16)
        for number, each in enumerate(objects, 1):
            instances[coco_masks.decode(each.rle).view(np.bool_)] = number
        numbers = np.array([0, *(classes.index(each.label) + 1 for each in objects)], np.min_scalar_type(len(classes)))
        Image.fromarray(instances).save(sample.file_in(folder / "instances", ".png"))
        Image.fromarray(numbers[instances]).save(sample.file_in(folder / "masks", ".png"))

    yield write
    lines = (" ".join(name.splitlines()) + "\n" for name in ("background", *classes))
    (folder / "classes.txt").write_text("".join(lines), "utf-8", "replace")


WRITERS: dict[str, Writer] = {"coco": coco, "yolo": yolo, "png": png}
