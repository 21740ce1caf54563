import json
import os
import select
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from pycocotools.coco import COCO

from ls_backend.bulk import replicas
from ls_backend.bulk.report import Report
from ls_backend.bulk.runner import ITEMS_AHEAD, Workers
from ls_backend.convert.batches import Runner
from ls_backend.convert.item import Item
from ls_backend.convert.work import as_rectangle
from polysnap import Box
from polysnap.datasets import read_coco
from polysnap.geometry.rings import pairwise_distances
from support.converting import OBJECTS, bbox, coco_set, convert, converted, overlap, saved, use_fake_provider
from support.fake_provider import FakeProvider
from support.file_server import file_server
from support.wire import RED, encoded, mask_of, picture


@pytest.fixture
def fake(monkeypatch):
    use_fake_provider(monkeypatch)


def assert_outlined(annotations, least=0.95):
    for annotation, bounds in zip(annotations, OBJECTS, strict=True):
        assert overlap(annotation["segmentation"][0], bounds) > least


def test_boxes_gain_polygons_and_all_else_stays(fake, tmp_path):
    coco = coco_set(tmp_path, images=2)
    for annotation, empty in zip(coco["annotations"], ([], [[]], [[0] * 8]), strict=False):
        annotation |= {"segmentation": empty, "score": 0.5, "attributes": {"occluded": True}}
    coco["annotations"][3] |= {"iscrowd": 1}
    coco["annotations"][4] |= {"segmentation": {"size": [100, 200], "counts": [5, 5, 19990]}}
    coco["annotations"][5] |= {"segmentation": [[1, 1, 9, 1, 5, 9]]}
    coco["images"].append({"id": 3, "file_name": "empty and absent.png"})
    arguments = saved(coco, tmp_path)
    before = arguments[0].read_bytes()

    run = convert(*arguments)
    assert run.exit_code == 0 and "Outlined: 3" in run.stdout and "Kept as they were: 3" in run.stdout
    result = converted(tmp_path)
    assert_outlined(result["annotations"][:3])
    for old, new in zip(coco["annotations"][:3], result["annotations"], strict=False):
        assert new == old | {"segmentation": new["segmentation"], "area": new["area"], "polygon_score": 0.9}
    assert result["annotations"][3:] == coco["annotations"][3:]
    assert result | {"annotations": []} == coco | {"annotations": []}
    assert arguments[0].read_bytes() == before
    first = result["annotations"][0]
    assert first["area"] == pytest.approx(mask_of(RED).sum(), rel=0.03)
    assert (COCO(arguments[2]).annToMask(first) != mask_of(RED)).sum() < 50

    assert "Outlined: 2 " in convert(*arguments, "--replace").stdout
    assert "segmentation" not in converted(tmp_path)["annotations"][3]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["photos\\1.png", "C:\\data\\photos\\1.png"])
def test_files_from_windows(fake, tmp_path, encoding, name):
    coco = coco_set(tmp_path)
    coco["images"][0] |= {"file_name": name, "id": "1"}
    assert convert(*saved(coco, tmp_path, encoding)).exit_code == 0
    assert_outlined(converted(tmp_path)["annotations"])
    assert converted(tmp_path)["images"] == coco["images"]


def test_a_photo_is_turned_as_its_exif_says_and_may_lie_elsewhere(fake, tmp_path):
    coco, exif = coco_set(tmp_path), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (tmp_path / "photos/1.jpg").write_bytes(encoded(np.rot90(picture()), "JPEG", exif=exif, quality=100, subsampling=0))
    coco["images"][0]["file_name"] = "1.jpg"
    assert convert(*saved(coco, tmp_path), "--images", tmp_path / "photos").exit_code == 0
    assert_outlined(converted(tmp_path)["annotations"])


def test_bad_images_and_boxes_are_named_and_a_second_run_does_only_those(fake, tmp_path):
    coco = coco_set(tmp_path, images=7)
    (tmp_path / "photos/1.png").unlink()
    (tmp_path / "photos/2.png").write_bytes(encoded(picture())[:90])
    coco["images"][2] |= {"width": 400, "height": 200}
    coco["images"][3]["depth_file_name"] = "absent.png"
    boxes = [[1, 2, 3], [0.1, 0.1, 0.5, 0.5], [5, 5, -1, 4], None, [1e30, 0, 1, 1]]
    for annotation, box in zip(coco["annotations"][12:], boxes, strict=False):
        annotation["bbox"] = box
    coco["annotations"][17]["image_id"] = 99

    run = convert(*saved(coco, tmp_path))
    assert run.exit_code == 1 and "Skipped: 18" in run.stdout
    causes = ["1.png does not exist", "2.png cannot be used", "3.png is 200 x 100", "absent.png does not exist"]
    for cause in [*causes, "annotation 50 of", "between 0 and 1", "negative", "annotation 61 of", "image 99 of"]:
        assert cause in run.stderr
    assert converted(tmp_path)["annotations"][:18] == coco["annotations"][:18]
    assert_outlined(converted(tmp_path)["annotations"][18:])

    (tmp_path / "photos/1.png").write_bytes(encoded(picture()))
    run = convert(*saved(coco, tmp_path))
    assert "Outlined: 3 " in run.stdout and "Done before: 3" in run.stdout
    assert_outlined(converted(tmp_path)["annotations"][:3])


def test_what_changed_is_outlined_again(fake, tmp_path):
    coco = coco_set(tmp_path)
    convert(*saved(coco, tmp_path))
    first = converted(tmp_path)
    assert "Outlined: 0 " in convert(*saved(coco, tmp_path)).stdout and converted(tmp_path) == first
    coco["annotations"][0]["bbox"] = [each + 1 for each in bbox(RED)]
    assert "Outlined: 1 " in convert(*saved(coco, tmp_path)).stdout
    assert overlap(converted(tmp_path)["annotations"][0]["segmentation"], RED) > 0.95
    assert "Outlined: 3 " in convert(*saved(coco, tmp_path), "--detail", 2).stdout
    (tmp_path / "photos/1.png").write_bytes(encoded(picture(objects=[RED])))
    assert "Outlined: 3 " in convert(*saved(coco, tmp_path)).stdout


def test_nobodys_file_is_overwritten(fake, tmp_path):
    source, _, out = saved(coco_set(tmp_path), tmp_path)
    (tmp_path / "link.json").symlink_to(source)
    assert "is the input" in convert(source, "--out", tmp_path / "link.json").stderr
    convert(source, "--out", out)
    out.write_text(edited := out.read_text().replace("tile", "slab"))
    assert "not as a run left it" in convert(source, "--out", out).stderr and out.read_text() == edited
    with closing(sqlite3.connect(f"{out}.resume")) as database:
        database.execute("PRAGMA user_version = 9")
    assert "has format 9" in convert(source, "--out", out).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--project", 1], "Give a source with --out"),
        (["--provider", "sam"], "Unknown provider"),
        (["--detail", 9], "detail must be"),
        (["--weights", "absent.safetensors"], "absent.safetensors cannot be read"),
        (["--url", "localhost"], "needs http://"),
    ],
)
def test_bad_options(tmp_path, options, message):
    run = convert(*saved(coco_set(tmp_path), tmp_path), *options)
    assert run.exit_code == 1 and message in run.stderr and not (tmp_path / "polygons.json").exists()


def test_kill_9_loses_nothing_and_leaves_no_worker(tmp_path):
    """With the real model. The third image's depth is a pipe, on which a worker waits until the kill."""
    coco = coco_set(tmp_path, images=3)
    (tmp_path / "photos/2.png").write_bytes(encoded(picture())[:90])
    os.mkfifo(tmp_path / "pipe")
    coco["images"][2]["depth_file_name"] = "pipe"
    arguments = saved(coco, tmp_path)
    command = [sys.executable, "-m", "ls_backend", "convert", *arguments, "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("2.png cannot be used" in line for line in process.stderr)
            assert "Another `polysnap convert`" in convert(*arguments).stderr
        finally:
            process.kill()
        # The workers share the parent's standard error, so it ends only when they have.
        while select.select([process.stderr], [], [], 60)[0] or pytest.fail("A worker outlived the kill."):
            if not os.read(process.stderr.fileno(), 4096):
                break
    assert not (tmp_path / "polygons.json").exists()

    (tmp_path / "photos/2.png").write_bytes(encoded(picture()))
    del coco["images"][2]["depth_file_name"]
    run = convert(*saved(coco, tmp_path))
    assert run.exit_code == 0 and "Outlined: 6 " in run.stdout and "Done before: 3" in run.stdout
    for first in (0, 3, 6):
        assert_outlined(converted(tmp_path)["annotations"][first : first + 3], least=0.9)


def test_a_url_gives_the_same_polygons_and_needs_its_login(fake, serve_fake, tmp_path, monkeypatch):
    coco = coco_set(tmp_path, images=2)
    two_parts = picture()
    two_parts[mask_of((0, 80, 8, 100))] = two_parts[mask_of(RED)][0]
    (tmp_path / "photos/2.png").write_bytes(encoded(two_parts))
    source, _, out = saved(coco, tmp_path)
    convert(source, "--out", tmp_path / "here.json")
    here = json.loads((tmp_path / "here.json").read_text())
    assert len(here["annotations"][3]["segmentation"]) == 2

    login = {"BASIC_AUTH_USER": "team", "BASIC_AUTH_PASS": "größe"}
    with serve_fake(login) as (url, _, _):
        assert "wants a login" in convert(source, "--out", out, "--url", url).stderr
        assert convert(source, "--out", out, "--url", url, "--workers", 3, env=login).exit_code == 0
        assert converted(tmp_path) == here

        (tmp_path / "photos/2.png").write_bytes(encoded(picture()) + bytes(5000))
        monkeypatch.setattr(replicas, "FILE_BYTES", 5000)
        assert "2.png: It is too large to send" in convert(source, "--out", out, "--url", url, env=login).stderr
    assert "Done before: 3" in convert(source, "--out", out).stdout


def test_a_busy_replica_is_asked_again_and_a_dead_url_stops_the_run(tmp_path):
    arguments = saved(coco_set(tmp_path), tmp_path)
    replies = iter([(503, b""), (200, b'{"results": [{"result": [], "error": "It is damaged."}]}'), (413, b"")])
    with file_server() as server:
        server.files["/setup"] = b'{"model_version": "1"}'
        server.files["/predict"] = lambda handler: handler.reply(*next(replies))
        assert "1.png: It is damaged." in convert(*arguments, "--url", server.url).stderr
        assert "too large" in convert(*arguments, "--url", server.url).stderr
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "does not answer" in convert(*arguments, "--url", f"http://127.0.0.1:{deaf.getsockname()[1]}").stderr


def test_the_source_is_read_only_a_little_ahead():
    finished, report = [], Report()

    def items():
        for number in range(200):
            assert number - len(finished) <= ITEMS_AHEAD
            yield Item("", [], lambda outlines, _: finished.append(outlines))

    with report.showing(200, "images"):
        Runner(Workers(None, 1, None, ""), report).run(items())
    assert len(finished) == 200


@given(st.floats(5, 500), st.floats(5, 500), st.floats(-180, 180), st.integers(0, 3), st.booleans())
def test_four_corners_in_any_order_give_their_box(width, height, rotation, start, backwards):
    corners = Box(40, 70, width, height, rotation).corners
    ring = np.roll(corners[:: -1 if backwards else 1], start, axis=0)
    box = as_rectangle(ring)
    assert pairwise_distances(corners, box.corners).min(axis=1).max() < 1e-6 and abs(box.rotation) < 45.001
    assert as_rectangle(ring + np.outer([1, 0, 0, 0], (0.02 * (width + height) + 3, 0))) is None


@pytest.fixture
def asked(monkeypatch):
    """The boxes that reach the model."""
    boxes, polygons = [], FakeProvider.polygons
    use_fake_provider(monkeypatch)
    monkeypatch.setattr(FakeProvider, "polygons", lambda *call: boxes.append(call[2].box) or polygons(*call))
    return boxes


@pytest.mark.parametrize("rotation", [90, "90.0", -270])
def test_cvats_rotation_turns_the_box_about_its_centre(asked, tmp_path, rotation):
    coco = coco_set(tmp_path)
    coco["annotations"] = [{"image_id": 1, "bbox": [70, 40, 60, 40], "attributes": {"rotation": rotation, "a": 1}}]
    assert convert(*saved(coco, tmp_path)).exit_code == 0
    np.testing.assert_allclose(asked[0].corners, [[120, 30], [120, 90], [80, 90], [80, 30]], atol=1e-6)
    (result,) = converted(tmp_path)["annotations"]
    assert result["bbox"] == pytest.approx([80, 30, 40, 60], abs=1) and result["attributes"] == {"rotation": 0, "a": 1}


def test_a_photo_that_is_given_with_its_stored_size(fake, tmp_path):
    coco, exif = coco_set(tmp_path), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (tmp_path / "photos/1.png").write_bytes(encoded(np.rot90(picture()), exif=exif))
    coco["images"][0] |= {"width": 100, "height": 200}
    assert convert(*saved(coco, tmp_path)).exit_code == 0  # The last box fits only the upright photo.
    assert_outlined(converted(tmp_path)["annotations"])
    assert converted(tmp_path)["images"][0]["width"] == 200

    coco["annotations"][1:] = []
    assert "If the objects were drawn on the upright photo" in convert(*saved(coco, tmp_path)).stderr
    coco["info"] = {"contributor": "Label Studio"}
    coco["annotations"].append({"image_id": 1, "segmentation": [[40, 60, 60, 60, 50, 180]]})
    assert convert(*saved(coco, tmp_path)).exit_code == 0
    outlined, kept = converted(tmp_path)["annotations"]
    assert overlap(outlined["segmentation"], RED) > 0.95 and kept["segmentation"] == [[80, 30, 120, 30, 100, 90]]


def test_a_folder_with_a_file_for_each_split(fake, tmp_path):
    source, out = tmp_path / "set", tmp_path / "out"
    for split in ("train", "valid"):
        (source / split).mkdir(parents=True)
        (source / split / "_annotations.coco.json").write_text(json.dumps(coco_set(source / split)))
    assert convert(source, "--out", out).exit_code == 0
    for split in ("train", "valid"):
        assert len(read_coco(out / split / "_annotations.coco.json")) == 3
    assert "has 2 COCO files" in convert(source, "--out", tmp_path / "polygons.json").stderr
    assert convert(source / "train", "--out", tmp_path / "polygons.json").exit_code == 0
    assert_outlined(converted(tmp_path)["annotations"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", '<?xml version="1.0"?>\n<annotation verified="no"></annotation>', "Pascal VOC"),
        ("a.xml", "<annotations><version>1.1</version></annotations>", "CVAT's XML"),
        ("a.json", '{"version": "5", "flags": {}, "shapes": []}', "labelme"),
        ("a.json", '[{"id": 1, "annotations": [], "data": {}}]', "--project"),
    ],
)
def test_other_formats_are_named(tmp_path, name, content, cause):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / name).write_text(content)
    for source in (tmp_path / "set", tmp_path / "set" / name):
        run = convert(source, "--out", tmp_path / "out")
        assert run.exit_code == 1 and cause in run.stderr
