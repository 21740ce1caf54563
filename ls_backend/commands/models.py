"""`polysnap models`: the versions that projects have learned."""

from typing import Annotated

import typer

from ls_backend.commands.console import plain_errors

models = typer.Typer(
    help="List the models that projects have learned, and roll back.",
    invoke_without_command=True,
    rich_markup_mode=None,
)
_PROJECT = "The project's number, as in its URL, or the name of its folder of models."


@models.callback()
def _default(context: typer.Context, project: Annotated[str | None, typer.Option(help=_PROJECT)] = None) -> None:
    if not context.invoked_subcommand:
        list_versions(project)
    elif project:
        raise typer.BadParameter(f"Put --project after `{context.invoked_subcommand}`.")


@models.command("list")
def list_versions(project: Annotated[str | None, typer.Option(help=_PROJECT)] = None) -> None:
    """Show each version's IoU before and after, and how the last training went.

    Reads POLYSNAP_MODELS. Exits with 1 if a file that is in use is damaged.
    """
    from ls_backend.learning.versions import show
    from ls_backend.settings import Settings

    with plain_errors():
        is_sound = show(Settings.from_environment(), project)
    raise typer.Exit(0 if is_sound else 1)


@models.command()
def rollback(
    project: Annotated[str, typer.Option(help=_PROJECT)],
    to: Annotated[int | None, typer.Option(min=0, help="Any stored version, or 0 for the base model.")] = None,
) -> None:
    """Serve the version that the current one was trained from, or another.

    Reads POLYSNAP_MODELS. Running backends follow at their next request, and no version is deleted.
    """
    from ls_backend.learning.versions import roll_back
    from ls_backend.settings import Settings

    with plain_errors():
        roll_back(Settings.from_environment(), project, to)
