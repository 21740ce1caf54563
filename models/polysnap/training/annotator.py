"""A simulated annotator. Masks are boolean arrays, and points are in their pixels."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from polysnap.geometry import diagonal, distances_to_sides, pairwise_distances
from polysnap.outline import mask_to_polygons, rasterise
from polysnap.prompts import Box
from polysnap.shapes import Mask, Points

Pixels = NDArray[np.bool_]
CAREFUL, CARELESS = 0.055, 0.25
"""How far each side of a box may be off, as a share of the object."""


def draw_box(truth: Pixels, slack: float, random: Generator, rotation: float = 0) -> Points:
    """The corners of a box that errs mostly outwards."""
    axes = Box(0, 0, 1, 1, rotation).corners[[1, 3]]
    along = (np.vstack(_contours(truth)) + 0.5) @ axes.T
    low, high = along.min(0) - 0.5, along.max(0) + 0.5
    before, after = random.uniform(-min(slack, CAREFUL) / 3, slack, (2, 2)) * (high - low)
    (x, y), (width, height) = (low - before) @ axes, high + after - low + before
    corners = Box(x, y, width, height, rotation).corners
    return corners if rotation else corners.clip(0, truth.shape[::-1])


def click(truth: Pixels, mask: Pixels, random: Generator) -> tuple[Points, bool]:
    """A point well inside the largest error, and whether it belongs to the object."""
    errors = np.pad([truth & ~mask, mask & ~truth], ((0, 0), (1, 1), (1, 1))).view(np.uint8)
    depth = np.array([cv2.distanceTransform(error, cv2.DIST_L2, 3)[1:-1, 1:-1] for error in errors])
    deep = np.flatnonzero(depth >= depth.max() * min(1, random.uniform(0.3, 1.6)))
    is_surplus, y, x = np.unravel_index(random.choice(deep), depth.shape)
    return np.array([[x + 0.5, y + 0.5]]), not is_surplus


def drag(truth: Pixels, ring: Points, pins: Points, random: Generator) -> tuple[Points, Points]:
    """The ring after a move or insertion onto the true edge that gains much by itself, and the new pin."""
    # Of an object in several parts, the part that the ring outlines.
    edge = min(_contours(truth), key=lambda contour: pairwise_distances(ring, contour[::4]).min(1).mean()) + 0.5
    # Contours run through the outermost pixels' centres, half a pixel inside the edge.
    tangents = np.roll(edge, -2, axis=0) - np.roll(edge, 2, axis=0)
    edge = (edge + 0.5 * tangents[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*tangents.T), 1)[:, None])[::2]
    is_free = pairwise_distances(ring, pins).min(1, initial=np.inf) > 1e-6
    to_side, to_vertex = distances_to_sides(edge, ring), pairwise_distances(edge, ring)
    off = to_side.min(1)

    options = [
        (vertex, 1, edge[to_vertex[:, vertex].argmin()]) for vertex in np.argsort(-to_vertex.min(0) * is_free)[:4]
    ]
    farthest = [stretch[off[stretch].argmax()] for stretch in np.array_split(np.arange(len(edge)), min(24, len(edge)))]
    for far in sorted(farthest, key=lambda point: -off[point])[:4]:
        side = to_side[far].argmin()
        options.append((side + 1, 0, edge[far]))
        options += [(vertex, 1, edge[far]) for vertex in (side, (side + 1) % len(ring)) if is_free[vertex]]
    if random.random() < 0.15:  # People do not always pick the best move.
        options = [options[random.integers(len(options))]]
    rings = [np.vstack([ring[:index], target, ring[index + replaced :]]) for index, replaced, target in options]
    best = int(np.argmin([np.count_nonzero(rasterise(each, *truth.shape[::-1]) ^ truth) for each in rings]))
    return rings[best], options[best][2][None]


def ring_through(mask: Pixels, pins: Points, random: Generator) -> Points | None:
    """A polygon of the mask's largest part, such as the editor would hold, with the pins among its vertices."""
    polygons = mask_to_polygons(Mask(mask), detail=random.uniform(0.7, 1.1))
    if not polygons:
        return None
    ring = polygons[0].points
    for pin in pins:
        to_vertices = pairwise_distances(pin[None], ring)[0]
        if to_vertices.min() < 0.02 * diagonal(ring) and len(ring) > 3:
            ring = np.delete(ring, to_vertices.argmin(), axis=0)
        ring = np.insert(ring, distances_to_sides(pin[None], ring).argmin() + 1, pin, axis=0)
    return ring


def spoiled(truth: Pixels, random: Generator) -> Pixels:
    """The mask with a missed limb or a leak."""
    edge = np.vstack(_contours(truth))
    reach = np.hypot(*(edge - edge.mean(0)).T) ** 4 + 1e-9
    centre = edge[random.choice(len(edge), p=reach / reach.sum())]
    axes = random.uniform(0.08, 0.3, 2) * diagonal(edge)
    patch = np.zeros(truth.shape, np.uint8)
    cv2.ellipse(patch, (centre.tolist(), (2 * axes).tolist(), random.uniform(0, 180)), [1], -1)
    return truth & (patch == 0) if random.random() < 0.55 else truth | (patch > 0)


def redrawn(levels: NDArray[np.uint8], random: Generator) -> NDArray[np.uint8]:
    """The mask as another person might outline it: smoothly off by about a hundredth of its size."""
    knots = int(random.integers(5, 12))
    shifts = random.standard_normal((knots, knots, 2), np.float32) * random.uniform(0.003, 0.014) * len(levels)
    places = np.moveaxis(np.indices(levels.shape, np.float32)[::-1], 0, -1)
    x, y = np.moveaxis(places + cv2.resize(shifts, levels.shape[::-1], interpolation=cv2.INTER_CUBIC), -1, 0)
    moved = np.asarray(cv2.remap(levels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8)
    return moved if (moved > 127).any() else levels


def _contours(mask: Pixels) -> list[Points]:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [contour[:, 0].astype(np.float64) for contour in contours]
