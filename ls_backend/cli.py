"""The `polysnap` command. Each command imports what it needs when it runs, so that `--help` is instant."""

from typing import Annotated

import typer

from ls_backend.console import plain_errors
from ls_backend.plugin.command import plugin
from ls_backend.train_command import train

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
    from ls_backend.serve import serve as run
    from ls_backend.settings import Settings

    with plain_errors():
        run(Settings.from_environment(), host, port, no_auth)


app.command()(plugin)
app.command()(train)
