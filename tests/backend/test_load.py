"""Several annotators at once. Events, not clocks, decide what happens first."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from ls_backend import limits
from ls_backend.media import array_cache, frames
from ls_backend.server import memory, nearest
from ls_backend.server.predictor import INTERACTIVE_REQUESTS
from polysnap.io.pictures import decode_picture
from support.file_server import file_server
from support.hold import Hold
from support.wire import (
    RED,
    UPLOAD,
    batch_body,
    box,
    data_uri,
    encoded,
    iou,
    picture,
    point,
    polygon,
    predict_body,
    shapes,
    with_options,
)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(INTERACTIVE_REQUESTS + 1) as threads:
        yield threads


@pytest.fixture
def hold(pool):
    with Hold() as held:
        yield held


def test_eight_annotators_get_the_answers_that_they_get_alone(new_client, uploads):
    requests = []
    for user in range(8):
        bounds, name = (10 * user + 5, 20, 10 * user + 20, 70), f"/data/upload/{user}/a.png"
        uploads.files[name] = encoded(picture(objects=[bounds]))
        config = with_options(detail=1 + user / 8).replace("Object", f"Class {user}")
        requests.append((box(bounds, label=f"Class {user}"), config, {"image": name}))
    alone = [new_client().ask(*request) for request in requests]
    shared = new_client()
    with ThreadPoolExecutor(8) as annotators:
        assert list(annotators.map(lambda request: shared.ask(*request), requests * 5)) == alone * 5
    assert len({str(shapes(entry)[0]["value"]) for entry in alone}) == 8
    assert len(uploads.seen) == 16


def test_overload_is_refused_while_health_and_setup_still_answer(client, provider, pool, hold):
    provider.mask = hold
    body = predict_body(box(RED))
    calls = [pool.submit(client.http.post, "/predict", json=body) for _ in range(INTERACTIVE_REQUESTS + 1)]
    refused = next(as_completed(calls)).result()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert client.http.get("/health").status_code == client.http.post("/setup", json={}).status_code == 200
    hold.release()
    assert sorted(call.result().status_code for call in calls) == [200] * INTERACTIVE_REQUESTS + [503]
    assert client.http.post("/predict", json=body).status_code == 200


def test_a_drag_does_not_wait_for_batches(client, pool, hold, monkeypatch):
    monkeypatch.setattr(nearest, "nearest_object", hold)
    task = {"image": UPLOAD, "depth": data_uri(encoded(picture()[..., 0]))}
    batches = [
        pool.submit(client.http.post, "/predict", json=batch_body(with_options(nearest="Object"), [task]))
        for _ in range(4)
    ]
    hold.wait_for_call()
    edit = {"region_id": "outline", "index": 0, "from": [1, 1]}
    assert client.ask(polygon([[5, 5], [50, 5], [5, 50]]), vertex_edit=edit)["pinned"] == [1]
    assert not any(batch.done() for batch in batches)


def test_a_host_that_stalls_holds_up_nobody_else(new_client, uploads, pool, hold, monkeypatch):
    def post(name):
        return client.http.post("/predict", json=predict_body(box(RED), data={"image": f"{host.url}/{name}"}))

    with file_server() as host:
        client = new_client(allowed_hosts=(host.host,))
        host.files["/cached"] = uploads.files[UPLOAD]
        cached = post("cached").json
        monkeypatch.setattr(frames, "FRESH_SECONDS", 0)
        for number in range(limits.DOWNLOADS_A_HOST):
            host.files[f"/{number}"] = hold
            pool.submit(post, number)
            hold.wait_for_call()
        assert iou(shapes(client.ask(box(RED)))[0], RED) > 0.95
        assert post("cached").json == cached
        assert post("new").status_code == 503
        hold.release()


def test_large_requests_share_one_budget_and_leave_room_for_small_ones(client, provider, pool, hold, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_MEMORY_BYTES", 300_000)
    monkeypatch.setattr(memory, "USUAL_BYTES", 100_000)
    large = predict_body(box(RED), data={"image": UPLOAD, "text": "x" * 100_000})
    provider.polygons = hold
    first = pool.submit(client.http.post, "/predict", json=large)
    hold.wait_for_call()
    assert client.http.post("/predict", json=large).status_code == 503
    assert shapes(client.ask(point(RED)))
    hold.release()
    assert first.result().status_code == client.http.post("/predict", json=large).status_code == 200


def test_the_remaining_boxes_of_a_client_that_has_gone_are_dropped(client, provider):
    asked = []
    provider.polygons = lambda *arguments: asked.append(arguments)
    gone = {"waitress.client_disconnected": lambda: bool(asked)}
    reply = client.http.post("/predict", json=predict_body(box(RED, "a") + box(RED, "b")), environ_overrides=gone)
    assert (reply.status_code, len(asked)) == (499, 1)


@pytest.mark.parametrize("has_disk", [True, False])
def test_eight_annotators_on_large_photos_decode_each_once(new_client, uploads, tmp_path, monkeypatch, has_disk):
    """As with 48 megapixels: two fit in memory."""
    size, decoded = picture().nbytes, []
    sizes = {"MEMORY_BYTES": 2.4 * size, "DISK_BYTES": 29 * size, "LARGE_BYTES": size / 3, "SMALLEST_ENTRY_BYTES": 0}
    for name, value in sizes.items():
        monkeypatch.setattr(array_cache, name, value)
    monkeypatch.setattr(frames, "decode_picture", lambda content: decoded.append(1) or decode_picture(content))
    monkeypatch.setenv("TMPDIR", str(tmp_path if has_disk else tmp_path / "absent"))
    client = new_client()
    for user in [*range(8)] * 2:
        bounds = 10 * user + 5, 20, 10 * user + 20, 70
        image = data_uri(encoded(picture(objects=[bounds])))
        assert iou(shapes(client.ask(box(bounds), data={"image": image}))[0], bounds) > 0.95
    assert (len(decoded), list(tmp_path.iterdir())) == (8 if has_disk else 16, [])


def test_the_caches_stay_within_their_bytes(new_client, uploads, monkeypatch):
    for module in (frames, array_cache):
        monkeypatch.setattr(module, "SMALLEST_ENTRY_BYTES", 0)
    monkeypatch.setattr(frames, "FILE_CACHE_BYTES", limits.MEGABYTE)
    monkeypatch.setattr(array_cache, "MEMORY_BYTES", limits.MEGABYTE)
    client, rgb = new_client(), picture()
    client.ask(box(RED))
    tracemalloc.start()
    for number in range(100):  # Twelve megabytes of files and pixels.
        rgb[0, 0] = number
        uploads.files = {f"/data/upload/1/{number}.bmp": encoded(rgb, "BMP")}
        assert shapes(client.ask(box(RED), data={"image": f"/data/upload/1/{number}.bmp"}))
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 4 * limits.MEGABYTE
