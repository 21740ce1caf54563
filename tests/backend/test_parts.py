"""An object with several parts, or with holes, is one polygon region."""

import numpy as np
import pytest
import shapely

from polysnap import Polygon
from polysnap.geometry.bridges import joined, separated
from support.wire import BLUE, RED, SIZE, UPLOAD, box, encoded, iou, mask_of, picture, point, polygon, shapes

HOLE, ISLAND = (15, 30, 25, 50), (18, 35, 22, 45)
PERCENT = 100 / np.array(SIZE)
BOTH = shapely.box(*RED).union(shapely.box(*BLUE))


def pixels(bounds):
    return shapely.get_coordinates(shapely.box(*bounds))[:-1] / PERCENT


def region(parts, holes=()):
    return (joined(map(pixels, parts), map(pixels, holes)) * PERCENT).tolist()


def rings_of(entry):
    (result,) = shapes(entry)
    assert shapely.Polygon(result["value"]["points"]).is_valid
    parts, holes = separated(np.array(result["value"]["points"]) / PERCENT)
    return [[shapely.Polygon(ring * PERCENT) for ring in rings] for rings in (parts, holes)]


def dragged(client, points, index, to, pinned=()):
    edit = {"region_id": "outline", "index": index, "from": points[index], "pinned": list(pinned)}
    return client.ask(polygon([*points[:index], to, *points[index + 1 :]]), vertex_edit=edit)


@pytest.fixture
def two_parts(uploads):
    rgb = picture()
    rgb[mask_of(BLUE)] = rgb[40, 40]
    uploads.files[UPLOAD] = encoded(rgb)


def test_a_box_and_a_refinement_give_one_valid_region(client, two_parts):
    refine = {"region_id": "outline", "result": polygon(region([RED, BLUE]))}
    for entry in (client.ask(box(RED)), client.ask(point(RED), refine=refine)):
        assert iou(shapes(entry)[0], BOTH) > 0.95
        assert [len(each) for each in rings_of(entry)] == [2, 0]


@pytest.mark.parametrize("index", range(10))
def test_a_drag_on_any_vertex_repairs_its_part_alone(client, provider, index):
    points = region([RED, BLUE])
    own, other = (RED, BLUE) if points[index][0] < 50 else (BLUE, RED)
    pin = points.index([10, 60] if other == RED else [95, 10])
    to = np.add(points[index], (1, 2)).round().tolist()
    entry = dragged(client, points, index, to, [pin])

    sent = provider.last_call[1]
    assert len(sent.points) == 4 and (sent.points[sent.index] * PERCENT).tolist() == to and sent.pinned == ()
    parts, holes = rings_of(entry)
    repaired, untouched = sorted(parts, key=shapely.box(*own).distance)
    assert untouched.equals(shapely.box(*other)) and holes == []
    assert len(repaired.exterior.coords) - 1 == 5
    assert sorted(shapes(entry)[0]["value"]["points"][each] for each in entry["pinned"]) == sorted([to, points[pin]])


@pytest.mark.parametrize(("to", "counts"), [([99, 40], [1, 0]), ([80, 40], [2, 0])])
def test_overlapping_parts_become_one_unless_that_swallows_the_pin(client, to, counts):
    points = region([RED, BLUE])
    entry = dragged(client, points, points.index([30, 60]), to)
    assert [len(each) for each in rings_of(entry)] == counts
    assert [shapes(entry)[0]["value"]["points"][each] for each in entry["pinned"]] == [to]


def test_a_holes_vertex_stays_where_it_was_put(client, provider):
    points = region([RED], [HOLE])
    (part,), (hole,) = rings_of(dragged(client, points, points.index([25, 50]), [27, 55]))
    assert part.equals(shapely.box(*RED)) and (27, 55) in hole.exterior.coords
    assert provider.last_call is None


def test_a_part_that_still_crosses_itself_is_left_as_dragged(client, provider):
    provider.repair = lambda frame, drag, options: Polygon(drag.points)
    points = region([RED, BLUE])
    index = points.index([10, 60])
    points_after = shapes(dragged(client, points, index, [20, 5]))[0]["value"]["points"]
    assert points_after == [*points[:index], [20, 5], *points[index + 1 :]]


@pytest.mark.parametrize(("click", "counts"), [((11, 21, 13, 23), [2, 1]), ((15, 30, 17, 32), [1, 0])])
def test_refining_keeps_a_hole_unless_it_is_clicked(client, click, counts):
    refine = {"region_id": "outline", "result": polygon(region([RED, ISLAND], [HOLE]))}
    assert [len(each) for each in rings_of(client.ask(point(click), refine=refine))] == counts


def test_an_alt_click_opens_the_hole_that_it_is_in_and_no_other(client, uploads):
    rgb, other = picture(), (26, 24, 29, 28)
    rgb[mask_of(HOLE) | mask_of(other)] = 0
    uploads.files[UPLOAD] = encoded(rgb)
    clicks = point((11, 21, 13, 23)) + point(HOLE, "point2", positive=False)
    (part,), (hole,) = rings_of(client.ask(clicks, refine={"region_id": "outline", "result": polygon(region([RED]))}))
    assert hole.symmetric_difference(shapely.box(*HOLE)).area < 0.05 * hole.area
    assert part.symmetric_difference(shapely.box(*RED)).area < 0.05 * part.area


def test_the_crossings_of_a_scribble_are_never_worked_out(client, provider, monkeypatch):
    """They grow with the square of its vertices."""
    make_valid, most = shapely.make_valid, []
    monkeypatch.setattr(
        shapely, "make_valid", lambda shape, **how: most.append(shape.length) or make_valid(shape, **how)
    )
    scribble = np.random.default_rng(0).uniform(0, 45, (3000, 2))
    bridged = np.vstack([scribble, [[60, 0], [90, 0], [90, 9], [80, 9], [60, 0]], scribble[-1:]]).tolist()
    for points in (scribble.tolist(), bridged):
        entry = client.ask(point(RED), refine={"region_id": "outline", "result": polygon(points)})
        assert iou(shapes(entry)[0], RED) > 0.95
        assert shapes(dragged(client, points, 5, [1, 1]))
    assert max(most) < 1000


@pytest.mark.parametrize("pin", range(10))
def test_a_pin_comes_back_exactly_whichever_vertex_is_dragged(client, pin):
    """Also one of the two vertices at a bridge's end, while the other is dragged."""
    points = region([RED, BLUE])
    for index in set(range(len(points))) - {pin}:
        to = np.add(points[index], (1, 2)).round().tolist()
        entry = dragged(client, points, index, to, [index, pin])
        after = shapes(entry)[0]["value"]["points"]
        assert {tuple(after[each]) for each in entry["pinned"]} == {tuple(to), tuple(points[pin])}
