"""Boxes and points to new regions."""

import numpy as np
import pytest

import polysnap
from ls_backend.protocol import rle
from polysnap import Box, Click
from support.configs import ROW_FOR_EACH_TOOL, SHARED_LABELS
from support.wire import (
    BLUE,
    GREEN,
    RED,
    UPLOAD,
    box,
    brush_pixels,
    encoded,
    iou,
    mask_of,
    picture,
    point,
    predict_body,
    region,
    shapes,
    with_options,
)

PER_SHAPE = ROW_FOR_EACH_TOOL


def test_a_box_gives_a_polygon_and_its_shared_label(client):
    entry = client.ask(box(RED, label="Person"))
    shape, labels = entry["result"]
    assert iou(shape, RED) > 0.95
    assert (shape["type"], shape["from_name"], shape["to_name"]) == ("polygon", "polygon", "image")
    assert (shape["original_width"], shape["original_height"], shape["score"], entry["score"]) == (200, 100, 0.9, 0.9)
    assert labels == {
        **shape,
        "type": "labels",
        "from_name": "label",
        "value": {**shape["value"], "labels": ["Person"]},
    }


def test_a_box_with_no_label_gives_a_bare_polygon(client):
    assert [result["type"] for result in client.ask(box(RED, label=None))["result"]] == ["polygon"]


def test_per_shape_labels_with_any_tag_names(client):
    config = """<View><!-- A comment. --><Image name="foto" value="$views[0].rgb"/>
      <RectangleLabels name="kasten" toName="foto"><Label value="Äpfel &amp; Co"/></RectangleLabels>
      <PolygonLabels name="andere" toName="foto"><Label value="Birne"/></PolygonLabels>
      <PolygonLabels name="umriss" toName="foto"><Label value="Äpfel &amp; Co"/></PolygonLabels></View>"""
    prompt = box(GREEN, tag="kasten", label="Äpfel & Co", shared=False, to_name="foto")
    (result,) = client.ask(prompt, config, {"views": [{"rgb": UPLOAD}]})["result"]
    assert (result["from_name"], result["to_name"], result["type"]) == ("umriss", "foto", "polygonlabels")
    assert result["value"]["polygonlabels"] == ["Äpfel & Co"]
    assert iou(result, GREEN) > 0.95


@pytest.mark.parametrize(
    ("prompt", "removed", "expected"),
    [(box, "", "polygon"), (point, "", "brush"), (box, "<Polygon", "brush"), (point, "<Brush", "polygon")],
)
def test_the_kind_of_answer_follows_the_prompt_and_the_config(client, prompt, removed, expected):
    config = "".join(line for line in SHARED_LABELS.splitlines() if not (removed and removed in line))
    (result,) = shapes(client.ask(prompt(BLUE), config))
    assert result["type"] == expected
    assert iou(result, BLUE) > 0.95


def test_prompts_reach_the_provider_in_pixels(client, provider):
    client.ask(box((10, 20, 30, 60), rotation=30, image_rotation=90))
    assert provider.last_call[1].box == Box(20, 20, 40, 40, 30)
    client.ask(point(RED) + point(GREEN, "point2", positive=False))
    assert provider.last_call[1].clicks == (Click(40, 40), Click(100, 60, positive=False))


def test_several_boxes_get_stable_distinct_ids(client):
    prompts = [box(RED, "a"), box(GREEN, "b"), box(BLUE, "c")]
    found = shapes(client.ask([result for prompt in prompts for result in prompt]))
    assert all(iou(result, truth) > 0.95 for result, truth in zip(found, [RED, GREEN, BLUE], strict=True))
    assert len({result["id"] for result in found} | {"a", "b", "c"}) == 6
    (moved,) = shapes(client.ask([*prompts[0], *box(RED, "b"), *prompts[2]]))[1:2]
    assert moved["id"] == found[1]["id"]


def test_a_brush_keeps_a_hole(client, uploads):
    ring, hole = (10, 10, 90, 90), (60, 30, 80, 70)
    uploads.files[UPLOAD] = encoded(picture(objects=[ring, hole]))
    (result,) = shapes(client.ask(point(ring)))
    assert np.array_equal(brush_pixels(result), mask_of(ring) & ~mask_of(hole))


def test_prompts_on_different_pictures_of_a_list_stay_apart(client, uploads):
    uploads.files["/data/upload/1/second.png"] = encoded(picture((120, 160), [GREEN]))
    config = SHARED_LABELS.replace('value="$image"', 'valueList="$images"')
    prompts = point(RED, item_index=0) + point(GREEN, "point2", item_index=1, size=(120, 160))
    first, second = shapes(client.ask(prompts, config, {"images": [UPLOAD, "/data/upload/1/second.png"]}))
    assert (first["item_index"], second["item_index"], second["original_height"]) == (0, 1, 160)
    assert iou(first, RED) == iou(second, GREEN) == 1


@pytest.mark.parametrize("prompts", [[], point(RED, positive=False), region("x", "choices", "mood", {}, label=None)])
def test_nothing_to_find_is_an_empty_result(client, prompts):
    assert shapes(client.ask(prompts)) == []


def test_options_come_from_the_output_tag(new_client, provider):
    names = []
    client = new_client(lambda name, weights: names.append(name) or provider)
    client.ask(box(RED), with_options(detail="2.5", provider="polygon-rnn", path="for another backend"))
    assert (names, provider.last_call[2].detail) == (["polygon-rnn"], 2.5)


@pytest.mark.parametrize(
    ("prompt", "config", "message"),
    [
        (box(RED, label="Tree"), None, "has no label 'Tree'"),
        (box(RED, label="Tree", shared=False), PER_SHAPE, "'polygon' has no label 'Tree'"),
        (box(RED, size=(100, 200)), None, "200 x 100 here but 100 x 200 in the browser"),
        (box(RED), with_options(detail="lots"), "option on the tag 'polygon' at detail"),
        (box(RED), with_options(detail="99"), "detail must be from"),
        (box(RED), '<View><Image name="image" value="$image"/></View>', "no Polygon or Brush tag"),
        (box(RED), SHARED_LABELS.replace("$image", "$photo"), "no picture"),
    ],
)
def test_what_would_make_a_wrong_region_is_reported(client, prompt, config, message):
    entry = client.ask(prompt, config)
    assert message in entry["error"]
    assert entry["result"] == []


def test_an_unknown_provider_is_reported(new_client):
    assert "Unknown provider 'sam9'" in new_client(polysnap.load).ask(box(RED), with_options(provider="sam9"))["error"]


def test_labels_that_come_with_the_task_are_accepted(client):
    config = SHARED_LABELS.replace('<Labels name="label"', '<Labels name="label" value="$classes"')
    assert client.ask(box(RED, label="Tree"), config)["result"][1]["value"]["labels"] == ["Tree"]


def test_other_regions_of_a_crowded_task_are_neither_decoded_nor_logged(client, monkeypatch, caplog):
    monkeypatch.delattr(rle, "decode")
    crowd = [region(f"mask{n}", "brush", "brush", {"format": "rle", "rle": [251] * 999})[0] for n in range(100)]
    with caplog.at_level("INFO", "polysnap"):
        (result,) = shapes(client.ask(point(RED), draft=crowd))
    assert iou(result, RED) == 1
    (line,) = caplog.messages
    assert len(line) < 200


def test_a_fault_in_the_model_shows_no_traceback(client, provider):
    provider.polygons = lambda *_: {}["secret"]
    reply = client.http.post("/predict", json=predict_body(box(RED)))
    assert reply.json == {"results": [{"result": [], "error": "The backend failed. Its log has the cause."}]}
