"""A mask as a polygon, and a polygon as a mask. Geometry alone decides, so an annotator's strokes are kept."""

from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from polysnap import Mask, Polygon, PolysnapError
from polysnap.geometry.bridges import area_of, joined, separated
from polysnap.geometry.outlines import MOST_DRAWN_PARTS, drawn_parts, polygon_to_mask, rasterise

LEAST_HOLE = 0.001
"""As a share of the mask's area. Each hole costs a bridge, which a gap between two strokes is not worth."""


def as_polygon(mask: Mask, detail: float) -> Polygon | None:
    """One ring, with the mask's parts and sizeable holes on bridges."""
    parts = drawn_parts(mask, detail, MOST_DRAWN_PARTS + 1)
    if len(parts) > MOST_DRAWN_PARTS:
        raise PolysnapError(f"The mask has over {MOST_DRAWN_PARTS} parts, which is too many for one polygon.")
    if not parts:
        return None
    background = np.pad(~mask.pixels, 1, constant_values=True).astype(np.uint8)
    cv2.floodFill(background, None, (0, 0), (0,))
    holes = drawn_parts(Mask(background[1:-1, 1:-1] > 0, mask.left, mask.top), detail)
    least = LEAST_HOLE * mask.pixels.sum()
    kept = [hole.points for hole in holes if area_of([hole.points]).area >= least]
    return Polygon(joined([part.points for part in parts], kept), mask.score)


def as_mask(polygon: Polygon, size: tuple[int, int]) -> Mask | None:
    """Ring by ring, as a bridge would leave stray pixels."""
    parts, holes = separated(polygon.points)
    mask = polygon_to_mask(polygon, size)
    if len(parts) + len(holes) > 1:
        height, width = mask.pixels.shape
        layers = (rasterise(ring - (mask.left, mask.top), width, height) for ring in (*parts, *holes))
        mask = replace(mask, pixels=reduce(np.logical_xor, layers))
    return mask if mask.pixels.any() else None
