from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ls_backend.commands.console import plain_errors

RUN_MINUTES = 80


class Recipe(StrEnum):
    default = "default"
    paper = "paper"
    paper_quick = "paper-quick"


def train(
    data: Annotated[
        list[Path] | None, typer.Argument(help="COCO files, Label Studio exports or Cityscapes folders.")
    ] = None,
    project: Annotated[int | None, typer.Option(min=1, help="Fine-tune on this Label Studio project instead.")] = None,
    recipe: Annotated[
        Recipe, typer.Option(help="`paper` is the 2017 model. `paper-quick` freezes its VGG.")
    ] = Recipe.default,
    minutes: Annotated[
        float | None, typer.Option(min=0, help=f"[default: {RUN_MINUTES}, or for a project POLYSNAP_TRAINING_MINUTES]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder. A run that is there resumes.")] = None,
    start: Annotated[Path | None, typer.Option("--weights", help="Weights to go on from.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train the polygon model on files, or fine-tune it on a project."""
    from ls_backend.settings import Settings
    from polysnap import PolysnapError

    with plain_errors():
        if project and not (data or out or start or seed or recipe != Recipe.default):
            from ls_backend.training_job import train_project

            settings = Settings.from_environment()
            train_project(settings, project, settings.training_minutes if minutes is None else minutes)
        elif start and recipe != Recipe.default:
            raise PolysnapError("--weights is for the default recipe.")
        elif data and not project:
            folder = out or Path("runs", recipe)
            weights = _train_on_files(data, recipe, folder, RUN_MINUTES if minutes is None else minutes, seed, start)
            typer.echo(f"Wrote {weights}. Set POLYSNAP_WEIGHTS to that file to serve it.")
        else:
            raise PolysnapError("Name the data to train on, or give --project with no other option than --minutes.")


def _train_on_files(
    data: list[Path], recipe: Recipe, folder: Path, minutes: float, seed: int, start: Path | None
) -> Path:
    from ls_backend.learning.datasets import read_instances
    from polysnap.paper import training as paper
    from polysnap.training import run

    instances = [instance for source in data for instance in read_instances(source)]
    if recipe == Recipe.default:
        return run.train(instances, folder, minutes, seed, start)
    return paper.train(instances, folder, minutes, seed, quick=recipe == Recipe.paper_quick)
