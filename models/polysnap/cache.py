from collections import Counter
from collections.abc import Callable, Hashable
from threading import Condition
from typing import Generic, TypeVar

from cachetools import LRUCache

from polysnap.abandoning import kept_while

Value = TypeVar("Value")


class BoundedCache(Generic[Value]):
    """Drops the least recently used values beyond a total size. Threads that miss one key together make it once."""

    def __init__(self, max_size: int, size_of: Callable[[Value], int]) -> None:
        self._values: LRUCache[Hashable, Value] = LRUCache(max_size, size_of)
        self._being_made: set[Hashable] = set()
        self._waiters = Counter[Hashable]()
        self._changed = Condition()

    def __contains__(self, key: Hashable) -> bool:
        with self._changed:
            return key in self._values

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._changed:
            self._waiters += Counter([key])
            self._changed.wait_for(lambda: key not in self._being_made)
            self._waiters -= Counter([key])
            if key in self._values:
                return self._values[key]
            self._being_made.add(key)
        try:
            with kept_while(lambda: key in self._waiters):
                value = make()  # Outside the lock, so that a slow miss holds up nobody's hit.
            if self._values.getsizeof(value) <= self._values.maxsize:
                with self._changed:
                    self._values[key] = value
            return value
        finally:
            with self._changed:
                self._being_made.remove(key)
                self._changed.notify_all()
