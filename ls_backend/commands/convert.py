from pathlib import Path
from typing import Annotated

import typer

from ls_backend.commands.console import plain_errors


def convert(
    source: Annotated[Path | None, typer.Argument(help="A COCO file or folder, a YOLO folder or a data.yaml.")] = None,
    out: Annotated[Path | None, typer.Option(help="The new COCO file, or the new folder.")] = None,
    project: Annotated[int | None, typer.Option(min=1, help="A Label Studio project, in place of a source.")] = None,
    images: Annotated[Path | None, typer.Option(help="A COCO file's images, if they are not beside it.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Also redo a file's objects that have outlines.")] = False,
    url: Annotated[str | None, typer.Option(help="Send the work to `polysnap serve`, or to its replicas.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Processes, or requests at once. By default up to 4.")
    ] = None,
    provider: Annotated[str | None, typer.Option(help="auto, polygon-rnn or fcm-eccl.")] = None,
    detail: Annotated[float | None, typer.Option(help="A factor on the number of vertices, from 0.25 to 4.")] = None,
    weights: Annotated[Path | None, typer.Option(help="A file from `polysnap train`.")] = None,
    update_config: Annotated[
        bool, typer.Option("--update-config", help="Add a tag for polygons if the project has none.")
    ] = False,
    select: Annotated[bool, typer.Option(help="Make the new predictions those that the project shows.")] = True,
) -> None:
    """Turn boxes into polygons in bulk. Run it again to resume.

    --project reads LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, and --url reads BASIC_AUTH_USER and BASIC_AUTH_PASS.
    """
    from ls_backend.bulk.method import Method
    from ls_backend.bulk.report import Report
    from ls_backend.bulk.where import Where
    from ls_backend.convert.project import Choices
    from ls_backend.convert.start import from_files, from_project
    from ls_backend.settings import Settings
    from polysnap import PolysnapError

    with plain_errors():
        report, where = Report(), Where(Settings.from_environment(), url, workers, weights)
        method = Method.chosen(provider, detail)
        if source and out and not project:
            from_files(source, out, images, replace, method, where, report)
        elif project and not (source or out or images or replace):
            from_project(project, Choices(provider, detail, update_config, select), where, report)
        else:
            raise PolysnapError("Give a source with --out, or else --project without --out, --images and --replace.")
        typer.echo(report.summary() + (f" Wrote {out}." if out else ""))
        if project and (report.outlined or report.resumed):
            typer.echo(f"Review the lowest scores, then run: polysnap accept --project {project} --min-score 0.85")
        if report.kept and not (report.outlined or report.resumed or replace):
            typer.echo("Objects that have an outline keep it. --replace makes new ones from their boxes.")
        if report.skipped:
            raise PolysnapError(f"{report.skipped} could not be outlined. Mend the causes above, and run again.")
