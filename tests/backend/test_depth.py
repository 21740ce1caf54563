"""Depth files in tasks, and the nearest object as a prediction."""

import numpy as np
import pytest
from skimage.data import stereo_motorcycle

from ls_backend import limits
from ls_backend.protocol.ready_configs import ready_config
from polysnap import Frame
from polysnap.rgbd.depth_files import read_depth
from polysnap.rgbd.nearest import nearest_object
from support.wire import RED, UPLOAD, batch_body, box, brush_pixels, data_uri, encoded, shapes, with_options

RAMP = data_uri(encoded(np.tile(np.arange(1000, 1100, dtype=np.uint16), (50, 1))))


@pytest.mark.parametrize(
    ("options", "data", "slope"),
    [
        ({}, {"depth": RAMP}, 1),
        ({"depth": "range"}, {"range": RAMP}, 1),
        ({"depth": "$range"}, {"range": RAMP}, 1),
        ({"disparity": "true"}, {"depth": RAMP}, -1),
        ({"depth": ""}, {"depth": "not a file"}, None),
        ({}, {"depth": 12.5}, None),
        ({}, {"depth": "12.5 m"}, None),
        ({}, {"depth": "n/a"}, None),
        ({}, {"depth": ""}, None),
        ({}, {}, None),
    ],
)
def test_which_depth_reaches_the_provider(client, provider, options, data, slope):
    assert shapes(client.ask(box(RED), with_options(**options), {"image": UPLOAD, **data}))
    depth = provider.last_call[0].depth
    assert slope == (None if depth is None else np.sign(depth[99, 199] - depth[0, 0]))


def test_depth_that_does_not_fit_is_reported(client):
    square = data_uri(encoded(np.arange(100, dtype=np.uint16).reshape(10, 10)))
    assert "aspect ratio" in client.ask(box(RED), data={"image": UPLOAD, "depth": square})["error"]
    assert "Cannot load the depth file" in client.ask(box(RED), data={"image": UPLOAD, "depth": "x.png"})["error"]
    named = client.ask(box(RED), with_options(depth="range"), {"image": UPLOAD, "range": "12.5 m"})
    assert "Cannot load the depth file" in named["error"]


@pytest.fixture(scope="module")
def motorcycle():
    rgb, _, disparity = stereo_motorcycle()
    return {"image": data_uri(encoded(rgb)), "depth": data_uri(encoded(disparity, "TIFF"))}


def nearest_config(name="default"):
    tag = "<BrushLabels" if name == "default" else "<PolygonLabels"
    return ready_config(name).replace(tag, f'{tag} model_nearest="Object" model_disparity="true"')


def test_a_batch_gives_nearest_objects_and_a_bad_task_fails_alone(client, motorcycle):
    body = batch_body(nearest_config(), [{"image": "/data/upload/1/gone.png"}, motorcycle, {"image": UPLOAD}])
    body["tasks"].append("not a task")
    missing, good, no_depth, malformed = client.http.post("/predict", json=body).json["results"]
    (brush,) = good["result"]
    assert brush["value"]["brushlabels"] == ["Object"]
    rgb, _, disparity = stereo_motorcycle()
    expected = nearest_object(Frame(rgb, read_depth(encoded(disparity, "TIFF"), (741, 500), disparity=True)))
    assert np.array_equal(brush_pixels(brush), expected.in_frame(741, 500))
    assert missing == {"error": "Cannot load the image. Its server answered 404."}
    assert "needs a depth file" in no_depth["error"]
    assert malformed["error"].startswith("Bad task")


def test_preparing_a_picture_tells_why_it_has_no_nearest_object(client):
    def error(config):
        return client.ask([], config, prepare={"to_name": "image"})["error"]

    assert "needs a depth file" in error(nearest_config())
    assert "has no label 'Cup'" in error(nearest_config().replace('model_nearest="Object"', 'model_nearest="Cup"'))


def test_the_nearest_object_as_a_polygon(client, motorcycle):
    (entry,) = client.http.post("/predict", json=batch_body(nearest_config("polygons"), [motorcycle])).json["results"]
    assert {result["type"] for result in shapes(entry)} == {"polygonlabels"}


def test_a_batch_stops_before_label_studio_would_discard_it(client, motorcycle, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_SECONDS", -1)
    (entry,) = client.http.post("/predict", json=batch_body(nearest_config(), [motorcycle])).json["results"]
    assert "Retrieve predictions again" in entry["error"]


def test_a_task_opened_before_the_option_was_set_gets_its_prediction(
    label_studio, fake_backend, new_project, motorcycle
):
    api, project = label_studio.api, new_project(fake_backend, tasks=[])
    task = api.add_task(project.id, motorcycle)
    assert api.call("GET", f"/api/tasks/{task}")["predictions"] == []
    api.call("PATCH", f"/api/projects/{project.id}", json={"label_config": nearest_config()})
    (prediction,) = api.call("GET", f"/api/tasks/{task}")["predictions"]
    assert [result["type"] for result in prediction["result"]] == ["brushlabels"]
