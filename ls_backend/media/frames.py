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
from urllib.parse import unquote_to_bytes
from weakref import WeakValueDictionary

from cachetools import LRUCache

from ls_backend import limits
from ls_backend.media.array_cache import SMALLEST_ENTRY_BYTES, ArrayCache
from ls_backend.media.download import Downloader, Login, Take
from ls_backend.media.sources import Sources
from polysnap import Frame, PolysnapError
from polysnap.io.pictures import decode_picture
from polysnap.rgbd.depth_files import read_depth

FRESH_SECONDS = 20
FILE_CACHE_BYTES = limits.DOWNLOAD_BYTES


@dataclass(frozen=True)
class File:
    content: bytes
    digest: str
    etag: str | None
    checked_at: float

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() - self.checked_at < FRESH_SECONDS


@dataclass(frozen=True)
class FrameFiles:
    image: File
    depth: File | None = None
    disparity: bool = False


class Frames:
    """`uses_disk` is for a caller that comes back to its pictures."""

    def __init__(self, downloader: Downloader, uses_disk: bool = False) -> None:
        self._downloader, self._sources, self._arrays = downloader, Sources(), ArrayCache(uses_disk)
        self._files: LRUCache[str, File] = LRUCache(FILE_CACHE_BYTES, _cost)
        self._turns: WeakValueDictionary[Hashable, Lock] = WeakValueDictionary()
        self._lock = Lock()

    def fetch(
        self,
        image: str,
        depth: str | None,
        disparity: bool,
        task_id: int | None,
        login: Login | None = None,
        take: Take = lambda _: None,
    ) -> FrameFiles:
        """Raises `Overloaded` if too many requests wait for the host."""
        with _blaming("image"):
            image_file = self._file(image, task_id, login, take)
        with _blaming("depth file"):
            return FrameFiles(image_file, self._file(depth, task_id, login, take) if depth else None, disparity)

    def decode(self, files: FrameFiles) -> Frame:
        """The frame's key follows the content, so providers keep their work until a file changes."""
        image, depth = files.image, files.depth
        with _blaming("image"), self._forgetting_bad(image):
            rgb = self._arrays.get(image.digest, lambda: decode_picture(image.content))
        if not depth:
            return Frame.of_content(image.digest, rgb)
        key, size = f"{image.digest}+{depth.digest}+{files.disparity}", (rgb.shape[1], rgb.shape[0])
        with self._forgetting_bad(depth):
            readings = self._arrays.get(key, lambda: read_depth(depth.content, size, files.disparity))
        return Frame.of_content(key, rgb, readings)

    def _file(self, reference: str, task_id: int | None, login: Login | None, take: Take) -> File:
        if reference.startswith("data:"):
            take(len(reference))
            return _new_file(_data_uri_content(reference), None)
        url = self._downloader.url_for(reference, task_id)
        key = _digest(repr((url, login)).encode())  # A project with no login must not get another's file.
        # The wait for a turn counts, or requests for one slow file would each add their own 30 seconds.
        deadline = time.monotonic() + limits.DOWNLOAD_SECONDS
        if (file := self._cached(key)) and file.is_fresh:
            return file
        try:
            with self._sources.waiting_for(reference), self._turn(key):
                if (file := self._cached(key)) and file.is_fresh:
                    return file
                download = self._downloader.get(url, file.etag if file else None, deadline, login, take)
                if file and download.content is None:
                    file = replace(file, checked_at=time.monotonic())
                else:
                    file = _new_file(download.content or b"", download.etag)
                with self._lock:
                    self._files[key] = file
        except limits.Overloaded:
            if file is None:  # A copy that cannot be checked just now is better than a refusal.
                raise
        return file

    def _cached(self, key: str) -> File | None:
        with self._lock:
            return self._files.get(key)

    @contextmanager
    def _forgetting_bad(self, file: File) -> Iterator[None]:
        """It may have been damaged on its way here."""
        try:
            yield
        except PolysnapError:
            with self._lock:
                for key in [key for key, each in self._files.items() if each.digest == file.digest]:
                    del self._files[key]
            raise

    @contextmanager
    def _turn(self, key: Hashable) -> Iterator[None]:
        """Requests for the same thing take turns, so that all but the first find it in the cache."""
        with self._lock:
            turn = self._turns.setdefault(key, Lock())
        with turn:
            yield


def _cost(file: File) -> int:
    return max(len(file.content), SMALLEST_ENTRY_BYTES)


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
