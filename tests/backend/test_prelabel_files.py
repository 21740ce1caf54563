"""`polysnap prelabel` on files, and `/prelabel`. The classes are learnt for real, and a box's outline is faked."""

import json
from pathlib import Path

import numpy as np
import pytest

from ls_backend import limits
from ls_backend.bulk.report import Report
from ls_backend.prelabel.check import Tally
from ls_backend.prelabel.examples import PICTURES_A_LABEL, Labelled, chosen
from ls_backend.prelabel.files import Files
from ls_backend.prelabel.proposer import Proposer
from ls_backend.prelabel.work import Example, Outline
from polysnap import Frame, Polygon, PolysnapError
from polysnap.abandoning import Abandoned, abandoned_when
from polysnap.datasets import read_coco
from support.crowds import SIZE, crowd, matches
from support.prelabelling import prelabel, use_box_provider
from support.wire import data_uri, encoded

CATEGORIES = [{"id": 7, "name": "disc"}, {"id": 9, "name": "square"}]


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    """Photos 0 and 1 are labelled, and 2 and 3 are not."""
    use_box_provider(monkeypatch)
    (tmp_path / "photos").mkdir()
    coco = {"images": [], "annotations": [], "categories": CATEGORIES}
    for seed in range(4):
        frame, objects = crowd(seed)
        (tmp_path / f"photos/{seed}.png").write_bytes(encoded(frame.rgb))
        coco["images"].append({"id": seed, "file_name": f"{seed}.png"})
        coco["annotations"] += [
            {"image_id": seed, "category_id": category["id"], "segmentation": [each.points.ravel().tolist()]}
            for category in CATEGORIES * (seed < 2)
            for each in objects[category["name"]]
        ]
    (tmp_path / "labelled.json").write_text(json.dumps(coco))
    return tmp_path / "photos", "--examples", tmp_path / "labelled.json", "--out", tmp_path / "found.json"


def found_share(file):
    """Of the unlabelled photos' objects, with the right label."""
    instances, hits = read_coco(file), 0
    for seed in (2, 3):
        for label, wanted in crowd(seed)[1].items():
            own = [Polygon(x.rings[0]) for x in instances if (x.image.stem, x.category) == (str(seed), label)]
            hits += matches(own, wanted)
    return hits / max(20, len(instances))


def test_a_folder_is_checked_prelabelled_and_resumed(arguments, tmp_path):
    (tmp_path / "photos/broken.jpg").write_bytes(b"no picture")
    first, out = prelabel(*arguments), tmp_path / "found.json"
    assert first.exit_code == 1 and "broken.jpg" in first.stderr and "in 2 photos" in first.stdout
    assert first.stdout.startswith("On 2 held-out pictures") and "of 20 objects" in first.stdout
    written = json.loads(out.read_text())
    certainties = [each["certainty"] for each in written["images"]]
    assert found_share(out) >= 0.7 and written["categories"] == CATEGORIES and certainties == sorted(certainties)

    (tmp_path / "photos/broken.jpg").unlink()
    second = prelabel(*arguments)
    assert second.exit_code == 0 and "in 0 photos. Done before: 2." in second.stdout
    assert json.loads(out.read_text()) == written

    out.write_text("edited")
    assert "not as a run left it" in prelabel(*arguments).stderr and out.read_text() == "edited"


def test_a_replica_does_the_work_and_a_damaged_example_is_named(arguments, tmp_path, serve_fake):
    photo = tmp_path / "photos/1.png"
    photo.write_bytes(photo.read_bytes()[:2000])
    with serve_fake({}) as (url, _, log):
        run = prelabel(*arguments, "--url", url, "--threshold", 0.3, "--no-check")
    assert run.exit_code == 0 and run.stderr.count(f"Left out the example {photo}") == 1, run.stderr
    assert log.read_text().count("POST /prelabel 200") == 2
    assert {each.image.stem for each in read_coco(tmp_path / "found.json")} == {"2", "3"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda given: given[:3], "--examples and --out"),
        (lambda given: (*given, "--project", 1), "or else --project"),
        (lambda given: (given[2], *given[1:]), "is not a folder"),
        (lambda given: (*given[:4], given[2]), "is the input"),
    ],
)
def test_wrong_arguments_are_refused(arguments, change, cause):
    run = prelabel(*change(arguments))
    assert run.exit_code == 1 and cause in run.stderr


def square(label, left, score=1):
    return Outline(label=label, points=[(left, 0), (left + 10, 0), (left + 10, 10), (left, 10)], score=score)


def labelled(*labels):
    example = Example("".join(labels), type("Picture", (), {"login": None}), [square(each, 0) for each in labels])
    return Labelled(set(labels), lambda: example)


def test_too_few_examples_say_how_many_more_are_needed():
    with pytest.raises(PolysnapError, match="needs 3 outlined objects: 'a' needs 1 more, 'b' needs 2 more"):
        chosen([labelled("a", "a"), labelled("b")], Report())


def test_a_rare_label_finds_room_behind_a_common_one():
    pictures = [labelled("common")] * 2 * limits.EXAMPLES + [labelled("rare")] * 3
    names = [each.name for each in chosen(pictures, Report())]
    assert (names.count("common"), names.count("rare")) == (PICTURES_A_LABEL, 3)


def test_an_object_counts_once_and_only_with_its_label_and_half_its_area():
    tally = Tally()
    proposed = [square("a", 0), square("a", 1, 0.5), square("a", 20), square("a", 44)]  # Right, twice, label, IoU 0.43.
    tally.add([square("a", 0), square("b", 20), square("a", 40)], proposed)
    assert tally.lines()[0].endswith("precision 0.25 (1 of 4 proposals), recall 0.33 (1 of 3 objects).")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"examples": []}, "examples"),
        ({"threshold": 2}, "threshold"),
        ({"options": {"detail": 9}}, "detail must be"),
        ({"examples": [{"name": "a", "image": "data:,", "outlines": []}] * (limits.EXAMPLES + 1)}, "at most 80"),
        ({"examples": [{"name": "lost", "image": "/data/upload/1/gone.png", "outlines": []}]}, "lost: Cannot load"),
    ],
)
def test_a_request_that_no_picture_could_be_answered_with_is_refused(client, change, cause):
    image = data_uri(encoded(np.zeros((*SIZE, 3), np.uint8)))
    body = {"image": image, "examples": [{"name": "a", "image": image, "outlines": []}]}
    reply = client.http.post("/prelabel", json=body | change)
    assert reply.status_code == 400 and cause in reply.json["error"]


def test_a_photo_with_a_crowd_is_no_example(arguments):
    coco = json.loads(arguments[2].read_text())
    coco["annotations"][0]["iscrowd"] = 1
    arguments[2].write_text(json.dumps(coco))
    said = []
    files = Files.read(arguments[0], arguments[2], None, Report(said.append))
    assert [Path(each.name).name for each in files.examples] == ["1.png"] and "0.png has a crowd" in said[0]


def test_labels_past_the_limit_are_left_out(monkeypatch):
    monkeypatch.setattr(limits, "EXAMPLE_LABELS", 1)
    assert [each.name for each in chosen([labelled("a", "a", "a"), labelled("b")], Report())] == ["aaa"]


def test_learning_that_was_cut_short_goes_on(arguments):
    examples, read = Files.read(arguments[0], arguments[2], None, Report()).examples, []
    proposer = Proposer(lambda picture: read.append(picture) or Frame(crowd(int(picture.image.stem))[0].rgb))
    with pytest.raises(Abandoned), abandoned_when(lambda: len(read) == 2):
        proposer._classes(examples)
    assert proposer._classes(examples).classes.labels
    assert read == [examples[0].picture, examples[1].picture, examples[1].picture]
