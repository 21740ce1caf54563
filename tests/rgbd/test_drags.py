"""A drag with `fcm-eccl`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polysnap
from polysnap import Drag, Frame, Options, Polygon
from polysnap.geometry.outlines import polygon_to_mask
from polysnap.geometry.rings import iou, is_simple

provider = polysnap.load("fcm-eccl")
SIZE, MIDDLE, RADIUS = (320, 240), np.array([160, 120]), 70
DISC = np.hypot(*(np.indices(SIZE).T + 0.5 - MIDDLE).transpose(2, 0, 1)) < RADIUS
GREY = np.random.default_rng(0).normal(128, 3, (*DISC.shape, 3)).astype(np.uint8)
FRAMES = {
    "depth alone": Frame(GREY, np.where(DISC, 800, 1000)),
    "colour alone": Frame(np.where(DISC[..., None], GREY // np.uint8([1, 3, 3]), GREY)),
}


def on_circle(degrees, radius=RADIUS):
    return MIDDLE + radius * np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def drag_from(radius, **options):
    """The ring is right but for the vertex at 0 degrees, which has long sides and now moves onto the edge."""
    return Drag(on_circle([0, *range(75, 286, 15)]), 0, tuple(on_circle([0], radius)[0]), **options)


def fit(polygon):
    return iou(polygon_to_mask(polygon, SIZE).in_frame(*SIZE), DISC)


@pytest.mark.parametrize("radius", [35, 110], ids=["outwards", "inwards"])
@pytest.mark.parametrize("name", FRAMES)
def test_the_sides_beside_a_drag_follow_the_edge_and_the_rest_stays(name, radius):
    drag = drag_from(radius, score=0.61)
    repaired = provider.repair(FRAMES[name], drag)
    assert fit(Polygon(drag.points)) < 0.89 and fit(repaired) > 0.94 and repaired.score == 0.61
    assert {*map(tuple, drag.points[[0, *range(4, 13)]])} <= {*map(tuple, repaired.points)}


def test_with_nothing_to_see_the_ring_hardly_changes():
    drag = drag_from(35)
    assert fit(provider.repair(Frame(GREY), drag)) == pytest.approx(fit(Polygon(drag.points)), abs=0.03)


@pytest.mark.parametrize(("radius", "options"), [(35, Options(plain=True)), (RADIUS - 0.3, Options())])
def test_the_papers_method_and_a_nudge_repair_nothing(radius, options):
    drag = drag_from(radius, score=0.61)
    repaired = provider.repair(FRAMES["depth alone"], drag, options)
    assert np.array_equal(repaired.points, drag.points) and repaired.score == 0.61


points = st.tuples(st.floats(-50, 370), st.floats(-50, 290))


@settings(max_examples=40)
@given(st.lists(points, min_size=3, max_size=7), points, st.sampled_from(list(FRAMES)), st.integers(0, 4))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_drag_keeps_its_pins_and_a_simple_ring_stays_simple(ring, origin, name, hypothesis):
    drag = Drag(ring, 0, origin, pinned=(2,), hypothesis=hypothesis)
    repaired = provider.repair(FRAMES[name], drag).points
    assert {ring[0], ring[2]} <= {*map(tuple, repaired.tolist())}
    assert is_simple(repaired) or not is_simple(drag.points)
