"""`convert`: a brush mask to a polygon, and back."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ls_backend.protocol.other_kind import as_mask, as_polygon
from polysnap import Mask, PolysnapError
from polysnap.geometry.bridges import separated
from support.configs import ROW_FOR_EACH_TOOL, SHARED_LABELS
from support.wire import RED, brush, iou, outline, polygon, shapes

CHOICES = '<Choices name="state" toName="image" perRegion="true"><Choice value="occluded"/></Choices></View>'


def converted(client, results, config=None):
    return client.ask(results, config, convert={"region_id": results[0]["id"]})


def test_all_but_the_shape_stays_there_and_back(client):
    mask = brush(RED, meta={"text": ["a note"]}, origin="manual")
    choice = mask[0] | {"from_name": "state", "type": "choices", "value": mask[0]["value"] | {"choices": ["occluded"]}}
    results = [*mask, choice]
    for kind, geometry in [("polygon", {"points", "closed"}), ("brush", {"format", "rle"})]:
        results = converted(client, results, SHARED_LABELS.replace("</View>", CHOICES))["result"]
        shape, labels, state = results
        assert (shape["type"], shape["from_name"]) == (kind, kind) and iou(shape, RED) > 0.98
        assert (shape["meta"], shape["origin"]) == ({"text": ["a note"]}, "manual") and "score" not in shape
        assert labels["value"] == shape["value"] | {"labels": ["Object"]}
        assert state["value"] == shape["value"] | {"choices": ["occluded"]}
        assert {result["id"] for result in results} == {"paint"} and set(shape["value"]) == geometry


def test_a_tags_own_labels_move_to_the_other_tag(client):
    (result,) = converted(client, outline(RED, shared=False), ROW_FOR_EACH_TOOL)["result"]
    assert (result["type"], result["value"]["brushlabels"]) == ("brushlabels", ["Object"])


def test_a_config_without_the_other_tag_is_named(client):
    assert "no Brush tag" in converted(client, outline(RED), SHARED_LABELS.replace("<Brush ", "<Ellipse "))["error"]


@pytest.mark.parametrize("results", [brush((0, 0, 0, 0)), polygon([[1, 1], [1.1, 1], [1, 1.1]])], ids=["mask", "ring"])
def test_a_region_with_no_pixels_gives_none(client, results):
    assert shapes(converted(client, results)) == []


@given(st.integers(30, 45), st.floats(0.3, 0.7), st.integers(20, 30))
def test_parts_and_holes_survive_both_ways(radius, hole, other):
    rows, columns = np.ogrid[:100, :180]
    distance = np.hypot(rows - 50, columns - 50)
    pixels = (distance < radius) & (distance > hole * radius) | (np.hypot(rows - 40, columns - 140) < other)
    ring = as_polygon(Mask(pixels, 7, 9), detail=1)
    assert shapely.Polygon(ring.points).is_valid and [len(each) for each in separated(ring.points)] == [2, 1]

    back, whole = as_mask(ring, (200, 120)), np.zeros((120, 200), bool)
    whole[back.top :, back.left :][: back.pixels.shape[0], : back.pixels.shape[1]] = back.pixels
    found = whole[9:109, 7:187]
    assert (found & pixels).sum() / (found | pixels).sum() > 0.9


def dots(count):
    y, x = np.indices((20, 20 * count))
    return np.hypot(x % 20 - 9.5, y - 9.5) < 7


@pytest.mark.parametrize("pixels", [dots(40), ~np.pad(dots(40), 4)], ids=["parts", "holes"])
def test_a_mask_of_many_things_keeps_them_all(pixels):
    back = as_mask(as_polygon(Mask(pixels), 1), pixels.shape[::-1]).in_frame(*pixels.shape[::-1])
    assert (back ^ pixels).sum() < 0.1 * dots(40).sum()


@given(st.integers(2, 6), st.integers(8, 14))
def test_rings_inside_rings_survive_both_ways(count, width):
    distance = np.hypot(*(np.indices((180, 180)) - 89.5))
    pixels = (distance < count * width) & ((count - distance // width) % 2 == 1)
    ring = as_polygon(Mask(pixels), 2)
    assert shapely.Polygon(ring.points).is_valid
    assert [len(each) for each in separated(ring.points)] == [(count + 1) // 2, count // 2]
    assert (as_mask(ring, (180, 180)).in_frame(180, 180) ^ pixels).sum() < 0.1 * pixels.sum()


@pytest.mark.parametrize(("kind", "pixels"), [("parts", dots(301)), ("holes", ~dots(301))], ids=["parts", "holes"])
def test_a_mask_of_too_many_things_is_refused(kind, pixels):
    with pytest.raises(PolysnapError, match=f"over 300 {kind}"):
        as_polygon(Mask(pixels), 1)
