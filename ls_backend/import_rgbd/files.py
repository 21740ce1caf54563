"""A photo and its depth as files that Label Studio accepts."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ls_backend.studio.api import File
from polysnap import PolysnapError
from polysnap.io.pictures import decode_picture
from polysnap.rgbd.depth_files import check_aspect, decode_depth

UPLOADABLE = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp"}
TOP_LEVEL = 65_000
"""Short of 65,535, which is read as saturation."""
MIN_NEAR_LEVEL = 500
"""So that a step is at most 0.2% of the distance to the near things, however far the outliers."""


@dataclass(frozen=True)
class RgbdFiles:
    """Named as the task's data keys are."""

    image: File
    depth: File
    depth_preview: File


def convert(photo: File, depth_file: bytes, disparity: bool) -> RgbdFiles:
    """The depth always becomes a 16-bit PNG in which near is small and 0 is no reading."""
    name = PurePath(photo[0])
    try:
        rgb = decode_picture(photo[1])
    except PolysnapError as error:
        raise PolysnapError(f"The photo cannot be read. {error}") from None
    depth = decode_depth(depth_file, disparity)
    check_aspect(depth, (rgb.shape[1], rgb.shape[0]))
    levels = _levels(np.reciprocal(depth) if disparity else depth)
    return RgbdFiles(
        image=photo if name.suffix.lower() in UPLOADABLE else _encoded(f"{name.stem}.png", rgb[..., ::-1]),
        depth=_encoded(f"{name.stem}-depth.png", levels),
        depth_preview=_encoded(f"{name.stem}-preview.jpg", _colourised(levels)),
    )


def _levels(depth: NDArray[np.float32]) -> NDArray[np.uint16]:
    """Whole numbers stay as they are. Others are scaled to fill the 16 bits, since the unit does not matter."""
    readings = depth[~np.isnan(depth)]
    if readings.size and (readings.max() > 65_535 or (readings % 1).any()):
        reach = min(readings.max(), np.percentile(readings, 2) * TOP_LEVEL / MIN_NEAR_LEVEL)
        depth = (depth / reach * TOP_LEVEL).round().clip(1, TOP_LEVEL)
    return np.nan_to_num(depth).astype(np.uint16)


def _colourised(levels: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """Red is near, blue is far, and black is no reading. Each colour covers as many pixels as any other."""
    share_nearer = np.cumsum(np.bincount(levels[levels > 0], minlength=1)) / max(1, np.count_nonzero(levels))
    colours = cv2.applyColorMap((245 - 225 * share_nearer).astype(np.uint8)[levels], cv2.COLORMAP_TURBO)
    return np.where(levels[..., None] > 0, colours, 0).astype(np.uint8)


def _encoded(name: str, pixels: NDArray[Any]) -> File:
    return name, cv2.imencode(PurePath(name).suffix, pixels)[1].tobytes()
