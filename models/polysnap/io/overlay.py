"""Shapes drawn on a picture, for people to look at."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from polysnap.geometry.outlines import rasterise
from polysnap.shapes import Points

Colour = tuple[int, int, int]

CYAN: Colour = (0, 220, 255)
_SUBPIXEL_BITS = 4


def overlay(
    rgb: NDArray[np.uint8],
    rings: Iterable[Points] = (),
    masks: Iterable[NDArray[np.bool_]] = (),
    colour: Colour = CYAN,
    opacity: float = 0.3,
    vertices: bool = True,
) -> NDArray[np.uint8]:
    """A copy of `rgb` with the shapes tinted and outlined. Rings are `(x, y)` pixels, and masks (height, width)."""
    height, width = rgb.shape[:2]
    rings, masks, drawn = list(rings), list(masks), np.array(rgb, order="C")
    covered = np.zeros((height, width), np.bool_)
    for pixels in (*masks, *(rasterise(ring, width, height) for ring in rings)):
        covered |= pixels
    drawn[covered] = (1 - opacity) * drawn[covered] + opacity * np.array(colour)

    thickness = max(1, round(max(width, height) / 600))
    for pixels in masks:
        edges, _ = cv2.findContours(np.ascontiguousarray(pixels, np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(drawn, edges, -1, colour, thickness, cv2.LINE_AA)
    for ring in rings:
        # OpenCV counts from the centre of the first pixel, and we from its corner.
        fixed = np.round((ring - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(drawn, [fixed], True, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
        for point in fixed.tolist() if vertices else ():
            cv2.circle(drawn, point, (thickness + 1) << _SUBPIXEL_BITS, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
    return drawn
