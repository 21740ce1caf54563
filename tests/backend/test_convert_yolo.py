import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ls_backend.convert.yolo_rows import joined
from polysnap import Box
from polysnap.geometry.rings import signed_area
from support.converting import OBJECTS, bbox, convert, overlap, use_fake_provider
from support.shapes import circle
from support.wire import RED, SIZE, encoded, picture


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
    assert (out / "data.yaml").read_text() == f"train: train.txt\nval: {out}/images\nnames: [a]\n"
    assert (out / "train.txt").read_text() == f"{out}/images/a.png"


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


@given(st.lists(st.tuples(st.floats(-50, 50), st.floats(1, 9), st.integers(3, 12)), min_size=1, max_size=4))
def test_bridges_between_parts_add_no_area(parts):
    rings = [circle(20 * index, y, radius, count) for index, (y, radius, count) in enumerate(parts)]
    whole = joined(rings)
    assert signed_area(whole) == pytest.approx(sum(shapely.Polygon(ring).area for ring in rings))
    assert set(map(tuple, whole)) == set(map(tuple, np.vstack(rings)))
