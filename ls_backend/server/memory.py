"""One budget for the memory that requests bring with them: their bodies, and the files that they download."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from ls_backend import limits

USUAL_BYTES, RESERVE_BYTES = 32 * limits.MEGABYTE, 160 * limits.MEGABYTE
"""Shares of the usual size have a reserve beyond the budget, so that large requests cannot shut them out."""


class MemoryBudget:
    def __init__(self) -> None:
        self._taken = 0
        self._lock = Lock()

    @contextmanager
    def share(self) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes more bytes, or raises `Overloaded`. All go back at the end."""
        own = 0

        def take(size: int) -> None:
            nonlocal own
            with self._lock:
                reserve = RESERVE_BYTES if own + size <= USUAL_BYTES else 0
                if self._taken + size > limits.REQUEST_MEMORY_BYTES + reserve:
                    raise limits.Overloaded
                self._taken += size
                own += size

        try:
            yield take
        finally:
            with self._lock:
                self._taken -= own
