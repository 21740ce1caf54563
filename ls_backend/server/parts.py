"""Edits of a polygon that has bridges. Providers know only plain rings, so it is taken apart and joined again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial import KDTree

from polysnap import Drag, Mask, Polygon, Prompt
from polysnap.geometry.bridges import TOLERANCE, area_of, joined, ring_of, separated
from polysnap.geometry.outlines import drawn_parts, enclosed
from polysnap.geometry.rings import is_simple
from polysnap.shapes import Points

MOST_RINGS = 200
"""Joining takes time by the square of their number, so a polygon with more is left as it was dragged."""
GAP = 4 * TOLERANCE
"""Between parts that make way for each other, in pixels. A narrower one would be taken for a bridge."""


def repaired(drag: Drag, repair: Callable[[Drag], Polygon]) -> tuple[Polygon, list[int]]:
    """The whole polygon after a drag, and the new indices of its pins. Only the dragged part changes."""
    before = drag.points.copy()
    before[drag.index] = drag.origin
    parts, holes = separated(before)
    rings = [*parts, *holes]
    if len(rings) == 1:
        polygon = repair(drag)
        return polygon, _indices(polygon.points, drag.points[[drag.index, *drag.pinned]])

    # A bridge ends in two vertices that look like one. Either stands for the one that the ring has.
    vertices, starts = np.vstack(rings), np.cumsum([0, *map(len, rings)])
    others = sorted(set(drag.pinned) - {drag.index})
    distances, (moved, *pinned) = KDTree(vertices).query(before[[drag.index, *others]])
    number = int(np.searchsorted(starts, moved, "right")) - 1
    start, stop = starts[number : number + 2]
    may_be_joined = _are_quick_to_join(rings)
    placed = drag.points[[drag.index, *others]]
    vertices[[moved, *pinned]] = placed
    rings = np.split(vertices, starts[1:-1])
    if may_be_joined and (distances <= TOLERANCE).all() and moved not in pinned:
        polygon = Polygon(vertices[start:stop])
        if number < len(parts):  # A provider outlines objects, not holes.
            own_pins = tuple(pin - start for pin in pinned if start <= pin < stop)
            polygon = repair(replace(drag, points=polygon.points, index=moved - start, pinned=own_pins))
        if is_simple(polygon.points):
            rings[number] = polygon.points
            for ring in _joinings(rings[: len(parts)], rings[len(parts) :], number):
                if all(_indices(ring, pin[None]) for pin in placed):
                    return Polygon(ring, polygon.score), _indices(ring, placed)
    ring = drag.points.copy()
    twins = np.flatnonzero(np.hypot(*(before - drag.origin).T) <= TOLERANCE)
    ring[np.setdiff1d(twins, others)] = drag.points[drag.index]
    return Polygon(ring), sorted({drag.index, *drag.pinned})


def whole(parts: Sequence[Polygon], prompt: Prompt) -> Polygon:
    """The parts as one. A refined polygon's holes stay, unless a click is in them or the outline has left them."""
    ring = joined(part.points for part in parts)
    if isinstance(prompt.previous, Polygon) and is_simple(prompt.previous.points) and is_simple(ring):
        islands, holes = separated(prompt.previous.points)
        area, clicks = shapely.Polygon(ring), [shapely.Point(each.x, each.y) for each in prompt.clicks if each.positive]
        shapely.prepare(area)
        outlines = map(shapely.Polygon, holes)
        kept = [each for each in outlines if area.contains_properly(each) and not shapely.contains(each, clicks).any()]
        if kept and _are_quick_to_join(islands + holes):
            emptied = shapely.STRtree(kept)
            islands = [each for each in islands if len(emptied.query(shapely.Polygon(each), "within"))]
            ring = joined([ring, *islands], [shapely.get_coordinates(each)[:-1] for each in kept])
    return Polygon(ring, parts[0].score)


def pierced(polygon: Polygon, prompt: Prompt, segment: Callable[[], Mask | None], detail: float) -> Polygon:
    """A provider's polygons fill holes. Those that an Alt-click asks for are taken from its mask."""
    area = shapely.Polygon(polygon.points)
    clicks = shapely.points(np.reshape([(each.x, each.y) for each in prompt.clicks if not each.positive], (-1, 2)))
    if not len(ignored := clicks[shapely.contains(area, clicks)]) or not (mask := segment()):
        return polygon
    holes = [hole.points for hole in drawn_parts(enclosed(mask), detail)]
    asked = [hole for hole in holes if shapely.contains(shapely.Polygon(hole), ignored).any()]
    return Polygon(joined([polygon.points], asked), polygon.score)


def _joinings(parts: list[Points], holes: list[Points], dragged: int) -> Iterator[Points]:
    """Parts that overlap are merged. As that can swallow a pin, the next choice is that the others make way."""
    yield joined(parts, holes)
    if dragged < len(parts):
        own = shapely.Polygon(parts[dragged])
        rest = area_of(parts[:dragged] + parts[dragged + 1 :]).difference(own.buffer(GAP, join_style="bevel"))
        if not (area := rest.union(own).difference(area_of(holes))).is_empty:
            yield ring_of(area)


def _are_quick_to_join(rings: list[Points]) -> bool:
    """Rings that cross take time by the number of crossings."""
    return len(rings) <= MOST_RINGS and shapely.multilinestrings([shapely.LinearRing(each) for each in rings]).is_simple


def _indices(ring: Points, pins: Points) -> list[int]:
    wanted = set(map(tuple, pins.tolist()))
    return [index for index, vertex in enumerate(ring.tolist()) if tuple(vertex) in wanted]
