from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class ByteCache(Generic[Value]):
    """A thread-safe cache that drops the least recently used values beyond a size in bytes."""

    def __init__(self, max_bytes: int, size_of: Callable[[Value], int]) -> None:
        self._values: LRUCache[Hashable, Value] = LRUCache(max_bytes, size_of)
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._values:
                return self._values[key]
        value = make()  # Outside the lock, so that a slow miss holds up nobody's hit.
        if self._values.getsizeof(value) <= self._values.maxsize:
            with self._lock:
                self._values[key] = value
        return value
