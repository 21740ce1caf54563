"""After a drag: which stretch of the outline to predict again, and whether the prediction is worth having."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.rings import (
    closed,
    diagonal,
    distances_along,
    is_simple,
    pairwise_distances,
    resampled,
    signed_area,
)
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.polygon_rnn.walk import Window
from polysnap.prompts import Drag
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.segmenter.prompt_encoder import CropPrompt, coverage
from polysnap.shapes import Points

NUDGE_PIXELS, NUDGE_SHARE = 2.5, 0.02
"""A drag that is short both in pixels and as a share of the diagonal is fine-tuning, and is left alone."""
REACH = 25.0
"""How far along the outline a repair may go on each side, in lengths of the drag."""
VERTEX_PRICE, LEAST_GAIN = 0.0002, 0.0001
"""In IoU: what the mask must promise for each vertex that a repair replaces, and for any repair at all."""
LEAST_FAVOUR = 0.25
"""How sure the mask must be, from 0 to 1, of the area that changes hands. Below it, half the repairs harm."""
AGREEING_RUN, AGREEING_CELLS = 3, 0.9
MAX_UNTANGLED = 12


def undragged(drag: Drag) -> Points:
    ring = drag.points.copy()
    ring[drag.index] = drag.origin
    return ring


def drag_length(drag: Drag) -> float:
    return float(np.hypot(*(drag.points[drag.index] - drag.origin)))


def is_nudge(drag: Drag) -> bool:
    return drag_length(drag) <= min(NUDGE_PIXELS, NUDGE_SHARE * diagonal(drag.points))


def drag_prompt(drag: Drag, crop: Crop) -> CropPrompt:
    pins = [*(index for index in drag.pinned if index != drag.index), drag.index]
    return CropPrompt(
        pins=crop.to_unit(drag.points[pins]),
        previous=coverage(crop.to_unit(drag.points)),
        undragged=coverage(crop.to_unit(undragged(drag))),
    )


class ExpectedIou:
    """The IoU that the mask expects from the area beside a path.

    By Green's theorem it is an integral along the path, so stretches are compared without drawing any mask.
    """

    SAMPLES = np.linspace(0, 1, 49)[1::2]

    def __init__(self, prediction: MaskPrediction) -> None:
        self.crop = prediction.crop
        favour = np.tanh(prediction.logits / 2)
        self._object_cells = max(1, (favour + 1).sum() / 2)
        self._row_sums = np.pad(favour.cumsum(1), ((0, 0), (1, 0))) / self._object_cells

    def at_stake(self, path: Points, other: Points) -> float:
        """The area between two paths that share their ends, as a share of the object."""
        between = shapely.Polygon(closed(self.crop.to_unit(np.vstack([path, other[::-1]])) * GRID))
        return float(shapely.make_valid(between).area / self._object_cells)

    def of_sides(self, starts: Points, ends: Points) -> NDArray[np.float64]:
        starts, ends = self.crop.to_unit(starts) * GRID, self.crop.to_unit(ends) * GRID
        x, y = starts.T[..., None] + (ends - starts).T[..., None] * self.SAMPLES
        sums = map_coordinates(self._row_sums, [y - 0.5, x], order=1, mode="nearest", output=np.float64)
        expected: NDArray[np.float64] = sums.mean(1) * (ends - starts)[:, 1]
        return expected

    def along(self, path: Points) -> NDArray[np.float64]:
        """From the path's start to each of its points. Round a clockwise ring, the last is the ring's own."""
        return np.concatenate([[0], self.of_sides(path[:-1], path[1:]).cumsum()])


@dataclass(frozen=True)
class Patch:
    """On one side of the moved vertex, `vertices` take the place of the next `replaced` ones."""

    vertices: Points
    replaced: int = 0
    gain: float = 0.0


NO_PATCH = Patch(np.empty((0, 2)))


def repaired(drag: Drag, decoder: Decoder) -> Points:
    """The ring with the best simple repair that keeps every pin, or else as it was dragged."""
    count = len(drag.points)
    pinned = (np.array([drag.index, *drag.pinned]) - drag.index) % count
    # How many vertices lie between the moved one and the next pin, going forwards and going backwards.
    free = [int(((direction * pinned - 1) % count).min()) for direction in (1, -1)]
    ahead, behind = _patches(drag, decoder, free)

    pairs = [(ahead, behind), (ahead, NO_PATCH), (NO_PATCH, behind)]
    pairs.sort(key=lambda pair: -pair[0].gain - pair[1].gain)
    if is_simple(drag.points):
        pairs = [pair for pair in pairs if all(patch is NO_PATCH or patch.gain > LEAST_GAIN for patch in pair)]
    else:
        # A crossed ring is of no use, so failing all else, drop as few neighbours as will untangle it.
        counts = [
            (a, b) for a in range(min(free[0], MAX_UNTANGLED) + 1) for b in range(min(free[1], MAX_UNTANGLED) + 1)
        ]
        pairs += [(Patch(NO_PATCH.vertices, a), Patch(NO_PATCH.vertices, b)) for a, b in sorted(counts, key=sum)]
    rings = (_patched(drag, *pair) for pair in pairs if pair[0].replaced + pair[1].replaced < count - 1)
    return next((ring for ring in rings if is_simple(ring)), drag.points)


def _patched(drag: Drag, ahead: Patch, behind: Patch) -> Points:
    ring = np.roll(drag.points, -drag.index, axis=0)
    kept = ring[1 + ahead.replaced : len(ring) - behind.replaced]
    patched = np.vstack([ring[:1], ahead.vertices, kept, behind.vertices[::-1]])
    # The ring starts where it did, if that vertex is still there.
    return np.roll(patched, -int((patched == drag.points[0]).all(1).argmax()), axis=0)


def _patches(drag: Drag, decoder: Decoder, free: list[int]) -> list[Patch]:
    """The best patch going forwards through the vertices, and the best going backwards."""
    if not decoder.parts:
        return [NO_PATCH, NO_PATCH]
    ring = np.roll(drag.points, -drag.index, axis=0)
    probes = resampled(closed(ring), 40)
    boundary = min(decoder.parts, key=lambda part: pairwise_distances(probes, part).min(1).mean())
    boundary = resampled(closed(boundary), 2 * len(boundary))[:-1]
    boundary = closed(np.roll(boundary, -int(pairwise_distances(ring[:1], boundary).argmin()), axis=0))
    winding = 1 if signed_area(undragged(drag)) >= 0 else -1
    expected, patches = ExpectedIou(decoder.prediction), []
    spare = len(ring) - 2
    for direction, free_count in zip((1, -1), free, strict=True):
        turn = direction * winding
        old = closed(ring)[::direction][: min(free_count, spare, 2 * len(ring) // 3) + 2]
        path, replaced = _rejoin(old, boundary[::turn], turn, expected, REACH * drag_length(drag))
        vertices = decoder.stretch(path, Window.around(np.vstack([boundary, path]), mirrored=turn < 0))
        before, after = old[: replaced + 2], np.vstack([old[0], vertices, old[replaced + 1]])
        gain = turn * (expected.along(after)[-1] - expected.along(before)[-1]) - LEAST_FAVOUR * expected.at_stake(
            before, after
        )
        patches.append(Patch(vertices, replaced, gain))
        spare -= replaced if gain > LEAST_GAIN else 0
    return patches


def _rejoin(old: Points, boundary: Points, turn: int, expected: ExpectedIou, reach: float) -> tuple[Points, int]:
    """The path along the boundary to the old vertex that is best rejoined, and how many vertices it passes by.

    Both paths start at the moved vertex. `turn` is 1 if they run clockwise, else -1.
    """
    boundary = boundary[: 3 * len(boundary) // 4]
    goals = old[1 : 2 + np.count_nonzero(distances_along(old)[1:-1] < reach)]
    exits = pairwise_distances(goals, boundary).argmin(1)
    # Where the outline has come back to the boundary the wrong stretch is over, though more vertices might fit closer.
    agrees = (
        np.hypot(*expected.crop.to_unit(goals).T - expected.crop.to_unit(boundary[exits]).T) * GRID < AGREEING_CELLS
    )
    runs = np.flatnonzero(np.convolve(agrees, np.ones(AGREEING_RUN))[: len(goals)] == AGREEING_RUN)
    count = min([len(goals), *runs + 1])
    goals, exits = goals[:count], exits[:count]
    by_boundary = expected.of_sides(old[:1], boundary[:1]) + expected.along(boundary)[exits]
    by_boundary += expected.of_sides(boundary[exits], goals)
    gains = turn * (by_boundary - expected.along(old)[1 : len(goals) + 1]) - VERTEX_PRICE * np.arange(len(goals))
    replaced = int(gains.argmax())
    return _bent(boundary[: exits[replaced] + 1], old[0], goals[replaced]), replaced


def _bent(path: Points, start: Points, end: Points) -> Points:
    """The path, drawn smoothly aside at each end to meet `start` and `end`."""
    along = distances_along(path)
    if along[-1] == 0:
        return np.array([start, end])
    bent = path.copy()
    for offset, distance in ((start - path[0], along), (end - path[-1], along[-1] - along)):
        span = min(along[-1], 4 * np.hypot(*offset) + 1e-9)
        bent += np.maximum(0, 1 - distance / span)[:, None] * offset
    return bent
