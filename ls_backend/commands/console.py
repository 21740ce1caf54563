from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command on a `PolysnapError` with its message and no traceback."""
    from polysnap import PolysnapError

    try:
        yield
    except PolysnapError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
