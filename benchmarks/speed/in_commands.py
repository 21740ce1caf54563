"""Each command is a new process, so its time includes imports and loading the model."""

import json
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
from annotator import clicks_on
from over_http import backend
from table import Table

from ls_backend.studio.api import LabelStudio

CONVERTED_PHOTOS = 6


def commands(plan, scratch):
    yield start_up(plan, scratch)
    table = Table("Command line")
    for column, photo in plan.runs(1 / 6):
        (scratch / "photo.jpg").write_bytes(photo.jpeg)
        box, point = in_pixels(photo, photo.objects[0]), np.multiply(clicks_on(photo.objects[0])[0], photo.size) / 100
        with table.timing("`predict --box`", column):
            polysnap(scratch, "predict", "photo.jpg", "--box", ",".join(map(str, box)))
        with table.timing("`predict --point --shape mask`", column):
            polysnap(scratch, "predict", "photo.jpg", "--point", ",".join(map(str, point)), "--shape", "mask")
        source = write_coco(scratch, [photo.unseen() for _ in range(CONVERTED_PHOTOS)])
        with table.timing(f"`convert`, {CONVERTED_PHOTOS} photos with two boxes each", column):
            polysnap(scratch, "convert", source, "--out", source.with_suffix(".outlined.json"))
    for column, photo in plan.runs(1 / 6, with_depth=True):
        (scratch / "photo.jpg").write_bytes(photo.jpeg)
        (scratch / "depth.png").write_bytes(photo.depth_png)
        with table.timing("`predict --depth`, the nearest object", column):
            polysnap(scratch, "predict", "photo.jpg", "--depth", "depth.png")
    yield table


def start_up(plan, scratch):
    table = Table("Start-up")
    for _ in range(2 * plan.repeats):
        with table.timing("`polysnap --help`", "Time"):
            polysnap(scratch, "--help")
    for _ in range(max(1, plan.repeats // 3)):
        with ExitStack() as running, table.timing("`polysnap serve` to healthy, asked every 0.2 s", "Time"):
            running.enter_context(backend(LabelStudio("", ""), scratch))
    return table


def polysnap(folder, *arguments):
    run = subprocess.run([sys.executable, "-m", "ls_backend", *arguments], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def in_pixels(photo, bounds):
    """[x, y, width, height]"""
    low, high = np.reshape(bounds, (2, 2)) * photo.size / 100
    return np.concatenate([low, high - low]).tolist()


def write_coco(folder, photos):
    images, boxes = [], []
    for number, photo in enumerate(photos):
        (folder / f"{number}.jpg").write_bytes(photo.jpeg)
        images.append({"id": number, "file_name": f"{number}.jpg", "width": photo.size[0], "height": photo.size[1]})
        boxes += [{"image_id": number, "category_id": 1, "bbox": in_pixels(photo, each)} for each in photo.objects]
    annotations = [{"id": number, **box} for number, box in enumerate(boxes)]
    file = folder / f"{photos[0].name}.json"
    file.write_text(json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "a"}]}))
    return file
