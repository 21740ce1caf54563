"""A new object beside regions that are finished."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import polysnap
from polysnap import Box, Mask, Polygon, Prompt
from polysnap.geometry.borders import mask_beside, polygons_beside, true_neighbours
from polysnap.geometry.rings import iou, is_simple
from support.shapes import box_prompt, circle, disc, overlap, painted

LEFT, RIGHT = disc(150, 150, 60), disc(240, 150, 60)
FINISHED = Polygon(circle(150, 150, 60, 24))


@pytest.fixture(params=["polygon-rnn", "fcm-eccl"])
def touching(request):
    """A provider and two touching discs. The learned model gets no edge between them, and FCM needs one."""
    frame = painted(LEFT | RIGHT)
    if request.param == "fcm-eccl":
        frame.rgb[RIGHT & ~LEFT] = (40, 60, 160)
    return polysnap.load(request.param), frame


def test_polygons_of_touching_objects_share_their_border(touching):
    provider, frame = touching
    prompt = replace(box_prompt(RIGHT & ~LEFT), neighbours=[FINISHED])
    (polygon,) = provider.polygons(frame, prompt)
    new, old = shapely.Polygon(polygon.points), shapely.Polygon(FINISHED.points)
    assert overlap([polygon], RIGHT & ~LEFT) > 0.9 and new.intersection(old).area < 0.01
    assert new.union(old).buffer(0.01).covers(shapely.box(180, 120, 230, 180))


def test_masks_of_touching_objects_share_their_border(touching):
    provider, frame = touching
    prompt = replace(box_prompt(RIGHT & ~LEFT), neighbours=[Mask(LEFT)])
    pixels = provider.mask(frame, prompt).in_frame(400, 300)
    assert iou(pixels, RIGHT & ~LEFT) > 0.9 and not (pixels & LEFT).any() and (pixels | LEFT)[120:180, 180:230].all()


def test_a_part_and_its_whole_can_be_labelled_in_either_order(model):
    spot = disc(185, 150, 18)
    frame = painted(LEFT)
    frame.rgb[spot] = (250, 220, 40)
    assert overlap(model.polygons(frame, replace(box_prompt(spot), neighbours=[FINISHED])), spot) > 0.85
    whole = model.mask(frame, replace(box_prompt(LEFT), neighbours=[Mask(spot)]))
    assert iou(whole.in_frame(400, 300), LEFT) > 0.95


def test_only_regions_beside_the_box_are_its_neighbours():
    holder, part = Polygon(circle(240, 150, 100, 12)), Polygon(circle(240, 150, 10, 12))
    empty = Mask(np.zeros((3, 3), bool))
    assert true_neighbours(Prompt(Box(180, 90, 120, 120), neighbours=[holder, FINISHED, part, empty])) == (FINISHED,)


@given(st.floats(70, 135), st.floats(0, 6.3), st.integers(3, 30))
def test_a_polygon_beside_another_is_simple_and_keeps_all_that_was_free(distance, angle, count):
    ring = circle(150 + distance * np.cos(angle), 150 + distance * np.sin(angle), 60, count)
    parts = polygons_beside([Polygon(ring)], [FINISHED])
    new, old = shapely.union_all([shapely.Polygon(each.points) for each in parts]), shapely.Polygon(FINISHED.points)
    assert all(is_simple(each.points) for each in parts) and new.intersection(old).area < 0.05
    assert new.area == pytest.approx(shapely.Polygon(ring).difference(old).area, rel=0.06)


@pytest.mark.parametrize(("gap", "is_closed"), [(1, True), (2, True), (12, False)])
def test_a_crack_is_closed_and_a_real_gap_is_left(gap, is_closed):
    one, other = Box(20, 20, 100, 100), Box(120 + gap, 20, 100, 100)
    (polygon,) = polygons_beside([Polygon(other.corners)], [Polygon(one.corners)])
    mask = mask_beside(Mask(np.ones((100, 100), bool), 120 + gap, 20), [Polygon(one.corners)], (400, 300))
    assert polygon.points[:, 0].min() == pytest.approx(120 if is_closed else 120 + gap, abs=0.01)
    assert mask.in_frame(400, 300)[25:115, 120].all() == is_closed
