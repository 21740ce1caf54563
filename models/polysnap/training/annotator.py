"""A simulated annotator. Masks are boolean arrays, and points are in their pixels."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from polysnap.geometry.outlines import mask_to_polygons, rasterise
from polysnap.geometry.rings import diagonal, distances_to_sides, pairwise_distances
from polysnap.prompts import Box
from polysnap.shapes import Mask, Points
from polysnap.training.augment import displaced

Pixels = NDArray[np.bool_]
CAREFUL, CARELESS = 0.055, 0.25
"""How far each side of a box may be off, as a share of the object."""


@dataclass(frozen=True, eq=False)
class Move:
    """The vertex `index` goes to the point `target`. A new one is inserted at that index."""

    index: int
    target: Points
    is_new: bool = False

    def applied(self, ring: Points) -> Points:
        return np.vstack([ring[: self.index], self.target, ring[self.index + (not self.is_new) :]])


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
    depth = error_depths(truth, mask)
    deep = np.flatnonzero(depth >= depth.max() * min(1, random.uniform(0.3, 1.6)))
    is_surplus, y, x = np.unravel_index(random.choice(deep), depth.shape)
    return np.array([[x + 0.5, y + 0.5]]), not is_surplus


def error_depths(truth: Pixels, mask: Pixels, precision: int = cv2.DIST_MASK_3) -> NDArray[np.float32]:
    """(2, height, width): how deep each pixel lies in what the mask misses, and in what it has too much."""
    errors = np.pad([truth & ~mask, mask & ~truth], ((0, 0), (1, 1), (1, 1))).view(np.uint8)
    return np.array([cv2.distanceTransform(error, cv2.DIST_L2, precision)[1:-1, 1:-1] for error in errors])


def drag(truth: Pixels, ring: Points, pins: Points, random: Generator) -> tuple[Points, Points]:
    """The ring after a move or insertion onto the true edge that gains much by itself, and the new pin."""
    # Of an object in several parts, the part that the ring outlines.
    edge = min(_contours(truth), key=lambda contour: pairwise_distances(ring, contour[::4]).min(1).mean()) + 0.5
    # Contours run through the outermost pixels' centres, half a pixel inside the edge.
    tangents = np.roll(edge, -2, axis=0) - np.roll(edge, 2, axis=0)
    edge = (edge + 0.5 * tangents[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*tangents.T), 1)[:, None])[::2]
    moves = candidate_moves(edge, ring, pins, stretches=24, worst=4)
    if random.random() < 0.15:  # People do not always pick the best move.
        moves = [moves[random.integers(len(moves))]]
    best = min(moves, key=lambda move: np.count_nonzero(rasterise(move.applied(ring), *truth.shape[::-1]) ^ truth))
    return best.applied(ring), best.target[None]


def candidate_moves(edge: Points, ring: Points, pins: Points, stretches: int, worst: int | None = None) -> list[Move]:
    """Moves of vertices to the dense true `edge`, and to the point farthest from the ring in each of its stretches.

    `worst` keeps only so many vertices, and so many stretches.
    """
    is_free = ~is_pinned(ring, pins)
    to_vertex, off = pairwise_distances(edge, ring), distances_to_sides(edge, ring).min(1)
    vertices = np.argsort(-to_vertex.min(0) * is_free)[:worst]
    moves = [Move(int(vertex), edge[to_vertex[:, vertex].argmin()]) for vertex in vertices]
    pieces = np.array_split(np.arange(len(edge)), min(stretches, len(edge)))
    farthest = [piece[off[piece].argmax()] for piece in pieces]
    for far in sorted(farthest, key=lambda point: -off[point])[:worst]:
        moves += moves_to(edge[far], ring, is_free)
    return moves


def moves_to(target: Points, ring: Points, is_free: NDArray[np.bool_]) -> list[Move]:
    """A new vertex on the side nearest to `target`, or either end of that side."""
    side = int(distances_to_sides(target[None], ring).argmin())
    ends = [vertex for vertex in (side, (side + 1) % len(ring)) if is_free[vertex]]
    return [Move(side + 1, target, is_new=True), *(Move(vertex, target) for vertex in ends)]


def is_pinned(ring: Points, pins: Points) -> NDArray[np.bool_]:
    pinned: NDArray[np.bool_] = pairwise_distances(ring, pins).min(1, initial=np.inf) <= 1e-6
    return pinned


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
    moved = displaced(levels, random.standard_normal((knots, knots, 2)) * random.uniform(0.003, 0.014) * len(levels))
    return moved if (moved > 127).any() else levels


def _contours(mask: Pixels) -> list[Points]:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [contour[:, 0].astype(np.float64) for contour in contours]
