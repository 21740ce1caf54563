"""Lets a caller give up on work that is under way. Long computations ask now and then whether to go on."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

Value = TypeVar("Value")

_is_unwanted = ContextVar[Callable[[], bool]]("is_unwanted", default=lambda: False)


class Abandoned(Exception):
    """Nobody wants the result any more."""


def abandoned_when(is_unwanted: Callable[[], bool]) -> AbstractContextManager[None]:
    """Within this, on this thread, `check_wanted` also raises once `is_unwanted` says so."""
    outer = _is_unwanted.get()
    return _asking(lambda: outer() or is_unwanted())


def kept_while(is_awaited: Callable[[], bool]) -> AbstractContextManager[None]:
    """For a part of the work that another thread may need too."""
    outer = _is_unwanted.get()
    return _asking(lambda: outer() and not is_awaited())


def unless_abandoned(is_unwanted: Callable[[], bool], work: Callable[..., Value], *arguments: object) -> Value:
    """For handing work to another thread."""
    with abandoned_when(is_unwanted):
        check_wanted()
        return work(*arguments)


def check_wanted() -> None:
    if _is_unwanted.get()():
        raise Abandoned


@contextmanager
def _asking(is_unwanted: Callable[[], bool]) -> Iterator[None]:
    token = _is_unwanted.set(is_unwanted)
    try:
        yield
    finally:
        _is_unwanted.reset(token)
