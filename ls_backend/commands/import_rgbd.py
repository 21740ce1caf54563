from pathlib import Path
from typing import Annotated

import typer

from ls_backend.commands.console import plain_errors


def import_rgbd(
    colour: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The folder of photos.")],
    depth: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The folder of depth files.")],
    project: Annotated[int | None, typer.Option(min=1, help="Add to this project, and make no new one.")] = None,
    disparity: Annotated[bool, typer.Option("--disparity", help="In the depth files, near is large.")] = False,
) -> None:
    """Pair photos with depth files by name, number or time, and make a task of each pair.

    Reads LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY. The two folders may be the same.
    """
    from ls_backend.import_rgbd.importer import import_folders
    from ls_backend.settings import Settings

    with plain_errors():
        import_folders(Settings.from_environment(), colour, depth, project, disparity)
