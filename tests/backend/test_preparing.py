"""`prepare`. Events, not clocks, decide what happens first."""

from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from functools import partial

import numpy as np
import pytest

from ls_backend.server import preparations
from polysnap import Box, Click, Polygon
from polysnap.abandoning import check_wanted
from polysnap.cache import BoundedCache
from support.configs import ROW_FOR_EACH_TOOL
from support.hold import Hold, wait_until
from support.wire import BLUE, GREEN, RED, UPLOAD, box, iou, outline, point, shapes

PICTURE = {"to_name": "image"}


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(preparations, "PATIENCE_SECONDS", 120)
    with ThreadPoolExecutor(4) as threads:
        yield threads


@pytest.fixture
def hold(pool):
    with Hold() as held:
        yield held


def test_a_prepared_picture_is_not_fetched_again(client, uploads, provider):
    assert shapes(client.ask([], prepare={"to_name": "image", "item_index": 0})) == []
    assert ([path for path, _ in uploads.seen], provider.last_call) == ([UPLOAD], None)
    assert iou(client.ask(box(RED))["result"][0], RED) > 0.9
    assert len(uploads.seen) == 1


def test_a_picture_that_no_output_tag_is_for_is_not_prepared(client, uploads):
    assert shapes(client.ask([], prepare={"to_name": "depth-preview"})) == []
    assert uploads.seen == []


def test_a_prompt_is_rehearsed_with_no_label_and_no_answer(client, provider):
    assert shapes(client.ask(box(RED, label=None), ROW_FOR_EACH_TOOL, prepare=PICTURE)) == []
    assert provider.last_call[1].box == Box(20, 20, 40, 40)
    client.ask(point(RED), prepare=PICTURE, refine={"region_id": "outline", "result": outline(GREEN)})
    assert provider.last_call[1].clicks == (Click(40, 40),)
    assert provider.last_call[1].previous.points[0].tolist() == [80, 30]


@pytest.mark.parametrize(
    ("origin", "expected"), [(None, (0, (40, 40))), ([30, 60], (2, (40, 40))), ([25, 50], (2, (50, 50)))]
)
def test_a_drag_is_rehearsed_as_it_stands_or_else_made_up(client, provider, origin, expected):
    edit = origin and {"region_id": "outline", "index": 2, "from": origin}
    assert shapes(client.ask(outline(RED), prepare=PICTURE, vertex_edit=edit)) == []
    assert (provider.last_call[1].index, provider.last_call[1].origin) == expected


def test_stale_preparations_are_dropped_and_the_answer_waits_for_none(client, provider, pool, hold):
    rehearsed = []
    provider.mask = lambda *arguments: hold(rehearsed.append(arguments[1].box))
    provider.polygons = lambda *_: [Polygon([[0, 0], [9, 0], [0, 9]])]
    running = pool.submit(client.ask, box(RED), prepare=PICTURE)
    hold.wait_for_call()
    later = [pool.submit(client.ask, box(bounds), prepare=PICTURE) for bounds in (GREEN, BLUE)]
    assert shapes(next(as_completed(later)).result()) == []
    assert shapes(client.ask(box(BLUE)))
    assert [shapes(each.result()) for each in later] == [[], []]
    assert not running.done() and rehearsed == [Box(20, 20, 40, 40)]


@pytest.mark.parametrize(("is_awaited", "makers"), [(False, ["answer"]), (True, ["preparation"])])
def test_a_running_preparation_stops_unless_the_answer_waits_for_its_crop(pool, hold, monkeypatch, is_awaited, makers):
    monkeypatch.setattr(preparations, "GRACE_SECONDS", 0)
    turns, crops, made = preparations.Preparations(), BoundedCache(1, lambda _: 1), []

    def encode():
        hold()
        check_wanted()
        made.append("preparation")

    with turns.announced("task") as run:
        running = pool.submit(run, partial(crops.get, "crop", encode))
        hold.wait_for_call()
        turns.drop("task")
        answer = pool.submit(crops.get, "crop" if is_awaited else "other", partial(made.append, "answer"))
        wait_until(lambda: crops._waiters or answer.done())
        hold.release()
        assert (running.result(), answer.result(), made) == (None, None, makers)


def test_none_starts_while_an_answer_is_being_computed(client, provider, pool, hold, monkeypatch):
    monkeypatch.setattr(preparations, "PATIENCE_SECONDS", 0)
    provider.polygons = hold
    pool.submit(client.ask, box(RED))
    hold.wait_for_call()
    assert shapes(client.ask(box(GREEN), prepare=PICTURE)) == []
    assert provider.last_call is None


def test_a_preview_is_the_outline_that_the_request_then_gets(client):
    edit = {"vertex_edit": {"region_id": "outline", "index": 2, "from": [25, 50], "pinned": [2]}}
    for results, context in [(box(RED), {}), (outline(RED), edit)]:
        entry = client.ask(results, prepare=PICTURE, preview=True, **context)
        assert entry["result"] == []
        np.testing.assert_allclose(entry["preview"], shapes(client.ask(results, **context))[0]["value"]["points"])


def test_a_masks_preview_is_its_outline_and_needs_no_label(client, provider):
    config = ROW_FOR_EACH_TOOL.replace("PolygonLabels", "EllipseLabels")
    entry = client.ask(box(RED, label=None), config, prepare=PICTURE, preview=True)
    assert iou({"value": {"points": entry["preview"]}}, RED) > 0.95
    provider.mask = lambda *_: None
    assert client.ask(box(RED), config, prepare=PICTURE, preview=True)["preview"] == []


def test_annotators_take_turns(pool, hold):
    turns, order = preparations.Preparations(), []

    def ask(annotator, work):
        with turns.announced(annotator) as run:
            run(work)

    pool.submit(ask, "first", hold)
    hold.wait_for_call()
    asked = []
    for annotator in range(3):
        asked.append(pool.submit(ask, annotator, partial(order.append, annotator)))
        wait_until(lambda: len(turns._waiting) == len(asked))
    hold.release()
    wait(asked)
    assert order == [0, 1, 2]
