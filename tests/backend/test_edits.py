"""What the plugin asks for: a vertex drag, and clicks that refine a region."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from label_studio_sdk.converter.brush import mask2rle

from polysnap import Polygon
from support.wire import GREEN, RED, box, iou, mask_of, point, polygon, region, shapes

SQUARE = [[10, 20], [30, 20], [35, 70], [10, 60]]
rings = st.lists(st.tuples(st.floats(-5, 105), st.floats(-5, 105)), min_size=3, max_size=30)


def drag(index=2, pinned=(), region_id="outline"):
    return {"region_id": region_id, "index": index, "from": [30, 60], "pinned": list(pinned)}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rings.filter(lambda ring: len(np.unique(np.round(ring, 6), axis=0)) == len(ring)), st.data())
def test_untouched_vertices_come_back_bit_for_bit(client, ring, data):
    index, pin = (data.draw(st.integers(0, len(ring) - 1)) for _ in range(2))
    entry = client.ask(polygon(ring), vertex_edit=drag(index, [pin]))
    points = [tuple(vertex) for vertex in entry["result"][0]["value"]["points"]]
    assert points[:index] + points[index + 1 :] == ring
    assert {points[each] for each in entry["pinned"]} == {ring[index], ring[pin]}


def test_a_drag_reaches_the_provider_in_pixels(client, provider):
    client.ask(polygon(SQUARE), vertex_edit=drag(2, [0, 2]))
    sent = provider.last_call[1]
    assert sent.points.tolist() == [[20, 20], [60, 20], [70, 70], [20, 60]]
    assert (sent.index, sent.origin, sent.pinned) == (2, (60, 60), (0, 2))


def test_a_drag_keeps_the_id_the_label_and_the_attributes(client):
    results = polygon(SQUARE, label="Person", meta={"text": ["check"]}, parentID="group", origin="manual")
    results.append(
        {**results[0], "from_name": "seen", "type": "choices", "value": {"points": SQUARE, "choices": ["half"]}}
    )
    entry = client.ask(results, vertex_edit=drag())
    repaired = [*SQUARE[:2], [32.5, 45], *SQUARE[2:]]
    expected = [
        {**each, "score": 0.8, "value": {**each["value"], "points": repaired, "closed": True}} for each in results
    ]
    assert entry["result"] == expected
    assert entry["pinned"] == [3]


@pytest.mark.parametrize(
    ("points", "edit", "message"),
    [
        (SQUARE, drag(index=4), "not one of the polygon's"),
        (SQUARE, drag(pinned=[-1]), "vertex_edit.pinned"),
        (SQUARE, drag(region_id="other"), "no polygon with the id 'other'"),
        (SQUARE[:2], drag(0), "at least 3"),
        (SQUARE * 2501, drag(), "at most 10000"),
        ([*SQUARE, [1e9, 0]], drag(), "points.4.0"),
    ],
)
def test_a_bad_drag_is_reported(client, points, edit, message):
    assert message in client.ask(polygon(points), vertex_edit=edit)["error"]


def test_a_click_refines_a_polygon_in_place(client, provider):
    entry = client.ask(point(RED), refine={"region_id": "outline", "result": polygon(SQUARE, label="Animal")})
    shape, labels = entry["result"]
    assert (shape["id"], shape["type"], labels["value"]["labels"]) == ("outline", "polygon", ["Animal"])
    assert iou(shape, RED) > 0.95
    assert provider.last_call[1].previous.points[2].tolist() == [70, 70]


def test_a_click_refines_a_brush_in_place(client, provider):
    painted = region("paint", "brush", "brush", {"format": "rle", "rle": mask2rle(mask_of(RED).astype(np.uint8) * 255)})
    (shape,) = shapes(client.ask(point(GREEN), refine={"region_id": "paint", "result": painted}))
    assert (shape["id"], shape["type"], iou(shape, GREEN)) == ("paint", "brush", 1)
    assert np.array_equal(provider.last_call[1].previous.in_frame(200, 100), mask_of(RED))


@pytest.mark.parametrize("stream", [[], [300], "text", mask2rle(np.zeros((5, 5), np.uint8))])
def test_a_bad_brush_is_reported(client, stream):
    painted = region("paint", "brush", "brush", {"format": "rle", "rle": stream})
    assert "brush mask" in client.ask(point(GREEN), refine={"region_id": "paint", "result": painted})["error"]


@pytest.mark.parametrize("had", [{}, {"score": 0.62}])
def test_a_drag_with_no_new_estimate_leaves_the_score_as_it_was(client, provider, had):
    drags = []
    provider.repair = lambda frame, drag, options: drags.append(drag) or Polygon(drag.points)
    entry = client.ask(polygon(SQUARE, **had), vertex_edit=drag())
    assert drags[0].score == had.get("score")
    assert [each.get("score") for each in (entry, *entry["result"])] == [had.get("score")] * 3


def test_the_hypothesis_reaches_the_provider_and_leaves_the_id(client, provider):
    refine = {"region_id": "outline", "result": polygon(SQUARE)}
    for sent, context in [
        (box(RED), {}),
        (point(RED), {}),
        (point(RED), {"refine": refine}),
        (polygon(SQUARE), {"vertex_edit": drag()}),
    ]:
        first, other = (client.ask(sent, hypothesis=number, **context) for number in (0, 2))
        assert provider.last_call[1].hypothesis == 2
        assert shapes(first)[0]["id"] == shapes(other)[0]["id"]
    assert "at hypothesis" in client.ask(box(RED), hypothesis=-1)["error"]
