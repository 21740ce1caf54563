"""`context.find_similar`, with the real networks."""

import numpy as np
import pytest
from label_studio_sdk.converter.brush import mask2rle

import polysnap
from ls_backend import limits
from ls_backend.protocol.region_ids import is_answer
from polysnap import Polygon
from polysnap.geometry.outlines import rasterise
from support.crowds import SIZE, crowd, matches
from support.wire import RED, UPLOAD, box, brush_pixels, encoded, polygon, region, shapes

FRAME, OBJECTS = crowd(seed=1)
DISCS = OBJECTS["disc"]


@pytest.fixture
def client(new_client, uploads):
    uploads.files[UPLOAD] = encoded(FRAME.rgb)
    return new_client(polysnap.load)


def sent(shape, id, **options):
    return polygon((shape.points * 100 / SIZE).tolist(), id, size=SIZE, **options)


def polygons(entry):
    return [Polygon(np.multiply(each["value"]["points"], SIZE) / 100, each["score"]) for each in shapes(entry)]


def test_the_reply_holds_the_other_objects_with_the_examples_label(client):
    results = [*sent(DISCS[0], "a"), *sent(DISCS[1], "finished"), *box(RED, size=SIZE)]
    asked = {"region_ids": ["a"], "counter_examples": sent(DISCS[2], "dropped")}
    entry = client.ask(results, find_similar=asked | {"threshold": 0.1})
    assert matches(polygons(entry), DISCS[3:]) == len(DISCS) - 3
    assert matches(polygons(entry), DISCS[:3]) == 0
    labels = [each for each in entry["result"] if each["type"] == "labels"]
    assert {tuple(each["value"]["labels"]) for each in labels} == {("Object",)}
    assert len({each["id"] for each in labels}) == len(shapes(entry)) and is_answer(labels[0]["id"])

    likely = [each for each in shapes(entry) if each["score"] >= entry["default_threshold"]]
    assert shapes(client.ask(results, find_similar=asked)) == likely

    least = shapes(entry)[1]["score"] - 1e-4
    fewer = client.ask(results, find_similar=asked | {"threshold": least})
    assert shapes(fewer) == [each for each in shapes(entry) if each["score"] >= least]


def test_masks_give_masks_that_share_no_pixel(client):
    example = rasterise(DISCS[-1].points, *SIZE)
    results = region("a", "brush", "brush", {"format": "rle", "rle": mask2rle(example * np.uint8(255))}, size=SIZE)
    masks = [brush_pixels(each) for each in shapes(client.ask(results, find_similar={"region_ids": ["a"]}))]
    assert len(masks) == len(DISCS) - 1
    assert np.sum([example, *masks], axis=0).max() == 1


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"region_ids": []}, "find_similar.region_ids"),
        ({"region_ids": ["box1"]}, "no finished polygon or mask with the id 'box1'"),
        ({"region_ids": ["a"], "threshold": 2}, "find_similar.threshold"),
        ({"region_ids": ["a"], "counter_examples": polygon([[1, 1]], size=SIZE)}, "Bad polygon"),
    ],
)
def test_a_bad_request_gets_its_reason(client, asked, message):
    assert message in client.ask([*sent(DISCS[0], "a"), *box(RED, size=SIZE)], find_similar=asked)["error"]


def test_regions_past_the_limit_are_refused(client, monkeypatch):
    monkeypatch.setattr(limits, "SIMILAR_VERTICES", 100)
    entry = client.ask([*sent(DISCS[0], "a"), *sent(DISCS[1], "b")], find_similar={"region_ids": ["a"]})
    assert "too many and too large" in entry["error"]


def test_a_backend_without_encoders_refuses(new_client):
    entry = new_client(only_provider="fcm-eccl").ask([], find_similar={"region_ids": ["a"]})
    assert "needs the image encoders" in entry["error"]
