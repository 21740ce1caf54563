"""Ends a conversion: a task's polygons become its one annotation, and the boxes are set aside as skipped.

Label Studio's exports and training leave a skipped annotation out, and nothing is deleted.
"""

from collections import Counter
from enum import StrEnum

from ls_backend.bulk.report import Report
from ls_backend.convert import tasks
from ls_backend.learning.annotations import has_outlines, is_superseded, submitted
from ls_backend.protocol.config import LabelConfig, parse_config
from ls_backend.protocol.wire import Json
from ls_backend.studio.api import ApiError, LabelStudio
from ls_backend.studio.predictions import SOURCE_KEY
from polysnap import PolysnapError


class Outcome(StrEnum):
    ACCEPTED = "Accepted"
    REVIEWED = "Reviewed"
    WAITING = "Waiting for review"


def accept_project(api: LabelStudio, number: int, min_score: float | None, report: Report) -> Counter[Outcome]:
    """With no `min_score`, only the tasks that people have reviewed are finished."""
    project, outcomes = api.project(number), Counter[Outcome]()
    with report.showing(project["task_number"], "tasks", "Checking"):
        for task in api.tasks(number):
            try:
                if outcome := _finish(api, task, parse_config(project["label_config"], task["data"]), min_score):
                    outcomes[outcome] += 1
            except PolysnapError as error:
                if isinstance(error, ApiError) and error.status not in (400, 404):
                    raise
                report.skip(f"task {task['id']}", error)
            report.advance()
    return outcomes


def _finish(api: LabelStudio, task: Json, config: LabelConfig, min_score: float | None) -> Outcome | None:
    prediction, annotations = tasks.PREDICTIONS.among(task.get("predictions")), submitted(task)
    if not prediction:
        return None
    replaced = [(old, new) for old in annotations for new in annotations if is_superseded(old, new)]
    for old, new in replaced:
        _set_aside(api, old, new["id"])
    if replaced:
        return Outcome.REVIEWED
    source, results = tasks.source_of(task, config)
    others = [each for each in annotations if each is not source]
    if not source or (source not in annotations and annotations):
        return None
    if any(map(has_outlines, others)):
        raise PolysnapError("Another annotation has outlines too. Delete the one that is not wanted.")
    if min_score is None or (prediction.get("score") or 0) < min_score or tasks.boxes_in(prediction["result"]):
        return Outcome.WAITING
    if not tasks.is_made_from(prediction, results):
        raise PolysnapError("Its boxes have changed since they were converted. Run `polysnap convert` again.")
    polygons = [{key: value for key, value in each.items() if key != SOURCE_KEY} for each in prediction["result"]]
    made = api.call(
        "POST",
        f"/api/tasks/{task['id']}/annotations/",
        json={"result": polygons, "parent_prediction": prediction["id"]},
    )
    if source in annotations:  # If the run ends just before this, the next finds the task reviewed.
        _set_aside(api, source, made["id"])
    return Outcome.ACCEPTED


def _set_aside(api: LabelStudio, boxes: Json, successor: int) -> None:
    with api.sdk() as sdk:
        if boxes.get("ground_truth"):
            sdk.annotations.update(successor, ground_truth=True)
        sdk.annotations.update(boxes["id"], was_cancelled=True, ground_truth=False)
