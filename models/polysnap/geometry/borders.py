"""A new object beside finished regions: they share a border, with no overlap and no gap."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import shapely

from polysnap.geometry.crops import Crop
from polysnap.geometry.outlines import SIZEABLE_SHARE, drawn_parts
from polysnap.geometry.rings import diagonal, is_simple
from polysnap.geometry.warping import extent, pixels_in, window_of
from polysnap.prompts import Prompt
from polysnap.shapes import Mask, Points, Polygon, Shape

GAP_SHARE, GAP_PIXELS = 0.015, 1.0
"""They add up to the widest crack that is closed: a share of the object's diagonal, and pixels."""
HOLDING_SHARE, PART_SHARE = 0.7, 0.15
SAMPLES = 24


def true_neighbours(prompt: Prompt) -> tuple[Shape, ...]:
    """Leaves out the regions that the object is a part of, as a wheel is of a car, and those that are its parts."""
    return tuple(each for each in prompt.neighbours if not _holds(each, prompt) and not _is_part(each, prompt))


def _holds(region: Shape, prompt: Prompt) -> bool:
    clicks = (Crop(int(click.x), int(click.y), 1, 1) for click in prompt.clicks if click.positive)
    if any(pixels_in(region, pixel).any() for pixel in clicks):
        return True
    if prompt.previous is not None:
        window = Crop.spanning(extent(prompt.previous)) if len(extent(prompt.previous)) else Crop(0, 0, 1, 1)
        inside = pixels_in(prompt.previous, window, SAMPLES)
    elif prompt.box is not None:
        window = Crop.spanning(prompt.box.corners)
        inside = np.hypot(*(np.indices((SAMPLES, SAMPLES)) - (SAMPLES - 1) / 2)) < SAMPLES / 2
    else:
        return False
    return bool((pixels_in(region, window, SAMPLES) & inside).sum() > HOLDING_SHARE * inside.sum())


def _is_part(region: Shape, prompt: Prompt) -> bool:
    whole, corners = prompt.box.corners if prompt.box else extent(prompt.previous), extent(region)
    if not len(corners) or not len(whole):
        return not len(corners)
    is_inside = (corners[0] >= whole.min(0)).all() and (corners[1] <= whole.max(0)).all()
    return bool(is_inside and np.ptp(corners, axis=0).prod() < PART_SHARE * np.ptp(whole, axis=0).prod())


def _reach(points: Points) -> float:
    return (GAP_SHARE * diagonal(points) + GAP_PIXELS) / 2


def polygons_beside(parts: Sequence[Polygon], neighbours: Sequence[Shape]) -> list[Polygon]:
    """Along a shared border, the parts get the neighbour's own vertices."""
    rings = (
        polygon.points
        for each in neighbours
        for polygon in ([each] if isinstance(each, Polygon) else drawn_parts(each, detail=2, most=50))
    )
    taken = shapely.union_all([shapely.Polygon(ring) for ring in rings if is_simple(ring)])
    if not parts or taken.is_empty:
        return list(parts)
    reach = _reach(np.vstack([part.points for part in parts]))
    own = shapely.union_all([shapely.Polygon(part.points) for part in parts])
    near_own = own.buffer(2 * reach, join_style="mitre", mitre_limit=2)
    if not near_own.intersects(taken):
        return list(parts)
    both = own.union(taken.intersection(own.buffer(6 * reach, quad_segs=1)))
    cracks = both.buffer(reach, join_style="mitre").buffer(-reach, join_style="mitre").difference(both)
    between = [
        crack.intersection(near_own).buffer(1e-4, join_style="mitre")
        for crack in shapely.get_parts(cracks)
        if crack.area > 1e-4 and max(crack.distance(own), crack.distance(taken)) < 1e-6
    ]
    pieces = shapely.get_parts(shapely.union_all([own, *between]).difference(taken))
    least = SIZEABLE_SHARE * own.area
    outlines = [shapely.simplify(shapely.Polygon(piece.exterior), 1e-3) for piece in pieces if piece.area >= least]
    outlines.sort(key=lambda outline: -outline.area)
    return [Polygon(shapely.get_coordinates(shapely.orient_polygons(each))[:-1], parts[0].score) for each in outlines]


def mask_beside(mask: Mask, neighbours: Sequence[Shape], frame_size: tuple[int, int]) -> Mask | None:
    if not neighbours:
        return mask
    reach = _reach(corners := window_of(mask).corners)
    window = Crop.spanning((corners + np.array([[-4], [4]]) * reach).clip(0, frame_size))
    own, taken = pixels_in(mask, window), np.any([pixels_in(each, window) for each in neighbours], axis=0)
    to_own, to_taken = (cv2.distanceTransform((~each).view(np.uint8), cv2.DIST_L2, 3) for each in (own, taken))
    pixels = (own | (to_own + to_taken <= 2 * reach + 1)) & ~taken
    return replace(mask, pixels=pixels, left=window.left, top=window.top) if pixels.any() else None
