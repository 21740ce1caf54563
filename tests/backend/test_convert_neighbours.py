"""Which outlines a box is told of."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from ls_backend.bulk.pictures import Picture
from ls_backend.bulk.report import Report
from ls_backend.bulk.runner import Workers
from ls_backend.convert import batches
from ls_backend.convert.item import MOST_NEIGHBOURS, Item
from ls_backend.convert.work import Outline, Target
from ls_backend.protocol.wire import RectangleValue
from polysnap import Polygon
from support.converting import coco_set, convert, converted, saved, use_fake_provider
from support.fake_provider import FakeProvider
from support.file_server import file_server

BOXES = st.lists(st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(1, 40)] * 2), max_size=40, unique=True)


def targets(boxes):
    values = (RectangleValue(x=x, y=y, width=width, height=height) for x, y, width, height in boxes)
    return [Target("", Picture("a", None), value, None) for value in values]


def told(boxes, workers=1):
    """Each box's neighbours, where every outline is its own box."""
    seen = {}

    def answer(batch):
        outlines = {}
        for place in range(len(batch.asks)):
            box = batch.prompt(place).box((100, 100))
            seen[box.x, box.y, box.width, box.height] = [ring.tolist() for ring in batch.neighbours(place, outlines)]
            outlines[place] = Outline([Polygon(box.corners)], (100, 100))
        return list(outlines.values())

    report = Report()
    with ThreadPoolExecutor(workers) as pool, report.showing(1, "images"):
        batches.Runner(Workers(pool, workers, answer, ""), report).run([Item("", targets(boxes))])
    return seen


@given(BOXES, st.integers(1, 9), st.randoms())
def test_neighbours_do_not_depend_on_workers_batches_or_the_files_order(boxes, batch, random):
    expected = told(boxes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BOXES_A_BATCH", batch)
        assert told(random.sample(boxes, len(boxes)), workers=3) == expected and len(expected) == len(boxes)
    for (_, _, width, height), rings in expected.items():
        assert len(rings) <= MOST_NEIGHBOURS and all(shapely.Polygon(ring).area >= width * height for ring in rings)


def test_only_near_boxes_count_and_not_a_double():
    large, touching, far, double = (0, 0, 30, 30), (31, 0, 20, 20), (70, 70, 10, 10), (0, 0, 30, 29)
    counts = {box: len(rings) for box, rings in told([far, touching, double, large]).items()}
    assert counts == {large: 0, double: 0, touching: 2, far: 0}


@pytest.fixture
def touching(tmp_path):
    """The arguments for a large box, a smaller one that overlaps it, a far one, and a finished polygon by the first."""
    coco = coco_set(tmp_path)
    for annotation, bbox in zip(coco["annotations"], ([58, 30, 84, 60], [10, 10, 60, 60], [160, 9, 9, 9]), strict=True):
        annotation["bbox"] = bbox
    coco["annotations"].append({"image_id": 1, "segmentation": [[130, 80, 150, 80, 140, 95]]})
    return coco, saved(coco, tmp_path)


def test_a_files_outlines_reach_the_model_and_a_resumed_run_gives_the_same(touching, tmp_path, monkeypatch):
    (coco, arguments), seen, polygons = touching, {}, FakeProvider.polygons

    def recording(self, frame, prompt, options):
        seen[round(prompt.box.x)] = [each.points.round(3).ravel().tolist() for each in prompt.neighbours]
        return polygons(self, frame, prompt, options)

    use_fake_provider(monkeypatch)
    monkeypatch.setattr(FakeProvider, "polygons", recording)
    assert convert(*arguments).exit_code == 0
    large, _, _, finished = (each["segmentation"] for each in converted(tmp_path)["annotations"])
    assert seen == {58: finished, 10: large, 160: []}

    for moved, redone in ((1, {11: large}), (0, {59: finished, 11: large})):
        seen.clear()
        coco["annotations"][moved]["bbox"][0] += 1
        convert(*saved(coco, tmp_path))
        assert seen == redone


def test_neighbours_are_sent_to_a_url(touching):
    contexts, answer = [], {"id": "a", "type": "polygon", "from_name": "polygon", "to_name": "image", "score": 0.5}
    answer |= {"original_width": 200, "original_height": 100, "value": {"points": [[40, 30], [60, 30], [50, 90]]}}

    def predict(handler):
        contexts.append(json.loads(handler.body)["params"]["context"])
        handler.reply(200, json.dumps({"results": [{"result": [answer]}]}).encode())

    with file_server() as server:
        server.files |= {"/setup": b'{"model_version": "1"}', "/predict": predict}
        assert convert(*touching[1], "--url", server.url).exit_code == 0
    sent = [[np.round(each["value"]["points"], 6).tolist() for each in one["neighbours"]] for one in contexts]
    assert sent == [[[[65, 80], [75, 80], [70, 95]]], [answer["value"]["points"]], []]
