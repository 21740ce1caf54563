import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from polysnap import Drag
from polysnap.geometry.rings import is_simple, pairwise_distances
from polysnap.geometry.splicing import asked_for, spliced
from support.shapes import circle

BOUNDARY = circle(0, 0, 100, 600)


def every_tenth(path):
    return np.vstack([path[:-1:10], path[-1]])


def is_kept(vertices, ring):
    return pairwise_distances(vertices, ring).min(1) == 0


@given(st.integers(0, 2**31), st.integers(3, 40), st.sampled_from([1, -1]), st.sampled_from([1, -1]))
def test_any_drag_keeps_its_pins_and_makes_no_crossing(seed, count, winding, boundary_winding):
    random = np.random.default_rng(seed)
    ring = (circle(0, 0, 100, count) * random.uniform(0.6, 1.3, (count, 1)))[::winding]
    index, *pins = random.integers(count, size=3).tolist()
    origin, ring[index] = tuple(ring[index]), ring[index] + random.normal(0, 40, 2)
    repaired = spliced(Drag(ring, index, origin, pins), BOUNDARY[::boundary_winding], every_tenth)
    assert is_kept(ring[[index, *pins]], repaired).all()
    assert is_simple(repaired) or np.array_equal(repaired, ring)


@given(st.integers(0, 2**31), st.sampled_from([0.8, 1.2]))
def test_a_boundary_is_followed_the_drags_way_and_against_it_only_if_allowed(seed, factor):
    ring = circle(0, 0, 100, 20) * np.random.default_rng(seed).uniform(0.8, 1.2, (20, 1))
    origin, ring[0] = tuple(ring[0]), ring[0] * factor
    old, whole = shapely.Polygon(ring), shapely.Polygon(BOUNDARY)
    one_way = shapely.Polygon(asked_for(Drag(ring, 0, origin), BOUNDARY, np.inf, np.inf)).buffer(0)
    assert (old - one_way if factor > 1 else one_way - old).area < 0.001 * old.area
    for least_against, expected in [(np.inf, old | whole if factor > 1 else old & whole), (0, whole)]:
        new = shapely.Polygon(asked_for(Drag(ring, 0, origin), BOUNDARY, np.inf, least_against)).buffer(0)
        assert (new ^ expected).area < 0.002 * old.area


def test_a_change_beyond_reach_is_not_asked_for():
    ring = circle(0, 0, 101, 40)
    ring[[39, 0, 1, 19, 20, 21]] *= 0.7
    origin, ring[0] = tuple(ring[0]), (100, 0)
    new = shapely.Polygon(asked_for(Drag(ring, 0, origin), BOUNDARY, 5, np.inf))
    assert shapely.contains_xy(new, [90, 90, -90], [15, -15, 0]).tolist() == [True, True, False]


def test_only_the_dent_that_the_drag_touches_is_mended():
    ring = circle(0, 0, 100, 40)
    ring[[38, 39, 0, 1, 2, 19, 20, 21]] *= 0.7
    origin, ring[0] = tuple(ring[0]), (100, 0)
    repaired = spliced(Drag(ring, 0, origin), BOUNDARY, every_tenth)
    assert is_kept(ring[3:38], repaired).all() and (np.hypot(*repaired[repaired[:, 0] > 0].T) > 99).all()
