import json
import re
from pathlib import Path

import numpy as np
import pytest
from lxml import html
from PIL import Image
from pycocotools import mask as coco_masks
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from polysnap import Mask, Polygon, PolysnapError
from polysnap.datasets import Instance
from polysnap.datasets.instance import rings_to_rle
from polysnap.evaluation import Result, drags_to_goal, evaluate, sample, summarise
from polysnap.evaluation.clicks import click_ious
from support.fake_provider import FakeProvider
from support.shapes import circle, disc, painted

SQUARE = np.array([[100, 50], [300, 50], [300, 250], [100, 250]], float)
CELL = 200 * 1.15 / 28
MARKUP = "<script>alert(1)</script>[/b]:smile:"


class Unhelpful:
    """Answers every box with the same ring, and leaves each drag as it was made."""

    def __init__(self, ring):
        self.ring, self.drags = ring, []

    def polygons(self, frame, prompt):
        return [] if self.ring is None else [Polygon(self.ring)]

    def repair(self, frame, drag):
        self.drags.append(drag)
        return Polygon(drag.points)


@pytest.fixture
def drawn(tmp_path):
    def draw(*rings):
        instance = Instance(tmp_path / "scene.png", rings_to_rle(rings, (400, 300)), "thing", rings)
        Image.fromarray(painted(instance.mask()).rgb).save(instance.image)
        return instance

    return draw


def measure(instance, provider, *measurements):
    (result,) = evaluate([instance], provider, measurements)
    return result


def test_the_baselines_on_a_disc(drawn):
    ious = measure(drawn(circle(200, 150, 80, 60)), FakeProvider(), "iou", "grabcut").ious
    # A square of side 1.6 and the unit disc share the disc less four caps.
    shared = np.pi - 4 * (np.arccos(0.8) - 0.8 * 0.6)
    assert ious["square_box"] == pytest.approx(shared / (np.pi + 1.6**2 - shared), abs=0.01)
    assert ious["grabcut"] > 0.97 and ious["model"] > 0.97


def test_grabcut_with_no_background_gives_the_box(drawn):
    whole = np.array([[0, 0], [400, 0], [400, 300], [0, 300]], float)
    assert measure(drawn(whole), FakeProvider(), "grabcut").ious == {"grabcut": 1}


@pytest.mark.parametrize(("start", "drags"), [(SQUARE, 0), (SQUARE[:3], 1), (None, 20)])
def test_drags_are_counted_to_the_goal(drawn, start, drags):
    assert drags_to_goal([drawn(SQUARE)], Unhelpful(start)) == [drags]


def test_a_drag_is_sent_as_the_editor_would_send_it(drawn):
    provider = Unhelpful(SQUARE[:3])
    measure(drawn(SQUARE), provider, "drags")
    first = provider.drags[0]
    assert first.points[first.index] == pytest.approx((100, 250), abs=1)
    assert first.origin == pytest.approx((200, 150), abs=1)
    assert [len(drag.pinned) for drag in provider.drags] == [1, 2, 3, 4, 5]
    assert all(drag.index in drag.pinned for drag in provider.drags)


def test_an_object_in_two_parts_has_no_drag_count_and_is_corrected_part_by_part(drawn):
    result = measure(drawn(SQUARE / 4, SQUARE), Unhelpful(None), "drags", "corrections")
    assert result.drag_ious is None
    assert result.corrected.true_vertices == 8 and result.corrected.ious[1] == 1


@pytest.mark.parametrize("side", [1, -1], ids=["leak", "dent"])
def test_an_error_is_corrected_only_if_it_is_over_the_threshold(drawn, side):
    faulty = np.insert(SQUARE, 1, (200, 50 - side * 3 * CELL), axis=0)
    corrected = measure(drawn(SQUARE), Unhelpful(faulty), "corrections").corrected
    assert corrected.counts == {1: 1, 2: 1, 3: 0, 4: 0}
    assert corrected.ious[4] == corrected.unaided_iou < 0.95 and corrected.ious[2] > 0.99


def test_a_model_with_the_papers_protocol_is_asked_for_it(drawn):
    class Correctable(Unhelpful):
        def corrected(self, frame, box, truth_ring, threshold):
            return Polygon(truth_ring), 5 - threshold

    summary = summarise([measure(drawn(SQUARE), Correctable(SQUARE[:3]), "corrections", "clicks")])
    assert "clicks" not in summary
    table = summary["corrections"]["all"]
    assert table["unaided_iou"] == pytest.approx(0.5, abs=0.01)
    rows = [(row["corrections"], row["iou"], row["speed_up"]) for row in table["thresholds"]]
    assert rows == [(4, 1, 1), (3, 1, 4 / 3), (2, 1, 2), (1, 1, 4)]


def test_clicks_go_to_the_deepest_error():
    truth, leak, asked = disc(100.5, 150.5, 60), disc(300.5, 100.5, 40), []

    def answer(prompt):
        asked[:] = [(click.x, click.y, click.positive) for click in prompt.clicks]
        return Mask(truth | leak if len(asked) == 1 else truth)

    assert click_ious(answer, truth) == pytest.approx([0, 36 / 52, 1, 1], abs=0.01)
    assert asked == [(100.5, 150.5, True), (300.5, 100.5, False)]
    assert click_ious(lambda prompt: None, truth) == [0] * 11


def block(category, side):
    return Instance(Path("a.png"), rings_to_rle([(SQUARE - SQUARE[0]) * side / 200], (400, 300)), category)


def test_tables_average_by_class_and_size():
    results = [
        Result(block(name, side), (0, 0, side, 5), {"model": iou}, drag_ious=drags)
        for name, side, iou, drags in [
            ("car", 27, 0.2, [0.5, 0.95, 0.8, 0.8, 0.8, 0.8]),
            ("car", 28, 0.4, [0.1] * 21),
            ("bus", 55, 0.9, None),
        ]
    ]
    summary = summarise(results)
    assert summary["iou"]["all"]["model"] == pytest.approx(0.5)
    assert summary["iou"]["mean_of_classes"]["model"] == pytest.approx(0.6)
    assert [(row["from"], row["model"]) for row in summary["iou"]["by_size"]] == [(0, 0.2), (28, 0.65)]
    assert summary["drags"]["to_goal"] == 10.5 and summary["drags"]["at_goal_after"] == [0] + [0.5] * 20
    assert "clicks" not in summary


def test_a_sample_is_seeded_and_filtered():
    instances = [block(name, side) for name in ("car", "bus") for side in range(10, 40)]
    assert {each.area for each in sample(instances, categories=["car"])} == {side**2 for side in range(20, 40)}
    assert sample(instances, 5) == sample(instances, 5) != sample(instances, 5, seed=1)
    with pytest.raises(PolysnapError, match="The classes are: bus, car"):
        sample(instances, categories=["Car"])
    with pytest.raises(PolysnapError, match="No object covers 2000 pixels"):
        sample(instances, min_area=2000)


@pytest.fixture
def coco(tmp_path):
    left, right = disc(100, 150, 60), circle(300, 150, 30, 12)
    Image.fromarray(painted(left | disc(300, 150, 30)).rgb).save(tmp_path / "a&amp;b.png")
    rle = coco_masks.encode(np.asfortranarray(left, np.uint8))
    outlines = [{**rle, "counts": rle["counts"].decode()}, [right.ravel().tolist()]]
    content = {
        "images": [{"id": 1, "file_name": "a&amp;b.png", "depth_file_name": "gone.png"}],
        "annotations": [{"image_id": 1, "category_id": n, "segmentation": each} for n, each in enumerate(outlines)],
        "categories": [{"id": 0, "name": MARKUP}, {"id": 1, "name": "coin\x1b[2J"}],
    }
    (tmp_path / "instances.json").write_text(json.dumps(content))
    return tmp_path


def run(coco, *options):
    return CliRunner().invoke(app, ["evaluate", str(coco), f"--out={coco / 'out'}", *options])


def test_the_command_writes_every_table_and_a_page_that_stands_alone(coco):
    ran = run(coco, "--no-depth")
    assert ran.exit_code == 0, ran.output
    assert MARKUP in ran.output and "\x1b[2J" not in ran.output
    figures = json.loads((coco / "out" / "results.json").read_text())
    assert figures["format_version"] == 1 and figures["objects"] == len(figures["per_object"]) == 2
    assert figures["iou"]["by_class"][MARKUP]["model"] > 0.93
    assert figures["drags"]["to_goal"] == 0 and figures["clicks"]["to_goal"] == 1
    assert figures["corrections"]["traced_objects"] == 1 and figures["corrections"]["by_drags"]

    page = html.parse(coco / "out" / "report.html").getroot()
    assert not page.xpath("//script") and len(page.xpath("//svg")) == 4
    assert MARKUP in page.text_content() and "a&amp;b.png" in page.text_content()
    summary = page.find_class("findings")[0].text_content()
    assert f"overlaps the true one by {figures['iou']['all']['model']:.0%}" in summary and "1.0 clicks" in summary
    assert {"IoU", "GrabCut", "Speed-up"} <= {term.text for term in page.iter("dt")}
    assert [link[:15] for _, _, link, _ in page.iterlinks()] == ["data:image/jpeg"] * 2


def test_a_models_own_outlines_are_no_truth(coco):
    content = json.loads((coco / "instances.json").read_text())
    for annotation, expected in zip(content["annotations"], ("Left out 1 of 2", "A model drew all 2"), strict=True):
        annotation["polygon_score"] = 0.9
        (coco / "instances.json").write_text(json.dumps(content))
        assert expected in run(coco, "--no-depth", "--only=iou").output
    assert "Measured on 2 objects" in run(coco, "--no-depth", "--only=iou", "--include-uncorrected").output


def test_the_command_runs_only_what_is_asked(coco):
    assert run(coco, "--no-depth", "--only=grabcut", f"--category={MARKUP}").exit_code == 0
    figures = json.loads((coco / "out" / "results.json").read_text())
    assert figures["iou"]["methods"] == ["grabcut"] and list(figures["iou"]["by_class"]) == [MARKUP]
    assert not {"corrections", "drags", "clicks"} & set(figures)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--depth", r"depth file .*gone\.png"),
        ("--category=cat", "No object has the class 'cat'"),
        ("--provider=magic", "Unknown provider"),
        ("--weights={}/instances.json", r"instances\.json"),
        ("--out={}/instances.json", "Cannot write in"),
    ],
)
def test_the_command_names_what_is_wrong(coco, option, cause):
    ran = run(coco, option.format(coco))
    assert ran.exit_code == 1 and re.search(f"Error: .*{cause}", ran.output)
