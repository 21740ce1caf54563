"""Vertex drags with the shipped weights."""

import numpy as np
import pytest
from skimage import data

from polysnap import Drag, Frame, Options
from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.rings import is_simple
from polysnap.polygon_rnn.repair import drag_prompt, repaired
from polysnap.segmenter.prediction import MaskPrediction
from support.shapes import box_prompt, circle, disc, overlap, painted

BALL = disc(150, 150, 80)
RING = circle(150, 150, 80.5, 20)


def dragged(ring, index, target, pinned=()):
    moved = ring.copy()
    moved[index] = target
    return Drag(moved, index, tuple(ring[index]), (*pinned, index))


def kept(vertices, ring):
    return (vertices[:, None] == ring).all(2).any(1)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_drag_to_a_missed_limb_brings_it_in(model, direction):
    limb = disc(300, 150, 24)
    limb[126:174, 200:300] = True
    truth = BALL | limb
    drag = dragged(RING[::direction], 0 if direction == 1 else 19, (324, 150))
    ring = model.repair(painted(truth), drag).points
    assert overlap([ring], truth) > max(0.95, overlap([drag.points], truth) + 0.04)
    assert kept(RING[4:17], ring).all() and kept(drag.points[[drag.index]], ring).all()


@pytest.mark.parametrize("direction", [1, -1])
def test_a_drag_inwards_drops_the_leak(model, direction):
    leak = [[260, 105], [300, 110], [315, 150], [300, 190], [260, 195]]
    leaky = np.vstack([RING[2:19], leak])[::direction]
    drag = dragged(leaky, int(leaky[:, 0].argmax()), (230, 150))
    ring = model.repair(painted(BALL), drag).points
    assert overlap([ring], BALL) > 0.95 and kept(RING[5:16], ring).all()


def test_an_earlier_pin_stays_even_where_the_model_disagrees(model):
    wrong = RING.copy()
    wrong[[0, 1]] = [200, 150], [250, 180]
    ring = model.repair(painted(BALL), dragged(wrong, 0, (230, 150), pinned=[1])).points
    assert kept(np.array([[230, 150], [250, 180]]), ring).all()


def test_a_short_drag_on_a_part_that_the_mask_lacks_does_not_cut_it_off(model):
    ring = np.vstack([RING[1:], [[300, 130], [330, 130], [330, 170], [300, 170]]])
    drag, frame = dragged(ring, 20, (322, 136)), painted(BALL)
    crop = Crop(0, 0, *frame.size)
    prediction = MaskPrediction(crop, drag_prompt(drag, crop), 16 * crop.cut(BALL.astype(np.float32), GRID) - 8, 0.9)
    assert np.array_equal(repaired(drag, model.decoder(frame, prediction, Options())), drag.points)


def test_a_nudge_changes_nothing_else(model, horse):
    frame, truth = horse
    ring = model.polygons(frame, box_prompt(truth))[0].points
    drag = dragged(ring, 5, ring[5] + (0.8, 0))
    assert np.array_equal(model.repair(frame, drag).points, drag.points)


def test_a_ring_that_the_drag_crossed_comes_back_simple(model):
    drag = dragged(RING, 0, (205, 225))
    assert not is_simple(drag.points)
    ring = model.repair(painted(BALL), drag).points
    assert is_simple(ring) and kept(drag.points[:1], ring).all()


def test_a_crossing_that_the_pins_force_is_left_alone(model):
    drag = dragged(RING, 0, (20, 150), pinned=range(1, 20))
    assert np.array_equal(model.repair(painted(BALL), drag).points, drag.points)


def test_any_drag_keeps_its_pins_and_makes_no_crossing(model):
    frame, random = Frame(data.coffee()), np.random.default_rng(0)
    for _ in range(30):
        count = random.choice([3, 4, 12, 60])
        ring = circle(290, 170, 140, count)[:: random.choice([1, -1])]
        index, pin = random.integers(count, size=2).tolist()
        drag = dragged(ring, index, (ring[index] + random.normal(0, 50, 2)).clip(0, frame.size), [pin])
        answer = model.repair(frame, drag).points
        assert kept(drag.points[[index, pin]], answer).all()
        assert is_simple(answer) or np.array_equal(answer, drag.points)
        assert (answer >= 0).all() and (answer <= frame.size).all()


@pytest.mark.parametrize("points", [[[5, 5]] * 3, [[5, 5], [9, 9], [20, 20]], [[-50, -50], [-9, -50], [-9, -9]]])
def test_a_ring_with_nothing_in_it_keeps_its_pin(model, points):
    drag = Drag(points, 0, (60, 5))
    assert kept(drag.points[:1], model.repair(painted(BALL), drag).points).all()
