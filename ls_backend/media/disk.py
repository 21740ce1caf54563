"""Pictures from the user's own disk, for commands."""

from pathlib import Path

from ls_backend.media.pictures import decode_picture
from polysnap import Frame, PolysnapError
from polysnap.rgbd.depth_files import read_depth


def read_frame(image: Path, depth: Path | None = None, disparity: bool = False) -> Frame:
    file = image
    try:
        frame = Frame(decode_picture(file.read_bytes()))
        if depth is None:
            return frame
        file = depth
        return Frame(frame.rgb, read_depth(file.read_bytes(), frame.size, disparity))
    except OSError as error:
        raise PolysnapError(f"{file} cannot be read: {error.strerror}.") from None
    except PolysnapError as error:
        raise PolysnapError(f"{file} cannot be used. {error}") from None
