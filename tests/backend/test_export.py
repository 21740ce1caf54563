"""`polysnap export`, read back as training programs read it."""

import json
import tracemalloc

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools.coco import COCO
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from ls_backend.export.writers import traced
from ls_backend.learning import judging
from ls_backend.learning.sources import Project
from ls_backend.learning.split import Split
from ls_backend.model_store import Model, Store
from ls_backend.protocol import rle
from ls_backend.settings import Settings
from polysnap import Mask
from polysnap.datasets import Instance, read_coco
from polysnap.geometry.bridges import joined
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import iou
from polysnap.training.fine_tune import split_by_image
from support.fake_provider import FakeProvider
from support.wire import BLUE, GREEN, RED, SIZE, box, data_uri, encoded, mask_of, outline, picture, polygon, region

HOLE, SPECK = (45, 50, 55, 70), (0, 80, 8, 100)
PAINTED = mask_of(BLUE) & ~mask_of((80, 20, 85, 30)) | mask_of((90, 80, 95, 90))
TRUTH = [("a: 'b'", mask_of(GREEN) & ~mask_of(HOLE)), ("Nuß", mask_of(RED) | mask_of(SPECK)), ("no", PAINTED)]
CLASSES = ["Nuß", "a: 'b'", "no"]


def corners(bounds):
    left, top, right, bottom = bounds
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]]) * SIZE / 100


RESULTS = [
    *polygon((joined([corners(GREEN)], [corners(HOLE)]) * 100 / SIZE).tolist(), "holed", label=TRUTH[0][0]),
    *polygon((joined([corners(RED), corners(SPECK)]) * 100 / SIZE).tolist(), "parts", label="Nuß", origin="prediction"),
    *region("paint", "brush", "brush", {"format": "rle", "rle": rle.encode(Mask(PAINTED), SIZE)}, label="no"),
]


def task(id, results=RESULTS, **data):
    data = {"image": data_uri(encoded(picture()) + bytes(id)), **data}
    return {"id": id, "data": data, "annotations": [{"result": results}]}


def command(*arguments, env=None):
    return CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)


@pytest.fixture
def export(tmp_path):
    def run(tasks, *options, out="set"):
        (tmp_path / "export.json").write_text(json.dumps(tasks))
        return command("export", tmp_path / "export.json", "--out", tmp_path / out, *options)

    return run


def test_coco_has_each_object_once_and_exactly(export, tmp_path):
    depth = encoded(np.full((50, 100), 700, np.uint16))
    (tmp_path / "far.png").write_bytes(depth)
    assert export([task(7, depth="/data/upload/1/far.png"), task(8, depth="12.5 m")]).exit_code == 0
    coco = COCO(tmp_path / "set/instances.json")
    first, second = coco.dataset["images"]
    assert (tmp_path / "set" / first["depth_file_name"]).read_bytes() == depth and "depth_file_name" not in second
    assert np.array_equal(Image.open(tmp_path / "set" / first["file_name"]), picture())
    for annotation, (label, mask) in zip(coco.imgToAnns[first["id"]], TRUTH, strict=True):
        assert coco.cats[annotation["category_id"]]["name"] == label and annotation["area"] == mask.sum()
        assert np.array_equal(coco.annToMask(annotation), mask)
    assert len(coco.anns[2]["segmentation"]) == 2 and coco.anns[1]["bbox"] == [80, 30, 40, 60]
    read = [(each.source, each.is_uncorrected) for each in read_coco(tmp_path / "set")[:3]]
    assert read == [("task 7", False), ("task 7", True), ("task 7", False)]


def test_yolo_has_a_row_for_each_object(export, tmp_path):
    assert export([task(7)], "--format", "yolo").exit_code == 0
    data = yaml.safe_load((tmp_path / "set/data.yaml").read_bytes())
    assert data == {"train": "images", "val": "images", "names": dict(enumerate(CLASSES))}
    for line, (label, mask) in zip((tmp_path / "set/labels/7.txt").read_text().splitlines(), TRUTH, strict=True):
        number, *ring = line.split()
        found = rasterise(np.reshape(ring, (-1, 2)).astype(float) * SIZE, *SIZE)
        assert CLASSES[int(number)] == label and iou(found, mask) > 0.97


def test_png_masks_give_class_and_instance_and_a_part_shows_on_its_whole(export, tmp_path):
    assert export([task(7, outline((72, 12, 76, 18), "part", label="no") + RESULTS)], "--format", "png").exit_code == 0
    names = np.array((tmp_path / "set/classes.txt").read_text("utf-8").splitlines())
    classes, instances = (np.array(Image.open(tmp_path / f"set/{kind}/7.png")) for kind in ("masks", "instances"))
    for label, mask in TRUTH:
        assert np.array_equal(names[classes] == label, mask)
    assert np.array_equal(instances == 4, mask_of((72, 12, 76, 18))) and np.array_equal(instances > 0, classes > 0)


@given(arrays(bool, (7, 9)).filter(np.any), st.integers(1, 6))
def test_a_traced_mask_keeps_every_part_and_hole(cells, scale):
    pixels = np.kron(cells, np.ones((scale, scale), bool))
    found = rasterise((traced(Mask(pixels, 3, 5)) - (3, 5)) * 10, 90 * scale, 70 * scale)
    centres = found[5 * scale :: 10 * scale, 5 * scale :: 10 * scale]
    assert (centres != cells).sum() <= 1  # A bridge may cross a centre.


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "TIFF"])
def test_a_picture_is_saved_as_the_annotator_saw_it(export, tmp_path, format):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = picture() if format == "WEBP" else np.rot90(picture())  # Browsers do not turn a WebP.
    assert export([task(7, image=data_uri(encoded(stored, format, exif=exif)))]).exit_code == 0
    (file,) = (tmp_path / "set/images").iterdir()
    assert np.abs(np.array(Image.open(file), int) - picture()).mean() < 5 and not Image.open(file).getexif()


def test_what_is_left_out_is_counted_and_named(export, tmp_path):
    flat = polygon([[1, 1], [5, 5], [9, 9]], "flat")
    tasks = [task(1, RESULTS + box(RED)), task(2, box(RED)), task(3, image="gone.png"), task(4, RESULTS + flat)]
    run = export([*tasks, task(5, []), task(6, depth=data_uri(b"broken"))])
    assert run.exit_code == 1 and "Exported 9 objects on 3 images." in run.stdout and "3 tasks, pictures" in run.stderr
    assert "Left out 2 tasks with no submitted polygon or mask: task 2, task 5." in run.stdout
    assert "Left out 1 box, point or unfinished polygon: task 1." in run.stdout
    lines = (tmp_path / "set/left-out.txt").read_text().splitlines()
    assert [f"task {number}" in line for number, line in enumerate(lines, 1)] == [True] * 6


def test_the_split_is_seeded_and_keeps_copies_of_a_picture_together(export, tmp_path):
    def sides(out, seed, tasks):
        assert export(tasks, "--val", 0.2, "--test", 0.1, "--seed", seed, out=out).exit_code == 0
        files = (tmp_path / out / f"instances_{name}.json" for name in ("train", "val", "test"))
        return [{each.source for each in read_coco(file)} for file in files]

    tasks = [task(number, outline(RED)) for number in range(1, 21)]
    first = sides("a", 0, tasks)
    assert list(map(len, first)) == [14, 4, 2] and first == sides("b", 0, tasks[::-1]) != sides("c", 1, tasks)
    for side in sides("d", 0, tasks + [each | {"id": each["id"] + 100} for each in tasks]):
        numbers = {int(name.split()[1]) for name in side}
        assert numbers == {number % 100 + more for number in numbers for more in (0, 100)}


@given(st.integers(2, 200), st.floats(0.01, 0.5), st.integers())
def test_a_split_gives_its_share(count, share, seed):
    sides = list(Split(share, seed=seed).sides(list(map(str, range(count)))).values())
    assert len(sides) == count > sides.count("val") > 0 and abs(sides.count("val") - share * count) < 1


@pytest.mark.parametrize(
    ("tasks", "options", "cause"),
    [
        ([task(1)], ["--val", 20], "are shares"),
        ([task(1)], ["--val", 0.2], "too few"),
        ([task(1)], ["--project", 1], "either"),
        ([task(1, box(RED))], [], "no submitted polygons"),
        ([task(1, image="gone.png")], [], "No object could be read"),
        ([{"id": 1, "image": "a.png"}], [], "not JSON-MIN"),
        ({"images": [], "annotations": []}, [], "not a list of tasks"),
    ],
)
def test_a_refusal_leaves_nothing_behind(export, tmp_path, tasks, options, cause):
    run = export(tasks, *options)
    assert run.exit_code == 1 and cause in run.stderr and list(tmp_path.iterdir()) == [tmp_path / "export.json"]


def test_an_earlier_set_is_not_written_over(export):
    assert export([task(1)]).exit_code == 0 and "exists" in export([task(2)]).stderr


def test_memory_does_not_grow_with_the_export(export, tmp_path):
    export([task(1)], out="warm")
    (tmp_path / "large.json").write_text(json.dumps([task(number, note="x" * 200_000) for number in range(1, 61)]))
    tracemalloc.start()
    assert command("export", tmp_path / "large.json", "--out", tmp_path / "set").exit_code == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "large.json").stat().st_size / 3


def test_a_project_is_exported_and_evaluated(label_studio, new_project, tmp_path, monkeypatch):
    monkeypatch.setattr("polysnap.load", lambda *_: FakeProvider())
    files = {
        "image": ("../cup größe.png", encoded(picture())),
        "depth": ("d.png", encoded(mask_of(RED) + np.uint16(9))),
    }
    api, project = label_studio.api, new_project(None, tasks=[files, files])
    drawn = outline(RED, "mine") + outline(GREEN, "0123456789", origin="prediction-changed")
    model = outline(BLUE, "converted", origin="prediction") + outline(BLUE, "abcdef0123", origin="manual")
    for results in (outline(BLUE), drawn + model):
        api.call("POST", f"/api/tasks/{project.tasks[0]}/annotations", json={"result": results})

    run = command("export", "--project", project.id, "--out", tmp_path / "set", env=label_studio.variables)
    assert run.exit_code == 0 and f"mask: task {project.tasks[1]}." in run.stdout
    instances = read_coco(tmp_path / "set")
    assert [each.is_uncorrected for each in instances] == [False, False, True, True] and instances[0].depth.exists()
    assert np.array_equal(instances[0].mask(), mask_of(RED))

    run = command("evaluate", "--project", project.id, "--only", "iou", "--out", tmp_path, env=label_studio.variables)
    assert "Measured on 2 objects" in run.stdout and "Left out 2 of 4 outlines" in run.stdout
    assert f"task {project.tasks[0]}, at x 20, y 20" in (tmp_path / "report.html").read_text("utf-8")


def test_a_projects_own_model_is_judged_only_on_images_that_it_did_not_learn_from(monkeypatch, tmp_path):
    instances = [Instance(tmp_path / f"{number}.png", None, "") for number in range(40)]
    monkeypatch.setattr(judging, "read_tasks", lambda *_: instances)
    monkeypatch.setattr(Project, "read", lambda *_: Project(None, {"id": 4, "created_at": "2026-01-01T00:00:00Z"}))
    settings = Settings.from_environment()
    monkeypatch.setattr(Store, "serving", lambda store, key: store.base)
    assert judging.project_truth(settings, 4, False, True) == (judging.Truth(instances), None)
    monkeypatch.setattr(Store, "serving", lambda store, key: Model("learnt", tmp_path))
    truth, weights = judging.project_truth(settings, 4, False, True)
    assert (truth.instances, weights) == (split_by_image(instances)[1], tmp_path) and "learnt" in truth.notes[0]
