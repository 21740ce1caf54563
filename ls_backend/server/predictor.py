"""Answers `/predict`: request to jobs, jobs to frames, frames to a provider, and its shapes to results."""

import logging
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ls_backend import limits
from ls_backend.media.download import Downloader
from ls_backend.media.frames import FrameFiles, Frames
from ls_backend.model_store import Model, Store
from ls_backend.protocol.config import LabelConfig, parse_config
from ls_backend.protocol.regions import nearest_outputs
from ls_backend.protocol.wire import Context, Json, PredictRequest, Task, refusing_bad
from ls_backend.server.jobs import Answer, Job, interactive_jobs, rehearsal
from ls_backend.server.lanes import Lane
from ls_backend.server.nearest import nearest_jobs
from ls_backend.server.preparations import Preparations
from ls_backend.server.trace import Trace
from ls_backend.settings import Settings
from ls_backend.studio.api import LabelStudio
from polysnap import Box, Frame, PolysnapError, Prompt, Provider, tune_process
from polysnap.providers.registry import PROVIDERS, Registry

INTERACTIVE_REQUESTS, BATCH_REQUESTS = 24, 12
KINDS = {"prepare": "prepare", "vertex_edit": "drag"}
"""What the log calls a request, by the key in its context."""

log = logging.getLogger("polysnap")


class Predictor:
    """Threads share one. Its caches only save time: an answer depends on the request and the files alone."""

    def __init__(self, settings: Settings, load: Callable[[str, Path | None], Provider] | None = None) -> None:
        self.store = Store(settings.models)
        self._load = load or Registry().load
        self._frames = Frames(
            Downloader(LabelStudio(settings.label_studio_url, settings.api_key), settings.allowed_hosts)
        )
        self._interactive = Lane("interactive", INTERACTIVE_REQUESTS, threads=2)
        self._batch = Lane("batch", BATCH_REQUESTS, threads=1)
        self._preparations = Preparations()

    def warm_up(self) -> None:
        """Load every provider and run it once, so that no annotator waits for that."""
        rgb = np.zeros((96, 96, 3), np.uint8)
        rgb[32:64, 32:64] = 255
        frame, prompt = Frame(rgb), Prompt(Box(30, 30, 36, 36))
        providers = [self._load(name, None) for name in PROVIDERS]
        tune_process()
        self._interactive.compute(lambda: [provider.polygons(frame, prompt) for provider in providers])

    def predict(self, request: PredictRequest, trace: Trace) -> list[Any]:
        """One entry for each task. Raises `Overloaded`."""
        trace.facts["project"] = str(request.project).partition(".")[0][:20]
        model = self.store.serving(request.project)
        if request.context is None:
            trace.facts |= {"kind": "batch", "tasks": len(request.tasks)}
            return self._answer_batch(request, model, trace)
        if len(request.tasks) != 1:
            raise PolysnapError("An interactive request must hold exactly one task.")
        trace.facts["kind"] = kind = next((KINDS[key] for key in KINDS if request.context.get(key)), "prompt")
        answer = partial(self._answer_interactive, request, model, trace)
        if kind == "prepare":
            return [{"result": [], **_reporting_errors(answer, trace)}]
        with self._interactive.admitted():
            return [{"result": [], **_reporting_errors(answer, trace)}]

    def _answer_interactive(self, request: PredictRequest, model: Model, trace: Trace) -> Json:
        with refusing_bad("prompt"):
            context = Context.model_validate(request.context)
        task = _parse_task(request.tasks[0])
        trace.facts["task"] = task.id or 0
        config, key = parse_config(request.label_config), (request.project, task.id)
        if context.prepare:
            if job := rehearsal(context.prepare, context, task, config):
                with self._preparations.announced(key) as run:
                    with trace.timing("fetch"):
                        files = self._fetch(job, task, config)
                    if not run(partial(self._run, job, files, model, trace, time.perf_counter())):
                        trace.facts["dropped"] = "stale"
            return {"model_version": model.name}
        self._preparations.drop(key)
        return self._answer(interactive_jobs(context, task, config), task, config, model, self._interactive, trace)

    def _answer_batch(self, request: PredictRequest, model: Model, trace: Trace) -> list[Any]:
        """Label Studio never asks again about a task that has a prediction, even an empty one.

        It stores nothing for an empty list, and logs and skips an entry that has no "result".
        """
        config = parse_config(request.label_config)
        outputs = nearest_outputs(config)
        if not outputs:
            return [[] for _ in request.tasks]
        deadline = time.monotonic() + limits.BATCH_SECONDS

        def answer(raw_task: Any) -> Json:
            if time.monotonic() > deadline:
                raise PolysnapError("The batch ran out of time. Retrieve predictions again for the remaining tasks.")
            task = _parse_task(raw_task)
            return self._answer(nearest_jobs(outputs, task, config), task, config, model, self._batch, trace)

        with self._batch.admitted():
            entries = [_reporting_errors(partial(answer, task), trace) for task in request.tasks]
        return [entry if entry.get("result") or "error" in entry else [] for entry in entries]

    def _answer(self, jobs: list[Job], task: Task, config: LabelConfig, model: Model, lane: Lane, trace: Trace) -> Json:
        answers = []
        for job in jobs:
            with trace.timing("fetch"):
                files = self._fetch(job, task, config)
            with self._preparations.paused() if lane is self._interactive else nullcontext():
                answers.append(lane.compute(partial(self._run, job, files, model, trace, time.perf_counter())))
        results = [result for answer in answers for result in answer.results]
        entry: Json = {"result": results, "model_version": model.name}
        if scores := [result["score"] for result in results if isinstance(result.get("score"), int | float)]:
            entry["score"] = fmean(scores)
        if pinned := [index for answer in answers for index in answer.pinned]:
            entry["pinned"] = pinned
        return entry

    def _fetch(self, job: Job, task: Task, config: LabelConfig) -> FrameFiles:
        routing, index = job.tag.routing, job.place.item_index or 0
        image, depth = config.references(job.place.image, index, routing, task.data)
        if not image:
            raise PolysnapError(f"The task has no picture for the tag {job.place.image!r}.")
        return self._frames.fetch(image, depth, routing.disparity, task.id)

    def _run(self, job: Job, files: FrameFiles, model: Model, trace: Trace, queued_at: float) -> Answer:
        trace.add("queue", queued_at)
        with trace.timing("decode"):
            frame = self._frames.decode(files)
        for size in {region.browser_size for region in job.sent} - {None, frame.size}:
            seen, found = (" x ".join(map(str, each or ())) for each in (size, frame.size))
            raise PolysnapError(f"The image is {found} here but {seen} in the browser. Reload the page.")
        with trace.timing("model"):
            return job.run(self._load(job.tag.routing.provider, model.weights), frame)


def _parse_task(raw_task: Any) -> Task:
    with refusing_bad("task"):
        return Task.model_validate(raw_task)


def _reporting_errors(answer: Callable[[], Json], trace: Trace) -> Json:
    """Label Studio discards the body of a failed reply, so errors travel inside a successful one."""
    try:
        return answer()
    except PolysnapError as error:
        message = str(error)[:300]
    except Exception:
        log.exception("Prediction failed")
        message = "The backend failed. Its log has the cause."
    trace.facts["error"] = message
    return {"error": message}
