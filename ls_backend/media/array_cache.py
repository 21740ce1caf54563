"""Decoded pictures and depth. A team's large photos do not fit in memory together, so those are kept on the disk."""

import logging
import os
import weakref
from collections.abc import Callable, Hashable
from mmap import ACCESS_COPY, mmap
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ls_backend import limits
from polysnap.cache import BoundedCache

MEMORY_BYTES = 160 * limits.MEGABYTE
DISK_BYTES = 4096 * limits.MEGABYTE
LARGE_BYTES = MEMORY_BYTES // 8
SMALLEST_ENTRY_BYTES = 4 * limits.MEGABYTE  # Small pictures count as this, so that only the last few dozen are kept.

log = logging.getLogger("polysnap")


class _OnDisk:
    """A file with no name, so that even `kill -9` leaves nothing. A prompt reads only the rows of its crop."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.shape, self.dtype, self.nbytes = array.shape, array.dtype, array.nbytes
        # /tmp is often held in memory.
        self._file = TemporaryFile(buffering=0, dir=os.environ.get("TMPDIR", "/var/tmp"))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        array.tofile(self._file)

    def mapped(self) -> NDArray[Any]:
        return np.frombuffer(mmap(self._file.fileno(), 0, access=ACCESS_COPY), self.dtype).reshape(self.shape)


class ArrayCache:
    """What is kept on the disk and in memory shares one allowance, each at its own rate."""

    def __init__(self, uses_disk: bool) -> None:
        self._uses_disk = uses_disk
        self._entries = BoundedCache[NDArray[Any] | _OnDisk](MEMORY_BYTES, _cost)

    def get(self, key: Hashable, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        entry = self._entries.get(key, lambda: self._kept(make()))
        return entry.mapped() if isinstance(entry, _OnDisk) else entry

    def _kept(self, array: NDArray[Any]) -> NDArray[Any] | _OnDisk:
        if self._uses_disk and array.nbytes > LARGE_BYTES:
            try:
                return _OnDisk(array)
            except OSError as error:
                log.warning("A large picture is kept in memory, as the disk did not take it (%s). See TMPDIR.", error)
        return array


def _cost(entry: NDArray[Any] | _OnDisk) -> int:
    rate = MEMORY_BYTES / DISK_BYTES if isinstance(entry, _OnDisk) else 1
    # Even with no disk, one photo and its depth must fit, or every prompt would decode them again.
    return int(min(max(entry.nbytes * rate, SMALLEST_ENTRY_BYTES), MEMORY_BYTES // 2))
