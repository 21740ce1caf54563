import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import polysnap
from polysnap import Box, Click, Frame, Mask, Options, PolysnapError, Prompt
from polysnap.geometry.outlines import polygon_to_mask
from polysnap.geometry.rings import iou
from polysnap.rgbd.arrays import distance_inside
from polysnap.rgbd.nearest import nearest_object
from polysnap.rgbd.preparation import prepare
from polysnap.rgbd.view import View
from polysnap.training.rgbd.sensor import capture
from polysnap.training.rgbd.table_scenes import Solid, plain, random_scene, render

BOX, CAN, BALL, CAMOUFLAGED = range(4)
provider = polysnap.load("fcm-eccl")


def middle(pixels, positive=True):
    y, x = np.unravel_index(distance_inside(np.pad(pixels, 1)).argmax(), np.add(pixels.shape, 2))
    return Click(x - 0.5, y - 0.5, positive)


def answer(frame, *clicks, box=None, previous=None, **options):
    mask = provider.mask(frame, Prompt(box, clicks, previous), Options(**options))
    return mask.in_frame(*frame.size) if mask else np.zeros(frame.rgb.shape[:2], bool)


def box_round(pixels):
    return Box(*cv2.boundingRect(pixels.astype(np.uint8)))


@pytest.mark.parametrize("features", ["rgb-depth", "grey-depth"])
@pytest.mark.parametrize("index", [BOX, CAN, BALL, CAMOUFLAGED])
def test_one_click_or_a_box_parts_an_object_from_all_that_it_touches(table, frame, index, features):
    truth = table.owner == index
    assert iou(answer(frame, middle(truth), features=features), truth) > 0.88
    assert iou(answer(frame, box=box_round(truth), features=features), truth) > 0.88


def test_a_rotated_box_gives_a_polygon(table, frame):
    truth = table.owner == CAN
    upright = box_round(truth)
    turned = Box(upright.x + upright.width, upright.y, upright.height, upright.width, 90)
    (polygon,) = provider.polygons(frame, Prompt(turned))
    assert iou(polygon_to_mask(polygon, frame.size).in_frame(*frame.size), truth) > 0.85


def test_clicks_add_up_and_a_negative_one_takes_away(table, frame):
    box, can = table.owner == BOX, table.owner == CAN
    assert iou(answer(frame, middle(box), middle(can)), box | can) > 0.88
    assert iou(answer(frame, middle(box), middle(can, False), box=box_round(box | can)), box) > 0.85


def test_a_negative_click_on_the_same_spot_takes_back_a_positive_one(table, frame):
    box, can = table.owner == BOX, table.owner == CAN
    assert iou(answer(frame, middle(box), middle(can), middle(can, False)), box) > 0.88


def test_a_correction_becomes_a_cluster_centre(table, frame):
    similarity = prepare(frame, View.around(frame.size), Options())
    box, can = (similarity.superpixels.mean(table.owner == index) > 0.9 for index in (BOX, CAN))
    clicked = np.cumsum(can) * can == can.sum() // 2
    before, after = (similarity.fed_back(box, unwanted, ~(box | can))[can].mean() for unwanted in (can & box, clicked))
    assert after < 0.7 * before


def test_refining_leaves_the_rest_of_a_painted_mask_alone(table, frame):
    box, can, ball = (table.owner == index for index in (BOX, CAN, BALL))
    painted = box | can
    painted[5:9, 300:303] = True
    refined = answer(frame, middle(can, False), middle(ball), previous=Mask(painted))
    assert iou(refined, box | ball) > 0.85
    far = distance_inside(~(can | ball)) > 15
    np.testing.assert_array_equal(refined[far], painted[far])


def test_a_polygon_can_be_refined(table, frame):
    (polygon,) = provider.polygons(frame, Prompt(box_round(table.owner == BOX)))
    both = np.isin(table.owner, (BOX, CAN))
    assert iou(answer(frame, middle(table.owner == CAN), previous=polygon), both) > 0.85


def test_the_threshold_and_the_superpixel_size_set_how_much_a_click_takes(table, frame):
    click = middle(table.owner == BOX)
    assert answer(frame, click, similarity=0.9999).sum() < 0.5 * answer(frame, click).sum()
    on_table = Click(40, 200), Click(60, 200, False)
    whole = answer(frame, on_table[0], plain=True)
    small, large = ((whole > answer(frame, *on_table, plain=True, superpixel_size=size)).sum() for size in (12, 40))
    assert 0 < 4 * small < large


def test_the_plain_method_finds_a_distinct_object_but_leaks_from_a_camouflaged_one(table, frame):
    ball, hidden = table.owner == BALL, table.owner == CAMOUFLAGED
    assert iou(answer(frame, box=box_round(ball), plain=True), ball) > 0.7
    assert iou(answer(frame, middle(hidden), plain=True), hidden) < 0.5


@pytest.mark.parametrize("unit", [1, 1000, 5000, 1e-3])
def test_neither_the_unit_nor_a_second_run_changes_the_mask(table, frame, unit):
    click = middle(table.owner == BOX)
    assert iou(answer(Frame(frame.rgb, frame.depth * np.float32(unit)), click), answer(frame, click)) > 0.999


@pytest.mark.parametrize("holes", ["none given", "everywhere", "on the object"])
def test_colour_takes_over_where_depth_is_missing(table, frame, holes):
    truth = table.owner == BALL
    depth = np.where(truth | (holes == "everywhere"), np.float32("nan"), frame.depth)
    assert iou(answer(Frame(frame.rgb, None if holes == "none given" else depth), middle(truth)), truth) > 0.85


def test_a_ring_keeps_its_hole():
    ring = cv2.circle(np.zeros((240, 320), np.uint8), (160, 120), 60, 1, 36) > 0
    frame = Frame(np.where(ring[..., None], np.uint8([200, 40, 40]), np.uint8(150)), np.float32(1 - 0.2 * ring))
    assert iou(answer(frame, middle(ring), Click(100, 120)), ring) > 0.9


def test_a_box_finds_a_small_object_on_a_large_photo():
    truth = cv2.circle(np.zeros((3000, 4000), np.uint8), (3100, 900), 20, 1, -1)
    frame = Frame(cv2.merge([truth * np.uint8(120) + np.uint8(80), *[np.full_like(truth, 80)] * 2]))
    mask = provider.mask(frame, Prompt(Box(3078, 878, 45, 45)))
    assert max(mask.pixels.shape) < 100
    assert iou(mask.in_frame(*frame.size), truth > 0) > 0.9


def test_boxes_work_through_a_bad_sensor():
    ious = []
    for seed in range(4):
        random = np.random.default_rng(10_000 + seed)
        scene, without_last = random_scene(random, [data.astronaut(), data.coffee()])
        frame, masks = capture(random, scene, without_last), [scene.owner == index for index in range(10)]
        ious += [iou(answer(frame, box=box_round(mask)), mask) for mask in masks if mask.sum() > 500]
    assert np.mean(ious) > 0.8


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 319.9), st.floats(0, 239.9), st.booleans()), min_size=1, max_size=4))
def test_the_last_click_always_holds(frame, clicks):
    x, y, positive = clicks[-1]
    assert answer(frame, *(Click(*click) for click in clicks))[int(y), int(x)] == positive


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (5000, 2)])
def test_odd_frames_and_prompts_give_a_mask_inside_or_none(size):
    frame = Frame(np.full((*size[::-1], 3), 99, np.uint8), np.ones(size[::-1], np.float32))
    assert answer(frame, Click(*size)).shape == answer(frame, box=Box(0, 0, 0, 0)).shape == size[::-1]
    assert answer(frame, Click(0.5, 0.5))[0, 0]
    assert provider.polygons(frame, Prompt(clicks=(Click(0.5, 0.5, False),))) == []
    assert provider.mask(frame, Prompt()) is None
    assert nearest_object(frame) is None


def test_the_nearest_object_is_not_the_table_although_that_is_nearer(table, frame):
    assert table.owner.flat[table.depth.argmin()] == -1
    assert iou(nearest_object(frame).in_frame(*frame.size), table.owner == BALL) > 0.88


def test_nothing_is_nearest_without_depth_or_on_an_empty_table(frame):
    empty = render(
        [],
        [
            Solid("box", (0, 0, -0.02), (2, 2, 0.02), data.coffee()),
            Solid("box", (0, 0.3, 0), (2, 0.02, 2), plain(200, 200, 200)),
        ],
    )
    assert nearest_object(Frame(empty.rgb, empty.depth)) is None
    assert nearest_object(Frame(frame.rgb)) is None


@pytest.mark.parametrize("bad", [{"clusters": 1}, {"features": "hsv"}, {"similarity": 1.0}, {"superpixel_size": 2}])
def test_a_bad_option_is_named(bad):
    with pytest.raises(PolysnapError, match=next(iter(bad))):
        Options(**bad)


def test_torch_is_not_imported():
    script = "import sys, polysnap, polysnap.rgbd.nearest; polysnap.load('fcm-eccl'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
