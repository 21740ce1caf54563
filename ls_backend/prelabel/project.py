"""Stores proposals as a project's predictions. Those are also the record of progress, so no file is kept."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from ls_backend.learning.annotations import submitted
from ls_backend.prelabel.running import Item, Runner
from ls_backend.prelabel.tasks import Tasks, results_of
from ls_backend.prelabel.work import Found, digest_of
from ls_backend.protocol.regions import Place
from ls_backend.protocol.wire import Json
from ls_backend.studio.api import ApiError
from ls_backend.studio.predictions import Predictions, stored_digest, with_digest
from polysnap import PolysnapError

PREDICTIONS = Predictions("polysnap-prelabel")


@dataclass(frozen=True)
class Prelabelling:
    tasks: Tasks
    runner: Runner
    select: bool
    """Whether to make the predictions those that the project shows."""
    offer: Callable[[int, Json], bool] = lambda task, prediction: False
    """Is offered each task's first prediction, and says whether it sees to the storing."""

    def run(self, tasks: Iterable[Json], total: int) -> None:
        with self.runner.report.showing(total, "tasks", "Pre-labelling those that are open among"):
            self.runner.run(self._items(tasks))

    def show(self) -> None:
        project = self.tasks.project
        if self.select and (change := PREDICTIONS.select(project.studio, project.details)):
            self.runner.report.say(change)

    def _items(self, tasks: Iterable[Json]) -> Iterator[Item]:
        """Tasks with no prediction come first. Every submission outdates the others, and a run must still get on."""
        project, outdated = self.tasks.project, list[int]()
        for task in tasks:
            if (item := self._item(task)) and PREDICTIONS.among(task.get("predictions")):
                outdated.append(task["id"])
            elif item:
                yield item
        for number in outdated:
            if (again := project.studio.task(project.details["id"], number)) and (item := self._item(again)):
                yield item

    def _item(self, task: Json) -> Item | None:
        report, name = self.runner.report, f"task {task['id']}"
        if submitted(task):
            report.kept += 1
        else:
            try:
                asks = self.tasks.asks(task)
            except PolysnapError as error:
                report.skip(name, error)
            else:
                digest = digest_of([each.digest for each in asks.values()], self.runner.workers.model)
                if stored_digest(PREDICTIONS.among(task.get("predictions")) or {}) != digest:
                    return Item(name, list(asks.values()), partial(self._finish, task, list(asks), digest))
                report.count_picture(0, is_resumed=True)
                self.show()
        report.advance()
        return None

    def _finish(self, task: Json, places: list[Place], digest: str, answers: list[Found], _: bool) -> None:
        config, report = self.tasks.config(task), self.runner.report
        regions = [x for found, place in zip(answers, places, strict=True) for x in results_of(found, config, place)]
        results = with_digest([result for region in regions for result in region], digest)
        prediction = {"result": results, "score": round(fmean(each.certainty for each in answers), 4)}
        if PREDICTIONS.among(task.get("predictions")) or not self.offer(task["id"], prediction):
            try:
                PREDICTIONS.store(self.tasks.project.studio, task["id"], prediction)
            except ApiError as error:
                if error.status not in (400, 404):  # Those are about this task, which may have been deleted meanwhile.
                    raise
                report.skip(f"task {task['id']}", error)
                return
            self.show()
        report.count_picture(len(regions), is_resumed=False)
