"""Simulated drags, from which `fcm-eccl` learns what goes with a dragged vertex. All is on the scene's grid."""

from collections.abc import Iterator

import numpy as np
import shapely
from scipy.ndimage import shift

from polysnap.geometry.outlines import trace
from polysnap.geometry.rings import closed, diagonal, distances_to_sides, is_simple, pairwise_distances, resampled
from polysnap.prompts import Box, Drag
from polysnap.rgbd.arrays import Flags, Floats, blur
from polysnap.rgbd.drag_cues import surroundings
from polysnap.rgbd.eccl import select_box
from polysnap.rgbd.similarity import Cues, Similarity
from polysnap.shapes import Points

DRAGS = 3
"""On each object."""
BOXED = 0.6
"""The share of objects that start from a box's answer. The others start from a few hasty vertices."""
ASKEW = 0.35
"""The share whose true edge is put a cell or two beside the visible one, as where depth is badly registered."""


def drag_rows(
    similarity: Similarity, mask: Flags, random: np.random.Generator
) -> Iterator[tuple[Cues, Floats, Floats, Floats]]:
    """For each drag: its cells' cues, whether they are in the object, their weights, and how telling they are."""
    mask = _askew(mask, random) if random.random() < ASKEW else mask
    edge, view = _outline(mask, 0.5), similarity.scene.view
    if edge is None:
        return
    edge = resampled(closed(edge), 200)[:-1]
    ring = _boxed(similarity, edge, random) if random.random() < BOXED else _hasty(edge, random)
    for _ in range(DRAGS):
        if ring is None or not is_simple(ring):
            return
        ring, index, origin = _dragged(ring, edge, random)
        reach = float(np.hypot(*(ring[index] - origin)))
        if reach > 0.5 and is_simple(ring):
            window, cues, inside, _ = surroundings(
                similarity, Drag(ring / view.scale, index, tuple(origin / view.scale))
            )
            # Far from the vertex a repair changes nothing, whatever the cells are judged to be.
            nearness = 1 - cues.values["distance_by_drag"] ** 2
            truth = mask[window].ravel()
            interest = nearness * (1 / (1 + (inside.ravel() / (reach + 2)) ** 2) + (truth != (inside.ravel() > 0)))
            yield cues, truth.astype(np.float32), nearness / np.sqrt(mask.sum()) / (reach + 3), interest


def _askew(mask: Flags, random: np.random.Generator) -> Flags:
    moved = shift(blur(mask, 1.5), random.normal(0, 1.5, 2), order=1, mode="nearest")
    return np.asarray(moved > random.uniform(0.25, 0.75))


def _outline(cells: Flags, sigma: float) -> Points | None:
    return next(iter(trace(blur(cells, sigma) - np.float32(0.5))), None)


def _boxed(similarity: Similarity, edge: Points, random: np.random.Generator) -> Points | None:
    slack = random.uniform(-0.02, 0.08, (2, 2)) * np.ptp(edge, axis=0)
    low, high = np.array([edge.min(0) - slack[0], edge.max(0) + slack[1]]) / similarity.scene.view.scale
    chosen = select_box(similarity, Box(*low, *(high - low)), random.uniform(0.25, 0.7)).chosen
    ring = _outline(chosen[similarity.superpixels.labels], 1.3)
    return None if ring is None else shapely.get_coordinates(shapely.Polygon(ring).simplify(diagonal(ring) / 100))[:-1]


def _hasty(edge: Points, random: np.random.Generator) -> Points:
    count = int(random.integers(5, 16))
    places = (np.arange(count) + random.uniform(0, 0.8, count)) * len(edge) / count + random.integers(len(edge))
    tremor = random.normal(0, random.uniform(0, 0.04) * diagonal(edge), (count, 2))
    return np.asarray(edge[places.astype(int) % len(edge)] + tremor)


def _dragged(ring: Points, edge: Points, random: np.random.Generator) -> tuple[Points, int, Points]:
    """One of the worst places is mended: a stray vertex goes to the edge, or a side is pulled to a missed point."""
    to_sides, to_vertices = distances_to_sides(edge, ring), pairwise_distances(edge, ring)
    errors = np.r_[to_vertices.min(0), to_sides.min(1)]
    worst = int((errors * random.uniform(0.6, 1, len(errors))).argmax())
    if worst < len(ring):
        index, target = worst, edge[to_vertices[:, worst].argmin()]
    elif random.random() < 0.5:
        index, target = int(to_vertices[worst - len(ring)].argmin()), edge[worst - len(ring)]
    else:
        index, target = int(to_sides[worst - len(ring)].argmin()) + 1, edge[worst - len(ring)]
        side = resampled(closed(ring)[index - 1 : index + 1], 30)[1:-1]
        ring = np.insert(ring, index, side[pairwise_distances(target[None], side).argmin()], axis=0)
    return np.vstack([ring[:index], target, ring[index + 1 :]]), index, ring[index]
