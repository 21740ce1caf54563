"""When a preparation may run: in turn, while no answer is being computed, and only if it is not stale."""

import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from threading import Condition
from typing import Any

from polysnap.abandoning import Abandoned, unless_abandoned

MOST_WAITING = 16
PATIENCE_SECONDS = 2
"""After this, the gesture that a preparation announced is over."""
GRACE_SECONDS = 0.02
"""A preparation goes on this long after its answer is asked for, so that the answer can claim what it is encoding."""

Run = Callable[[Callable[[], Any]], Any]
"""Does the work when its turn comes, and returns what that does. None if it was dropped."""


class Preparations:
    """A key stands for a task. Its preparation is stale once any later request has that key."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._latest: dict[Hashable, object] = {}
        self._waiting: list[object] = []
        self._computing = 0

    @contextmanager
    def announced(self, key: Hashable) -> Iterator[Run]:
        ticket = object()
        with self._changed:
            if key in self._latest or len(self._latest) < MOST_WAITING:
                self._latest[key] = ticket
                self._changed.notify_all()
        try:
            yield partial(self._run, key, ticket)
        finally:
            with self._changed:
                if self._latest.get(key) is ticket:
                    del self._latest[key]

    def drop(self, key: Hashable) -> None:
        with self._changed:
            self._latest.pop(key, None)
            self._changed.notify_all()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Starts none meanwhile. It never waits for one that has started, which stops by itself if it is of no use."""
        with self._changed:
            self._computing += 1
        try:
            yield
        finally:
            self._finish()

    def _run(self, key: Hashable, ticket: object, work: Callable[[], Any]) -> Any:
        def is_stale() -> bool:
            return self._latest.get(key) is not ticket

        def is_due() -> bool:  # In order of arrival, so that every annotator's previews come equally often.
            return not self._computing and self._waiting[0] is work

        with self._changed:
            self._waiting.append(work)
            is_in_time = self._changed.wait_for(lambda: is_stale() or is_due(), PATIENCE_SECONDS)
            self._waiting.remove(work)
            self._changed.notify_all()
            if not is_in_time or is_stale():
                return None
            self._computing += 1
        try:
            # A thread that lived on would keep its OpenMP threads, and with too many of those every answer is slower.
            with ThreadPoolExecutor(1, "prepare") as thread:
                # Only an answer stops it. Two people's previews on one task would stop each other's for ever.
                return thread.submit(_until_overtaken, work, lambda: key not in self._latest).result()
        finally:
            self._finish()

    def _finish(self) -> None:
        with self._changed:
            self._computing -= 1
            self._changed.notify_all()


def _until_overtaken(work: Callable[[], Any], is_overtaken: Callable[[], bool]) -> Any:
    deadline = cache(lambda: time.monotonic() + GRACE_SECONDS)  # From when it is first noticed.
    with suppress(Abandoned):
        return unless_abandoned(lambda: is_overtaken() and deadline() <= time.monotonic(), work)
