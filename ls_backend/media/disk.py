"""Pictures from the user's own disk, for commands."""

from pathlib import Path

from polysnap import Frame
from polysnap.errors import naming
from polysnap.io.pictures import decode_picture
from polysnap.rgbd.depth_files import read_depth


def read_frame(image: Path, depth: Path | None = None, disparity: bool = False, turn_webp: bool = False) -> Frame:
    with naming(image):
        frame = Frame(decode_picture(image.read_bytes(), turn_webp))
    if depth is None:
        return frame
    with naming(depth):
        return Frame(frame.rgb, read_depth(depth.read_bytes(), frame.size, disparity))
