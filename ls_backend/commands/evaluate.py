import json
import os
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ls_backend.commands.console import plain_errors

if TYPE_CHECKING:
    from polysnap.evaluation.sections import Section


class Measurement(StrEnum):
    iou = "iou"
    grabcut = "grabcut"
    corrections = "corrections"
    drags = "drags"
    clicks = "clicks"


CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
WHY_MISSING = {
    Measurement.drags: "every object has holes or several parts",
    Measurement.clicks: "the paper's model takes none",
}


def evaluate(
    data: Annotated[
        Path | None, typer.Argument(help="A COCO file or folder, a Label Studio export or a Cityscapes folder.")
    ] = None,
    project: Annotated[int | None, typer.Option(min=1, help="A Label Studio project, in place of a file.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for results.json and report.html.")] = Path("evaluation"),
    weights: Annotated[
        Path | None, typer.Option(help="A file from `polysnap train`. By default the project's, or POLYSNAP_WEIGHTS.")
    ] = None,
    provider: Annotated[str, typer.Option(help="auto, polygon-rnn or fcm-eccl.")] = "auto",
    objects: Annotated[int, typer.Option(min=0, help="How many to choose at random. 0 takes all.")] = 300,
    category: Annotated[list[str] | None, typer.Option(help="Only this class. May be repeated.")] = None,
    only: Annotated[list[Measurement] | None, typer.Option(help="Only this measurement. May be repeated.")] = None,
    min_area: Annotated[int, typer.Option(min=1, help="Leave out objects of fewer pixels.")] = 400,
    depth: Annotated[bool, typer.Option(help="Use the depth files that the data names.")] = True,
    seed: Annotated[int, typer.Option(min=0, help="For the choice of objects.")] = 0,
    include_uncorrected: Annotated[
        bool, typer.Option("--include-uncorrected", help="Also take as true what a model drew and nobody corrected.")
    ] = False,
) -> None:
    """Measure a model against true outlines.

    Gives IoU by class and size beside two baselines, the Polygon-RNN paper's corrections, and drag and click counts.
    """
    from rich.console import Console
    from rich.progress import track

    import polysnap
    from ls_backend.learning.datasets import read_instances
    from ls_backend.learning.judging import Truth, project_truth
    from ls_backend.settings import Settings
    from polysnap import PolysnapError, evaluation
    from polysnap.evaluation.report import html_report
    from polysnap.evaluation.sections import sections
    from polysnap.evaluation.wording import findings

    wanted = only or list(Measurement)
    figures, page = out / "results.json", out / "report.html"
    with plain_errors():
        if data and not project:
            truth = Truth(read_instances(data, "test", depth))
        elif project and not data:
            own_model = not weights and provider != "fcm-eccl"
            truth, learnt = project_truth(Settings.from_environment(), project, depth, own_model)
            weights = weights or learnt
        else:
            raise PolysnapError("Give either the data to measure on, or --project.")
        truth = truth if include_uncorrected else truth.without_uncorrected()
        chosen = evaluation.sample(truth.instances, objects or None, category or (), min_area, seed)
        named_weights = str(weights or os.environ.get("POLYSNAP_WEIGHTS") or "shipped")
        settings = {
            "data": str(data or f"project {project}"),
            "provider": provider,
            "weights": "none" if provider == "fcm-eccl" else named_weights,
            "classes": ", ".join(category or ["all"]),
            "min_area": str(min_area),
            "depth": "where given" if depth else "left out",
            "uncorrected_outlines": "included" if include_uncorrected else "left out",
            "seed": str(seed),
        }
        model = polysnap.load(provider, weights)
        polysnap.tune_process()
        _write(out / ".writable", "").unlink()  # Found out now, and not after the work.
        measured = evaluation.evaluate(chosen, model, wanted, depth)
        results = list(track(measured, "Measuring", len(chosen), console=Console(stderr=True), transient=True))
        summary = evaluation.summarise(results)
        _write(figures, json.dumps({"settings": settings, "notes": truth.notes, **summary}, indent=1))
        _write(page, html_report(summary, results, settings, truth.notes))
    for section in sections(summary):
        _print(section)
    for measurement, reason in WHY_MISSING.items():
        if measurement in wanted and measurement not in summary:
            typer.echo(f"No {measurement} were counted: {reason}.")
    for finding in (*findings(summary), *truth.notes):
        typer.echo(CONTROL_CHARACTERS.sub(" ", finding))
    typer.echo(f"Wrote {figures} and {page}.")


def _write(file: Path, text: str) -> Path:
    from polysnap import PolysnapError

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", errors="replace")
    except OSError as error:
        raise PolysnapError(f"Cannot write in {file.parent}: {error.strerror}.") from None
    return file


def _print(section: "Section") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    first, *others = section.header
    columns = (Column(name, justify="right") for name in others)
    table = Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD)
    for row in section.rows:
        table.add_row(*(CONTROL_CHARACTERS.sub(" ", cell) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)  # Class names are the user's text.
    console.print(section.title, style="bold")
    console.print(section.note, table)
