"""What Polygon-RNN learns from: stretches of the mask network's own outlines, with where the true edge runs."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from polysnap.geometry.crops import GRID
from polysnap.geometry.outlines import contours
from polysnap.geometry.rings import diagonal, pairwise_distances
from polysnap.geometry.splicing import through
from polysnap.polygon_rnn.ribbon import COLUMNS, OFFSETS, Ribbon, spacing_for
from polysnap.segmenter.prediction import Logits
from polysnap.shapes import Points
from polysnap.training.augment import Image, displaced

ROWS, LEAST_CONTOUR = 128, 20
DISPLACED_SHARE, CLOSER_SHARE, PINNED_SHARE = 0.5, 0.15, 0.25

EdgeExample = tuple[NDArray[np.float32], NDArray[np.float32]]
"""A stretch's cues, and in each row the true edge's offset."""


def true_offsets(ribbon: Ribbon, truth: Image) -> NDArray[np.float32]:
    """Of the way out of the object that is nearest to each row's middle, or NaN."""
    levels = ribbon.sampled(truth).astype(np.float32) - 127.5
    inner, outer = levels[:, :-1], levels[:, 1:]
    offsets = np.where((inner > 0) & (outer < 0), OFFSETS[:-1] + inner / np.maximum(inner - outer, 1), np.inf)
    nearest = offsets[np.arange(len(ribbon)), np.abs(offsets).argmin(1)]
    return np.where(np.isfinite(nearest), nearest, np.nan).astype(np.float32)


def edge_example(native: Image, truth: Image, logits: Logits, pins: Points, random: Generator) -> EdgeExample | None:
    """`pins` are in unit coordinates. The stretch is round the newest, if there are any."""
    if random.random() < DISPLACED_SHARE:  # The mask network errs less on photos that it has learnt than on new ones.
        logits = displaced(
            logits, random.standard_normal((*[random.integers(8, 28)] * 2, 2)) * random.uniform(0.1, 0.7)
        )
    size = np.array(truth.shape[::-1])
    rings = [ring * size / GRID for ring in contours(logits) if len(ring) >= LEAST_CONTOUR]
    if not rings:
        return None
    lengths, span, pins = np.array([len(ring) for ring in rings]), diagonal(np.vstack(rings)), pins * size
    spacing = spacing_for(span) * (0.5 if random.random() < CLOSER_SHARE else random.uniform(0.85, 1.2))
    ring = rings[random.choice(len(rings), p=lengths / lengths.sum())]
    if len(pins):
        ring = min(rings, key=lambda each: pairwise_distances(pins[-1:], each).min())
    elif random.random() < PINNED_SHARE:
        pins = _worst_point(Ribbon.along(ring, spacing), truth)
    ribbon = Ribbon.along(through(ring, pins[-1]) if len(pins) else ring, spacing)
    start = random.integers(-ROWS * 3 // 4, -ROWS // 4) if len(pins) else random.integers(len(ribbon))
    stretch = ribbon.rows(int(start), ROWS)
    offsets = true_offsets(stretch, truth)
    return None if np.isnan(offsets).mean() > 0.7 else (stretch.cues(native, logits, pins, span), offsets)


def _worst_point(ribbon: Ribbon, truth: Image) -> Points:
    """Where an annotator would drop a vertex: on the true edge, where the outline is far from it."""
    offsets = np.nan_to_num(true_offsets(ribbon, truth))
    row = gaussian_filter1d(np.minimum(np.abs(offsets), COLUMNS / 4), 3, mode="wrap").argmax()
    return ribbon.at(offsets)[row : row + 1]
