import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from polysnap.datasets import Instance
from polysnap.geometry.crops import Crop
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import closed, iou, signed_area
from polysnap.paper.examples import augmented, components, first_vertex_targets, smoothed_targets
from polysnap.paper.grid import CELLS, END, SIDE, chessboard, crop_around, places, quantised, to_cells, to_unit


def test_a_ring_is_made_clockwise_and_loses_repeated_and_collinear_vertices():
    anticlockwise = np.array([(2, 2), (2, 9), (5, 9), (9, 9), (9.2, 9.2), (9, 2)]) + 0.5
    assert places(quantised(anticlockwise / CELLS)).tolist() == [[9, 2], [9, 9], [2, 9], [2, 2]]


@given(st.lists(st.tuples(st.floats(0, 0.25), st.floats(0, 0.25)), min_size=3, max_size=20))
def test_simplification_has_zero_error(points):
    ring = np.array(points)
    before, after = places(to_cells(ring)), places(quantised(ring))
    assert abs(signed_area(after)) == abs(signed_area(before))
    assert shapely.hausdorff_distance(shapely.LineString(closed(before)), shapely.LineString(closed(after))) < 1e-9


def test_a_crop_has_context_and_stays_in_the_frame():
    assert crop_around(np.array([(100.0, 100), (300, 140)]), (400, 300)) == Crop(85, 97, 230, 46)
    assert crop_around(np.array([(-50.0, 299.9), (500, 400)]), (400, 300)) == Crop(0, 299, 400, 1)


def test_targets_reach_two_cells_and_peak_on_the_vertex():
    targets = smoothed_targets()
    assert targets.sum(1) == pytest.approx(1, abs=1e-5)
    assert (targets.argmax(1) == np.arange(END + 1)).all()
    for cell in (0, 27, 300):
        assert ((targets[cell, :END] > 0) == (chessboard(np.arange(END), cell) <= 2)).all()
    assert targets[END, END] == 1


def test_the_first_vertex_network_is_taught_sides_and_corners():
    cells = np.array([(2, 3), (8, 3), (8, 5), (2, 5)]) @ (1, CELLS)
    boundary, vertices = first_vertex_targets(cells).reshape(2, CELLS, CELLS)
    assert boundary[3:6, 2:9].sum() == boundary.sum() == 16
    assert np.argwhere(vertices).tolist() == [[3, 2], [3, 8], [5, 2], [5, 8]]


def test_augmented_outlines_stay_clockwise_and_on_the_object(arrow):
    (component,) = components([arrow])
    random, tips, widths = np.random.default_rng(0), set(), set()
    for _ in range(12):
        pixels, cells = augmented(component, random)
        red = pixels[..., 1] < 128
        assert signed_area(to_unit(cells)) > 0
        assert iou(rasterise(to_unit(cells) * SIDE, SIDE, SIDE), red) > 0.85
        tips.add(red[:, : SIDE // 2].sum() > red[:, SIDE // 2 :].sum())
        widths.add(SIDE / red.any(0).sum())
    assert tips == {True, False}
    assert 1.09 < min(widths) < max(widths) - 0.04 < 1.19


def test_each_sizeable_part_is_an_example_and_a_mask_gets_a_ring(arrow):
    square = np.array([(0.0, 0), (20, 0), (20, 20), (0, 20)])
    in_parts = Instance(arrow.image, arrow.rle, "arrow", (*arrow.rings, square, square / 10))
    assert [len(part.ring) for part in components([in_parts])] == [7, 4]
    (traced,) = components([Instance(arrow.image, arrow.rle, "arrow")])
    assert iou(rasterise(traced.ring, *arrow.size), arrow.mask()) > 0.95
