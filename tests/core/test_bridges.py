"""Parts and holes to one simple ring, and back."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from polysnap.geometry.bridges import WIDTH, area_of, joined, ring_of, separated
from polysnap.geometry.rings import is_simple, signed_area

generators = st.integers(0, 10**6).map(np.random.default_rng)


def square(left, top, side):
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float) * side + (left, top)


def star(random, centre, least, most):
    """It holds the circle of half the radius `least`."""
    count = random.integers(5, 14)
    angles = (np.arange(count) + random.uniform(0, 0.5, count)) * 2 * np.pi / count
    ring = centre + random.uniform(least, most, (count, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    return ring[:: random.choice([1, -1])]


def scene(random):
    """Rings that keep apart: parts, some with a hole, some of those with an island."""
    parts, holes = [], []
    for cell in random.choice(16, random.integers(2, 6), replace=False):
        centre, depth = np.array(divmod(cell, 4)) * 210.0 + 105, int(random.integers(3))
        parts.append(star(random, centre, 60, 100))
        holes += [star(random, centre, 16, 28)] * (depth > 0)
        parts += [star(random, centre, 2, 7)] * (depth > 1)
    return parts, holes


def vertices(rings):
    return sorted(sorted(ring.tolist()) for ring in rings)


def assert_covers(ring, area):
    assert is_simple(ring) and signed_area(ring) > 0
    polygon = shapely.Polygon(ring)
    assert polygon.symmetric_difference(area).area <= WIDTH * polygon.length


def test_two_squares_are_joined_by_their_nearest_corners():
    ring = joined([square(0, 0, 10), square(13, 14, 5)])
    start = ring.tolist().index([10, 10])
    there = [[10, 10], [13, 14], [18, 14], [18, 19], [13, 19], [13, 14], [10, 10], [0, 10], [0, 0], [10, 0]]
    assert np.roll(ring, -start, axis=0) == pytest.approx(np.array(there), abs=1.01 * WIDTH)
    assert is_simple(ring)


@given(generators)
def test_the_vertices_that_went_in_come_out(random):
    parts, holes = scene(random)
    ring = joined(parts, holes)
    assert_covers(ring, area_of(parts, holes))
    assert len(ring) == sum(map(len, parts + holes)) + 2 * (len(parts + holes) - 1)
    assert [vertices(each) for each in separated(ring)] == [vertices(parts), vertices(holes)]


@given(generators)
def test_bridges_are_found_however_the_ring_is_stored(random):
    parts, holes = scene(random)
    ring = np.roll(joined(parts, holes), random.integers(100), axis=0)[:: random.choice([1, -1])].round(3)
    for found, given_rings in zip(separated(ring), (parts, holes), strict=True):
        areas = sorted((abs(signed_area(each)) for each in given_rings), reverse=True)
        assert [abs(signed_area(each)) for each in found] == pytest.approx(areas, abs=2)


@given(generators)
def test_parts_that_overlap_or_have_bridges_give_their_union(random):
    parts = [star(random, random.uniform(0, 300, 2), 20, 90) for _ in range(random.integers(2, 9))]
    area = shapely.union_all([shapely.Polygon(each) for each in parts])
    assert_covers(joined(parts), area)
    assert_covers(joined([joined(parts), square(500, 0, 9)]), area.union(shapely.box(500, 0, 509, 9)))


@settings(max_examples=100)
@given(generators, st.floats(0.1, 0.9))
def test_any_pixels_give_a_simple_ring(random, share):
    """They touch at corners, and line up."""
    rows, columns = np.nonzero(random.random((12, 12)) < share)
    area = shapely.union_all([shapely.box(0, 0, 1, 1), *shapely.box(columns, rows, columns + 1, rows + 1)]).simplify(0)
    assert_covers(ring_of(area), area)


def test_a_triangle_carries_more_bridges_than_it_has_vertices():
    triangle = np.array([[0, 0], [900, 0], [0, 900.0]])
    parts = [triangle, *(square(100 * step, -3, 2) for step in range(1, 8)), square(-5, 400, 2)]
    holes = [square(100 * step, 5, 2) for step in range(1, 8)]
    ring = joined(parts, holes)
    assert_covers(ring, area_of(parts, holes))
    assert [len(each) for each in separated(ring)] == [9, 7]


@pytest.mark.parametrize("gap", [1e-6, WIDTH / 2, WIDTH, 0.2])
def test_parts_that_nearly_touch(gap):
    parts = [square(0, 0, 10), square(10 + gap, 2, 5)]
    assert_covers(joined(parts), area_of(parts))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=3, max_size=40))
def test_any_ring_can_be_separated(points):
    parts, holes = separated(np.array(points, float))
    assert parts and all(len(ring) >= 3 for ring in parts + holes)
    assert sum(map(len, parts + holes)) <= len(points)


def test_a_ring_with_a_spike_or_a_neck_is_one_part():
    spike = np.array([[0, 0], [10, 0], [10, 5], [30, 5], [10, 5.01], [10, 10], [0, 10]])
    neck = shapely.union_all([shapely.box(0, 0, 9, 9), shapely.box(9, 4, 20, 4.5), shapely.box(20, 0, 29, 9)])
    for ring in (spike, ring_of(neck)):
        assert [vertices(each) for each in separated(ring)] == [vertices([ring]), []]
