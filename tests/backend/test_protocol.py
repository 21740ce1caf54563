"""The routes, the login, and requests that are malformed or too large."""

import copy
import json
import re
import tracemalloc
from io import BytesIO
from pathlib import Path

import pytest
import requests
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from ls_backend import limits
from ls_backend.protocol import rle
from ls_backend.protocol.ready_configs import ready_config
from ls_backend.server.app import create_app
from ls_backend.server.predictor import Predictor
from polysnap import Mask, PolysnapError
from support.fake_provider import FakeProvider
from support.wire import RED, UPLOAD, batch_body, box, brush, iou, point, polygon, predict_body, region, with_options

LOGIN = ("studio", "pässword")


def test_health_and_setup_need_no_model(new_client):
    http = new_client(load=None).http
    version = http.post("/setup", json={"project": "1.1", "schema": "<View/>"}).json["model_version"]
    assert version.startswith("polysnap-")
    assert http.get("/health").json["status"] == "UP"
    assert http.get("/versions").json == {"versions": [version]}


def test_the_example_in_the_docs(client):
    page = (Path(__file__).parents[2] / "docs" / "wire-format.md").read_text()
    body, shown = map(json.loads, re.findall(r"```json\n(.*?)```", page, re.DOTALL)[:2])
    (result,), (expected,) = (
        each["results"][0]["result"] for each in (client.http.post("/predict", json=body).json, shown)
    )
    assert iou(result, RED) > 0.95
    assert {**result, "value": None} == {**expected, "value": None}


def test_opening_a_task_fetches_nothing_and_stores_no_prediction(client, uploads):
    reply = client.http.post("/predict", json=batch_body(ready_config(), [{"image": UPLOAD}]))
    assert reply.json == {"results": [[]]} and not any(UPLOAD in str(each) for each in uploads.seen)


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/predict", predict_body(box(RED))),
        ("POST", "/setup", {}),
        ("GET", "/metrics", None),
        ("POST", "/webhook", {"action": "START_TRAINING"}),
    ],
)
def test_basic_auth(new_client, method, path, body):
    http = new_client(basic_auth=LOGIN).http
    for wrong in (None, ("studio", "password"), ("", "")):
        assert http.open(path, method=method, json=body, auth=wrong).status_code == 401
    assert http.open(path, method=method, json=body, auth=LOGIN).status_code != 401


def test_a_login_beyond_ascii_matches_as_label_studio_sends_it(new_client):
    """It uses `requests`, which encodes as Latin-1."""
    headers = requests.Request("POST", "http://localhost", auth=LOGIN).prepare().headers
    assert new_client(basic_auth=LOGIN).http.get("/versions", headers=dict(headers)).status_code == 200
    with pytest.raises(PolysnapError, match="only Latin-1"):
        new_client(basic_auth=("studio", "密码"))


@pytest.mark.parametrize("login", [None, LOGIN])
def test_a_web_page_cannot_start_training(new_client, login):
    client = new_client(basic_auth=login)
    body = json.dumps({"action": "START_TRAINING", "project": {"id": 1, "created_at": "2020-01-01T00:00:00Z"}})
    page = {"Origin": "https://elsewhere.example", "Content-Type": "text/plain"}
    assert client.http.post("/webhook", data=body, headers=page, auth=login).status_code == 403
    assert not client.settings.models.exists()


def test_with_no_login_only_addresses_and_local_names_are_answered(client, new_client):
    def status(http, host, **options):
        return http.post("/predict", json=predict_body(box(RED)), headers={"Host": host}, **options).status_code

    for local in ("127.0.0.1:9090", "[::1]:9090", "LOCALHOST.", "backend:9090", "host.docker.internal:9090"):
        assert status(client.http, local) == 200
    for foreign in ("rebound.example:9090", "localhost.rebound.example", "127.0.0.1.rebound.example."):
        assert status(client.http, foreign) == 403
    assert status(new_client(basic_auth=LOGIN).http, "ml.example", auth=LOGIN) == 200
    open_to_all = create_app(Predictor(client.settings, lambda *_: FakeProvider()), client.settings, any_host=True)
    assert status(open_to_all.test_client(), "ml.example") == 200


def test_probes_and_event_webhooks_need_no_login(new_client):
    http = new_client(basic_auth=LOGIN).http
    assert http.get("/health").json["status"] == "UP"
    assert http.post("/webhook", json={"action": "ANNOTATION_CREATED"}).json == {"status": "ok"}


def test_a_large_event_is_acknowledged_and_not_held_in_memory(client):
    event = BytesIO(b'{"action": "TASKS_CREATED", "tasks": [' + b"0," * (limits.BODY_BYTES // 4) + b"0]}")
    tracemalloc.start()
    reply = client.http.post("/webhook", input_stream=event)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert reply.json == {"status": "ok"}
    assert peak < 8 * limits.MEGABYTE


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b'{"tasks": NaN}', b"[" * 100_000, b'{"tasks": []}'])
def test_a_malformed_body_gets_a_short_400(client, body):
    reply = client.http.post("/predict", data=body, content_type="application/json")
    assert reply.status_code == 400
    assert len(reply.json["error"]) < 150


def test_a_body_over_the_limit_is_refused_unread(client):
    reply = client.http.post("/predict", data=b"{}", environ_overrides={"CONTENT_LENGTH": str(limits.BODY_BYTES + 1)})
    assert (reply.status_code, reply.json) == (413, {"error": "The request is over the limit of 64 MB."})


@pytest.mark.parametrize("item", [b"{}", b'{"a":0}', b"[]", b"[[0]]", b"0.1", b'"ab"'])
def test_a_body_that_would_fill_the_memory_is_refused_unparsed(client, monkeypatch, item):
    """At a sixty-fourth of the real limits."""
    monkeypatch.setattr(limits, "REQUEST_MEMORY_BYTES", limits.REQUEST_MEMORY_BYTES // 64)
    body = b"[" + b",".join([item] * (limits.BODY_BYTES // 64 // (len(item) + 1))) + b"]"
    tracemalloc.start()
    reply = client.http.post("/predict", data=body)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert reply.status_code == 413 and "too many values" in reply.json["error"]
    assert peak < limits.REQUEST_MEMORY_BYTES


def test_a_body_of_masks_as_large_as_the_limit_is_answered(client, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_MEMORY_BYTES", limits.REQUEST_MEMORY_BYTES // 64)
    draft = brush(RED)
    assert client.ask(box(RED), draft=draft * (limits.BODY_BYTES // 64 // len(json.dumps(draft)) * 7 // 8))["result"]


@pytest.mark.parametrize(
    ("prompts", "config", "message"),
    [
        (box(RED), "<View><Image", "not valid XML"),
        (box(RED), '<!DOCTYPE View [<!ENTITY a "b">]><View>&a;</View>', "DOCTYPE"),
        (box(RED), "<View>" + " " * limits.CONFIG_CHARACTERS + "</View>", "over the limit"),
        ([point(RED, f"p{n}", label=None)[0] for n in range(limits.PROMPTS + 1)], None, "over 200 pending prompts"),
        (box((0, 0, 1e300, 5)), None, "Bad rectangle at width"),
        (box((30, 30, 10, 10)), None, "negative width"),
    ],
    ids=range(6),
)
def test_bad_or_oversized_input_is_named(client, prompts, config, message):
    assert message in client.ask(prompts, config)["error"]


def test_one_log_line_and_the_metrics_tell_of_each_request(client, caplog):
    with caplog.at_level("INFO", "polysnap"):
        client.ask(box(RED))
        client.ask(box(RED, label="two\nlines"))
    good, bad = caplog.messages
    assert good.startswith('POST /predict 200 project="1" kind="prompt" task=7 fetch_ms=')
    assert all(f" {stage}_ms=" in good for stage in ("queue", "decode", "model", "total"))
    assert "error=" in bad and "\n" not in bad

    families = text_string_to_metric_families(client.http.get("/metrics").text)
    values = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert values["polysnap_requests_total", "/predict", "200"] == 2
    assert values["polysnap_prediction_errors_total", "prompt"] == 1
    assert values["polysnap_prediction_seconds_count", "prompt", "model"] == 1


RING = polygon([[10, 20], [30, 20], [35, 70]])
PAINT = region("paint", "brush", "brush", {"format": "rle", "rle": rle.encode(Mask([[True]]), (200, 100))})
VALID_REQUESTS = [
    predict_body(box(RED, item_index=0, image_rotation=0)),
    predict_body(point(RED), draft=box(RED), annotation=RING),
    predict_body(RING, vertex_edit={"region_id": "outline", "index": 1, "from": [3, 4], "pinned": [1]}),
    predict_body(point(RED), refine={"region_id": "outline", "result": RING}),
    predict_body(point(RED), refine={"region_id": "paint", "result": PAINT}),
    predict_body(box(RED), neighbours=RING + PAINT, hypothesis=1),
    predict_body(RING, prepare={"to_name": "image"}),
    batch_body(with_options(nearest="Object"), [{"image": UPLOAD, "depth": None}]),
]
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.sampled_from(["labels", "box"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


def slots(value):
    """Every (container, key) of a JSON value, but for the far end of long lists."""
    for key in value if isinstance(value, dict) else range(min(len(value), 3)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@settings(max_examples=1000, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_no_change_to_a_valid_request_causes_a_fault(client, caplog, data):
    body = copy.deepcopy(data.draw(st.sampled_from(VALID_REQUESTS)))
    for _ in range(data.draw(st.integers(1, 2))):
        container, key = data.draw(st.sampled_from(list(slots(body))))
        if data.draw(st.booleans()):
            container[key] = data.draw(any_json)
        else:
            del container[key]
    reply = client.http.post("/predict", data=json.dumps(body), content_type="application/json")
    assert reply.status_code in (200, 400)
    assert not [record for record in caplog.records if record.exc_info]
