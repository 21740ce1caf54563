"""Stores a project's boxes as polygon predictions. Those are also the record of progress, so no file is kept."""

from dataclasses import dataclass
from functools import partial

from ls_backend.bulk.report import Report
from ls_backend.convert import tasks
from ls_backend.convert.batches import Runner
from ls_backend.convert.item import Item
from ls_backend.convert.tasks import PREDICTIONS, Upgrade
from ls_backend.convert.work import Outline, Workers
from ls_backend.learning.sources import Project
from ls_backend.protocol.config import RINGS, parse_config
from ls_backend.protocol.wire import Json
from ls_backend.studio.api import ApiError, LabelStudio
from ls_backend.studio.predictions import stored_digest
from ls_backend.studio.tags import labelled_image, with_polygons
from polysnap import PolysnapError


@dataclass(frozen=True)
class Choices:
    provider: str | None
    detail: float | None
    update_config: bool
    select: bool
    """Whether to make the predictions those that the project shows."""


def convert_project(api: LabelStudio, project: Json, choices: Choices, workers: Workers, report: Report) -> None:
    xml = _config_with_polygons(api, project, choices.update_config, report)
    conversion = _Conversion(api, project, xml, choices, workers.model, report)
    with report.showing(project["task_number"], "tasks"):
        Runner(workers, report).run(map(conversion.item, api.tasks(project["id"])))


def _config_with_polygons(api: LabelStudio, project: Json, update: bool, report: Report) -> str:
    xml: str = project["label_config"]
    config = parse_config(xml)
    if any(tag.kind in RINGS for tag in config.outputs(labelled_image(config))):
        return xml
    problem = f"The labelling config of project {project['id']} has no Polygon or PolygonLabels tag."
    if not update:
        raise PolysnapError(f"{problem} Add one, or let --update-config add it.")
    xml = with_polygons(xml)
    api.set_config(project["id"], xml)
    report.say("Added a tag for polygons to the labelling config.")
    return xml


@dataclass(frozen=True)
class _Conversion:
    api: LabelStudio
    project: Json
    xml: str
    choices: Choices
    model: str
    report: Report

    def item(self, task: Json) -> Item:
        name, upgrades = f"task {task['id']}", []
        try:
            config = parse_config(self.xml, task["data"])
            _, results = tasks.source_of(task, config)
        except PolysnapError as error:
            self.report.skip(name, error)
            return Item(name, [])
        boxes, login = tasks.boxes_in(results), Project(self.api, self.project).login
        for box in boxes:
            try:
                upgrades.append(Upgrade.of(box, task, config, self.choices.provider, self.choices.detail, login))
            except PolysnapError as error:
                self.report.skip(tasks.box_name(box, task), error)
        digest = tasks.source_digest(results, upgrades, self.model)
        earlier = PREDICTIONS.among(task.get("predictions")) or {}
        if stored_digest(earlier) == digest:
            left = {box.id for box in tasks.boxes_in(earlier["result"])}
            for upgrade in upgrades:
                if upgrade.box.id in left:
                    self.report.skip(upgrade.target.name, "It could not be outlined before, and has not changed.")
                else:
                    self.report.resumed += 1
            self._select()
            return Item(name, [])
        if not boxes:
            return Item(name, [])
        places = {each.target.picture: each.box.place for each in upgrades}
        finished = {picture: list(tasks.polygons_in(results, place)) for picture, place in places.items()}
        finish = partial(self._finish, task["id"], results, upgrades, earlier)
        return Item(name, [each.target for each in upgrades], finish, finished)

    def _finish(
        self,
        task: int,
        results: list[Json],
        upgrades: list[Upgrade],
        earlier: Json,
        outlines: list[Outline | None],
        is_complete: bool,
    ) -> None:
        if not is_complete and tasks.is_made_from(earlier, results):
            return  # A picture that is away for a moment must not cost the polygons that these boxes have.
        polygons, scores = {}, []
        for upgrade, outline in zip(upgrades, outlines, strict=True):
            try:
                if outline:
                    polygons[upgrade.box.id] = list(upgrade.results(outline))
                    scores.append(outline.score)
            except PolysnapError as error:
                self.report.outlined -= 1
                self.report.skip(upgrade.target.name, error)
        # The worst object's score, so that sorting finds it among many good ones. A box left over is worst of all.
        score = min(scores) if len(polygons) == len(tasks.boxes_in(results)) else 0
        # With no model's name, the next run tries again.
        digest = tasks.source_digest(results, upgrades, self.model if is_complete and polygons else "")
        try:
            result = tasks.with_polygons(results, polygons, digest)
            PREDICTIONS.store(self.api, task, {"result": result, "score": score})
        except ApiError as error:
            if error.status not in (400, 404):  # Those are about this task, which may have been deleted meanwhile.
                raise
            self.report.outlined -= len(polygons)
            self.report.skip(f"task {task}", error, len(polygons))
        else:
            self._select()

    def _select(self) -> None:
        if self.choices.select and (change := PREDICTIONS.select(self.api, self.project)):
            self.report.say(change)
