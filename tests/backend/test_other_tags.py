"""Ellipses as prompts, vectors and bitmasks as answers, and tags inside a Repeater."""

import base64
from io import BytesIO

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from ls_backend import limits
from ls_backend.protocol import bitmask, vector
from ls_backend.protocol.wire import VectorValue
from polysnap import Mask, PolysnapError
from support.wire import GREEN, RED, UPLOAD, box, encoded, iou, mask_of, picture, point, region, shapes


def config(*tags):
    tools = "".join(f'<{tag}Labels name="{tag}" toName="image"><Label value="Object"/></{tag}Labels>' for tag in tags)
    return f'<View><Image name="image" value="$image"/>{tools}</View>'


def test_an_ellipse_acts_as_its_box(client, provider):
    value = {"x": 20, "y": 40, "radiusX": 10, "radiusY": 10, "rotation": 90}
    (result,) = shapes(client.ask(region("a", "ellipse", "Ellipse", value, shared=False), config("Ellipse", "Polygon")))
    assert provider.last_call[1].box.corners == pytest.approx(np.array([[50, 20], [50, 60], [30, 60], [30, 20]]))
    assert iou(result, RED) > 0.95


def test_a_vector_takes_an_answer_and_a_refinement(client):
    def outline(entry):
        (result,) = shapes(entry)
        assert result["type"] == "vectorlabels" and result["value"]["closed"]
        return shapely.Polygon([(vertex["x"], vertex["y"]) for vertex in result["value"]["vertices"]])

    first = client.ask(box(RED, shared=False), config("Bitmask", "Vector"))
    refine = {"region_id": first["result"][0]["id"], "result": first["result"]}
    second = client.ask(point(GREEN, shared=False), config("Vector"), refine=refine)
    assert outline(first).hausdorff_distance(shapely.box(*RED)) < 1
    assert outline(second).hausdorff_distance(shapely.box(*GREEN)) < 1


def test_a_bitmask_takes_an_answer_and_a_refinement(client, provider):
    (result,) = shapes(client.ask(box(RED, shared=False), config("Bitmask")))
    start, content = result["value"]["imageDataURL"].split(",")
    rgba = np.asarray(Image.open(BytesIO(base64.b64decode(content))))
    assert (result["type"], start) == ("bitmasklabels", "data:image/png;base64")
    assert np.array_equal(rgba[..., 3], mask_of(RED) * 255) and not rgba[..., :3].any()
    client.ask(point(GREEN, shared=False), config("Bitmask"), refine={"region_id": result["id"], "result": [result]})
    assert np.array_equal(provider.last_call[1].previous.in_frame(200, 100), mask_of(RED))


def test_a_polygon_tag_comes_before_them_and_a_skeleton_is_no_outline(client):
    assert shapes(client.ask(point(RED, shared=False), config("Bitmask", "Polygon")))[0]["type"] == "polygonlabels"
    skeleton = config("Vector").replace('name="Vector"', 'name="Vector" skeleton="true"')
    assert "no Polygon or Brush tag" in client.ask(box(RED, shared=False), skeleton)["error"]


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2)), st.integers(0, 9), st.integers(0, 9))
def test_a_bitmask_comes_back_as_it_went(pixels, left, top):
    mask = Mask(pixels, left, top)
    found = bitmask.decode(bitmask.encode(mask, (20, 16)), (20, 16))
    assert np.array_equal(found.in_frame(20, 16), mask.in_frame(20, 16)) if pixels.any() else found is None
    with pytest.raises(PolysnapError, match="this image's size"):
        bitmask.decode(bitmask.encode(mask, (20, 16)), (16, 20))


@given(st.lists(st.tuples(st.floats(0, 100), st.floats(0, 100)), min_size=3), st.randoms())
def test_a_vector_is_read_along_its_path_and_refused_if_it_branches_or_curves(points, random):
    vertices = vector.encode(points)
    assert vector.decode(VectorValue(vertices=[vertices[0], *random.sample(vertices[1:], len(points) - 1)])) == points
    for change in ({"prevPointId": "v0"}, {"isBezier": True}):
        with pytest.raises(PolysnapError, match="curves or branches"):
            vector.decode(VectorValue(vertices=[*vertices[:-1], vertices[-1] | change]))


REPEATED = """<View><Repeater on="$books" indexFlag="{{b}}"><Repeater on="$books[{{b}}].pages">
  <Image name="page_{{b}}_{{idx}}" value="$books[{{b}}].pages[{{idx}}].url"/>
  <PolygonLabels name="out_{{b}}_{{idx}}" toName="page_{{b}}_{{idx}}"><Label value="Object"/></PolygonLabels>
</Repeater></Repeater></View>"""


def test_a_prompt_in_a_repeater_is_answered_on_its_own_page(client, uploads, monkeypatch):
    uploads.files["/data/upload/1/second.png"] = encoded(picture(objects=[(5, 5, 35, 95)]))
    data = {"books": [{"pages": []}, {"pages": [{"url": UPLOAD}, {"url": "/data/upload/1/second.png"}]}]}
    prompt = box(RED, shared=False, to_name="page_1_1")
    (result,) = shapes(client.ask(prompt, REPEATED, data))
    assert (result["from_name"], result["to_name"]) == ("out_1_1", "page_1_1")
    assert iou(result, (5, 5, 35, 95)) > 0.95
    monkeypatch.setattr(limits, "CONFIG_CHARACTERS", 1000)
    assert "Repeated, the labelling config is over" in client.ask(prompt, REPEATED, data)["error"]
