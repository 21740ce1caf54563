"""Runs `polysnap convert` in this process, on drawn pictures whose objects are known."""

import json

import numpy as np
import shapely
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from polysnap.providers.registry import Registry
from support.fake_provider import FakeProvider
from support.wire import BLUE, GREEN, RED, SIZE, encoded, picture

OBJECTS = RED, GREEN, BLUE


def use_fake_provider(monkeypatch):
    provider = FakeProvider()
    monkeypatch.setattr(Registry, "load", lambda self, name, weights: provider)


def convert(*arguments, env=None):
    """One worker is a thread, and so sees the fake provider."""
    run = CliRunner().invoke(app, ["convert", "--workers", "1", *map(str, arguments)], env=env)
    assert run.exception is None or isinstance(run.exception, SystemExit), run.exception
    return run


def loose(bounds):
    return bounds[0] - 4, bounds[1] - 8, bounds[2] + 4, bounds[3] + 8


def bbox(bounds, size=SIZE):
    left, top, right, bottom = (np.multiply(loose(bounds), size * 2) / 100).tolist()
    return [left, top, right - left, bottom - top]


def overlap(coordinates, bounds, scale=SIZE):
    """The IoU of a flat list of coordinates, in which the image spans `scale`, with bounds in percent."""
    found, true = shapely.Polygon(np.reshape(coordinates, (-1, 2)).astype(float) * 100 / scale), shapely.box(*bounds)
    return found.intersection(true).area / found.union(true).area


def coco_set(folder, images=1):
    """Writes the pictures, and returns a COCO file's content with a loose box round each object."""
    (folder / "photos").mkdir(exist_ok=True)
    coco = {"info": {"about": "größe"}, "images": [], "annotations": [], "categories": [{"id": 4, "name": "tile"}]}
    for number in range(1, images + 1):
        (folder / f"photos/{number}.png").write_bytes(encoded(picture()))
        coco["images"].append({"id": number, "file_name": f"photos/{number}.png", "width": SIZE[0], "height": SIZE[1]})
        for index, bounds in enumerate(OBJECTS):
            annotation = {"id": 10 * number + index, "image_id": number, "category_id": 4, "bbox": bbox(bounds)}
            coco["annotations"].append(annotation)
    return coco


def saved(coco, folder, encoding="utf-8"):
    """The arguments that convert it to `polygons.json`."""
    (folder / "boxes.json").write_text(json.dumps(coco, ensure_ascii=False), encoding)
    return folder / "boxes.json", "--out", folder / "polygons.json"


def converted(folder):
    return json.loads((folder / "polygons.json").read_text())
