"""Answers `/predict`: request to jobs, jobs to frames, frames to a provider, and its shapes to results."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from threading import Lock
from typing import Any

import numpy as np

from ls_backend import limits
from ls_backend.media.download import Downloader
from ls_backend.media.frames import FrameFiles, Frames
from ls_backend.model_store import Model, Store, project_number
from ls_backend.prelabel.remote import PrelabelRequest
from ls_backend.protocol.config import LabelConfig, parse_config
from ls_backend.protocol.regions import nearest_outputs
from ls_backend.protocol.wire import Context, Json, PredictRequest, Task, refusing_bad
from ls_backend.server import preparations
from ls_backend.server.jobs import Answer, Job, interactive_jobs, rehearsal
from ls_backend.server.lanes import Lane
from ls_backend.server.memory import MemoryBudget
from ls_backend.server.nearest import nearest_jobs
from ls_backend.server.prelabelling import Prelabeller
from ls_backend.server.similar import similar_jobs
from ls_backend.server.trace import Trace
from ls_backend.settings import Settings
from ls_backend.studio.readiness import Readiness
from polysnap import Box, Frame, PolysnapError, Prompt, Provider, tune_process
from polysnap.abandoning import Abandoned, unless_abandoned
from polysnap.providers.registry import PROVIDERS, Registry

INTERACTIVE_REQUESTS, BATCH_REQUESTS, SEARCH_REQUESTS = 24, 12, 4
WAITING_REQUESTS = (
    INTERACTIVE_REQUESTS + BATCH_REQUESTS + SEARCH_REQUESTS + preparations.MOST_WAITING + limits.DOWNLOADS
)
"""With every queue full."""
KINDS = {
    "preview": "preview",
    "prepare": "prepare",
    "convert": "convert",
    "vertex_edit": "drag",
    "find_similar": "similar",
}
"""What the log calls a request, by the key in its context."""

log = logging.getLogger("polysnap")


@dataclass(frozen=True)
class _Call:
    """What all the jobs of one request share."""

    request: PredictRequest
    model: Model
    trace: Trace
    is_gone: Callable[[], bool]


class Predictor:
    """Threads share one. Its caches only save time: an answer depends on the request and the files alone."""

    def __init__(self, settings: Settings, load: Callable[[str, Path | None], Provider] | None = None) -> None:
        self.store, self.memory = Store(settings.models), MemoryBudget()
        self._settings, self._load = settings, load or Registry().load
        self._frames = Frames(Downloader.from_settings(settings), uses_disk=True)
        self._interactive = Lane("interactive", INTERACTIVE_REQUESTS, threads=2)
        self._batch = Lane("batch", BATCH_REQUESTS, threads=1)
        self._searches = Lane("search", SEARCH_REQUESTS, threads=1)
        self._preparations, self._readiness = preparations.Preparations(), Readiness(settings)
        # torch aborts the process if two threads use Metal at once.
        self._device = Lock() if os.environ.get("POLYSNAP_DEVICE", "").startswith("mps") else nullcontext()
        self._prelabeller = Prelabeller(settings, self._frames, self._provider, self._device)

    def warm_up(self) -> None:
        """Load every provider and run it once, so that no annotator waits for that."""
        # On the thread that answers. Each thread that runs torch keeps OpenMP threads, and too many slow them all.
        self._interactive.compute(self._warm_up)

    def _warm_up(self) -> None:
        rgb = np.zeros((96, 96, 3), np.uint8)
        rgb[32:64, 32:64] = 255
        frame, prompt = Frame(rgb), Prompt(Box(30, 30, 36, 36))
        log.info("The base model is %s", self.store.base.name)
        if self._settings.only_provider:
            providers = [self._load(self._settings.only_provider, None)]
        else:
            try:
                providers = [self._load(name, None) for name in PROVIDERS]
            except PolysnapError as error:
                raise PolysnapError(f"{error} With POLYSNAP_PROVIDER=fcm-eccl, no weights are needed.") from None
        tune_process()
        for provider in providers:
            provider.polygons(frame, prompt)

    def predict(self, request: PredictRequest, trace: Trace, is_gone: Callable[[], bool] = lambda: False) -> list[Any]:
        """One entry for each task. Raises `Overloaded`, or `Abandoned` once `is_gone` says so."""
        trace.facts["project"] = project_number(request.project)[:20]
        call = _Call(request, self.store.serving(request.project), trace, is_gone)
        if request.context is None:
            trace.facts |= {"kind": "batch", "tasks": len(request.tasks)}
            return self._answer_batch(call)
        if len(request.tasks) != 1:
            raise PolysnapError("An interactive request must hold exactly one task.")
        trace.facts["kind"] = next((KINDS[key] for key in KINDS if request.context.get(key)), "prompt")
        return [{"result": [], **_reporting_errors(partial(self._answer_interactive, call), trace)}]

    def prelabel(self, request: PrelabelRequest, trace: Trace, is_gone: Callable[[], bool]) -> Json:
        """The proposals for one picture. Raises `PolysnapError` if no picture could be answered."""
        trace.facts |= {"project": project_number(request.project)[:20], "kind": "prelabel"}
        with self._batch.admitted(), trace.timing("model"):
            found = self._prelabeller.answer(request.ask(), self.store.serving(request.project), is_gone)
        if isinstance(found, str):
            trace.facts["error"] = found[:300]
            return {"error": found[:300]}
        return found.model_dump()

    def _answer_interactive(self, call: _Call) -> Json:
        with refusing_bad("prompt"):
            context = Context.model_validate(call.request.context)
        task = _parse_task(call.request.tasks[0])
        call.trace.facts["task"] = task.id or 0
        config, key = parse_config(call.request.label_config, task.data), (call.request.project, task.id)
        if context.find_similar and not context.prepare:
            self._settings.check_encoders("Finding similar objects")
            jobs = similar_jobs(context.find_similar, context.result, config)
            return self._answer(jobs, task, config, call, self._compute_search)
        if not context.prepare:
            self._preparations.drop(key)
            return self._answer(interactive_jobs(context, task, config), task, config, call, self._compute_first)
        if job := rehearsal(context.prepare, context, task, config):
            with self._preparations.announced(key) as run, self._fetched(job, task, config, call) as files:
                answer = run(partial(self._run, job, files, call, time.perf_counter()))
            if answer is None:
                call.trace.facts["dropped"] = "stale"
            elif answer.preview is not None:
                return {"model_version": call.model.name, "preview": answer.preview}
        return {"model_version": call.model.name}

    def _compute_first(self, work: Callable[[], Answer]) -> Answer:
        """Admitted only once its files are here, so that waiting for a download takes nobody's place."""
        with self._interactive.admitted(), self._preparations.paused():
            return self._interactive.compute(work)

    def _compute_search(self, work: Callable[[], Answer]) -> Answer:
        """A search takes seconds. They take turns, so that one thread stays free for boxes and drags."""
        with self._searches.admitted():
            return self._searches.compute(partial(self._interactive.compute, work))

    def _answer_batch(self, call: _Call) -> list[Any]:
        """Label Studio never asks again about a task that has a prediction, even an empty one.

        It stores nothing for an empty list, and logs and skips an entry that has no "result".
        """
        if not nearest_outputs(parse_config(call.request.label_config)):
            # Opening a task sends a batch of one, and only Retrieve Predictions sends more.
            if len(call.request.tasks) > 1:
                return self._retrieve(call)
            return self._say_what_is_missing(call) or [[] for _ in call.request.tasks]
        deadline = time.monotonic() + limits.BATCH_SECONDS

        def answer(raw_task: Any) -> Json:
            if time.monotonic() > deadline:
                raise PolysnapError("The batch ran out of time. Retrieve predictions again for the remaining tasks.")
            task = _parse_task(raw_task)
            config = parse_config(call.request.label_config, task.data)
            jobs = nearest_jobs(nearest_outputs(config), task, config)
            return self._answer(jobs, task, config, call, self._batch.compute)

        with self._batch.admitted():
            entries = [_reporting_errors(partial(answer, task), call.trace) for task in call.request.tasks]
        return [entry if entry.get("result") or "error" in entry else [] for entry in entries]

    def _retrieve(self, call: _Call) -> list[Any]:
        try:
            with self._batch.admitted():
                return self._prelabeller.retrieve(call.request, call.model)
        except PolysnapError as error:
            call.trace.facts["error"] = str(error)[:300]
            return [{"error": str(error)}, *([] for _ in call.request.tasks[1:])]

    def _say_what_is_missing(self, call: _Call) -> list[Json]:
        """Send Test Request sends one task, and shows the reply."""
        project, tasks = project_number(call.request.project), call.request.tasks
        if len(tasks) != 1 or not (project.isdecimal() and len(project) < 18):
            return []

        def check() -> Json:
            data = _parse_task(tasks[0]).data
            problems = self._readiness.problems(int(project), parse_config(call.request.label_config, data), data)
            if failure := self._prelabeller.last_failure(str(call.request.project)):
                problems.append(f"The last Retrieve Predictions failed. {failure}")
            return {"error": " ".join(problems)} if problems else {}

        return [entry] if (entry := _reporting_errors(check, call.trace)) else []

    def _answer(
        self,
        jobs: list[Job],
        task: Task,
        config: LabelConfig,
        call: _Call,
        compute: Callable[[Callable[[], Answer]], Answer],
    ) -> Json:
        answers = []
        for _, (*alike,) in groupby(jobs, lambda job: (job.place, job.tag)):
            with self._fetched(alike[0], task, config, call) as files:
                answers += [compute(partial(self._run, job, files, call, time.perf_counter())) for job in alike]
        results = [result for answer in answers for result in answer.results]
        entry: Json = {"result": results, "model_version": call.model.name}
        if scores := [result["score"] for result in results if isinstance(result.get("score"), int | float)]:
            entry["score"] = fmean(scores)
        if pinned := [index for answer in answers for index in answer.pinned]:
            entry["pinned"] = pinned
        if answers and answers[0].default_threshold is not None:
            entry["default_threshold"] = answers[0].default_threshold
        return entry

    @contextmanager
    def _fetched(self, job: Job, task: Task, config: LabelConfig, call: _Call) -> Iterator[FrameFiles]:
        if call.is_gone():
            raise Abandoned
        routing, index = job.tag.routing, job.place.item_index or 0
        image, depth = config.references(job.place.image, index, routing, task.data)
        if not image:
            raise PolysnapError(f"The task has no picture for the tag {job.place.image!r}.")
        login = call.request.params.data_login if call.request.params else None
        with self.memory.share() as take:
            with call.trace.timing("fetch"):
                files = self._frames.fetch(image, depth, routing.disparity, task.id, login, take)
            yield files

    def _run(self, job: Job, files: FrameFiles, call: _Call, queued_at: float) -> Answer:
        call.trace.add("queue", queued_at)
        with call.trace.timing("decode"):
            frame = unless_abandoned(call.is_gone, self._frames.decode, files)
        for size in {region.browser_size for region in job.sent} - {None, frame.size}:
            seen, found = (" x ".join(map(str, each or ())) for each in (size, frame.size))
            raise PolysnapError(f"The image is {found} here but {seen} in the browser. Reload the page.")
        with call.trace.timing("model"), self._device:
            return unless_abandoned(call.is_gone, job.run, self._provider(job.tag.routing.provider, call.model), frame)

    def _provider(self, name: str, model: Model) -> Provider:
        if (only := self._settings.only_provider) and name not in ("auto", only):
            raise PolysnapError(f"POLYSNAP_PROVIDER limits this backend to {only}, not {name[:40]!r}.")
        return self._load(only or name, model.weights)


def _parse_task(raw_task: Any) -> Task:
    with refusing_bad("task"):
        return Task.model_validate(raw_task)


def _reporting_errors(answer: Callable[[], Json], trace: Trace) -> Json:
    """Label Studio discards the body of a failed reply, so errors travel inside a successful one."""
    try:
        return answer()
    except (limits.Overloaded, Abandoned):
        raise
    except PolysnapError as error:
        message = str(error)[:300]
    except Exception:
        log.exception("Prediction failed")
        message = "The backend failed. Its log has the cause."
    trace.facts["error"] = message
    return {"error": message}
