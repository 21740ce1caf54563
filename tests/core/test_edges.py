"""Polygon-RNN: its ribbon, and the edges that the shipped weights find."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from polysnap import Drag, Frame, Options
from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.rings import closed, distances_to_sides, resampled
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.polygon_rnn.ribbon import COLUMNS, OFFSETS, Ribbon
from polysnap.polygon_rnn.rnn import PolygonRnn, quantile
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.segmenter.prompt_encoder import CropPrompt
from polysnap.training.edge_examples import true_offsets
from support.shapes import box_prompt, circle, disc, painted

CENTRE, RADIUS = 700, 500


def off_circle(points, radius=RADIUS):
    return np.abs(np.hypot(*(points - CENTRE).T) - radius).mean()


def off_along_sides(ring):
    return off_circle(resampled(closed(ring), 2000))


@pytest.fixture(scope="module")
def ball():
    truth = np.hypot(*(np.indices((1400, 1400)) + 0.5 - CENTRE)) < RADIUS
    return painted(truth), truth


def too_small():
    """A mask whose outline, about as sure as the network's are, runs six pixels inside the ball's edge."""
    cells = (np.indices((GRID, GRID)) + 0.5) * 1400 / GRID
    logits = ((RADIUS - 6 - np.hypot(*(cells - CENTRE))) / 2).clip(-12, 12).astype(np.float32)
    return MaskPrediction(Crop(0, 0, 1400, 1400), CropPrompt(), logits, 0.9)


@given(st.floats(0.4, 4), st.floats(-10, 10))
def test_a_ribbon_finds_an_edge_where_it_is(spacing, offset):
    radii = np.hypot(*(np.indices((300, 300)) + 0.5 - 150))
    truth = (255 * (0.5 + (90 - radii) / 8).clip(0, 1)).round().astype(np.uint8)
    ribbon = Ribbon.along(circle(150, 150, 90 - offset * spacing, 500), spacing)
    edge = ribbon.at(true_offsets(ribbon, truth))
    assert np.hypot(*(edge - 150).T) == pytest.approx(np.full(len(ribbon), 90), abs=0.3)


@given(st.integers(0, COLUMNS - 1))
def test_the_quartiles_of_one_column_lie_within_it(column):
    logits = 40 * torch.eye(COLUMNS)[column]
    found = [quantile(logits, share).item() - OFFSETS[column] for share in (0.25, 0.5, 0.75)]
    assert found == pytest.approx([-0.25, 0, 0.25], abs=1e-3)


def test_untrained_it_keeps_to_the_masks_outline(ball):
    decoder = Decoder(PolygonRnn(), ball[0], too_small())
    assert off_circle(decoder.edge(decoder.parts[0]).points, RADIUS - 6) < 0.2


def test_it_leaves_the_masks_outline_for_the_edge_that_it_sees(model, ball):
    seeing, blind = (model.decoder(each, too_small(), Options()) for each in (ball[0], Frame(0 * ball[0].rgb)))
    error, blind_error = (off_circle(each.edge(each.parts[0]).points) for each in (seeing, blind))
    assert error < min(2, blind_error / 2)


def test_detail_buys_accuracy(model, ball):
    frame, truth = ball
    plain, fine = (model.polygons(frame, box_prompt(truth), Options(detail=each))[0].points for each in (1, 4))
    assert off_along_sides(fine) < 0.7 * off_along_sides(plain) and off_along_sides(fine) < 1


def test_a_brush_mask_keeps_its_hole(model):
    truth = disc(200, 150, 110) ^ disc(200, 150, 60)
    pixels = model.mask(painted(truth), box_prompt(truth)).in_frame(400, 300)
    assert not pixels[disc(200, 150, 55)].any() and (pixels ^ truth).sum() < 0.03 * truth.sum()


def test_a_fine_drag_snaps_its_sides_and_leaves_the_rest(model, ball):
    ring = circle(CENTRE, CENTRE, RADIUS, 12)
    before = ring[0] - (6, 0)
    repaired = model.repair(ball[0], Drag(ring, 0, tuple(before))).points
    beside = circle(CENTRE, CENTRE, RADIUS, 360)[np.r_[-28:28]]
    assert distances_to_sides(beside, repaired).min(1).mean() < 0.3 * distances_to_sides(beside, ring).min(1).mean()
    assert not distances_to_sides(ring[3:10], repaired).min(1).any()
