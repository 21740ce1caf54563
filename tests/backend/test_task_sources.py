"""Which objects a Label Studio export holds, and where their images are found."""

import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from ls_backend.learning import images
from ls_backend.learning.datasets import read_instances
from ls_backend.protocol import bitmask, vector
from polysnap import Mask, PolysnapError
from support.wire import (
    BLUE,
    GREEN,
    RED,
    SIZE,
    UPLOAD,
    box,
    brush,
    data_uri,
    encoded,
    mask_of,
    outline,
    picture,
    point,
    region,
)

PICTURE = encoded(picture())


def task(*annotations, id=1, data=None, **rest):
    saved = [each if isinstance(each, dict) else {"result": each} for each in annotations]
    return {"id": id, "data": data or {"image": data_uri(PICTURE)}, "annotations": saved, **rest}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)

    def read(*tasks, files=(), encoding="utf-8"):
        for name, content in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        (tmp_path / "export.json").write_text(json.dumps(tasks, ensure_ascii=False), encoding)
        return read_instances(tmp_path / "export.json")

    return read


def assert_masks(instances, *bounds):
    assert len(instances) == len(bounds)
    for instance, each in zip(instances, bounds, strict=True):
        assert np.array_equal(instance.mask(), mask_of(each))


@pytest.mark.parametrize(("shared", "encoding"), [(True, "utf-8"), (False, "utf-8-sig"), (True, "utf-16")])
def test_polygons_and_brushes_are_objects_and_prompts_are_not(read, shared, encoding):
    results = outline(RED, label="Nuß", shared=shared) + brush(GREEN, shared=shared)
    results += box(BLUE, shared=shared) + point(BLUE, shared=shared) + [{"type": "relation", "from_id": "paint"}]
    drawn, painted = read(task(results), encoding=encoding)
    assert_masks([drawn, painted], RED, GREEN)
    assert (drawn.category, painted.category, painted.rings) == ("Nuß", "Object", ())
    assert drawn.rings[0].tolist() == [[20, 20], [60, 20], [60, 60], [20, 60]]
    assert np.array_equal(drawn.rgb(), picture())


def test_closed_vectors_and_bitmasks_are_objects(read):
    vertices = vector.encode([[10, 20], [30, 20], [30, 60], [10, 60]])
    loop = region("loop", "vector", "line", {"vertices": vertices, "closed": True})
    path = region(
        "path", "vector", "line", {"vertices": [vertices[0] | {"prevPointId": None}, *vertices[1:]], "closed": False}
    )
    painted = region("paint", "bitmask", "bits", {"imageDataURL": bitmask.encode(Mask(mask_of(GREEN)), SIZE)})
    assert_masks(read(task(loop + path + painted)), RED, GREEN)


def test_only_submitted_and_finished_work_counts(read):
    unfinished = outline(GREEN, "open")
    unfinished[0]["value"]["closed"] = False
    others = {"drafts": [{"result": outline(BLUE)}], "predictions": [{"result": outline(BLUE)}]}
    skipped = {"result": outline(BLUE), "was_cancelled": True}
    assert_masks(read(task(outline(RED) + unfinished, skipped, **others), task(skipped), task(**others)), RED)


def test_of_several_annotations_the_ground_truth_or_the_last_saved_counts(read):
    old, new = (
        {"result": outline(each), "updated_at": f"2026-01-0{day}T00:00:00Z"} for day, each in [(1, RED), (2, BLUE)]
    )
    boxes = {"result": box(GREEN), "updated_at": "2026-01-03T00:00:00Z"}
    assert_masks(read(task(new, old, boxes), task({**old, "ground_truth": True}, new)), BLUE, RED)


def test_the_parts_of_one_answer_are_one_object_and_results_need_no_ids(read):
    parts = outline(RED, "0123456789") + outline(BLUE, "0123456789-2")
    whole, *others = read(task(parts + outline(RED, None, shared=False) + outline(GREEN, None, shared=False)))
    assert np.array_equal(whole.mask(), mask_of(RED) | mask_of(BLUE))
    assert_masks(others, RED, GREEN)


def test_each_object_gets_its_own_picture_of_a_list_or_of_two_tags(read):
    other = picture(objects=[BLUE])
    links = [data_uri(PICTURE), data_uri(encoded(other))]
    found = read(
        task(outline(RED, "a", item_index=0) + outline(BLUE, "b", item_index=1), data={"pages": links, "by": "Ann"}),
        task(outline(RED, "a") + outline(BLUE, "b", to_name="side"), data={"side": links[1], "image": links[0]}),
        task(outline(BLUE), data={"depth": links[0], "photo": links[1]}),
    )
    assert [np.array_equal(each.rgb(), other) for each in found] == [False, True, False, True, True]
    assert len({each.image for each in found}) == 2


@pytest.mark.parametrize(
    ("reference", "file"),
    [
        ("/data/upload/3/0a1b2c3d-cat.png", "images/0a1b2c3d-cat.png"),
        ("/data/upload/3/0a1b2c3d-cat.png", "cat.png"),
        ("/data/local-files/?d=shots%5Cday%201%5Ccat.png", "day 1/cat.png"),
        ("s3://bucket/shots/cat.png", "images/shots/cat.png"),
        ("C:\\shots\\cat.png", "cat.png"),
    ],
)
def test_images_are_found_beside_the_export(read, tmp_path, reference, file):
    (found,) = read(task(outline(RED), data={"image": reference}), files={file: PICTURE})
    assert found.image == tmp_path / file


def test_one_file_does_not_stand_for_two_pictures_of_the_same_name(read):
    tasks = [task(outline(RED), data={"image": f"/data/local-files/?d={folder}/1.png"}) for folder in "ab"]
    with pytest.raises(PolysnapError, match=r"export\.json could be read. Put its images beside it"):
        read(*tasks, files={"1.png": PICTURE})


def test_other_images_are_fetched_under_the_usual_guards(read, uploads, monkeypatch, caplog):
    monkeypatch.setenv("LABEL_STUDIO_URL", uploads.url)
    tasks = [task(outline(RED), data={"image": each}) for each in (UPLOAD, f"{uploads.url}/api/projects")]
    assert_masks(read(*tasks), RED)
    assert [path for path, _ in uploads.seen] == [UPLOAD]
    assert "does not serve media" in caplog.text


def test_training_sees_the_pixels_that_the_backend_does(read):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    files = {
        "turned.jpg": encoded(np.rot90(picture()), "JPEG", exif=exif, quality=98, subsampling=0),
        "dim.png": encoded(mask_of(RED) * np.uint16(1000)),
    }
    turned, dim = read(*(task(outline(RED), data={"image": name}) for name in files), files=files)
    assert np.abs(turned.rgb().astype(int) - picture()).max() < 20
    assert np.array_equal(dim.rgb()[..., 0], mask_of(RED) * 255)


def test_what_is_bad_is_named_and_the_rest_is_read(read, caplog):
    flat = outline(RED, "flat")
    flat[0]["value"]["points"] = [[1, 1]]
    found = read(
        task(outline(RED), id=1, data={"image": "broken.png"}),
        task(outline(RED, size=(100, 200)), id=2),
        task(outline(RED), id=3, data={"left": "a.png", "right": "b.png"}),
        task(outline(RED, item_index=5), id=4, data={"image": ["a.png"]}),
        "text",
        task(flat + outline(GREEN, size=(400, 200)), id=6),
        files={"broken.png": PICTURE[:100]},
    )
    assert_masks(found, GREEN)
    causes = (
        "broken.png. It is damaged",
        "drawn on 100 x 200",
        "which of left, right",
        "no picture",
        "Bad task",
        "'flat'",
    )
    for number, cause in enumerate(causes, 1):
        (message,) = (each for each in caplog.messages if cause in each)
        assert "export.json" in message and f"task {'number ' * (number == 5)}{number}" in message


def test_a_repeaters_tags_find_their_items(read):
    other = picture(objects=[BLUE])
    pages = [{"url": data_uri(PICTURE), "title": "a"}, {"url": data_uri(encoded(other))}]
    found = read(
        task(outline(RED, "a", to_name="page_0") + outline(BLUE, "b", to_name="page_1"), data={"pages": pages})
    )
    assert [np.array_equal(each.rgb(), other) for each in found] == [False, True]


def test_reviewed_polygons_outrank_the_ground_truth_whose_boxes_they_replace(read):
    old = {"result": box(RED, "red") + outline(BLUE), "ground_truth": True, "updated_at": "1"}
    assert_masks(read(task(old, {"result": outline(RED, "red") + outline(BLUE), "created_at": "2"})), RED, BLUE)


def test_json_min_is_refused_by_name(read):
    with pytest.raises(PolysnapError, match="not JSON-MIN"):
        read({"id": 1, "image": UPLOAD, "label": []})


def test_fetching_stops_when_the_folder_is_full(read, monkeypatch, caplog):
    monkeypatch.setattr(images, "FOLDER_BYTES", 1)
    local = task(outline(BLUE), data={"image": "a.png"})
    assert_masks(read(*[task(outline(RED))] * 4, local, files={"a.png": PICTURE}), RED, BLUE)
    assert "Left out 3 images" in caplog.text
