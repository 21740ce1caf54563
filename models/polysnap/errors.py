from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class PolysnapError(ValueError):
    """Input that cannot be used. The message names the cause and is fit to show to a user."""


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Says which file a failure to read or decode is about."""
    try:
        yield
    except FileNotFoundError:
        raise PolysnapError(f"{file} does not exist.") from None
    except OSError as error:
        raise PolysnapError(f"{file} cannot be read: {error.strerror}.") from None
    except PolysnapError as error:
        raise PolysnapError(f"{file} cannot be used. {error}") from None
