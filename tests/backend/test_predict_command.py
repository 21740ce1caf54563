import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks
from typer.testing import CliRunner

import polysnap
from ls_backend.commands.cli import app
from polysnap import Click
from polysnap.geometry.rings import iou
from polysnap.io.overlay import overlay
from support.converting import bbox, overlap, use_fake_provider
from support.wire import GREEN, RED, encoded, mask_of, picture


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.png").write_bytes(encoded(picture()))
    np.save("depth.npy", np.where(mask_of(GREEN), 1.0, 2.0))


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *arguments])


def test_boxes_to_polygons_with_an_overlay():
    boxes = [word for bounds in (RED, GREEN) for word in ("--box", ",".join(map(str, bbox(bounds))))]
    answer = json.loads(predict("a.png", *boxes, "--overlay", "seen.png").stdout)
    assert (answer["width"], answer["height"]) == (200, 100)
    for found, bounds in zip(answer["objects"], (RED, GREEN), strict=True):
        assert overlap(found["polygons"][0], bounds) > 0.9 and 0.5 < found["score"] <= 1
    drawn_on = (np.asarray(Image.open("seen.png")) != picture()).any(axis=2)
    assert iou(drawn_on, mask_of(RED) | mask_of(GREEN)) > 0.75


def test_points_depth_and_detail_reach_the_provider_and_a_mask_is_rle(monkeypatch):
    use_fake_provider(monkeypatch)
    prompt = ["--point", "40,40", "--negative", "100, 50.5", "--depth", "depth.npy", "--detail", "2"]
    (found,) = json.loads(predict("a.png", *prompt, "--shape", "mask").stdout)["objects"]
    assert (coco_masks.decode(found["mask"]) == mask_of(RED)).all()
    frame, prompt, options = polysnap.load().last_call
    assert prompt.clicks == (Click(40, 40), Click(100, 50.5, False))
    assert (frame.depth[50, 100], options.detail) == (1, 2)


def test_depth_alone_gives_the_nearest_object():
    (found,) = json.loads(predict("a.png", "--depth", "depth.npy").stdout)["objects"]
    assert overlap(found["polygons"][0], GREEN) > 0.85


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.png", "Say what to outline"),
        ("b.png --point 1,1", "b.png does not exist"),
        ("depth.npy --point 1,1", "depth.npy cannot be used"),
        ("a.png --point 1,1 --depth a.png", "colour-mapped"),
        ("a.png --box 1,2,3", "is not X,Y,WIDTH,HEIGHT"),
        ("a.png --box 300,0,9,9", "covers nothing"),
        ("a.png --point nan,1", "outside the 200 x 100"),
        ("a.png --box 1,1,9,9 --box 2,2,9,9 --point 3,3", "at most one --box"),
        ("a.png --point 1,1 --overlay ./a.png", "is an input"),
        ("a.png --point 1,1 --overlay a.txt", "picture's ending"),
        ("a.png --point 1,1 --provider sam", "Unknown provider"),
        ("a.png --point 1,1 --weights depth.npy", "depth.npy cannot be read"),
    ],
)
def test_bad_input(arguments, message):
    run = predict(*arguments.split())
    assert (run.exit_code, run.stdout) == (1, "") and message in run.stderr


def test_an_overlay_tints_a_ring_and_its_mask_alike_and_leaves_the_picture():
    rgb, ring = np.zeros((100, 200, 3), np.uint8), np.array([[20.0, 20], [60, 20], [60, 60], [20, 60]])
    for drawn in overlay(rgb, [ring], colour=(0, 200, 0)), overlay(rgb, masks=[mask_of(RED)], colour=(0, 200, 0)):
        assert drawn[40, 40].tolist() == [0, 60, 0] and drawn[40, 19:21, 1].max() > 100 and not drawn[:, 70:].any()
    assert not rgb.any()
