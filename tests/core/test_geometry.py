import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import gaussian_filter

from polysnap import Box, Mask, Polygon
from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.fitting import Track
from polysnap.geometry.outlines import (
    contours,
    mask_to_polygons,
    polygon_to_mask,
    rasterise,
    ring_track,
    rings_to_mask,
    simple_ring,
    trace,
)
from polysnap.geometry.rings import diagonal, distances_to_sides, iou, is_simple, signed_area
from support.shapes import circle, disc, overlap

SQUARE = np.array([[1.0, 1], [5, 1], [5, 4], [1, 4]])
seeds = st.integers(0, 2**31)


def smooth_field(seed, blur=4):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=(GRID, GRID)), blur)
    return ((field - np.median(field)) / field.std()).astype(np.float32)


def test_clockwise_on_screen_is_positive():
    assert (signed_area(SQUARE), signed_area(SQUARE[::-1])) == (12, -12)


def test_a_box_turns_clockwise_about_its_corner():
    assert Box(10, 10, 4, 2, 90).corners == pytest.approx(np.array([[10, 10], [10, 14], [8, 14], [8, 10]]))


def test_rasterising_adds_no_rim():
    assert np.argwhere(rasterise(SQUARE, 7, 5)).tolist() == [[y, x] for y in (1, 2, 3) for x in (1, 2, 3, 4)]


def test_a_polygon_becomes_a_window_of_the_frame():
    mask = polygon_to_mask(Polygon(SQUARE), (4, 9))
    assert (mask.left, mask.top, mask.pixels.shape, mask.pixels.all()) == (1, 1, (3, 3), True)


def test_a_part_at_the_border_reaches_its_corners():
    (ring,) = trace(np.ones((4, 6), np.float32))
    assert signed_area(ring) == 24


def test_specks_holes_and_islands_in_holes_are_not_parts():
    ring_with_island = disc(100, 100, 80) ^ disc(100, 100, 50) ^ disc(100, 100, 30)
    polygons = mask_to_polygons(Mask(ring_with_island | disc(300, 100, 40) | disc(300, 250, 4)))
    assert [signed_area(each.points) / np.pi for each in polygons] == pytest.approx([80**2, 40**2], rel=0.02)


@given(arrays(np.bool_, st.tuples(st.integers(1, 12), st.integers(1, 12))))
def test_any_mask_gives_simple_polygons_within_it(pixels):
    polygons = mask_to_polygons(Mask(pixels, 5, 7))
    assert bool(polygons) == pixels.any()
    for polygon in polygons:
        assert is_simple(polygon.points) and signed_area(polygon.points) > 0
        assert shapely.box(5, 7, 5 + pixels.shape[1], 7 + pixels.shape[0]).covers(shapely.Polygon(polygon.points))


def test_fitted_sides_do_not_cut_a_curve_short():
    truth = disc(200, 150, 120)
    (polygon,) = mask_to_polygons(Mask(truth))
    assert overlap([polygon], truth) > overlap([circle(200, 150, 120, len(polygon.points))], truth) + 0.005


@given(seeds)
def test_side_costs_are_proportional_to_squared_distances(seed):
    track = ring_track(circle(0, 0, 50, 400), 0, 140, 1)
    starts = np.random.default_rng(seed).integers(0, 150, 5)
    ends = starts + np.arange(10, 35, 5)
    squared = [
        (distances_to_sides(track.points[start:end], track.points[[start, end]])[:, 0] ** 2).sum()
        for start, end in zip(starts, ends, strict=True)
    ]
    ratios = track.costs(starts, ends) / squared
    assert ratios == pytest.approx(np.full(5, ratios[0]), rel=0.01)


def test_the_tip_of_a_hairpin_is_kept():
    track = Track(np.array([[0.0, 0], [60, 0], [30, 0.5]]), 100, 1)
    assert track.points[track.cheapest()][:, 0].max() > 57


@given(seeds, st.sampled_from([1, 4]), st.sampled_from([0.25, 1, 4]))
def test_however_doubtful_the_edge_the_ring_is_simple(seed, blur, detail):
    part, random = trace(smooth_field(seed, blur))[0], np.random.default_rng(seed)
    track = ring_track(part, 0, diagonal(part), detail)
    track.allow_for(random.exponential(2, len(track)))
    ring = simple_ring(track, track.cheapest(), np.zeros(2), np.full(2, GRID))
    assert is_simple(ring) and signed_area(ring) > 0 and 0 <= ring.min() <= ring.max() <= GRID


def test_the_sure_half_of_an_edge_gets_more_vertices():
    track = ring_track(circle(0, 0, 200, 800), 0, 560, 1)
    track.allow_for(np.where(track.points[:, 1] > 0, 0.5, 12))
    below = track.points[track.cheapest()[:-1], 1] > 0
    assert below.sum() > 1.5 * (~below).sum()


@given(seeds)
def test_contours_fill_back_to_their_mask_with_its_holes(seed):
    field = smooth_field(seed)
    assert iou(rings_to_mask(contours(field), 1).in_frame(GRID, GRID), field > 0) > 0.97


@given(st.tuples(st.integers(1, 9000), st.integers(1, 9000)), arrays(float, (2, 2), elements=st.floats(0, 1)))
def test_a_crop_holds_its_points_and_stays_in_the_frame(size, shares):
    crop = Crop.around(shares * size, size)
    unit = crop.to_unit(shares * size)
    assert unit.min() >= 0 and unit.max() <= 1
    assert 0 <= crop.left <= size[0] - crop.width and 0 <= crop.top <= size[1] - crop.height
