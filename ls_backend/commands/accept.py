from typing import Annotated

import typer

from ls_backend.commands.console import plain_errors


def accept(
    project: Annotated[int, typer.Option(min=1, help="A project that `polysnap convert` has been run on.")],
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="Also accept, unseen, the tasks with this score or more.")
    ] = None,
) -> None:
    """Let a project's converted polygons take the place of its boxes.

    The annotation with the boxes is marked as skipped, and so left out of exports. Nothing is deleted.
    Reads LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY.
    """
    from ls_backend.bulk.report import Report
    from ls_backend.convert.accept import Outcome, accept_project
    from ls_backend.settings import Settings
    from ls_backend.studio.api import LabelStudio
    from polysnap import PolysnapError

    with plain_errors():
        report = Report()
        outcomes = accept_project(LabelStudio.from_settings(Settings.from_environment()), project, min_score, report)
        typer.echo(" ".join(f"{outcome}: {outcomes[outcome]}." for outcome in Outcome))
        if report.skipped:
            raise PolysnapError(f"{report.skipped} tasks were left as they were. Mend the causes above, and run again.")
