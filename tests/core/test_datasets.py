import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw
from pycocotools import mask as coco_masks

from ls_backend.learning.datasets import read_instances
from polysnap import PolysnapError
from polysnap.datasets import load_coco, read_cityscapes, read_coco
from polysnap.datasets.cityscapes import _visible_components
from polysnap.geometry.rings import iou

SQUARE = [10, 10, 30, 10, 30, 20, 10, 20]
TRUTH = np.zeros((40, 60), bool)
TRUTH[10:20, 10:30] = True
COUNTS = coco_masks.encode(np.asfortranarray(TRUTH, np.uint8))["counts"].decode()


def photo(path, size=(60, 40), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path, **options)
    return path


def write_coco(file, *annotations, encoding="utf-8", **image):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 60, "height": 40, **image}, {"id": 2, "file_name": "gone"}],
        "annotations": [
            {"image_id": 1, "category_id": 5, "segmentation": [SQUARE], **each} for each in annotations or [{}]
        ],
        "categories": [{"id": 5, "name": "café"}],
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content, ensure_ascii=False), encoding)
    return file


@pytest.fixture
def file(tmp_path):
    photo(tmp_path / "a.jpg")
    return tmp_path / "instances.json"


@pytest.mark.parametrize(
    ("segmentation", "vertices"),
    [
        ([SQUARE], [4]),
        (SQUARE, [4]),
        (np.reshape(SQUARE, (4, 2)).tolist(), [4]),
        ([SQUARE + SQUARE[:2]], [4]),
        ([[1, 1, 5, 5], [], SQUARE], [4]),
        ({"size": [40, 60], "counts": COUNTS}, []),
        ({"size": [40, 60], "counts": [410, *[10, 30] * 19, 10, 1220]}, []),
    ],
)
def test_every_way_to_write_an_outline_gives_the_same_mask(file, segmentation, vertices):
    (instance,) = read_coco(write_coco(file, {"segmentation": segmentation}))
    assert np.array_equal(instance.mask(), TRUTH) and instance.area == 200 and instance.size == (60, 40)
    assert [len(ring) for ring in instance.rings] == vertices


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_loosely_written_file_is_read(file, encoding):
    write_coco(file, {"image_id": "1", "iscrowd": False}, encoding=encoding, width=60.0, height=None)
    (instance,) = read_instances(file.parent)
    assert instance.category == "café" and instance.rgb().shape == (40, 60, 3)


def test_crowds_boxes_and_outlines_with_no_area_are_left_out(file):
    useless = [{"segmentation": each} for each in ([], None, [[]], [[5, 5, 9, 9]], [[5, 5, 5, 9, 5, 7]])]
    assert len(read_coco(write_coco(file, {"iscrowd": 1}, *useless, {}))) == 1
    with pytest.raises(PolysnapError, match=r"instances\.json has no object with a polygon"):
        read_instances(write_coco(file, *useless))


@pytest.mark.parametrize(
    ("coco", "name", "place"),
    [
        ("set.json", "day\\a.jpg", "day/a.jpg"),
        ("set.json", "a.jpg", "images/a.jpg"),
        ("set.json", "C:\\Users\\me\\day\\a.jpg", "day/a.jpg"),
        ("set.json", "/elsewhere/upload/a.jpg", "images/a.jpg"),
        ("labels/set.json", "../photos/a.jpg", "photos/a.jpg"),
        ("annotations/instances_val2017.json", "a.jpg", "val2017/a.jpg"),
        ("annotations/instances_default.json", "a.jpg", "images/default/a.jpg"),
        ("Annotations/train.json", "a.jpg", "images/train/a.jpg"),
        ("labels.json", "a.jpg", "data/a.jpg"),
        ("result.json", "images/1/0a1b2c3d-a.jpg", "images/0a1b2c3d-a.jpg"),
        ("result.json", "images/0a1b2c3d-a.jpg", "images/a.jpg"),
        ("result.json", "/data/local-files/?d=day%201/a.jpg", "images/0a1b2c3d__a.jpg"),
        ("set.json", "https://example.com/day/a%20b.jpg?key=1", "a b.jpg"),
        ("set.json", "Day/Caf\u00e9.JPG", "day/cafe\u0301.jpg"),
    ],
)
def test_images_are_found(tmp_path, coco, name, place):
    expected = photo(tmp_path / place)
    loaded = load_coco(write_coco(tmp_path / coco, file_name=name))
    assert loaded.image_path(loaded.content["images"][0]).samefile(expected)


@pytest.mark.parametrize(("name", "other"), [("train/a.jpg", "val/a.jpg"), ("20240101-a.jpg", "a.jpg")])
def test_a_missing_image_is_not_replaced_by_another(tmp_path, name, other):
    photo(tmp_path / other)
    with pytest.raises(PolysnapError, match="does not exist"):
        read_coco(write_coco(tmp_path / "set.json", file_name=name))


def test_two_foreign_paths_never_share_one_photo(file):
    content = json.loads(write_coco(file, {}, {"image_id": 2}, file_name="D:/monday/a.jpg").read_text("utf-8"))
    content["images"][1]["file_name"] = "D:/friday/a.jpg"
    file.write_text(json.dumps(content))
    with pytest.raises(PolysnapError, match=r"monday.* and .*friday.* both lead to"):
        read_coco(file)


@pytest.mark.parametrize(
    ("annotation", "image", "cause"),
    [
        ({}, {"file_name": "b.jpg"}, r"b\.jpg does not exist"),
        ({}, {"file_name": "instances.json"}, "is not a JPEG"),
        ({}, {"file_name": None}, r'images\[0\] has no "file_name"'),
        ({}, {"id": 2}, "two images have the id 2"),
        ({}, {"width": 120, "height": 80}, "is 60 x 40 pixels, but its outlines are for 120 x 80"),
        ({}, {"width": "wide"}, "not whole numbers"),
        ({"image_id": 9}, {}, r"annotations\[0\]: Its image_id is 9"),
        ({"category_id": 9}, {}, "category_id is 9"),
        ({"segmentation": [SQUARE[:-1]]}, {}, "not RLE, nor polygons"),
        ({"segmentation": "square"}, {}, "not RLE, nor polygons"),
        ({"segmentation": [[*SQUARE, 1e12, 0]]}, {}, "far outside"),
        ({"segmentation": [[*SQUARE, None, 0]]}, {}, "not a number"),
        ({"segmentation": [[0.1, 0.1, 0.5, 0.1, 0.5, 0.5]]}, {}, "coordinates are pixels"),
        ({"segmentation": {"size": [40, 60], "counts": [5, 5]}}, {}, "RLE is damaged"),
        ({"segmentation": {"size": [40, 60], "counts": COUNTS * 3}}, {}, "RLE is damaged"),
        ({"segmentation": {"size": [40, 60], "counts": COUNTS[:12]}}, {}, "RLE is damaged"),
        ({"segmentation": {"size": [20, 30], "counts": [600]}}, {}, "outlines are for 30 x 20"),
    ],
)
def test_a_fault_is_named_with_its_file(file, annotation, image, cause):
    with pytest.raises(PolysnapError, match=rf"instances\.json.*{cause}"):
        read_instances(write_coco(file, annotation, **image))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"{", "not valid JSON"), (b'{"a": "\xe9"}', "not UTF-8"), (b"{}", "not a COCO file"), (b"7", "not a COCO file")],
)
def test_another_kind_of_file_is_refused(file, content, cause):
    with pytest.raises(PolysnapError, match="No such file"):
        read_instances(file)
    file.write_bytes(content)
    with pytest.raises(PolysnapError, match=rf"instances\.json is {cause}"):
        read_instances(file)


def test_outlines_are_on_the_photo_as_a_viewer_turns_it(file):
    exif, upright = Image.Exif(), Image.fromarray(TRUTH).convert("RGB")
    exif[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(file.parent / "a.jpg", exif=exif)
    (instance,) = read_coco(write_coco(file))
    assert np.array_equal(instance.rgb()[..., 0] > 127, instance.mask())
    with pytest.raises(PolysnapError, match=r"a\.jpg.*EXIF"):
        read_coco(write_coco(file, width=40, height=60))


def block(label, left, top, right, bottom, **more):
    return {"label": label, "polygon": [[left, top], [right, top], [right, bottom], [left, bottom]], **more}


STREET = [
    block("road", 0, 0, 199, 99),
    block("car", 10, 20, 109, 59),
    block("license plate", 20, 40, 39, 49),
    block("pole", 50, 0, 59, 99),
    block("truck", 0, 0, 199, 99, deleted=1),
    block("rider", 130, 30, 139, 39),
    block("bus", 120, 10, 230, 69),
    block("traffic sign", 150, 30, 159, 39),
    block("persongroup", 0, 80, 40, 99),
]


@pytest.fixture
def cityscapes(tmp_path):
    for folder, city in [("train", "aachen"), ("train", "weimar"), ("train", "zurich"), ("val", "lindau")]:
        photo(tmp_path / "leftImg8bit" / folder / city / f"{city}_000000_000019_leftImg8bit.png", (200, 100))
        polygons = tmp_path / "gtFine" / folder / city / f"{city}_000000_000019_gtFine_polygons.json"
        polygons.parent.mkdir(parents=True)
        polygons.write_text(json.dumps({"imgHeight": 100, "imgWidth": 200, "objects": STREET}))
    return tmp_path


def test_cityscapes_objects_are_their_visible_components(cityscapes):
    instances = read_cityscapes(cityscapes, "test")
    found = sorted((each.category, each.area, len(each.rings[0])) for each in instances)
    assert found == [("bus", 80 * 60 - 100, 4), ("car", 40 * 40, 4), ("car", 50 * 40, 4)]


def test_cityscapes_has_the_papers_split(cityscapes):
    def cities(instances):
        return {each.image.parent.name: each.is_held_out for each in instances}

    assert cities(read_instances(cityscapes)) == {"aachen": False, "weimar": True, "zurich": True}
    assert cities(read_instances(cityscapes, "test")) == {"lindau": True}
    assert cities(read_cityscapes(cityscapes, "train")) == {"aachen": False}


def test_a_cityscapes_fault_is_named_with_its_file(cityscapes):
    next(cityscapes.glob("leftImg8bit/val/*/*")).unlink()
    with pytest.raises(PolysnapError, match=r"lindau_000000_000019_leftImg8bit\.png does not exist"):
        read_cityscapes(cityscapes, "test")
    next(cityscapes.glob("gtFine/val/*/*")).write_text("{}")
    with pytest.raises(PolysnapError, match=r"polygons\.json is not a Cityscapes polygon file.*imgWidth"):
        read_cityscapes(cityscapes, "test")


@given(st.integers(0, 2**32))
def test_layering_agrees_with_painting_back_to_front(seed):
    random, canvas, objects = np.random.default_rng(seed), Image.new("L", (300, 300)), []
    for label in ("car", "pole", "car", "pole"):
        angles = np.linspace(0, 2 * np.pi, 9)[:-1] + random.uniform(0, 0.5, 8)
        rays = np.column_stack([np.cos(angles), np.sin(angles)]) * random.uniform(40, 90, (8, 1))
        ring = (random.uniform(0, 300, 2) + rays * (1 if label == "car" else 0.4)).astype(int)
        objects.append({"label": label, "polygon": ring.tolist()})
        ImageDraw.Draw(canvas).polygon(ring.ravel().tolist(), fill=label == "car")
    rows, columns = np.mgrid[:300, :300] + 0.5
    inside = [shapely.contains_xy(part, columns, rows) for _, part in _visible_components(objects, (300, 300))]
    assert np.sum(inside, axis=0).max() == 1
    assert iou(np.any(inside, axis=0), np.asarray(canvas) > 0) > 0.97
