"""A mask as a polygon, and a polygon as a mask. Geometry alone decides, so an annotator's strokes are kept."""

from dataclasses import replace
from functools import reduce
from itertools import cycle

import numpy as np

from polysnap import Mask, Polygon, PolysnapError
from polysnap.geometry.bridges import area_of, joined, separated
from polysnap.geometry.outlines import MOST_DRAWN_PARTS, drawn_parts, enclosed, polygon_to_mask, rasterise
from polysnap.shapes import Points

LEAST_HOLE = 0.001
"""As a share of the mask's area, for islands too. Each costs a bridge, which a gap between two strokes is not worth."""


def as_polygon(mask: Mask, detail: float) -> Polygon | None:
    """One ring, with the mask's parts, its sizeable holes and the islands in those on bridges."""
    parts, holes = [part.points for part in drawn_parts(mask, detail, MOST_DRAWN_PARTS + 1)], list[Points]()
    layer, least = mask, LEAST_HOLE * mask.pixels.sum()
    for rings in cycle((holes, parts)):
        if max(len(parts), len(holes)) > MOST_DRAWN_PARTS:
            kind = "parts" if len(parts) > len(holes) else "holes"
            raise PolysnapError(f"The mask has over {MOST_DRAWN_PARTS} {kind}, which is too many for one polygon.")
        layer = enclosed(layer)
        found = drawn_parts(layer, detail, MOST_DRAWN_PARTS + 1)
        if not (sizeable := [each.points for each in found if area_of([each.points]).area >= least]):
            break
        rings.extend(sizeable)
    return Polygon(joined(parts, holes), mask.score) if parts else None


def as_mask(polygon: Polygon, size: tuple[int, int]) -> Mask | None:
    """Ring by ring, as a bridge would leave stray pixels."""
    parts, holes = separated(polygon.points)
    mask = polygon_to_mask(polygon, size)
    if len(parts) + len(holes) > 1:
        height, width = mask.pixels.shape
        layers = (rasterise(ring - (mask.left, mask.top), width, height) for ring in (*parts, *holes))
        mask = replace(mask, pixels=reduce(np.logical_xor, layers))
    return mask if mask.pixels.any() else None
