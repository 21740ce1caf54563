"""An object's parts and holes as one simple ring, for formats whose polygons have only one.

A bridge leaves a vertex `a` for a vertex `b` of another ring, goes round that ring, and comes back by a copy of each, a
hairline aside: `a, b, ..., b', a'`. To a part it is a thread, and to a hole a slit. So the ring itself tells where
its bridges are, and taking them out gives back the very vertices that went in.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
import shapely
from scipy.spatial import Delaunay, KDTree

from polysnap.errors import PolysnapError
from polysnap.geometry.rings import is_simple, signed_area
from polysnap.shapes import Points, Polygon

WIDTH = 0.01
"""In pixels. A bridge covers about one pixel centre in a hundred pixels of its length."""
TOLERANCE = 5 * WIDTH
"""Two sides are a bridge if each ends this near to where the other starts."""


def joined(parts: Iterable[Points], holes: Iterable[Points] = ()) -> Points:
    """One ring, in pixels, round the parts and without the holes. A single part is returned as it is.

    The rings may run either way, overlap, and have bridges already. A hole is cut from the parts that are larger.
    """
    parts, holes = list(parts), list(holes)
    if len(parts) == 1 and not holes:
        return parts[0]
    pieces = [separated(part) for part in parts]
    holes += [hole for _, its_holes in pieces for hole in its_holes]
    area = area_of([each for its_parts, _ in pieces for each in its_parts], holes)
    return parts[0] if area.is_empty else ring_of(area)


def as_one(parts: Sequence[Polygon]) -> Polygon:
    """What a provider's `polygons` gives, as one polygon with the first's score."""
    return Polygon(joined(part.points for part in parts), parts[0].score)


def separated(ring: Points) -> tuple[list[Points], list[Points]]:
    """The parts and the holes of a ring, each the largest first. One with no bridges is its own only part."""
    returns = _bridges(ring)
    copies = {index % len(ring) for back in returns.values() for index in (back, back + 1)}
    loops: list[list[int]] = [[]]
    open_loops = [(loops[0], len(ring))]
    for index in range(len(ring)):
        if index not in copies:
            open_loops[-1][0].append(index)
        if index in returns:
            if returns[index] > open_loops[-1][1]:  # Bridges nest, so these are something else.
                return [ring], []
            loops.append([])
            open_loops.append((loops[-1], returns[index]))
        elif index == open_loops[-1][1]:
            open_loops.pop()
    rings = sorted((ring[loop] for loop in loops if len(loop) >= 3), key=lambda each: -abs(signed_area(each)))
    if len(rings) < 2:
        return [ring], []
    is_part = [(signed_area(each) < 0) == (signed_area(rings[0]) < 0) for each in rings]
    parts, holes = ([each for each, flag in zip(rings, is_part, strict=True) if flag == kind] for kind in (True, False))
    return parts, holes


def as_list(ring: Points) -> list[Points]:
    """For formats that list an object's parts. A ring with holes stays one, as a list cannot tell those."""
    parts, holes = separated(ring)
    return [ring] if holes else parts


def area_of(parts: Iterable[Points], holes: Iterable[Points] = ()) -> shapely.Geometry:
    """A valid polygon or multipolygon. Rings that cross themselves cost time by the number of crossings."""
    layers = [
        (shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False), is_part)
        for rings, is_part in ((parts, True), (holes, False))
        for ring in rings
    ]
    area = shapely.Polygon()
    for is_part, run in groupby(sorted(layers, key=lambda layer: -layer[0].area), lambda layer: layer[1]):
        change = shapely.union_all([shape for shape, _ in run])
        area = area.union(change) if is_part else area.difference(change)
    return area


def ring_of(area: shapely.Geometry) -> Points:
    """The clockwise ring of a valid polygon or multipolygon that is not empty. It starts on the largest part."""
    rings = _rings(_without_touches(area))
    if len(rings) == 1:
        return rings[0]
    corners = {tuple(vertex) for ring in rings for vertex in ring.tolist()}
    step = max(float(np.hypot(*(ring - np.roll(ring, 1, axis=0)).T).max()) for ring in rings)
    # Where the vertices are too few to carry the bridges, points along the sides are offered too.
    while (bridges := _shortest_bridges(rings)) is None and (step := step / 2) > WIDTH:
        rings = [shapely.get_coordinates(shapely.LinearRing(ring).segmentize(step))[:-1] for ring in rings]
    if bridges is None:
        raise PolysnapError("The object's parts are too fine to be joined into one polygon.")
    ring, aside = _spliced(rings, bridges, corners)
    # A thinner bridge fits where rings nearly touch.
    widened = (ring + WIDTH / 10**thinning * aside for thinning in range(8))
    return next(filter(is_simple, widened), ring)


def _rings(area: shapely.Geometry) -> list[Points]:
    """Parts run clockwise on screen and holes the other way."""
    polygons = sorted(shapely.get_parts(shapely.orient_polygons(area)), key=lambda polygon: -polygon.area)
    return [shapely.get_coordinates(ring)[:-1] for ring in shapely.get_rings(shapely.remove_repeated_points(polygons))]


def _without_touches(area: shapely.Geometry) -> shapely.Geometry:
    """A speck is added wherever two rings meet in a point, as pixels do at their corners."""
    rings = shapely.get_rings(shapely.get_parts(area))
    one, other = shapely.STRtree(rings).query(rings, "intersects")
    touches = shapely.get_coordinates(shapely.intersection(rings[one[one < other]], rings[other[one < other]]))
    if not len(touches):
        return area
    return area.union(shapely.union_all(shapely.buffer(shapely.points(touches), WIDTH, quad_segs=1)))


def _shortest_bridges(rings: list[Points]) -> dict[int, int] | None:
    """Each end's index among all vertices, to the other end's. None if they do not suffice, at one bridge each.

    They are sides of a triangulation, so no two cross.
    """
    points, owners = np.vstack(rings), np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    triangles = Delaunay(points - points.mean(0)).simplices
    sides = np.unique(np.sort(triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2)), axis=0)
    sides = sides[(sides < len(points)).all(1)]
    sides = sides[owners[sides[:, 0]] != owners[sides[:, 1]]]
    starts, ends = points[sides.T]
    outlines = shapely.multilinestrings([shapely.LinearRing(ring) for ring in rings])
    shapely.prepare(outlines)
    inset = 1e-4 * (ends - starts)
    is_clear = ~shapely.intersects(outlines, shapely.linestrings(np.stack([starts + inset, ends - inset], axis=1)))
    groups, bridges = np.arange(len(rings)), dict[int, int]()
    for one, other in sides[is_clear][np.hypot(*(ends - starts)[is_clear].T).argsort(kind="stable")].tolist():
        if one not in bridges and other not in bridges and groups[owners[one]] != groups[owners[other]]:
            groups[groups == groups[owners[one]]] = groups[owners[other]]
            bridges |= {one: other, other: one}
    return bridges if len(bridges) == 2 * (len(rings) - 1) else None


def _spliced(rings: list[Points], bridges: dict[int, int], corners: set[tuple[float, ...]]) -> tuple[Points, Points]:
    """The ring with bridges of no width, and the direction in which each vertex moves to widen them."""
    points, stops = np.vstack(rings), np.cumsum([len(ring) for ring in rings])
    following = np.arange(len(points)) + 1
    following[stops - 1] = 0, *stops[:-1]
    tour: list[int] = []
    at = 0
    while at or not tour:
        tour += [at, bridges[at]] if at in bridges else [at]
        at = int(following[tour[-1]])
    tour = [index for index in tour if index in bridges or tuple(points[index]) in corners]
    ring, aside = points[tour], np.zeros((len(tour), 2))
    first_visits: dict[int, int] = {}
    for visit, index in enumerate(tour):
        if (first := first_visits.setdefault(index, visit)) != visit:
            # A copy moves along the bisector of its two sides, into the angle that the original's own side is not in.
            beside = {tour[(each + step) % len(tour)] for each in (first, visit) for step in (-1, 1)}
            own = tour[(visit + 1) % len(tour)] if tour[visit - 1] == bridges[index] else tour[visit - 1]
            other = (beside - {own, bridges[index]}).pop()
            x, y = (points[[bridges[index], own, other]] - points[index]).T
            bridge, *sides = np.arctan2(y, x)
            to_own, to_other = (np.array(sides) - bridge) % math.tau
            angle = bridge + (to_own if to_own < to_other else to_own - math.tau) / 2
            aside[visit] = math.cos(angle), math.sin(angle)
    return ring, aside


def _bridges(ring: Points) -> dict[int, int]:
    """The index of each side that goes out, to that of the side that comes back. Side i starts at vertex i."""
    ends = np.roll(ring, -1, axis=0)
    long = np.flatnonzero(np.hypot(*(ends - ring).T) > 2 * TOLERANCE)
    backwards = np.hstack([ends, ring])[long]
    distances, nearest = KDTree(np.hstack([ring, ends])[long]).query(backwards, distance_upper_bound=TOLERANCE)
    found = np.isfinite(distances)
    partners = dict(zip(long[found].tolist(), long[nearest[found]].tolist(), strict=True))
    # Each end has a ring of three vertices or more. Two such sides with less between them are a spike.
    return {
        out: back for out, back in partners.items() if partners.get(back) == out and 4 <= back - out <= len(ring) - 4
    }
