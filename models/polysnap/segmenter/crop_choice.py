"""Which window of the frame a prompt is answered in."""

import numpy as np

from polysnap.geometry.crops import Crop
from polysnap.shapes import Points

Size = tuple[int, int]

TOO_WIDE = 2.0
"""A crop this many times the side that its object needs is worth encoding again."""
EDGE = 0.005
"""An object within this share of a crop's edge may go on beyond it."""


def suits(crop: Crop, points: Points, frame_size: Size) -> bool:
    needed = Crop.around(points, frame_size)
    is_close = max(crop.width, crop.height) < TOO_WIDE * max(needed.width, needed.height)
    return is_close and holds(crop, points, frame_size)


def holds(crop: Crop, points: Points, frame_size: Size) -> bool:
    """Whether the points keep off the crop's edges, save those that are the frame's."""
    low, high = crop.to_unit(np.array([points.min(0), points.max(0)]))
    frame_low, frame_high = crop.to_unit(np.array([(0, 0), frame_size]))
    return bool(((low > EDGE) | (frame_low == 0)).all() and ((high < 1 - EDGE) | (frame_high == 1)).all())


def zoomed(seen_in: Crop, points: Points, frame_size: Size) -> Crop:
    """With a margin, since an object that was seen small, or cut off, may be larger than it looked."""
    margin = 0.1 * np.ptp(points, axis=0) + 0.01 * max(seen_in.width, seen_in.height)
    return Crop.around(np.vstack([points - margin, points + margin]), frame_size)
