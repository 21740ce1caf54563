"""Bounds the requests that wait for downloads, so that a host that stalls takes only its own share of the threads."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from ls_backend import limits


class Sources:
    def __init__(self) -> None:
        self._waiting: Counter[str] = Counter()
        self._lock = Lock()

    @contextmanager
    def waiting_for(self, reference: str) -> Iterator[None]:
        """Raises `Overloaded`. A bucket is a source of its own, although its files come through Label Studio."""
        source = reference.partition("://")[2].partition("/")[0].lower()
        with self._lock:
            if self._waiting[source] >= limits.DOWNLOADS_A_HOST or self._waiting.total() >= limits.DOWNLOADS:
                raise limits.Overloaded
            self._waiting[source] += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= Counter([source])
