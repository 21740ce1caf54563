"""The `polysnap` command. Each command imports what it needs when it runs, so that `--help` is instant."""

from typing import Annotated

import typer

from ls_backend.commands.accept import accept
from ls_backend.commands.console import plain_errors
from ls_backend.commands.convert import convert
from ls_backend.commands.evaluate import evaluate
from ls_backend.commands.export import export
from ls_backend.commands.import_rgbd import import_rgbd
from ls_backend.commands.models import models
from ls_backend.commands.plugin import plugin
from ls_backend.commands.predict import predict
from ls_backend.commands.prelabel import prelabel
from ls_backend.commands.train import train

app = typer.Typer(
    help="Boxes, clicks and vertex drags to polygons and masks in Label Studio.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, basic auth or --no-auth is needed.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 9090,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", envvar="POLYSNAP_NO_AUTH", help="Let anyone on the network use it.")
    ] = False,
) -> None:
    """Run the ML backend.

    Reads LABEL_STUDIO_URL, LABEL_STUDIO_API_KEY, BASIC_AUTH_USER, BASIC_AUTH_PASS and POLYSNAP_ALLOWED_HOSTS.
    """
    from ls_backend.server.process import serve as run
    from ls_backend.settings import Settings

    with plain_errors():
        run(Settings.from_environment(), host, port, no_auth)


Project = Annotated[int, typer.Option(min=1, help="The project's number, as in its URL.")]
BackendUrl = Annotated[str, typer.Option(help="Where `polysnap serve` runs, as Label Studio sees it.")]
DEFAULT_BACKEND_URL = "http://127.0.0.1:9090"


@app.command()
def connect(
    project: Project,
    backend_url: BackendUrl = DEFAULT_BACKEND_URL,
    update_config: Annotated[bool, typer.Option("--update-config", help="Add the tags that it lacks.")] = False,
    switch: Annotated[bool, typer.Option("--switch", help="Remove other interactive backends.")] = False,
) -> None:
    """Attach the backend to an existing project.

    Reads the same variables as `serve`.
    """
    from ls_backend.settings import Settings
    from ls_backend.studio.connect import connect as run

    with plain_errors():
        run(Settings.from_environment(), project, backend_url, update_config, switch)


@app.command()
def doctor(
    project: Project,
    backend_url: BackendUrl = DEFAULT_BACKEND_URL,
    task: Annotated[int | None, typer.Option(min=1, help="The task to try. The first, if left out.")] = None,
) -> None:
    """Check a project's set-up, and say what to change.

    Reads LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, and changes nothing.
    """
    from ls_backend.settings import Settings
    from ls_backend.studio.doctor import examine

    colours = {"ok": "green", "warn": "yellow", "FAIL": "red"}
    verdicts = set()
    with plain_errors():
        for finding in examine(Settings.from_environment(), project, backend_url, task):
            verdict = typer.style(f"{finding.verdict:4}", fg=colours[finding.verdict])
            typer.echo(f"{verdict}  {finding.subject:13}  {finding.message}")
            verdicts.add(finding.verdict)
    raise typer.Exit(1 if "FAIL" in verdicts else 0)


app.command()(import_rgbd)
app.command()(plugin)
app.command()(predict)
app.command()(convert)
app.command()(accept)
app.command()(prelabel)
app.command()(export)
app.command()(train)
app.command()(evaluate)
app.add_typer(models, name="models")
