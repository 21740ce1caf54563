"""Lets a caller give up on work that is under way. Long computations ask now and then whether to go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_unwanted = ContextVar[Callable[[], bool]]("is_unwanted", default=lambda: False)


class Abandoned(Exception):
    """Nobody wants the result any more."""


@contextmanager
def abandoned_when(is_unwanted: Callable[[], bool]) -> Iterator[None]:
    """Within this, on this thread, `check_wanted` raises once `is_unwanted` says so."""
    token = _is_unwanted.set(is_unwanted)
    try:
        yield
    finally:
        _is_unwanted.reset(token)


@contextmanager
def kept_while(is_awaited: Callable[[], bool]) -> Iterator[None]:
    """For a part of the work that another thread may need too."""
    is_unwanted = _is_unwanted.get()
    with abandoned_when(lambda: is_unwanted() and not is_awaited()):
        yield


def check_wanted() -> None:
    if _is_unwanted.get()():
        raise Abandoned
