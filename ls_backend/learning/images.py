"""Outlined pictures as files that training can read, in a folder of bounded size."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from ls_backend import limits
from ls_backend.learning.outlines import OutlinedPicture, Report, reporting
from ls_backend.media.download import Downloader, Login
from ls_backend.media.frames import Frames
from ls_backend.protocol.regions import Size
from ls_backend.settings import Settings
from polysnap import PolysnapError
from polysnap.datasets import Instance
from polysnap.io.pictures import Pixels, decode_picture

FOLDER_BYTES = 2048 * limits.MEGABYTE


class ImageFolder:
    """`at_hand` has the files of the references that need no fetching."""

    def __init__(
        self, folder: Path, settings: Settings, at_hand: Mapping[str, Path] | None = None, login: Login | None = None
    ) -> None:
        self._frames, self._login = Frames(Downloader.from_settings(settings)), login
        self._folder, self._at_hand = folder, at_hand or {}
        self._bytes = 0

    def instances(self, pictures: Iterable[OutlinedPicture], report: Report) -> list[Instance]:
        instances = []
        without_room = 0
        for picture in pictures:
            if self._bytes >= FOLDER_BYTES and picture.reference not in self._at_hand:
                without_room += 1
                continue
            try:
                with reporting(picture.name, report):
                    instances += picture.instances(*self._file(picture), report)
            except OSError as error:  # No fault of this picture's, so it is not merely left out.
                raise PolysnapError(f"Cannot store the images in {self._folder}: {error.strerror}.") from None
        if without_room:
            report(f"Left out {without_room} images: those fetched fill {FOLDER_BYTES // limits.MEGABYTE} MB already.")
        return instances

    def _file(self, picture: OutlinedPicture) -> tuple[Path, Size]:
        path = self._at_hand.get(picture.reference)
        if path:
            try:
                content = path.read_bytes()
            except OSError as error:
                raise PolysnapError(f"{path}: {error.strerror}.") from None
        else:
            content = self._frames.fetch(picture.reference, None, False, picture.task_id, self._login).image.content
        height, width, _ = _decoded(content, path).shape
        return path or self._kept(content), (width, height)

    def _kept(self, content: bytes) -> Path:
        """Named by content, since the name decides whether a picture is held out, whichever task or run it is in."""
        path = self._folder / hashlib.sha256(content).hexdigest()[:16]
        self._bytes += path.write_bytes(content)
        return path


def _decoded(content: bytes, path: Path | None) -> Pixels:
    try:
        return decode_picture(content)
    except PolysnapError as error:
        raise PolysnapError(f"Cannot load {path or 'the image'}. {error}") from None
