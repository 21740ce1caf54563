"""Fetches and decodes a task's pictures, with a cache bounded in bytes for each step.

Fetching waits on the network and decoding needs a core and much memory, so callers do the two apart.
"""

import base64
import hashlib
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any
from urllib.parse import unquote_to_bytes
from weakref import WeakValueDictionary

from cachetools import LRUCache
from numpy.typing import NDArray

from ls_backend import limits
from ls_backend.media.addresses import url_for
from ls_backend.media.download import Downloader
from polysnap import Frame, PolysnapError
from polysnap.cache import BoundedCache
from polysnap.io.pictures import decode_picture
from polysnap.rgbd.depth_files import read_depth

FRESH_SECONDS = 20
SMALLEST_ENTRY_BYTES = 4 * limits.MEGABYTE  # Small pictures count as this, so that only the last few dozen are kept.
FILE_CACHE_BYTES = limits.DOWNLOAD_BYTES
ARRAY_CACHE_BYTES = 340 * limits.MEGABYTE  # A 48-megapixel photo with its depth, or one of 100 without.


@dataclass(frozen=True)
class File:
    content: bytes
    digest: str
    etag: str | None
    checked_at: float


@dataclass(frozen=True)
class FrameFiles:
    image: File
    depth: File | None = None
    disparity: bool = False


class Frames:
    def __init__(self, downloader: Downloader) -> None:
        self._downloader = downloader
        self._files: LRUCache[str, File] = LRUCache(FILE_CACHE_BYTES, lambda file: _cost(len(file.content)))
        self._arrays: BoundedCache[NDArray[Any]] = BoundedCache(ARRAY_CACHE_BYTES, lambda array: _cost(array.nbytes))
        self._turns: WeakValueDictionary[Hashable, Lock] = WeakValueDictionary()
        self._lock = Lock()

    def fetch(self, image: str, depth: str | None, disparity: bool, task_id: int | None) -> FrameFiles:
        with _blaming("image"):
            image_file = self._file(image, task_id)
        with _blaming("depth file"):
            return FrameFiles(image_file, self._file(depth, task_id) if depth else None, disparity)

    def decode(self, files: FrameFiles) -> Frame:
        """The frame's key follows the content, so providers keep their work until a file changes."""
        image, depth = files.image, files.depth
        with _blaming("image"), self._turn(image.digest):
            rgb = self._arrays.get(image.digest, lambda: decode_picture(image.content))
        if not depth:
            return Frame.of_content(image.digest, rgb)
        key, size = f"{image.digest}+{depth.digest}+{files.disparity}", (rgb.shape[1], rgb.shape[0])
        with self._turn(key):
            readings = self._arrays.get(key, lambda: read_depth(depth.content, size, files.disparity))
        return Frame.of_content(key, rgb, readings)

    def _file(self, reference: str, task_id: int | None) -> File:
        if reference.startswith("data:"):
            return _new_file(_data_uri_content(reference), None)
        url = url_for(reference, task_id, self._downloader.studio.url)
        key = _digest(url.encode())
        # The wait for a turn counts, or requests for one slow file would each add their own 30 seconds.
        deadline = time.monotonic() + limits.DOWNLOAD_SECONDS
        with self._turn(("url", key)):
            with self._lock:
                file = self._files.get(key)
            if file and time.monotonic() - file.checked_at < FRESH_SECONDS:
                return file
            download = self._downloader.get(url, file.etag if file else None, deadline)
            if file and download.content is None:
                file = replace(file, checked_at=time.monotonic())
            else:
                file = _new_file(download.content or b"", download.etag)
            with self._lock:
                self._files[key] = file
            return file

    @contextmanager
    def _turn(self, key: Hashable) -> Iterator[None]:
        """Requests for the same thing take turns, so that all but the first find it in the cache."""
        with self._lock:
            turn = self._turns.setdefault(key, Lock())
        with turn:
            yield


def _cost(size: int) -> int:
    return max(size, SMALLEST_ENTRY_BYTES)


def _new_file(content: bytes, etag: str | None) -> File:
    return File(content, _digest(content), etag, time.monotonic())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _data_uri_content(uri: str) -> bytes:
    header, _, payload = uri.partition(",")
    content = unquote_to_bytes(payload)
    try:
        return base64.b64decode(content + b"==") if header.endswith(";base64") else content
    except ValueError:
        raise PolysnapError("Its data URI is not valid base64.") from None


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    try:
        yield
    except PolysnapError as error:
        raise PolysnapError(f"Cannot load the {what}. {error}") from None
