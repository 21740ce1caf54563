import json
import os
from pathlib import Path

import numpy as np
import platformdirs
import pytest
import yaml
from PIL import Image

from polysnap import Box
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import iou
from support.converting import OBJECTS, bbox, convert, overlap, use_fake_provider
from support.wire import RED, SIZE, encoded, mask_of, picture


@pytest.fixture(autouse=True)
def fake(monkeypatch):
    use_fake_provider(monkeypatch)


def row(category, bounds):
    x, y, width, height = np.divide(bbox(bounds), SIZE * 2)
    return f"{category} {x + width / 2} {y + height / 2} {width} {height}"


BOXES = "".join(f"{row(*each)}\n" for each in enumerate(OBJECTS))
PHOTO = encoded(picture())


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def files_in(root):
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in root.rglob("*") if file.is_file()}


def rows(file):
    return [line.split() for line in file.read_text().splitlines()]


@pytest.mark.parametrize(
    ("image", "labels", "text"),
    [
        ("images/train/a.png", "labels/train/a.txt", BOXES),
        ("valid/images/a.b.PNG", "valid/labels/a.b.txt", "\ufeff" + BOXES.replace("\n", " \r\n\r\n")),
        ("images/cafe\u0301.png", "labels/caf\u00e9.txt", BOXES.replace(" ", "\t").strip()),
        ("obj_train_data/a.png", "obj_train_data/a.txt", BOXES),
    ],
)
def test_each_layout_gets_a_twin_with_polygons(tmp_path, image, labels, text):
    others = {"classes.txt": "a\nb\nc\n", "labels/classes.txt": "a\nb\nc\n", "notes.json": "{}", "labels/none.txt": ""}
    write(tmp_path / "boxes", {image: PHOTO, labels: text, "labels/train.cache": "old", **others})
    before = files_in(tmp_path / "boxes")
    for done_before in (0, 3):
        run = convert(tmp_path / "boxes", "--out", tmp_path / "polygons")
        assert run.exit_code == 0 and f"Done before: {done_before}" in run.stdout
        for category, (words, bounds) in enumerate(zip(rows(tmp_path / "polygons" / labels), OBJECTS, strict=True)):
            assert words[0] == str(category) and overlap(words[1:], bounds, scale=1) > 0.95
    assert files_in(tmp_path / "boxes") == before
    del before["labels/train.cache"]
    assert files_in(tmp_path / "polygons") | {labels: b""} == before | {labels: b""}


def test_the_twins_yaml_and_lists_do_not_lead_back_to_the_boxes(tmp_path):
    root, out = tmp_path / "boxes", tmp_path / "polygons"
    yaml = f"path: {root}\ntrain: train.txt\nval: {root}/images\nnames: [a]\n"
    write(root, {"images/a.png": PHOTO, "labels/a.txt": BOXES, "data.yaml": yaml, "train.txt": f"{root}/images/a.png"})
    assert convert(root / "data.yaml", "--out", out).exit_code == 0
    assert (out / "data.yaml").read_text() == "train: train.txt\nval: images\nnames:\n- a\n"
    assert (out / "train.txt").read_text() == "./images/a.png\n"


def test_rows_of_every_kind(tmp_path):
    turned = " ".join(map(str, (Box(20, 10, 50, 50, 10).corners / SIZE).ravel()))
    triangle, broken = "2 0.1 0.2 0.3 0.2 0.2 0.6", ["3 0,5 0,5 0,1 0,1", "4 50 50 20 20"]
    text = "\n".join([f"{row(0, RED)} 0.87", f"1 {turned}", triangle, *broken])
    write(tmp_path / "boxes", {"images/a.png": PHOTO, "labels/a.txt": text, "labels/lost.txt": "0 0.5 0.5 0.2 0.2"})
    run = convert(tmp_path / "boxes", "--out", tmp_path / "polygons")
    assert run.exit_code == 1
    assert all(cause in run.stderr for cause in ("line 4 of", "line 5 of", "not pixels", "No image has the name lost"))
    detected, oriented, *others = rows(tmp_path / "polygons/labels/a.txt")
    assert detected[-1] == "0.87" and overlap(detected[1:-1], RED, scale=1) > 0.95
    assert overlap(oriented[1:], RED, scale=1) > 0.95
    assert [" ".join(words) for words in others] == [triangle, *broken]
    assert overlap(rows(tmp_path / "polygons/labels/lost.txt")[0][1:], (40, 40, 60, 60), scale=1) > 0.999

    convert(tmp_path / "boxes", "--out", tmp_path / "polygons", "--replace")
    assert overlap(rows(tmp_path / "polygons/labels/a.txt")[2][1:], RED, scale=1) > 0.95


def test_refusals_change_nothing(tmp_path):
    root = tmp_path / "boxes"
    write(tmp_path, {"boxes/images/a.png": PHOTO, "boxes/labels/a.txt": BOXES, "taken/labels/a.txt": "mine"})
    before = files_in(tmp_path)
    for out in (root, root / "labels", tmp_path):
        assert "one inside the other" in convert(root, "--out", out).stderr
    assert "taken exists" in convert(root, "--out", tmp_path / "taken").stderr
    assert "no YOLO label files" in convert(root / "images", "--out", tmp_path / "new").stderr
    assert files_in(tmp_path) == before
    write(root, {"data.yaml": "kpt_shape: [17, 3]\n"})
    assert "describes poses" in convert(root, "--out", tmp_path / "new").stderr


def test_an_object_in_parts_is_one_row(tmp_path):
    image, speck = picture(), (0, 80, 8, 100)
    image[mask_of(speck)] = image[mask_of(RED)][0]
    write(tmp_path / "boxes", {"images/a.png": encoded(image), "labels/a.txt": row(0, RED)})
    convert(tmp_path / "boxes", "--out", tmp_path / "polygons")
    (words,) = rows(tmp_path / "polygons/labels/a.txt")
    found = rasterise(np.reshape(words[1:], (-1, 2)).astype(float) * SIZE, *SIZE)
    assert iou(found, mask_of(RED) | mask_of(speck)) > 0.95


def test_a_second_run_follows_every_change_of_the_input(tmp_path):
    root, out = tmp_path / "boxes", tmp_path / "polygons"
    pairs = {f"{kind}/{name}": content for name in "ab" for kind, content in (("images", PHOTO), ("labels", BOXES))}
    files = {name + (".png" if "images" in name else ".txt"): content for name, content in pairs.items()}
    write(
        root, {**files, "data.yaml": "train: images\nnames: [a]\n", "classes.txt": "a", "notes.json": "1", "gone": "1"}
    )
    (root / "images/loop").symlink_to("..")
    (root / "up").symlink_to(tmp_path)
    convert(root, "--out", out)
    assert files_in(out).keys() == {*files, "data.yaml", "classes.txt", "notes.json", "gone"}

    write(out, {"mine.md": "mine", "labels.cache": "old"})
    for name in ("images/a.png", "images/b.png", "labels/b.txt", "gone"):
        (root / name).unlink()
    new = {"data.yaml": b"train: images\nnames: [b, a]\n", "classes.txt": b"b\na", "notes.json": b"22"}
    new["images/a.png"] = encoded(picture(objects=[RED]))
    write(root, {**new, "labels/a.txt": row(1, RED)})
    os.utime(root / "images/a.png", (0, 0))  # As from an archive.
    assert convert(root, "--out", out).exit_code == 0
    assert files_in(out) | {"labels/a.txt": b""} == new | {"labels/a.txt": b"", "mine.md": b"mine"}
    assert [words[0] for words in rows(out / "labels/a.txt")] == ["1"]

    write(out, {"data.yaml": "mine", "notes.json": "mine"})
    assert convert(root, "--out", out).exit_code == 0 and (out / "notes.json").read_text() == "mine"
    write(root, {"data.yaml": "train: images\nnames: [c]\n"})
    assert "not as a run left it" in convert(root, "--out", out).stderr and (out / "data.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("path: ./sets/things\ntrain: images/train", "project/sets/things/images/train"),
        ("path: things\ntrain: [images/train]", "work/things/images/train"),
        ("path: things\ntrain: images/train", "configured/things/images/train"),
        ("path: /content/gone\ntrain: images\\train", "project/images/train"),
        ("train: sets/things/images/train", "project/sets/things/images/train"),
        ("train: ../train/images", "project/train/images"),
        ("train: ../z/images/train", "z/images/train"),
        ("train: C:\\data\\train\\images", "project/train/images"),
        ("train: ../lists/train.txt", "z/images/train"),
    ],
)
def test_a_yaml_file_is_followed_and_its_twin_names_the_polygons(tmp_path, monkeypatch, text, data):
    settings = json.dumps({"datasets_dir": str(tmp_path / "configured")})
    write(tmp_path, {f"{data}/a.png": PHOTO, f"{data.replace('images', 'labels')}/a.txt": BOXES})
    write(tmp_path, {"project/things.yaml": text, "project/notes/mine.md": "", "lists/train.txt": f"./../{data}/a.png"})
    write(tmp_path, {"work/empty": "", "Ultralytics/settings.json": settings})
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(platformdirs, "user_config_path", lambda name, **_: tmp_path / name)
    out = tmp_path / "out"
    assert convert(tmp_path / "project/things.yaml", "--out", out).exit_code == 0

    content = yaml.safe_load((out / "things.yaml").read_text())
    train = out / np.ravel(content.pop("train"))[0]
    image = (out / train.read_text().strip() if train.is_file() else train / "a.png").resolve()
    assert not content and image.is_relative_to(out) and image.read_bytes() == PHOTO
    assert overlap(rows(Path(str(image).replace("/images/", "/labels/")).with_suffix(".txt"))[0][1:], RED, 1) > 0.95
    assert (out / "notes").exists() == data.startswith(("project/images", "project/train"))


def test_a_folders_yaml_brings_in_the_splits_that_lie_outside_it(tmp_path):
    write(tmp_path, {f"{name}/images/train/a.png": PHOTO for name in "yz"})
    write(tmp_path, {f"{name}/labels/train/a.txt": BOXES for name in "yz"})
    write(tmp_path, {"y/data.yaml": "train: ../z/images/train\nval: images/train\n", "lost.yaml": "train: gone/images"})
    assert "Outlined: 6 " in convert(tmp_path / "y", "--out", tmp_path / "out").stdout
    assert (tmp_path / "out/data.yaml").read_text() == "train: z/images/train\nval: images/train\n"
    assert "leads to no images" in convert(tmp_path / "lost.yaml", "--out", tmp_path / "new").stderr


CORNERS = Box(40, 15, 30, 40, 25).corners
OBB = " ".join(map(str, (CORNERS / SIZE).ravel()))


@pytest.mark.parametrize(
    ("text", "extras"),
    [
        (f"{row(0, RED)} 0.91 1", [["0.91", "1"]]),
        (f"{row(0, RED)} 0.91 0\n{row(0, RED)} 1 17.0", [["0.91", "0"], ["1", "17.0"]]),
        (f"0 {OBB} 0.5 1", [["0.5", "1"]]),
        ("0 " + " ".join(map(str, (CORNERS.round() / SIZE).ravel())), [[]]),
        ("0 " + " ".join(map(str, ((CORNERS - 40) * (1, 1.4) / SIZE + (0.2, 0.4)).ravel())), [[]]),
        (f"0 {OBB}\n0 0 0.3 0.2 0.1 0.4 0.4 0.2 0.7", [[], []]),
    ],
    ids=["tracked", "ids", "tracked and turned", "rounded", "stretched", "cut"],
)
def test_rows_of_trackers_and_inexact_oriented_boxes(tmp_path, text, extras):
    write(tmp_path / "boxes", {"images/a.png": PHOTO, "labels/a.txt": text})
    assert convert(tmp_path / "boxes", "--out", tmp_path / "polygons").exit_code == 0
    for words, tail in zip(rows(tmp_path / "polygons/labels/a.txt"), extras, strict=True):
        end = len(words) - len(tail)
        assert words[end:] == tail and overlap(words[1:end], RED, scale=1) > 0.95


def test_a_triangle_on_the_border_is_no_trackers_row(tmp_path):
    text = "0 0.1 0.2 0.3 0.2 0.2 1\n0 0.1 0.2 0.3 0.2 0.2 0.5\n"
    write(tmp_path / "boxes", {"images/a.png": PHOTO, "labels/a.txt": text})
    convert(tmp_path / "boxes", "--out", tmp_path / "polygons")
    assert (tmp_path / "polygons/labels/a.txt").read_text() == text


def test_a_webp_is_turned_as_ultralytics_turns_it_and_heic_is_named(tmp_path, fake_backend):
    exif = Image.Exif()
    exif[0x0112] = 6
    webp, heic = encoded(np.rot90(picture()), "WEBP", lossless=True, exif=exif), b"\0\0\0\x18ftypheic"
    write(tmp_path / "boxes", {"a.webp": webp, "a.txt": BOXES, "b.HEIC": heic, "b.txt": BOXES})
    for out, options in (("here", []), ("there", ["--url", fake_backend])):
        assert "Its format is HEIC" in convert(tmp_path / "boxes", "--out", tmp_path / out, *options).stderr
        assert overlap(rows(tmp_path / out / "a.txt")[0][1:], RED, scale=1) > 0.95
