import pytest

from ls_backend.convert.tasks import VERSION, boxes_in, results_with_boxes
from ls_backend.protocol.config import parse_config
from ls_backend.protocol.pending import PendingObject
from ls_backend.protocol.ready_configs import ready_config
from support.converting import convert, loose, use_fake_provider
from support.wire import BLUE, GREEN, RED, box, encoded, iou, picture, point, polygon

BOXES_ONLY = """<View>
  <Image name="image" value="$image"/>
  <RectangleLabels name="box" toName="image"><Label value="Object"/></RectangleLabels>
  <Choices name="state" toName="image" perRegion="true"><Choice value="worn"/></Choices>
  <Choices name="light" toName="image"><Choice value="day"/></Choices>
</View>"""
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
    (whole,), (), (partial,) = stored("predictions")
    outline, state, other, *others = whole["result"]
    assert (outline["id"], outline["meta"], other["id"], others) == ("red", {"text": ["note"]}, "green", rest)
    assert iou(outline, RED) > 0.95 and iou(other, GREEN) > 0.95 and outline["value"]["polygonlabels"] == ["Object"]
    assert (state["id"], state["value"]["choices"], iou(state, RED) > 0.95) == ("red", ["worn"], True)
    assert (whole["score"], outline["score"], partial["score"]) == (0.9, 0.9, 0)
    assert [each["type"] for each in partial["result"]] == ["rectanglelabels", "polygonlabels"]
    assert api.project(project.id)["model_version"] == VERSION
    assert "Outlined: 0 " in run().stdout and annotations() == before

    api.call("PATCH", f"/api/annotations/{annotation['id']}", json={"result": box(loose(BLUE), shared=False)})
    assert "Outlined: 1 " in run().stdout
    (same,), (), (changed,) = stored("predictions")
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


def chosen(*annotations, config=None, predictions=()):
    task = {"annotations": [{"id": i, **each} for i, each in enumerate(annotations)], "predictions": predictions}
    return [each["id"] for each in results_with_boxes(task, parse_config(config or ready_config()))][::2]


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
    with_real_boxes = ready_config().replace("</View>", '<Rectangle name="real" toName="image"/></View>')
    assert chosen({"result": [*box(RED), *box(GREEN, "mine", tag="real")]}, config=with_real_boxes) == ["mine"]
