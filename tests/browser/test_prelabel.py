"""Retrieve Predictions from the Data Manager's menu, with the real weights."""

import time

from ls_backend.prelabel.project import PREDICTIONS
from ls_backend.studio.backends import backends_of
from support.prelabelling import crowd_task, discs_found, submit


def test_nothing_is_filled_in_until_an_admin_asks_and_then_the_least_certain_comes_first(
    label_studio, backend, new_project, editor
):
    api, page = label_studio.api, editor.page
    project = new_project(backend, tasks=[*map(crowd_task, range(3))])

    def retrieve():
        page.goto(f"{label_studio.url}/projects/{project.id}/data")
        page.get_by_label("Select all rows").check(force=True)
        page.get_by_text("3 Tasks", exact=True).click()
        page.get_by_text("Retrieve Predictions").click()
        with page.expect_response("**/api/dm/actions?id=retrieve*", timeout=100_000):
            page.get_by_role("button", name="Confirm").click()

    retrieve()
    (ours,) = backends_of(api, project.id)
    assert "needs 3 outlined objects" in str(api.call("POST", f"/api/ml/{ours.id}/predict/test?random=true"))

    submit(api, project.tasks[0], 0)
    editor.open(project, project.tasks[1])
    assert not editor.results() and not any(task["predictions"] for task in api.tasks(project.id))

    retrieve()
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and not (
        api.project(project.id)["model_version"] == PREDICTIONS.version
        and api.task(project.id, project.tasks[2])["predictions"]
    ):
        time.sleep(0.3)
    none, (first,), (second,) = (task["predictions"] for task in api.tasks(project.id))
    assert not none

    with api.sdk() as sdk:
        sdk.projects.update(project.id, sampling="Uncertainty sampling")
    page.goto(f"{label_studio.url}/projects/{project.id}/data")
    page.get_by_role("button", name="Label All Tasks").click()
    editor.wait_until_ready()
    least_certain = min(first, second, key=lambda each: each["score"])["task"]
    assert page.evaluate("Htx.task.id") == least_certain
    assert discs_found(editor.results(), project.tasks.index(least_certain)) >= 5
