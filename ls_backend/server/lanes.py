"""Bounded queues for the model's work, so that overload is refused at once and batches hold up no annotator."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import BoundedSemaphore
from typing import TypeVar

from ls_backend.limits import Overloaded

Value = TypeVar("Value")


class Lane:
    """Admits `requests` at a time and computes on `threads` of its own.

    A few fixed threads keep memory flat: each thread that runs a network keeps its own buffers.
    """

    def __init__(self, name: str, requests: int, threads: int) -> None:
        self._places = BoundedSemaphore(requests)
        self._threads = ThreadPoolExecutor(threads, name)

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if not self._places.acquire(blocking=False):
            raise Overloaded
        try:
            yield
        finally:
            self._places.release()

    def compute(self, work: Callable[[], Value]) -> Value:
        return self._threads.submit(work).result()
