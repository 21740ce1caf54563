"""Islands and pinholes that are too small to have been meant."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.bool_]

SPECK_SHARE, PINHOLE_SHARE = 0.01, 0.002
"""Of the mask's area."""


def specks(mask: Pixels, kept: Pixels, within: Pixels | None = None) -> Pixels:
    """The pixels to flip. Parts that touch `kept` stay, and so do those that do not touch `within`."""
    area, flipped = np.count_nonzero(mask), np.zeros_like(mask)
    for side, share, connectivity in ((mask, SPECK_SHARE, 8), (~mask, PINHOLE_SHARE, 4)):
        count, labels, stats, _ = cv2.connectedComponentsWithStats(side.view(np.uint8), connectivity=connectivity)
        parts = np.asarray(labels, np.int32)
        is_speck = stats[:, cv2.CC_STAT_AREA] < min(share * area, stats[1:, cv2.CC_STAT_AREA].max(initial=0))
        is_speck[0] = False
        if is_speck.any():
            is_speck[parts[kept]] = False
            if within is not None:
                is_speck &= np.bincount(parts[within], minlength=count) > 0
            flipped |= is_speck[parts]
    return flipped
