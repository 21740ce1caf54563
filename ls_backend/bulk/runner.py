"""Keeps the workers fed, with only a few items in hand at any time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Generic, Protocol, TypeVar

from polysnap import PolysnapError

ITEMS_AHEAD, REQUESTS_AHEAD = 8, 2
"""For each worker."""

Request = TypeVar("Request")
Reply = TypeVar("Reply")
_Request_co = TypeVar("_Request_co", covariant=True)
_Reply_contra = TypeVar("_Reply_contra", contravariant=True)


@dataclass(frozen=True)
class Workers(Generic[Request, Reply]):
    executor: Executor
    count: int
    answer: Callable[[Request], Reply]
    """Raises only if no picture can be answered, so that the run must stop."""
    model: str
    """Changes when the answers would."""


class Running(Protocol[_Request_co, _Reply_contra]):
    """An image or a task that the runner has in hand."""

    @property
    def is_answered(self) -> bool: ...

    def requests(self) -> Iterator[tuple[_Request_co, Callable[[_Reply_contra], None]]]:
        """Those that can be sent now, each with what takes its reply. One that has been yielded counts as sent."""

    def finish(self) -> None: ...


def run(workers: Workers[Request, Reply], items: Iterable[Running[Request, Reply]]) -> None:
    """Items are finished in their order."""
    coming, started = iter(items), deque[Running[Request, Reply]]()
    running: dict[Future[Reply], Callable[[Reply], None]] = {}
    with explaining_deaths():
        while True:
            started.extend(islice(coming, ITEMS_AHEAD * workers.count - len(started)))
            if not started:
                return
            ready = (each for item in started for each in item.requests())
            for request, take in list(islice(ready, REQUESTS_AHEAD * workers.count - len(running))):
                running[workers.executor.submit(workers.answer, request)] = take
            is_blocked = not started[0].is_answered
            for future in wait(running, None if is_blocked else 0, FIRST_COMPLETED).done:
                running.pop(future)(future.result())
            if not is_blocked:
                started.popleft().finish()


@contextmanager
def explaining_deaths() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise PolysnapError("A worker died, perhaps for lack of memory. Run again with fewer --workers.") from None
