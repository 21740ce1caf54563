import json
import re
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
import requests
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from ls_backend.convert.tasks import VERSION, boxes_in, source_of
from ls_backend.protocol.config import parse_config
from ls_backend.protocol.pending import PendingObject
from polysnap.datasets import read_coco
from support.configs import SHARED_LABELS
from support.converting import convert, loose, use_fake_provider
from support.wire import BLUE, GREEN, RED, box, data_uri, encoded, iou, mask_of, picture, point, polygon

BOXES_ONLY = """<View>
  <Image name="image" value="$image"/>
  <RectangleLabels name="box" toName="image"><Label value="Object"/></RectangleLabels>
  <Choices name="state" toName="image" perRegion="true"><Choice value="worn"/></Choices>
  <Choices name="light" toName="image"><Choice value="day"/></Choices>
</View>"""
KINDS, LABEL = ("RectangleLabels", "VectorLabels"), '<Label value="Object"/>'
PHOTO = {"image": ("a.png", encoded(picture()))}


@pytest.fixture(autouse=True)
def fake(monkeypatch):
    use_fake_provider(monkeypatch)


def test_a_project_of_boxes(label_studio, new_project):
    api, project = label_studio.api, new_project(None, BOXES_ONLY, [PHOTO, {"image": ("b.png", b"broken")}, PHOTO])
    (red,), (green,) = box(loose(RED), "red", shared=False), box(loose(GREEN), "green", shared=False)
    worn = red | {"from_name": "state", "type": "choices", "value": red["value"] | {"choices": ["worn"]}}
    rest = [
        {"id": "day", "from_name": "light", "to_name": "image", "type": "choices", "value": {"choices": ["day"]}},
        {"type": "relation", "from_id": "red", "to_id": "green", "direction": "right"},
    ]
    turned = box(loose(RED), size=(100, 200), shared=False)
    contents = [red | {"meta": {"text": ["note"]}}, worn, green, *rest], [red], [*turned, green]
    for task, result in zip(project.tasks, contents, strict=True):
        annotation = api.call("POST", f"/api/tasks/{task}/annotations", json={"result": result})

    def run(*options):
        return convert("--project", project.id, *options, env=label_studio.variables)

    def stored(kind):
        return [api.call("GET", f"/api/tasks/{task}")[kind] for task in project.tasks]

    def annotations():
        return [[each | {"created_ago": ""} for each in own] for own in stored("annotations")]

    before = annotations()
    assert "--update-config" in run().stderr and api.project(project.id)["label_config"] == BOXES_ONLY
    first = run("--update-config")
    assert first.exit_code == 1 and f"task {project.tasks[1]}: Cannot load the image" in first.stderr
    assert "drawn on 100 x 200" in first.stderr and "Outlined: 3 " in first.stdout
    (whole,), (failed,), (partial,) = stored("predictions")
    assert failed["score"] == 0 and [each["type"] for each in failed["result"]] == ["rectanglelabels"]
    outline, state, other, *others = whole["result"]
    assert (outline["id"], outline["meta"], other["id"], others) == ("red", {"text": ["note"]}, "green", rest)
    assert iou(outline, RED) > 0.95 and iou(other, GREEN) > 0.95 and outline["value"]["polygonlabels"] == ["Object"]
    assert (state["id"], state["value"]["choices"], iou(state, RED) > 0.95) == ("red", ["worn"], True)
    assert (whole["score"], outline["score"], partial["score"]) == (0.9, 0.9, 0)
    assert [each["type"] for each in partial["result"]] == ["rectanglelabels", "polygonlabels"]
    assert api.project(project.id)["model_version"] == VERSION
    again = run()
    assert "Outlined: 0 " in again.stdout and "Skipped: 2" in again.stdout and annotations() == before

    api.call("PATCH", f"/api/annotations/{annotation['id']}", json={"result": box(loose(BLUE), shared=False)})
    assert "Outlined: 1 " in run().stdout
    (same,), _, (changed,) = stored("predictions")
    assert (same["updated_at"], changed["id"]) == (whole["updated_at"], partial["id"])
    assert iou(changed["result"][0], BLUE) > 0.95


def test_imported_boxes_through_a_url(label_studio, new_project, fake_backend):
    api, project = label_studio.api, new_project(fake_backend, tasks=[PHOTO])
    boxes = box(loose(RED), label="Person", original_width=None, original_height=None)
    api.call("POST", "/api/predictions/", json={"task": project.tasks[0], "result": boxes, "model_version": "detector"})
    run = convert("--project", project.id, "--url", fake_backend, "--no-select", env=label_studio.variables)
    assert run.exit_code == 0, run.stderr
    stored = {each["model_version"]: each for each in api.call("GET", f"/api/tasks/{project.tasks[0]}")["predictions"]}
    outline, labels = stored[VERSION]["result"]
    assert iou(outline, RED) > 0.95 and labels["value"]["labels"] == ["Person"]
    assert stored["detector"]["result"] == boxes and api.project(project.id)["model_version"] == "Polysnap"


def test_boxes_in_a_repeater_become_vectors_and_are_exported(label_studio, new_project, tmp_path):
    tags = [("Image", "page", 'value="$pages[{{idx}}].url"'), *((tag, tag, 'toName="page_{{idx}}"') for tag in KINDS)]
    tools = "".join(
        f'<{tag} name="{name}_{{{{idx}}}}" {rest}>{LABEL * (tag in KINDS)}</{tag}>' for tag, name, rest in tags
    )
    api, project = label_studio.api, new_project(None, f'<View><Repeater on="$pages">{tools}</Repeater></View>', [])
    pages = [{"url": data_uri(encoded(picture(objects=[each])))} for each in (RED, BLUE)]
    boxes = box(loose(BLUE), tag="RectangleLabels_1", to_name="page_1", shared=False)
    task = api.add_task(project.id, {"pages": pages})
    api.call("POST", f"/api/tasks/{task}/annotations", json={"result": boxes})
    for command in (["convert", "--workers=1"], ["accept", "--min-score=0.5"], ["export", f"--out={tmp_path}"]):
        run = CliRunner().invoke(app, [*command, f"--project={project.id}"], env=label_studio.variables)
        assert run.exit_code == 0, run.output
    (instance,) = read_coco(tmp_path)
    assert (instance.mask() != mask_of(BLUE)).sum() < 50 and np.array_equal(instance.rgb(), picture(objects=[BLUE]))


def chosen(*annotations, config=None, predictions=()):
    task = {"annotations": [{"id": i, **each} for i, each in enumerate(annotations)], "predictions": predictions}
    return [each["id"] for each in source_of(task, parse_config(config or SHARED_LABELS))[1]][::2]


def test_which_annotation_is_converted():
    old, new = {"result": box(RED, "old"), "updated_at": "1"}, {"result": box(RED, "new"), "updated_at": "2"}
    assert chosen(new, old) == ["new"]
    assert chosen(new, old | {"ground_truth": True}) == chosen(new | {"was_cancelled": True}, old) == ["old"]
    assert chosen({"result": []}, predictions=[old | {"id": 1}]) == []
    assert chosen(predictions=[old | {"id": 1}, new | {"id": 2, "model_version": VERSION}]) == ["old"]


def test_leftover_prompts_are_not_converted():
    answered = box(RED, "answered")
    answer = polygon([[0, 0], [9, 0], [9, 9]], PendingObject(boxes_in(answered)[0]).region_id)
    assert chosen({"result": [*answered, *answer, *point(RED), *box(GREEN, "open")]}) == [answer[0]["id"], "open"]
    with_real_boxes = SHARED_LABELS.replace("</View>", '<Rectangle name="real" toName="image"/></View>')
    assert chosen({"result": [*box(RED), *box(GREEN, "mine", tag="real")]}, config=with_real_boxes) == ["mine"]


def stock_export(api, project, kind):
    url = f"{api.url}/api/projects/{project}/export?exportType={kind}&download_resources=false"
    return ZipFile(BytesIO(requests.get(url, headers=api.authorization(), timeout=120).content))


def test_convert_review_and_accept_end_with_the_polygons_once(label_studio, new_project):
    api, project = label_studio.api, new_project(None, BOXES_ONLY, [PHOTO] * 5)
    reviewed, unseen, imported, changed, failed = project.tasks
    boxes = box(loose(RED), "red", shared=False) + box(loose(GREEN), "green", shared=False)

    def annotate(task, result, **rest):
        return api.call("POST", f"/api/tasks/{task}/annotations", json={"result": result, **rest})["id"]

    def accept(*options):
        arguments = ["accept", "--project", str(project.id), *options]
        return CliRunner().invoke(app, arguments, env=label_studio.variables, catch_exceptions=False)

    annotate(reviewed, boxes, ground_truth=True)
    annotate(unseen, boxes)
    api.call("POST", "/api/predictions/", json={"task": imported, "result": boxes, "model_version": "detector"})
    to_change = annotate(changed, boxes)
    annotate(failed, box(loose(RED), size=(100, 200), shared=False))
    convert("--project", project.id, "--update-config", env=label_studio.variables)
    annotate(reviewed, api.task(project.id, reviewed)["predictions"][0]["result"])
    api.call("PATCH", f"/api/annotations/{to_change}", json={"result": boxes[:1]})

    assert "Accepted: 0. Reviewed: 1. Waiting for review: 4." in accept("--min-score", "0.95").stdout
    run = accept("--min-score", "0")
    assert "Accepted: 2. Reviewed: 0. Waiting for review: 1." in run.stdout
    assert run.exit_code == 1 and f"task {changed}: Its boxes have changed" in run.stderr
    for task in (changed, failed):
        api.call("DELETE", f"/api/tasks/{task}")
    assert "Outlined: 0 " in convert("--project", project.id, env=label_studio.variables).stdout
    assert "Accepted: 0. Reviewed: 0. Waiting for review: 0." in accept("--min-score", "0").stdout

    old, new = sorted(api.task(project.id, reviewed)["annotations"], key=lambda each: each["id"])
    assert old["was_cancelled"] and old["result"] == boxes and new["ground_truth"]
    assert {each["origin"] for each in api.task(project.id, imported)["annotations"][0]["result"]} == {"prediction"}
    coco = json.loads(stock_export(api, project.id, "COCO").read("result.json"))
    assert len(coco["images"]) == 3 and [bool(each["segmentation"]) for each in coco["annotations"]] == [True] * 6
    yolo = stock_export(api, project.id, "YOLO")
    labels = [yolo.read(name).splitlines() for name in yolo.namelist() if re.match(r"labels/.*txt", name)]
    assert [[len(row.split()) > 5 for row in rows] for rows in labels] == [[True, True]] * 3
