from pathlib import Path
from typing import Annotated

import typer

from ls_backend.commands.console import plain_errors


def prelabel(
    photos: Annotated[Path | None, typer.Argument(help="A folder of photos.")] = None,
    examples: Annotated[Path | None, typer.Option(help="A COCO file in which some photos are outlined.")] = None,
    out: Annotated[Path | None, typer.Option(help="The new COCO file.")] = None,
    project: Annotated[int | None, typer.Option(min=1, help="A Label Studio project, in place of files.")] = None,
    images: Annotated[Path | None, typer.Option(help="The examples' images, if they are elsewhere.")] = None,
    check_only: Annotated[bool, typer.Option("--check-only", help="Report precision and recall, and stop.")] = False,
    check: Annotated[bool, typer.Option(help="First report precision and recall on held-out examples.")] = True,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="The least score of a proposal. Higher gives fewer.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Send the work to `polysnap serve`, or to its replicas.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Processes, or requests at once. By default up to 4.")
    ] = None,
    provider: Annotated[str | None, typer.Option(help="auto, polygon-rnn or fcm-eccl.")] = None,
    detail: Annotated[float | None, typer.Option(help="A factor on the number of vertices, from 0.25 to 4.")] = None,
    weights: Annotated[Path | None, typer.Option(help="A file from `polysnap train`.")] = None,
    select: Annotated[bool, typer.Option(help="Make the new predictions those that the project shows.")] = True,
) -> None:
    """Propose labelled polygons, learnt from the pictures that are outlined already. Run it again to resume.

    --project reads LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, and --url reads BASIC_AUTH_USER and BASIC_AUTH_PASS.
    """
    from ls_backend.bulk.method import Method
    from ls_backend.bulk.report import Report
    from ls_backend.bulk.where import Where
    from ls_backend.settings import Settings
    from polysnap import PolysnapError

    with plain_errors():
        if any((photos, examples, out, images)) if project else not (photos and examples and (out or check_only)):
            raise PolysnapError("Give a folder with --examples and --out, or else --project without those.")
        Method.chosen(provider, detail)
        from ls_backend.prelabel.start import Start
        from ls_backend.prelabel.tasks import Choices

        report, settings = Report(), Settings.from_environment()
        where = Where(settings, url, workers, weights, settings.training_nice)
        start = Start(Choices(provider, detail, threshold), where, report, typer.echo if check or check_only else None)
        if photos and examples:
            start.from_files(photos, examples, images, None if check_only else out)
        elif project:
            start.from_project(project, check_only, select)
        if check_only:
            return
        typer.echo(report.picture_summary("tasks" if project else "photos") + (f" Wrote {out}." if out else ""))
        if project and select and (report.pictures or report.resumed):
            typer.echo("To review the least certain first, order the Data Manager by Prediction score.")
        if report.skipped:
            raise PolysnapError(f"{report.skipped} could not be pre-labelled. Mend the causes above, and run again.")
