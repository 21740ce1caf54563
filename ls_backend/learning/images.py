"""The files of outlined pictures, and a folder of bounded size that holds them for training."""

import hashlib
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path

import numpy as np

from ls_backend import limits
from ls_backend.learning.outlines import OutlinedPicture, Report, reporting
from ls_backend.media.download import Downloader, Login
from ls_backend.media.frames import Frames
from ls_backend.protocol.regions import Size
from ls_backend.settings import Settings
from polysnap import PolysnapError
from polysnap.datasets import Instance
from polysnap.errors import naming
from polysnap.io.pictures import decode_picture
from polysnap.rgbd.depth_files import check_aspect, decode_depth

FOLDER_BYTES = 2048 * limits.MEGABYTE


class Fetcher:
    """`at_hand` has the files of the references that need no fetching. Others are fetched as the backend would."""

    def __init__(self, settings: Settings, at_hand: Mapping[str, Path], login: Login | None) -> None:
        self._frames, self.at_hand, self._login = Frames(Downloader.from_settings(settings)), at_hand, login

    def image(self, picture: OutlinedPicture) -> bytes:
        return self._content(picture.references.image, picture.task_id)

    def depth(self, picture: OutlinedPicture, size: Size) -> bytes:
        """A checked file in which near is small. Disparity becomes an npy file."""
        content = self._content(picture.references.depth or "", picture.task_id)
        depth = decode_depth(content, picture.references.disparity)
        check_aspect(depth, size)
        if not picture.references.disparity:
            return content
        file = BytesIO()
        np.save(file, np.reciprocal(depth))
        return file.getvalue()

    def _content(self, reference: str, task_id: int | None) -> bytes:
        if path := self.at_hand.get(reference):
            with naming(path):
                return path.read_bytes()
        return self._frames.fetch(reference, None, False, task_id, self._login).image.content


class ImageFolder:
    def __init__(self, folder: Path, fetcher: Fetcher, with_depth: bool = False) -> None:
        self._folder, self._fetcher, self._with_depth = folder, fetcher, with_depth
        self._bytes = 0

    def instances(self, pictures: Iterable[OutlinedPicture], report: Report) -> list[Instance]:
        instances = []
        without_room = 0
        for picture in pictures:
            if self._bytes >= FOLDER_BYTES and picture.references.image not in self._fetcher.at_hand:
                without_room += 1
                continue
            try:
                with reporting(picture.name, report):
                    instances += self._instances(picture, report)
            except OSError as error:  # No fault of this picture's, so it is not merely left out.
                raise PolysnapError(f"Cannot store the images in {self._folder}: {error.strerror}.") from None
        if without_room:
            report(f"Left out {without_room} images: those fetched fill {FOLDER_BYTES // limits.MEGABYTE} MB already.")
        return instances

    def _instances(self, picture: OutlinedPicture, report: Report) -> list[Instance]:
        path, content = self._fetcher.at_hand.get(picture.references.image), self._fetcher.image(picture)
        try:
            height, width, _ = decode_picture(content).shape
        except PolysnapError as error:
            raise PolysnapError(f"Cannot load {path or 'the image'}. {error}") from None
        depth = None
        if self._with_depth and picture.references.depth:
            with reporting(f"the depth of {picture.name}", report):
                depth = self._kept(self._fetcher.depth(picture, (width, height)))
        return picture.instances(path or self._kept(content), depth, (width, height), report)

    def _kept(self, content: bytes) -> Path:
        """Named by content, since the name decides whether a picture is held out, whichever task or run it is in."""
        path = self._folder / hashlib.sha256(content).hexdigest()[:16]
        self._bytes += path.write_bytes(content)
        return path
