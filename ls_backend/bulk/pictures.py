"""Where a picture is, in a form that can be sent to a worker."""

from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from ls_backend.media.disk import read_frame
from ls_backend.media.download import Downloader
from ls_backend.media.frames import Frames
from ls_backend.protocol.regions import Size
from ls_backend.settings import Settings
from polysnap import Frame, PolysnapError


@dataclass(frozen=True)
class Picture:
    """A `Path` is a file here, and text is a reference in the data of `task`."""

    image: Path | str
    size: Size | None
    """What its boxes were drawn on, if that is known."""
    depth: Path | str | None = None
    disparity: bool = False
    task: int | None = None
    turn_webp: bool = False
    login: tuple[str, str] | None = field(default=None, repr=False)
    """For the host of a project's images."""

    def frame(self, frames: Frames) -> Frame:
        if isinstance(self.image, Path):
            frame = read_frame(self.image, Path(self.depth) if self.depth else None, self.disparity, self.turn_webp)
        else:
            files = frames.fetch(self.image, str(self.depth or ""), self.disparity, self.task, self.login)
            frame = frames.decode(files)
        if self.size and self.size != frame.size:
            found, drawn = (f"{width} x {height}" for width, height in (frame.size, self.size))
            raise PolysnapError(f"The image is {found} pixels, but its boxes were drawn on {drawn}.")
        return frame


@lru_cache(maxsize=1)
def current_frame(settings: Settings, picture: Picture) -> Frame:
    """For a worker, which is often asked about one picture several times in a row."""
    return picture.frame(process_frames(settings))


@cache
def process_frames(settings: Settings) -> Frames:
    return Frames(Downloader.from_settings(settings))
