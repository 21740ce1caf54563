"""`polysnap prelabel --project`, and Retrieve Predictions in the server, on a real Label Studio."""

import time

import pytest

from ls_backend import limits
from ls_backend.model_store import ProjectInfo
from ls_backend.prelabel.project import PREDICTIONS
from support.configs import SHARED_LABELS
from support.crowds import SIZE
from support.prelabelling import BoxProvider, crowd_task, discs_found, prelabel, submit, use_box_provider
from support.wire import UPLOAD, batch_body, brush_pixels, data_uri

LIST_OF_MASKS = """<View><Image name="image" valueList="$images"/>
  <BrushLabels name="brush" toName="image"><Label value="Object"/></BrushLabels></View>"""


def test_the_command_learns_from_what_is_submitted_and_touches_no_annotation(label_studio, new_project, monkeypatch):
    use_box_provider(monkeypatch)
    api, project = label_studio.api, new_project(None, tasks=[*map(crowd_task, range(3)), {"image": ("a.png", b"?")}])
    first, second, third, broken = project.tasks

    def run(*options):
        return prelabel("--project", project.id, *options, env=label_studio.variables)

    def stored(kind):
        return [[each | {"created_ago": ""} for each in task[kind]] for task in api.tasks(project.id)]

    submit(api, first, 0, most=2)
    assert "'Object' needs 1 more" in run().stderr
    submit(api, first, 0)
    assert "not known" in run("--check-only").stdout and not any(stored("predictions"))

    before, outcome = stored("annotations"), run()
    assert outcome.exit_code == 1 and f"task {broken}: Cannot load the image" in outcome.stderr
    none, _, (prediction,), also_none = stored("predictions")
    assert not none and not also_none and stored("annotations") == before
    assert discs_found(prediction["result"], 2) >= 5 and 0 < prediction["score"] < 1
    assert api.project(project.id)["model_version"] == PREDICTIONS.version
    assert "in 0 tasks. Done before: 2. Submitted already: 1." in run().stdout

    submit(api, second, 1)
    again = run().stdout
    assert again.startswith("On 2 held-out pictures") and "in 1 tasks" in again
    (newer,) = api.task(project.id, third)["predictions"]
    assert newer["id"] == prediction["id"] and newer["result"] != prediction["result"]


def test_each_picture_of_a_list_gets_masks_where_there_is_no_polygon_tag(label_studio, new_project, monkeypatch):
    use_box_provider(monkeypatch)
    api, project = label_studio.api, new_project(None, LIST_OF_MASKS, [])
    images = [data_uri(crowd_task(seed)["image"][1]) for seed in range(3)]
    done, waiting = api.add_task(project.id, {"images": images[:1]}), api.add_task(project.id, {"images": images[1:]})
    submit(api, done, 0, shared=False, item_index=0)
    assert prelabel("--project", project.id, env=label_studio.variables).exit_code == 0
    (prediction,) = api.task(project.id, waiting)["predictions"]
    assert {(x["type"], x["item_index"]) for x in prediction["result"]} == {("brushlabels", 0), ("brushlabels", 1)}
    assert all(brush_pixels(each).shape == SIZE[::-1] for each in prediction["result"])


def test_what_is_not_ready_for_the_reply_is_stored_later_and_only_once(
    label_studio, new_project, new_client, monkeypatch
):
    monkeypatch.setattr(limits, "RETRIEVE_SECONDS", 0)
    api, project = label_studio.api, new_project(None, tasks=[*map(crowd_task, range(4))])
    submit(api, project.tasks[0], 0)
    client = new_client(lambda *_: BoxProvider(), label_studio_url=api.url, api_key=api.token)
    key, tasks = ProjectInfo.model_validate(api.project(project.id)).key, list(api.tasks(project.id))
    for selected in (tasks[:3], tasks[1:]):
        body = {"tasks": selected, "project": key, "label_config": SHARED_LABELS}
        assert client.http.post("/predict", json=body).json["results"] == [[], [], []]
    deadline = time.monotonic() + 120
    while not api.task(project.id, project.tasks[3])["predictions"] and time.monotonic() < deadline:
        time.sleep(0.3)
    assert [len(task["predictions"]) for task in api.tasks(project.id)] == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("settings", "cause"), [({"label_studio_url": ""}, "LABEL_STUDIO_URL"), ({"only_provider": "fcm-eccl"}, "encoders")]
)
def test_a_backend_that_cannot_prelabel_says_why_and_stores_nothing(new_client, settings, cause):
    reply = new_client(**settings).http.post("/predict", json=batch_body(SHARED_LABELS, [{"image": UPLOAD}] * 2))
    first, second = reply.json["results"]
    assert cause in first["error"] and "result" not in first and second == []
