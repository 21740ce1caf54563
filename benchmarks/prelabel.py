"""`polysnap prelabel` from a few labelled photos of a COCO set: its F1 on the others, and photos an hour.

python benchmarks/prelabel.py SET [--megapixels 2] [-- options of the command]
"""

import argparse
import json
import math
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from pycocotools import mask as coco_masks

from ls_backend.prelabel.check import LEAST_IOU
from polysnap.datasets import Instance, read_coco


def write_set(by_image: dict[Path, list[Instance]], labelled: int, megapixels: float | None, folder: Path) -> None:
    """The photos are named by their place in `by_image`, and the first few are the examples."""
    (folder / "photos").mkdir()
    names = sorted({each.category for instances in by_image.values() for each in instances})
    images, annotations = [], []
    for number, (image, instances) in enumerate(by_image.items()):
        size, name = instances[0].size, f"photos/{number}{'.jpg' if megapixels else image.suffix}"
        if megapixels:
            width, height = (round(side * math.sqrt(megapixels * 1e6 / math.prod(size))) for side in size)
            size = width, height
            cv2.imwrite(str(folder / name), cv2.resize(instances[0].rgb()[..., ::-1], size))
        else:
            shutil.copy(image, folder / name)
        if number < labelled:
            images.append({"id": number, "file_name": name})
            for each in instances:
                rle = resized(each, size)
                rle["counts"] = rle["counts"].decode()
                annotations.append({"image_id": number, "category_id": names.index(each.category), "segmentation": rle})
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "labelled.json").write_text(json.dumps(coco))


def resized(instance: Instance, size: tuple[int, int]) -> dict:
    mask = cv2.resize(instance.mask().astype(np.uint8) * 255, size) > 127
    return coco_masks.encode(np.asfortranarray(mask, np.uint8))


def hits(found: list[Instance], wanted: list[Instance]) -> int:
    if not found:
        return 0
    ious = coco_masks.iou([resized(each, wanted[0].size) for each in found], [x.rle for x in wanted], [0] * len(wanted))
    is_hit = (ious >= LEAST_IOU) & np.equal.outer([x.category for x in found], [x.category for x in wanted])
    return int(min(is_hit.any(0).sum(), is_hit.any(1).sum()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--labelled", type=int, default=15)
    parser.add_argument("--photos", type=int, default=100, help="the most to pre-label")
    parser.add_argument("--megapixels", type=float, help="resize the photos to this")
    parser.add_argument("--seed", type=int, default=0)
    arguments, passed_on = parser.parse_known_args()
    by_image: dict[Path, list[Instance]] = {}
    for instance in read_coco(arguments.data):
        by_image.setdefault(instance.image, []).append(instance)
    order = random.Random(arguments.seed).sample(sorted(by_image), len(by_image))
    by_image = {image: by_image[image] for image in order[: arguments.labelled + arguments.photos]}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_set(by_image, arguments.labelled, arguments.megapixels, folder)
        files = [folder / "photos", "--examples", folder / "labelled.json", "--out", folder / "found.json"]
        command = [sys.executable, "-m", "ls_backend", "prelabel", *files, *(x for x in passed_on if x != "--")]
        started = checked = time.monotonic()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            for line in run.stderr or ():
                checked = time.monotonic() if line.startswith("Pre-labelling") else checked
                print(line, end="", file=sys.stderr)
        ended = time.monotonic()
        found = read_coco(folder / "found.json")
    others = list(enumerate(by_image.values()))[arguments.labelled :]
    right = sum(hits([each for each in found if each.image.stem == str(number)], wanted) for number, wanted in others)
    objects, usage = sum(len(wanted) for _, wanted in others), resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"F1 {2 * right / (len(found) + objects):.3f} on {objects} objects in {len(others)} photos: ", end="")
    print(f"precision {right / max(1, len(found)):.3f}, recall {right / objects:.3f}.")
    print(f"{checked - started:.0f} s to start, learn and check, then ", end="")
    print(f"{len(others) / (ended - checked) * 3600:.0f} photos an hour.")
    print(f"CPU time {usage.ru_utime + usage.ru_stime:.0f} s, and {usage.ru_maxrss >> 10} MB in the largest process.")


if __name__ == "__main__":
    main()
