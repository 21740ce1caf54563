"""Finding the other objects of a kind, with the real networks."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import polysnap
from polysnap import Frame, Mask, Polygon, PolysnapError
from polysnap.similar import THRESHOLD, Classes, LabelledPicture, find_kinds
from polysnap.similar.features import Tiling
from polysnap.similar.grid import area_of
from polysnap.similar.outlines import shared_crops
from support.crowds import crowd, matches


@pytest.fixture(scope="module")
def model():
    return polysnap.load()


@pytest.fixture(scope="module")
def scene():
    return crowd(seed=1)


def test_two_examples_find_the_other_discs_and_no_square(model, scene):
    frame, objects = scene
    discs = objects["disc"]
    found = polysnap.find_similar(frame, discs[:2], model)
    assert matches(found, discs[2:]) == len(found) == len(discs) - 2
    scores = [each.score for each in found]
    assert scores == sorted(scores, reverse=True) and THRESHOLD <= scores[-1] <= scores[0] < 1
    areas = [shapely.Polygon(each.points) for each in (*found, *discs[:2])]
    assert all(each.is_valid for each in areas)
    assert max(one.intersection(other).area for one, other in combinations(areas, 2)) < 0.1


def test_finished_regions_and_counter_examples_are_not_suggested(model, scene):
    frame, objects = scene
    example, finished, refused, *others = objects["disc"]
    found = polysnap.find_similar(frame, [example], model, finished=[finished], counter_examples=[refused], threshold=0)
    assert matches(found, [example, finished, refused]) == 0
    assert matches(found, others) == len(others)


def test_each_kind_gets_its_own_objects(model, scene):
    frame, objects = scene
    found = find_kinds(frame, {label: shapes[:2] for label, shapes in objects.items()}, model)
    for label, shapes in objects.items():
        own = [each.polygon for each in found if each.label == label]
        assert matches(own, shapes[2:]) == len(own) == len(shapes) - 2


def test_a_region_that_holds_the_examples_is_searched_inside(model, scene):
    frame, objects = scene
    tray, (example, *others) = Mask(np.ones(frame.rgb.shape[:2], bool)), objects["square"]
    assert matches(polysnap.find_similar(frame, [example], model, finished=[tray]), others) == len(others)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"examples": []}, "at least one example"),
        ({"examples": [Polygon([(900, 900), (950, 900), (950, 950)])]}, "at least one example"),
        ({"examples": [Polygon([(1, 1), (5, 5), (9, 9)])]}, "at least one example"),
        ({"examples": Polygon([(1, 1), (9, 1), (9, 9)])}, "sequence of Polygon or Mask"),
        ({"threshold": float("nan")}, "from 0 to 1"),
    ],
)
def test_bad_input_is_refused(model, scene, arguments, message):
    with pytest.raises(PolysnapError, match=message):
        polysnap.find_similar(scene[0], provider=model, **{"examples": scene[1]["disc"]} | arguments)


@pytest.mark.parametrize("size", [(1, 1), (3000, 2)])
def test_odd_pictures_hold_nothing_outside_them(model, size):
    frame = Frame(np.zeros((size[1], size[0], 3), np.uint8))
    found = polysnap.find_similar(frame, [Polygon([(0, 0), (size[0], 0), size, (0, size[1])])], model, threshold=0.3)
    assert found == []


def test_classes_from_stored_pictures_label_a_new_one(model):
    classes = Classes()
    with pytest.raises(PolysnapError, match="needs 3 outlined objects"):
        classes.propose(crowd(seed=0)[0], model)
    for frame, objects in map(crowd, (2, 3)):
        picture = LabelledPicture.of(frame, [(label, each) for label in objects for each in objects[label]])
        classes.add(LabelledPicture.from_bytes(picture.to_bytes()))
    assert classes.labels == ["disc", "square"]
    frame, objects = crowd(seed=4)
    proposed = classes.propose(frame, model)
    for label, shapes in objects.items():
        own = [each.polygon for each in proposed.found if each.label == label]
        assert matches(own, shapes) == len(own) == len(shapes)
    assert 0.6 < proposed.certainty <= 1
    assert classes.propose(crowd(seed=5, discs=0, squares=0)[0], model).found == []
    with pytest.raises(PolysnapError, match="cannot be read"):
        LabelledPicture.from_bytes(picture.to_bytes()[:-9])


def test_a_scribble_is_filled_and_not_untangled():
    scribble = Polygon(np.random.default_rng(0).uniform(0, 100, (10_000, 2)))
    assert area_of(scribble, (100, 100)).area == pytest.approx(100 * 100, rel=0.1)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.tuples(st.integers(1, 5000), st.integers(1, 5000)), st.integers(0, 40), st.integers(0, 1 << 30))
def test_every_box_lies_in_its_crop_and_every_crop_in_the_frame(size, count, seed):
    random = np.random.default_rng(seed)
    lows = random.uniform(0, size, (count, 2))
    boxes = np.hstack([lows, np.minimum(lows + random.lognormal(3, 1, (count, 2)), size)])
    for box, crop in zip(boxes, shared_crops(boxes, count // 2, size), strict=True):
        low, high = crop.corners
        assert (low >= 0).all() and (low <= box[:2]).all() and (box[2:] <= high).all() and (high <= size).all()
    assert Tiling.for_objects(size, random.lognormal(2, 2)).patches % 2 == 0


def test_thirty_boxes_share_few_crops():
    corners = np.indices((6, 5)).reshape(2, -1).T * 60.0 + 10
    assert len(set(shared_crops(np.hstack([corners, corners + 45]), 30, (380, 320)))) <= 8


def test_importing_the_package_does_not_import_torch():
    subprocess.run([sys.executable, "-c", "import polysnap, sys; assert 'torch' not in sys.modules"], check=True)


@pytest.mark.parametrize("objects", [[("a", None)], [Polygon([[0, 0], [5, 0], [0, 5]])]])
def test_a_picture_is_labelled_with_pairs(objects):
    with pytest.raises(PolysnapError, match="pairs of a label"):
        LabelledPicture.of(Frame(np.zeros((9, 9, 3), np.uint8)), objects)


def test_touching_objects_come_apart_with_depth_too():
    frame, objects = crowd(seed=1)
    y, x = np.indices(frame.rgb.shape[:2])
    heights = [
        16**2 - (x - across) ** 2 - (y - down) ** 2 for across, down in (d.points.mean(0) for d in objects["disc"])
    ]
    depth = (1000 - 3 * np.sqrt(np.max(heights, axis=0).clip(0))).astype(np.float32)
    found = polysnap.find_similar(Frame(frame.rgb, depth), objects["disc"][:2], polysnap.load("auto"))
    assert matches(found, objects["disc"][-2:]) == 2
