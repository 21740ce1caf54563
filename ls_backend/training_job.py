"""Starts the process that learns from a project, and sees it to its end. One runs at a time for each store."""

import logging
import math
import os
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import BoundedSemaphore, Thread
from typing import TextIO

import typer

from ls_backend.locks import lock_holder, try_lock, using_folder
from ls_backend.model_store import MODEL_VERSION, ProjectInfo, Store
from ls_backend.priority import make_session_nice
from ls_backend.settings import TRAINING_MINUTES, Settings
from ls_backend.studio.api import LabelStudio
from ls_backend.studio.backends import backends_of
from polysnap import PolysnapError

WORKER = "ls_backend.learning.worker"
FAILURE = "Failed: "
"""Starts the line in which the worker says why it gave up."""
LOCK_SECONDS = 1  # Whoever looks whether the lock is free holds it for an instant.
# Threads that wait for each other would otherwise spin, on cores that annotators need.
SLEEPING_THREADS = {"OMP_WAIT_POLICY": "PASSIVE", "KMP_BLOCKTIME": "0", "OPENBLAS_NUM_THREADS": "1"}

log = logging.getLogger("polysnap")
_noting = BoundedSemaphore(8)


class Busy(PolysnapError):
    """Another job is running."""


@dataclass(frozen=True)
class Order:
    """All that the worker is told."""

    settings: Settings
    key: str
    minutes: float


def train_project(settings: Settings, project: int, minutes: float = TRAINING_MINUTES) -> None:
    """Train, wait for the outcome and print it."""
    if not 0 < minutes < math.inf:
        raise PolysnapError("The minutes to train for must be a number above 0.")
    studio, store = LabelStudio.from_settings(settings), Store(settings.models)
    info = ProjectInfo.model_validate(studio.project(project))
    _run(Order(settings, info.key, minutes), info, _claim(store, info), typer.echo)
    served = store.serving(info.key).name
    for backend in backends_of(studio, project):
        if (backend.model_version or "").startswith(MODEL_VERSION) and backend.model_version != served:
            advice = f"Check that it runs, with POLYSNAP_MODELS set to the folder {store.folder}."
            typer.echo(f"Label Studio still has {backend.model_version} for {backend}. {advice}", err=True)


def start_training(settings: Settings, info: ProjectInfo) -> None:
    """For Start Training. It returns at once, since Label Studio can send this while an annotator's Submit waits."""
    store = Store(settings.models)
    try:
        lock = _claim(store, info)
    except Busy as error:
        # Label Studio shows nobody our reply, so a project that was passed over has that on its record.
        with suppress(OSError):
            if lock_holder(store.training_lock) not in (info.key, "", None) and _noting.acquire(blocking=False):
                Thread(target=_note_refusal, args=(settings, info, error), daemon=True).start()
        raise

    def run() -> None:
        order = Order(settings, info.key, settings.training_minutes)
        try:
            with lock:
                _run(
                    order, _known(settings, info), lock, lambda line: log.info("Training project %d: %s", info.id, line)
                )
        except PolysnapError as error:
            log.error("Training project %d failed. %s", info.id, error)
        else:
            with suppress(PolysnapError):  # Listing the backends makes Label Studio ask for their versions.
                backends_of(LabelStudio.from_settings(settings), info.id)

    Thread(target=run, name="training", daemon=True).start()


def _known(settings: Settings, info: ProjectInfo) -> ProjectInfo:
    """A request can name any project, and only one that Label Studio has may get a folder."""
    if Store(settings.models).project(info.key).folder.exists():
        return info
    found = ProjectInfo.model_validate(LabelStudio.from_settings(settings).project(info.id))
    found.check_key(info.key)
    return found


def _note_refusal(settings: Settings, info: ProjectInfo, error: Busy) -> None:
    try:
        with suppress(PolysnapError):
            Store(settings.models).project(_known(settings, info).key).note_failure(f"It did not start. {error}")
    finally:
        _noting.release()


def _claim(store: Store, info: ProjectInfo) -> TextIO:
    with using_folder(store.folder):
        store.folder.mkdir(parents=True, exist_ok=True)
        holder = lock_holder(store.training_lock)
        if holder is not None or not (lock := try_lock(store.training_lock, LOCK_SECONDS)):
            running = f"Project {holder.partition('.')[0]}" if holder else "A project"
            raise Busy(f"{running} is being trained, and one job runs at a time. Try again when it has finished.")
        try:
            lock.truncate(0)
            print(info.key, end="", file=lock, flush=True)
        except BaseException:
            lock.close()
            raise
    return lock


def _run(order: Order, info: ProjectInfo, lock: TextIO, say: Callable[[str], None]) -> None:
    store = Store(order.settings.models)
    with lock:
        try:
            with using_folder(store.folder), _empty_folder(store.scratch):
                store.project(order.key).note_start(info.title or "")
                _supervise(order, lock, say)
        except PolysnapError as error:
            with suppress(PolysnapError):
                store.project(order.key).note_failure(str(error))
            raise


def _supervise(order: Order, lock: TextIO, say: Callable[[str], None]) -> None:
    """The worker shares the lock, and ends when its stdin closes: so neither outlives this process."""
    failure = None
    with subprocess.Popen(
        [sys.executable, "-P", "-m", WORKER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=SLEEPING_THREADS | dict(os.environ) | {"GOMP_SPINCOUNT": "0"},  # Not the server's own.
        pass_fds=[lock.fileno()],
        start_new_session=True,
    ) as worker:
        assert worker.stdin and worker.stdout
        try:
            make_session_nice(worker.pid, order.settings.training_nice)
            pickle.dump(order, worker.stdin)
            worker.stdin.flush()
            for line in (each.decode(errors="replace").rstrip() for each in worker.stdout):
                if line.startswith(FAILURE):
                    failure = line.removeprefix(FAILURE)
                else:
                    say(line)
            status = worker.wait()
        finally:
            worker.kill()
    if status < 0:
        raise PolysnapError(f"The training process was ended by signal {-status}, perhaps for lack of memory.")
    if status:
        raise PolysnapError(failure or "The training process crashed. Its traceback is in the log.")


@contextmanager
def _empty_folder(folder: Path) -> Iterator[None]:
    shutil.rmtree(folder, ignore_errors=True)  # A job that was killed has left it.
    folder.mkdir(exist_ok=True)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
