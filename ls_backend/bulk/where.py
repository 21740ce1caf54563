"""Where the model runs: in processes on this machine, or in replicas of the backend."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event, Thread

import cv2

from ls_backend.bulk.replicas import Replicas
from ls_backend.bulk.runner import Reply, Request, Workers
from ls_backend.model_store import Model, Store, base_version
from ls_backend.priority import make_session_nice, make_thread_nice
from ls_backend.settings import Settings
from polysnap import PolysnapError
from polysnap.abandoning import unless_abandoned

MOST_BY_DEFAULT = 4  # Each holds a model, and a container may see far more cores than it may use.
REQUESTS_BY_DEFAULT = 4  # A replica computes two at a time.


@dataclass(frozen=True)
class Where:
    settings: Settings
    url: str | None
    count: int | None
    weights: Path | None
    nice: int = 0
    """Of the workers on this machine."""

    @contextmanager
    def workers(
        self,
        here: Callable[[Settings, Path | None, Request], Reply],
        there: Callable[[Replicas, Request], Reply],
        project_key: str | None = None,
    ) -> Iterator[Workers[Request, Reply]]:
        """`here` answers in a worker, given the weights, and `there` answers by asking the replicas."""
        if self.url and self.weights:
            raise PolysnapError("The backend at --url has its own weights. Leave out --weights or --url.")
        is_ending = Event()
        if self.url:
            replicas, count = Replicas.at(self.url, self.settings, project_key), self.count or REQUESTS_BY_DEFAULT
            workers = Workers(ThreadPoolExecutor(count), count, partial(there, replicas), replicas.model())
        else:
            model, count = self._model(project_key), self.count or min(_cores(), MOST_BY_DEFAULT)
            answer: Callable[[Request], Reply] = partial(here, self.settings, model.weights)
            if count == 1:  # A thread cannot be ended from outside, as the processes are.
                answer = partial(unless_abandoned, is_ending.is_set, answer)
            workers = Workers(_pool(count, self.nice), count, answer, model.name)
        try:
            yield workers
        except BaseException:  # Such as Ctrl+C, which should not wait for answers that nobody will read.
            is_ending.set()
            processes = multiprocessing.active_children()
            for process in processes:
                process.terminate()
            # A pool that has lost a process fails its own futures, and trips over cancelled ones.
            workers.executor.shutdown(cancel_futures=not processes)
            raise
        workers.executor.shutdown()

    def _model(self, project_key: str | None) -> Model:
        if self.weights:
            return Model(base_version(self.weights), self.weights)
        return Store(self.settings.models).serving(project_key)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _pool(count: int, nice: int) -> Executor:
    """A box gains little from more threads, so each core gets a process instead."""
    if count == 1:
        return ThreadPoolExecutor(1, initializer=make_thread_nice, initargs=(nice,))
    spawn = multiprocessing.get_context("spawn")  # torch's threads and CUDA do not survive a fork.
    return ProcessPoolExecutor(count, spawn, _start_worker, (nice,))


def _start_worker(nice: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the parent to handle.
    Thread(target=_end_with_parent, daemon=True).start()
    import torch

    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    if nice and hasattr(os, "setsid"):
        os.setsid()
        make_session_nice(os.getpid(), nice)


def _end_with_parent() -> None:
    """Or `kill -9` would leave the workers waiting for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
