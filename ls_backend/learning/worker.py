"""The training process: reads a project, fine-tunes the model that it has, and stores the result."""

import os
import pickle
import sys
from itertools import islice
from pathlib import Path
from threading import Thread

from ls_backend.learning.images import Fetcher, ImageFolder
from ls_backend.learning.outlines import outlined_pictures
from ls_backend.learning.sources import Project
from ls_backend.locks import using_folder
from ls_backend.model_store import ProjectInfo, Scores, Store
from ls_backend.training_job import FAILURE, Order
from polysnap import PolysnapError, tune_process
from polysnap.datasets import Instance

MOST_PICTURES = 500  # More than minutes of training can use.


def main() -> None:
    order = pickle.load(sys.stdin.buffer)
    Thread(target=_end_with_parent, daemon=True).start()
    try:
        with using_folder(order.settings.models):
            learn(order)
    except PolysnapError as error:
        _say(f"{FAILURE}{error}")
        sys.exit(1)


def learn(order: Order) -> None:
    store = Store(order.settings.models)
    models = store.project(order.key)
    record = models.record()
    current = models.model(record, record.serving)
    instances = _read_project(order, models.project, store.scratch)
    pictures = {instance.image for instance in instances}
    _say(f"Found {len(instances)} objects on {len(pictures)} images. Training for {order.minutes:g} minutes.")

    from polysnap.training.fine_tune import fine_tune  # Only now, so that an empty project is told so at once.

    tune_process()

    weights = store.scratch / "trained.safetensors"
    result = fine_tune(instances, current.weights, weights, order.minutes)
    scores = Scores.model_validate(result, from_attributes=True)
    _say(models.add(scores, record.serving, weights if result.is_better else None))


def _read_project(order: Order, project: int, scratch: Path) -> list[Instance]:
    source = Project.read(order.settings, project)
    ProjectInfo.model_validate(source.details).check_key(order.key)
    folder = ImageFolder(scratch, Fetcher(order.settings, {}, source.login))
    problems = []

    def report(problem: str) -> None:
        problems.append(problem)
        _say(problem)

    pictures = outlined_pictures(source.annotated_tasks(), source.references, report)
    instances = folder.instances(islice(pictures, MOST_PICTURES), report)
    if not instances:
        cause = f" that could be read. {problems[0]}" if problems else ". Submit some, and train again."
        raise PolysnapError(f"Project {project} has no submitted polygons or brush masks{cause}")
    return instances


def _say(message: str) -> None:
    """One line, whatever a task's text in it holds."""
    os.write(sys.stdout.fileno(), " ".join(message.split()).encode(errors="replace") + b"\n")


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
