"""The shipped weights, on pictures whose truth is known."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from skimage import data

from polysnap import Box, Click, Frame, Options, Polygon, PolysnapError, Prompt
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import iou, is_simple, signed_area
from support.shapes import box_prompt, disc, overlap, painted


def test_a_box_gives_a_clockwise_polygon_that_fits(model, horse):
    frame, truth = horse
    (polygon,) = model.polygons(frame, box_prompt(truth))
    assert overlap([polygon], truth) > 0.9
    assert signed_area(polygon.points) > 0 and 20 < len(polygon.points) < 90 and polygon.score > 0.8


def test_a_loose_box_works(model, horse):
    frame, truth = horse
    assert overlap(model.polygons(frame, box_prompt(truth, margin=50)), truth) > 0.88


def test_a_rotated_box_picks_its_own_bar_among_others(model):
    bars = [Box(90 + shift, 40, 260, 36, 45) for shift in (0, 90, -80)]
    masks = [rasterise(bar.corners, 400, 300) for bar in bars]
    assert overlap(model.polygons(painted(np.any(masks, axis=0)), Prompt(bars[0])), masks[0]) > 0.88


@pytest.mark.parametrize(("x", "y", "radius", "least"), [(0, 0, 90, 0.95), (400, 150, 60, 0.95), (200, 150, 4, 0.7)])
def test_tiny_and_border_touching_objects(model, x, y, radius, least):
    truth = disc(x, y, radius)
    (polygon,) = model.polygons(painted(truth), box_prompt(truth, margin=0.3))
    assert overlap([polygon], truth) > least
    assert (polygon.points >= 0).all() and (polygon.points <= (400, 300)).all()


def test_each_sizeable_part_is_a_polygon(model):
    truth = disc(200, 150, 110)
    truth[:, 188:212] = False
    frame = painted(truth | disc(98, 48, 2))
    frame.rgb[:, 188:212] = (40, 40, 60)
    polygons = model.polygons(frame, box_prompt(truth))
    assert len(polygons) == 2 and overlap(polygons, truth) > 0.93


def test_a_small_object_in_a_huge_frame(model):
    truth, rgb = disc(200, 150, 20), np.zeros((6000, 8000, 3), np.uint8)
    rgb[3000:3300, 5000:5400] = painted(truth).rgb
    (polygon,) = model.polygons(Frame(rgb), Prompt(Box(5179, 3129, 42, 42)))
    assert overlap([polygon.points - (5000, 3000)], truth) > 0.92


def test_detail_trades_vertices_for_fit(model, horse):
    frame, truth = horse
    coarse, usual, fine = (model.polygons(frame, box_prompt(truth), Options(detail=d))[0] for d in (0.4, 1, 2.5))
    assert len(coarse.points) < len(usual.points) < len(fine.points)
    assert overlap([coarse], truth) < overlap([fine], truth)


def test_any_box_on_a_photo_gives_valid_polygons(model):
    frame, random = Frame(data.chelsea()), np.random.default_rng(0)
    for _ in range(12):
        box = Box(*random.uniform(0, 280, 2), *np.exp(random.uniform(-1, 6, 2)), random.choice([0, 30]))
        polygons = model.polygons(frame, Prompt(box))
        assert polygons
        for polygon in polygons:
            assert is_simple(polygon.points) and 0 <= polygon.score <= 1
            assert (polygon.points >= 0).all() and (polygon.points <= frame.size).all()


@pytest.mark.parametrize(
    "prompt", [Prompt(), Prompt(Box(900, 0, 9, 9)), Prompt(Box(9, 9, 0, 9)), Prompt(clicks=(Click(9, 9, False),))]
)
def test_a_prompt_that_points_at_nothing_gives_nothing(model, horse, prompt):
    assert model.polygons(horse[0], prompt) == [] and model.mask(horse[0], prompt) is None


def test_threads_and_cold_caches_give_the_same_answer(model, horse):
    frame, truth = horse
    prompt = Prompt(box_prompt(truth).box, (Click(250, 200), Click(250, 330, False)))
    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(lambda each: model.polygons(each, prompt)[0], [frame, frame, Frame(frame.rgb)]))
    assert all(np.array_equal(answer.points, answers[0].points) for answer in answers)


@pytest.mark.parametrize("radius", [9, 100])
def test_one_click_gives_a_mask(model, radius):
    truth = disc(500, 300, radius, (800, 600))
    mask = model.mask(painted(truth), Prompt(clicks=(Click(500, 300),)))
    assert iou(mask.in_frame(800, 600), truth) > 0.88


def test_a_mask_keeps_its_hole(model):
    truth = disc(200, 150, 100) ^ disc(200, 150, 55)
    assert iou(model.mask(painted(truth), box_prompt(truth)).in_frame(400, 300), truth) > 0.9


def test_a_negative_click_takes_a_neighbour_out_of_a_region(model):
    wanted, neighbour = disc(150, 150, 70), disc(265, 150, 50)
    frame = painted(wanted)
    frame.rgb[neighbour & ~wanted] = (40, 60, 160)
    both = Polygon([[80, 110], [150, 78], [300, 105], [316, 150], [300, 195], [150, 222], [80, 190]])
    mask = model.mask(frame, Prompt(clicks=(Click(270, 150, False),), previous=both))
    assert iou(mask.in_frame(400, 300), wanted) > 0.85


@pytest.mark.parametrize("rgb", [np.zeros((4, 4), np.uint8), np.zeros((4, 4, 3)), np.zeros((0, 4, 3), np.uint8)])
def test_a_wrong_array_is_named(rgb):
    with pytest.raises(PolysnapError, match="uint8 of shape"):
        Frame(rgb)


def test_clicks_are_obeyed_against_the_picture(model):
    truth, outside, inside = disc(200, 150, 80), (200, 245), (205, 155)
    clicks = Click(190, 150), Click(170, 130), Click(230, 170), Click(*outside), Click(*inside, False)
    pixels = model.mask(painted(truth), Prompt(clicks=clicks)).in_frame(*truth.shape[::-1])
    assert pixels[outside[::-1]] and not pixels[inside[::-1]]


def test_a_click_takes_one_of_several_lookalikes(model):
    one, others = disc(100, 150, 60), disc(300, 150, 30) | disc(270, 50, 40)
    mask = model.mask(painted(one | others), Prompt(clicks=(Click(100, 150),)))
    assert iou(mask.in_frame(400, 300), one) > 0.95
