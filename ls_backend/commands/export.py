from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ls_backend.commands.console import plain_errors


class Format(StrEnum):
    coco = "coco"
    yolo = "yolo"
    png = "png"


def export(
    out: Annotated[Path, typer.Option(help="A new folder for the set.")],
    tasks: Annotated[Path | None, typer.Argument(help="A JSON export from Label Studio.")] = None,
    project: Annotated[int | None, typer.Option(min=1, help="A Label Studio project, in place of a file.")] = None,
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="COCO, YOLO segmentation or masks.")
    ] = Format.coco,
    val: Annotated[float, typer.Option(help="The share of tasks to set aside for validation, such as 0.2.")] = 0,
    test: Annotated[float, typer.Option(help="The share to set aside for testing.")] = 0,
    seed: Annotated[int, typer.Option(help="For the split.")] = 0,
) -> None:
    """Make a training set of the submitted polygons and masks, with their images.

    Reads LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, for --project and for images that are not beside the file.
    """
    from ls_backend.bulk.report import Report
    from ls_backend.export.exporter import LEFT_OUT, export_set
    from ls_backend.learning.sources import ExportFile, Project
    from ls_backend.learning.split import Split
    from ls_backend.settings import Settings
    from polysnap import PolysnapError

    with plain_errors():
        settings, split = Settings.from_environment(), Split(val, test, seed)
        if bool(tasks) == bool(project):
            raise PolysnapError("Give either a JSON export or --project.")
        source = ExportFile(tasks) if tasks else Project.read(settings, project or 0)
        tally = export_set(source, out, format, split, settings, Report())
        for line in tally.lines():
            typer.echo(line)
        typer.echo(f"Wrote {out}." + f" {LEFT_OUT} there names all that was left out." * (out / LEFT_OUT).exists())
        if tally.faults:
            raise PolysnapError(f"{tally.faults} tasks, pictures or regions could not be read. The causes are above.")
