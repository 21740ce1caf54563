"""After a drag: the stretch of the polygon that it touches gives way to a new boundary, and the rest stays."""

from collections.abc import Callable
from itertools import product

import numpy as np
import shapely
from numpy.typing import NDArray

from polysnap.geometry.rings import (
    closed,
    diagonal,
    distances_along,
    is_simple,
    pairwise_distances,
    resampled,
    signed_area,
)
from polysnap.prompts import Drag
from polysnap.shapes import Points

NUDGE_PIXELS, NUDGE_SHARE = 1.0, 0.01
"""A drag that is short both in pixels and as a share of the diagonal is fine-tuning, and is left alone."""
REACH = 25.0
"""How far along the outline a repair may go on each side, in lengths of the drag."""
AGREEING_DIAGONAL, AGREEING_DRAG = 0.0015, 0.02
"""A side is right if it is off the boundary by less than these shares of the diagonal and the drag, added up.

Set on simulated drags on held-out training photos.
"""
BEND = 4.0
"""A boundary that misses a vertex is drawn aside to it, over this many times the miss."""
MAX_UNTANGLED = 12

Patch = tuple[Points, int]
"""On one side of the moved vertex: new vertices, and how many old ones they replace."""
NO_VERTICES = np.empty((0, 2))


def undragged(drag: Drag) -> Points:
    ring = drag.points.copy()
    ring[drag.index] = drag.origin
    return ring


def drag_length(drag: Drag) -> float:
    return float(np.hypot(*(drag.points[drag.index] - drag.origin)))


def is_nudge(drag: Drag) -> bool:
    return drag_length(drag) <= min(NUDGE_PIXELS, NUDGE_SHARE * diagonal(drag.points))


def is_adding(drag: Drag) -> bool:
    before = signed_area(undragged(drag))
    return (signed_area(drag.points) - before) * before > 0


def asked_for(drag: Drag, boundary: Points, reach: float, least_against: float) -> Points:
    """The polygon's own outline, made dense, with those of the boundary's changes that the drag asks for.

    They go the drag's way and begin within `reach` of the vertex, or go against it and are over `least_against` thick.
    """
    new, old = (shapely.make_valid(shapely.Polygon(ring), method="structure") for ring in (boundary, drag.points))
    outside, inside = shapely.get_parts(new - old), shapely.get_parts(old - new)
    vertex = shapely.Point(drag.points[drag.index])
    if is_adding(drag):
        staying = [*outside[shapely.distance(outside, vertex) <= reach], *inside[_thickness(inside) <= least_against]]
    else:
        staying = [*inside[shapely.distance(inside, vertex) > reach], *outside[_thickness(outside) > least_against]]
    largest = max(shapely.get_parts(shapely.union_all([new & old, *staying])), key=shapely.area, default=None)
    if largest is None or not largest.area:
        return boundary
    return resampled(shapely.get_coordinates(largest.exterior), len(boundary) + 1)[:-1]


def _thickness(parts: NDArray[np.object_]) -> NDArray[np.float64]:
    return np.array([2 * each.area / (each.length or 1) for each in parts])


def nearest_part(parts: list[Points], ring: Points) -> Points:
    probes = resampled(closed(ring), 40)
    return min(parts, key=lambda part: pairwise_distances(probes, part).min(1).mean())


def through(boundary: Points, point: Points) -> Points:
    """The dense ring, drawn aside to start at the point."""
    path = closed(np.roll(boundary, -int(pairwise_distances(point[None], boundary).argmin()), axis=0))
    return bent(path, point, point)[:-1]


def bent(path: Points, start: Points, end: Points) -> Points:
    """The path, drawn smoothly aside at each end to meet `start` and `end`."""
    along = distances_along(path)
    if along[-1] == 0:
        return np.array([start, end])
    moved = path.copy()
    for offset, distance in ((start - path[0], along), (end - path[-1], along[-1] - along)):
        span = min(along[-1] / 2, BEND * np.hypot(*offset) + 1e-9)
        moved += np.maximum(0, 1 - distance / span)[:, None] * offset
    return moved


def spliced(drag: Drag, boundary: Points | None, fit: Callable[[Points], Points]) -> Points:
    """The ring with the fullest simple repair that keeps every pin, or else as it was dragged.

    `boundary` is a dense ring. `fit` turns a dense path into its vertices, both ends included.
    """
    count = len(drag.points)
    pinned = (np.array([drag.index, *drag.pinned]) - drag.index) % count
    # How many vertices lie between the moved one and the next pin, going forwards and going backwards.
    free = [int(((direction * pinned - 1) % count).min()) for direction in (1, -1)]
    none: Patch = NO_VERTICES, 0
    ahead, behind = (none, none) if boundary is None else _patches(drag, boundary, free, fit)
    pairs = list(product((ahead, none), (behind, none)))
    # A crossed ring is of no use, so failing all else, drop as few neighbours as will untangle it.
    dropped = sorted(product(*(range(min(each, MAX_UNTANGLED) + 1) for each in free)), key=sum)
    pairs += [((NO_VERTICES, forwards), (NO_VERTICES, backwards)) for forwards, backwards in dropped]
    rings = (_patched(drag, *pair) for pair in pairs if pair[0][1] + pair[1][1] < count - 1)
    return next((ring for ring in rings if is_simple(ring)), drag.points)


def _patched(drag: Drag, ahead: Patch, behind: Patch) -> Points:
    ring = np.roll(drag.points, -drag.index, axis=0)
    patched = np.vstack([ring[:1], ahead[0], ring[1 + ahead[1] : len(ring) - behind[1]], behind[0][::-1]])
    # The ring starts where it did, if that vertex is still there.
    return np.roll(patched, -int((patched == drag.points[0]).all(1).argmax()), axis=0)


def _patches(drag: Drag, boundary: Points, free: list[int], fit: Callable[[Points], Points]) -> list[Patch]:
    """Going forwards through the vertices, and going backwards."""
    ring, before = np.roll(drag.points, -drag.index, axis=0), signed_area(undragged(drag))
    boundary = closed(through(boundary if signed_area(boundary) * before >= 0 else boundary[::-1], ring[0]))
    near = AGREEING_DIAGONAL * diagonal(ring) + AGREEING_DRAG * drag_length(drag)
    patches, spare = [], len(ring) - 2
    for direction, free_count in zip((1, -1), free, strict=True):
        old = closed(ring)[::direction][: min(free_count, spare, 2 * len(ring) // 3) + 2]
        old = old[: 2 + np.count_nonzero(distances_along(old)[1:-1] < REACH * drag_length(drag))]
        replaced = _wrong_sides(old[1:], boundary, is_adding(drag), near)
        way = boundary[::direction][: max(2, 7 * len(boundary) // 8)]
        path = way[: int(pairwise_distances(old[replaced + 1 : replaced + 2], way).argmin()) + 1]
        patches.append((fit(bent(path, old[0], old[replaced + 1]))[1:-1], replaced))
        spare -= replaced
    return patches


def _wrong_sides(vertices: Points, boundary: Points, adds: bool, near: float) -> int:
    """How many sides in a row are off the boundary in the way that the drag says: inside it, if the drag adds."""
    shape = shapely.Polygon(boundary)
    for count in range(len(vertices) - 1):
        probes = np.linspace(vertices[count], vertices[count + 1], 4, endpoint=False)
        is_wrong = shapely.contains_xy(shape, *probes.T) == adds
        if not (is_wrong & (shapely.distance(shape.exterior, shapely.points(probes)) > near)).any():
            return count
    return len(vertices) - 1
