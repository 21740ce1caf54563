"""Proposals in the server: Retrieve Predictions, and `/prelabel` for `polysnap prelabel --url`."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import BoundedSemaphore, Event, Lock, Thread
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from cachetools import TTLCache
from pydantic import BaseModel

from ls_backend import limits
from ls_backend.bulk.pictures import Picture
from ls_backend.bulk.report import Report
from ls_backend.bulk.runner import Workers
from ls_backend.learning.sources import Project
from ls_backend.media.frames import Frames
from ls_backend.model_store import Model, ProjectInfo, Store, project_number
from ls_backend.prelabel.project import PREDICTIONS, Prelabelling
from ls_backend.prelabel.running import Runner
from ls_backend.prelabel.tasks import Choices, Tasks
from ls_backend.prelabel.work import Answer, Ask
from ls_backend.priority import make_thread_nice
from ls_backend.protocol.wire import Json, PredictRequest, refusing_bad
from ls_backend.settings import Settings
from ls_backend.studio.backends import backends_of
from polysnap import Frame, PolysnapError, Provider
from polysnap.abandoning import unless_abandoned

if TYPE_CHECKING:
    from ls_backend.prelabel.proposer import Proposer

MOST_RUNS = 8
STORING_SECONDS = 20
"""How long Label Studio gets to store the predictions of a reply."""
FAILURE_SECONDS = 600

log = logging.getLogger("polysnap")


class _Asked(BaseModel):
    id: int
    total_predictions: int | None = None


@dataclass
class _Reply:
    """Takes predictions until it is sent."""

    entries: dict[int, Json] = field(default_factory=dict)
    failure: str = ""
    is_complete: Event = field(default_factory=Event)
    _is_sent: bool = False
    _lock: Lock = field(default_factory=Lock)

    def offer(self, task: int, prediction: Json) -> bool:
        with self._lock:
            if not self._is_sent:
                self.entries[task] = prediction | {"model_version": PREDICTIONS.version}
            return not self._is_sent

    def close(self) -> None:
        with self._lock:
            self._is_sent = True


class Prelabeller:
    """Computes one picture at a time, at a low priority, so that annotators go first."""

    def __init__(
        self,
        settings: Settings,
        frames: Frames,
        provider: Callable[[str, Model], Provider],
        device: AbstractContextManager[Any],
    ) -> None:
        self._settings, self._frames, self._provider, self._device = settings, frames, provider, device
        self._turns: Executor = ThreadPoolExecutor(1, "prelabel", make_thread_nice, (settings.training_nice,))
        self._runs, self._lock = BoundedSemaphore(MOST_RUNS), Lock()
        self._project_locks: WeakValueDictionary[str, Lock] = WeakValueDictionary()
        self._failures: TTLCache[str, str] = TTLCache(1000, FAILURE_SECONDS)

    def answer(self, ask: Ask, model: Model, is_gone: Callable[[], bool]) -> Answer:
        self._settings.check_encoders("Pre-labelling")
        return self._turns.submit(self._propose, model, is_gone, ask).result()

    def retrieve(self, request: PredictRequest, model: Model) -> list[Any]:
        """An entry for each task, which is empty unless it was ready in time. The others are stored through the API."""
        key = str(request.project)
        Store(self._settings.models).project(key)  # Refuses what is no project's name.
        with refusing_bad("task"):
            asked = [_Asked.model_validate(task) for task in request.tasks]
        tasks = list(dict.fromkeys(each.id for each in sorted(asked, key=lambda each: bool(each.total_predictions))))
        if not self._runs.acquire(blocking=False):
            raise limits.Overloaded
        reply = _Reply()
        with self._lock:
            self._failures.pop(key, None)
            turn = self._project_locks.setdefault(key, Lock())
            is_behind = turn.locked()
        Thread(target=self._run, args=(key, tasks, model, reply, turn), name="retrieve", daemon=True).start()
        reply.is_complete.wait(0 if is_behind else limits.RETRIEVE_SECONDS)
        reply.close()
        if reply.failure and not reply.entries:
            raise PolysnapError(reply.failure)
        return [reply.entries.get(each.id, []) for each in asked]

    def last_failure(self, key: str) -> str | None:
        with self._lock:
            return self._failures.get(key)

    def _run(self, key: str, tasks: list[int], model: Model, reply: _Reply, turn: Lock) -> None:
        number = project_number(key)
        report = Report(lambda line: log.info("Pre-labelling project %s: %s", number, line))
        with ExitStack() as ending:
            ending.callback(self._runs.release)
            ending.callback(reply.is_complete.set)
            try:
                with turn:
                    self._prelabel(key, tasks, model, reply, report)
            except Exception as error:
                is_known = isinstance(error, PolysnapError)
                reply.failure = str(error) if is_known else "The backend failed. Its log has the cause."
                log.error("Pre-labelling project %s failed. %s", number, reply.failure, exc_info=not is_known)
                with self._lock:
                    self._failures[key] = reply.failure

    def _prelabel(self, key: str, numbers: list[int], model: Model, reply: _Reply, report: Report) -> None:
        self._settings.check_encoders("Pre-labelling")
        project = Project.read(self._settings, int(project_number(key)))
        ProjectInfo.model_validate(project.details).check_key(key)
        if project.details.get("evaluate_predictions_automatically"):
            raise PolysnapError(
                "This project has evaluate_predictions_automatically on, so merely listing its tasks asks for "
                "predictions. Turn that off, or run `polysnap prelabel`."
            )
        workers = Workers(self._turns, 1, partial(self._propose, model, lambda: False), model.name)
        work = Prelabelling(Tasks(project, Choices(), report), Runner(workers, report), _shows_us(project), reply.offer)
        work.run(_tasks_numbered(project, numbers), len(numbers))
        reply.is_complete.set()
        report.say(report.picture_summary("tasks"))
        # Until they are stored, the version cannot be selected, and a next run would make them a second time.
        if reply.entries and _wait_until_stored(project, max(reply.entries)):
            work.show()

    def _propose(self, model: Model, is_gone: Callable[[], bool], ask: Ask) -> Answer:
        # A thread that lived on would keep its OpenMP threads, and with too many of those every answer is slower.
        with self._device, ThreadPoolExecutor(1, "propose") as thread:
            provider = self._provider(ask.method.provider, model)
            return thread.submit(unless_abandoned, is_gone, self._proposer.answer, ask, provider).result()

    @cached_property
    def _proposer(self) -> "Proposer":
        from ls_backend.prelabel.proposer import Proposer  # It imports torch.

        return Proposer(self._frame)

    def _frame(self, picture: Picture) -> Frame:
        try:
            return picture.frame(self._frames)
        except limits.Overloaded:
            raise PolysnapError("Too many requests wait for its host.") from None


def _shows_us(project: Project) -> bool:
    """Whether the project pre-fills from this backend. An admin's choice of other predictions, or of none, stays."""
    details = project.details
    titles = [each.title for each in backends_of(project.studio, details["id"]) if each.is_polysnap]
    return bool(details.get("show_collab_predictions")) and details.get("model_version") in (*titles, "", None)


def _tasks_numbered(project: Project, numbers: list[int]) -> Iterator[Json]:
    """From Label Studio, so that the request is not held in memory, and only the project's own tasks are changed."""
    return filter(None, (project.studio.task(project.details["id"], number) for number in numbers))


def _wait_until_stored(project: Project, number: int) -> bool:
    deadline = time.monotonic() + STORING_SECONDS
    while not PREDICTIONS.among((project.studio.task(project.details["id"], number) or {}).get("predictions")):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True
