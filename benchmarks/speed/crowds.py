"""Finding 29 coins from three, and what follows from it, through each door."""

import json
import math
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
from in_browser import servers_and_browser
from in_commands import polysnap as command
from over_http import doors
from photos import SIZES, Photo, enlarged
from skimage import data
from table import Table

import polysnap
from ls_backend.studio.projects import create_project
from polysnap import Box, Frame, Prompt
from polysnap.io.pictures import decode_picture
from support import wire
from support.chromium import logged_in
from support.configs import SHARED_LABELS
from support.plugin import annotate, answered, hint, open_with_plugin, press, select_at

PICTURE = np.hstack([data.coins(), data.coins()[:, ::-1][:, :130]])
"""The photo's 24 coins, and 8 of them again."""
SHOWN = [(20, 32, 48, 44), (184, 104, 44, 42), (274, 240, 52, 48)]
PRELABELLED_PHOTOS, EXPORTED_TASKS = 4, 20


@cache
def coins(megapixels):
    scale = math.sqrt(math.prod(SIZES[megapixels]) / PICTURE.size)
    size = tuple(round(scale * side) for side in PICTURE.shape[::-1])
    return Photo("coins", size, [], enlarged(wire.encoded(cv2.cvtColor(PICTURE, cv2.COLOR_GRAY2RGB)), size))


def outlines_on(frame):
    model, scale = polysnap.load(), frame.size[0] / PICTURE.shape[1]
    return [model.polygons(frame, Prompt(Box(*np.multiply(box, scale))))[0] for box in SHOWN]


def as_results(polygons, size):
    rings = [(each.points * 100 / size).tolist() for each in polygons]
    return [result for number, ring in enumerate(rings) for result in wire.polygon(ring, f"coin{number}", size=size)]


def searches(plan, scratch):
    table, cases = Table("32 coins"), []
    polysnap.load()
    polysnap.tune_process()
    for megapixels in plan.sizes * max(1, plan.repeats // 6):
        column, photo = f"{megapixels} MP", coins(megapixels)
        rgb = decode_picture(photo.jpeg)
        shown = outlines_on(Frame(rgb))
        with table.timing("Python: `find_similar`", column):
            found = polysnap.find_similar(Frame(rgb.copy()), shown, polysnap.load())
        cases.append((column, photo, as_results(shown, photo.size)))
        by_command(table, column, photo, shown + found, scratch / f"run{len(cases)}")
    with doors(1, scratch) as (door,):
        for case in cases:
            over_http(table, door, *case)
    with servers_and_browser(scratch) as (browser, studio, url), logged_in(browser, studio) as editor:
        for case in cases:
            in_browser(table, editor, url, *case)
    yield table


def over_http(table, door, column, photo, results):
    door.open(photo, SimpleNamespace(provider="auto"))
    door.prepare()
    with table.timing("HTTP: `find_similar`", column):
        door.ask(results, find_similar={"region_ids": sorted({each["id"] for each in results})})
    for row in ("HTTP: a polygon to a mask", "HTTP: a mask to a polygon"):
        with table.timing(row, column):
            results = door.ask(results, convert={"region_id": "coin0"})


def in_browser(table, editor, url, column, photo, results):
    file = "photo.jpg", photo.unseen().jpeg
    project, (task,) = create_project(editor.studio.api, "Coins", SHARED_LABELS, [{"image": file}], url)
    annotate(editor, task, results)
    open_with_plugin(editor, SimpleNamespace(id=project), task)
    with table.timing("Browser: F, to the suggestions", column):
        press(editor, "f")
        hint(editor).get_by_role("slider").wait_for()
    with table.timing("Browser: accepting them", column):
        press(editor, "Enter")
    select_at(editor, np.mean(results[0]["value"]["points"], axis=0))
    with table.timing("Browser: C, to a mask", column), answered(editor):
        press(editor, "c")


def by_command(table, column, photo, polygons, folder):
    (folder / "photos").mkdir(parents=True)
    for number in range(1 + PRELABELLED_PHOTOS):
        (folder / f"photos/{number}.jpg").write_bytes(photo.unseen().jpeg)
    coco = {
        "images": [{"id": 0, "file_name": "photos/0.jpg"}],
        "categories": [{"id": 1, "name": "coin"}],
        "annotations": [{"image_id": 0, "category_id": 1, "segmentation": [[*x.points.flat]]} for x in polygons],
    }
    (folder / "examples.json").write_text(json.dumps(coco))
    with table.timing(f"Command: `prelabel`, {PRELABELLED_PHOTOS} photos from one", column):
        command(folder, "prelabel", "photos", "--examples", "examples.json", "--out", "found.json", "--no-check")
    annotations = [{"result": as_results(polygons, photo.size)}]
    tasks = [{"id": n, "data": {"image": "photos/0.jpg"}, "annotations": annotations} for n in range(EXPORTED_TASKS)]
    (folder / "tasks.json").write_text(json.dumps(tasks))
    with table.timing(f"Command: `export`, {EXPORTED_TASKS} tasks", column):
        command(folder, "export", "tasks.json", "--out", "set")
