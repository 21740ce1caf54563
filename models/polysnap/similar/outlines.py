"""Outlines for many boxes in one picture. Encoding a crop is the costly step, so boxes that lie close share one."""

from typing import Protocol

import numpy as np

from polysnap.frame import Frame
from polysnap.geometry.crops import Crop
from polysnap.options import DEFAULTS, Options
from polysnap.polygon_rnn.provider import PolygonRnnProvider
from polysnap.prompts import Box, Prompt
from polysnap.shapes import Points, Polygon

WIDTHS = 1.5, 2.2, 3.2, 4.5
"""A crop's side as a multiple of its first box's. The narrowest that needs few enough crops is used."""
USUAL_CROPS = 8
SMALLEST_SHARE, MARGIN = 0.55, 0.1
"""A box shares a crop if it is this share of the first one's size, and has a margin of this share of its own."""
PADDING = 0.09
"""Of a box's size, on each side. The detector's boxes run small, and the mask network cuts an object off at its box.

Set on held-out pictures of the training sets, where it adds 0.01 to 0.04 IoU.
"""
LEAST_SIDE = 12
"""In pixels. A smaller box gets the crop of one this size."""


class OutlinesBoxes(Protocol):
    """The part of `polysnap.Provider` that is needed here."""

    def polygons(self, frame: Frame, prompt: Prompt, options: Options = DEFAULTS) -> list[Polygon]: ...


def outlined(frame: Frame, box: Points, crop: Crop, provider: OutlinesBoxes, options: Options) -> list[Polygon]:
    """The parts of the object in `box`, which is its left, top, right and bottom."""
    corners = box.reshape(2, 2)
    low, high = (corners + PADDING * (corners - corners[::-1])).clip(*crop.corners)
    prompt = Box(*low.tolist(), *(high - low).tolist())
    if not isinstance(provider, PolygonRnnProvider):
        return provider.polygons(frame, Prompt(prompt), options)
    return provider.polygons_in(frame, crop, prompt, options)


def shared_crops(boxes: Points, likely: int, frame_size: tuple[int, int]) -> list[Crop]:
    """One for each box. The first `likely` boxes decide how wide they are."""
    width = next(
        (each for each in WIDTHS if len(set(_crops(boxes[:likely], each, frame_size))) <= USUAL_CROPS), WIDTHS[-1]
    )
    return _crops(boxes, width, frame_size, likely)


def _crops(boxes: Points, width: float, frame_size: tuple[int, int], likely: int = 0) -> list[Crop]:
    """The largest box with no crop yet gets the one that also holds most of the others."""
    sides = (boxes[:, 2:] - boxes[:, :2]).max(1).clip(LEAST_SIDE)
    lows = (boxes[:, :2] - MARGIN * sides[:, None]).clip(0)
    highs = np.minimum(boxes[:, 2:] + MARGIN * sides[:, None], frame_size)
    is_late = np.arange(len(boxes)) >= (likely or len(boxes))
    worth, crops = np.where(is_late, 1e-4, 1.0), dict[int, Crop]()
    places = np.indices((5, 5)).reshape(2, -1).T / 4
    for index in np.lexsort([-sides, is_late]).tolist():
        if index in crops:
            continue
        size = np.minimum(np.ceil(width * sides[index]), frame_size)
        first, last = np.ceil(highs[index]) - size, np.floor(lows[index])
        corners = np.round(first + (last - first) * places[np.argsort(np.abs(places - 0.5).sum(1), kind="stable")])
        corners = corners.clip(0, frame_size - size)[:, None]
        holds = ((corners <= lows) & (highs <= corners + size)).all(2)
        holds &= (sides >= SMALLEST_SHARE * min(sides[index], size.max() / width) * width / WIDTHS[-1]) & (worth > 0)
        holds[:, index] = True
        best = (holds @ worth).argmax()
        crop = Crop(*map(int, corners[best, 0]), *map(int, size))
        crops |= dict.fromkeys(np.flatnonzero(holds[best]).tolist(), crop)
        worth[holds[best]] = 0
    return [crops[index] for index in range(len(boxes))]
