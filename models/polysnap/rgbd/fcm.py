"""Fuzzy C-Means with the usual fuzziness of 2. Features are (dimensions, points), centres (clusters, dimensions)."""

import numpy as np
from scipy.spatial.distance import pdist

from polysnap.rgbd.arrays import Floats

COUNTS = range(4, 9)
"""The paper finds 4 to 6 clusters enough for a single object. Cluttered scenes ask for more."""
SEARCH_SAMPLE = 1_000
FIT_SAMPLE = 20_000
MAX_STEPS = 300


def cluster(features: Floats, count: int = 0, points: int = FIT_SAMPLE) -> Floats:
    """Centres fitted on a sample of `points`. A `count` of 0 is chosen by the Xie-Beni index."""
    few = sample(features, SEARCH_SAMPLE)
    trials = [fit(few, starting_centres(few, n), tolerance=1e-3) for n in ([count] if count else COUNTS)]
    return fit(sample(features, points), min(trials, key=lambda centres: _xie_beni(few, centres)))


def starting_centres(features: Floats, count: int) -> Floats:
    """The means of parts made by cutting the most scattered part across its main axis. Nothing is random."""
    parts = [features]
    while len(parts) < count:
        part = parts.pop(int(np.argmax([each.var(axis=1).sum() * each.shape[1] for each in parts])))
        centred = part - part.mean(axis=1, keepdims=True)
        beyond = np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred > 0
        parts += [part[:, beyond], part[:, ~beyond]] if 0 < beyond.sum() < len(beyond) else [part, part]
    return np.array([part.mean(axis=1) for part in parts])


def fit(features: Floats, centres: Floats, tolerance: float = 1e-4) -> Floats:
    """Alternate memberships and centres until no centre moves by `tolerance`."""
    for _ in range(MAX_STEPS):
        weights = np.square(memberships(features, centres))
        before, centres = centres, weights @ features.T / (weights.sum(axis=1, keepdims=True) + 1e-20)
        if np.abs(centres - before).max() < tolerance:
            break
    return centres


def memberships(features: Floats, centres: Floats) -> Floats:
    """(clusters, points). Each column sums to 1."""
    closeness = np.reciprocal(_squared_distances(features, centres))
    closeness /= closeness.sum(axis=0)
    return closeness


def _squared_distances(features: Floats, centres: Floats) -> Floats:
    squared: Floats = (-2 * centres) @ features
    squared += np.einsum("dn,dn->n", features, features)
    squared += np.square(centres).sum(axis=1, keepdims=True)
    np.maximum(squared, 1e-7, out=squared)
    return squared


def sample(features: Floats, count: int) -> Floats:
    """Golden-ratio steps cover an image evenly and, unlike a stride, never fall in step with its rows."""
    total = features.shape[1]
    if total <= count:
        return features
    return np.asarray(features.take((np.arange(count) * 0.6180339887498949 % 1 * total).astype(int), axis=1))


def _xie_beni(features: Floats, centres: Floats) -> float:
    scatter = (np.square(memberships(features, centres)) * _squared_distances(features, centres)).sum()
    return float(scatter / (pdist(centres, "sqeuclidean").min() + 1e-9))
