"""After a drag: the cells round the polygon are judged again, and the stretch that it touches follows them."""

import numpy as np
from scipy.special import logit

from polysnap.geometry.fitting import Track
from polysnap.geometry.outlines import trace
from polysnap.geometry.rings import diagonal
from polysnap.geometry.splicing import drag_length, nearest_part, spliced
from polysnap.prompts import Drag
from polysnap.rgbd.arrays import blur
from polysnap.rgbd.drag_cues import surroundings
from polysnap.rgbd.similarity import Similarity
from polysnap.shapes import Points

LEAST_DRAG = 0.5
"""In cells. A shorter drag is finer than the grid can follow."""
CAUTION = 0.7
"""Logits in favour of the ring as it was dragged. With it, under 3% of simulated drags lose 0.01 IoU to the repair.

Tuned on the training frames of OSD, the potholes and COCO, and on ClearGrasp.
"""
LEANINGS = 0, 1.5, 3, -1.5
"""Logits in the drag's direction, for each hypothesis."""


def repaired(similarity: Similarity, drag: Drag, detail: float) -> Points:
    def fit(path: Points) -> Points:
        track = Track(path, diagonal(drag.points), detail)
        return track.settled(track.cheapest())

    is_long = drag_length(drag) * similarity.scene.view.scale.max() >= LEAST_DRAG
    return spliced(drag, _boundary(similarity, drag) if is_long else None, fit)


def _boundary(similarity: Similarity, drag: Drag) -> Points | None:
    view, (window, cues, inside, adds) = similarity.scene.view, surroundings(similarity, drag)
    logits = logit(similarity.probability(cues).clip(1e-4, 1 - 1e-4)).reshape(inside.shape)
    logits += CAUTION * inside.clip(-1, 1) + LEANINGS[drag.hypothesis % len(LEANINGS)] * (1 if adds else -1)
    corner = np.array([window[1].start, window[0].start])
    parts = [(part + corner) / view.scale + (view.left, view.top) for part in trace(blur(logits, 0.6))]
    return nearest_part(parts, drag.points) if parts else None
