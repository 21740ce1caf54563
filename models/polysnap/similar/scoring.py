"""The chance that an outline is an object of its kind: a logistic regression on what the networks said of it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from scipy.special import logit

from polysnap.rgbd.arrays import Floats, unit
from polysnap.rgbd.logistic import Logistic, NamedCues, read_coefficients
from polysnap.similar.candidates import Candidate, box_ious
from polysnap.similar.features import CELLS_PER_PATCH
from polysnap.similar.grid import Area

SHIPPED = Path(__file__).parent.parent / "weights" / "similar_scores.safetensors"
JUDGEMENT = "similar.is_right"
MOST_GAIN = 2
"""A score is at most this many times the objectness, so candidates far below a threshold need no outline."""


class Outlined(NamedTuple):
    """`quality` is the provider's score."""

    candidate: Candidate
    area: Area
    quality: float


def scores_of(outlines: Sequence[Outlined]) -> list[float]:
    """Each depends on its own outline alone, so that a threshold changes none."""
    chances = (float(_shipped().probability(cues_of(each))[0]) for each in outlines)
    return [min(0.99, p, MOST_GAIN * each.candidate.objectness) for p, each in zip(chances, outlines, strict=True)]


def cues_of(outline: Outlined) -> NamedCues:
    (search, box, objectness, support), area, quality = outline
    kind, features, grid = search.kind, search.features, search.features.grid
    own, bounds = grid.footprint(area), np.array([area.bounds])
    rows, columns = (np.arange(each.start, each.stop) // CELLS_PER_PATCH for each in own.window)
    pooled = unit(np.tensordot(own.coverage, features.patches[np.ix_(rows, columns)], 2))
    stretch = np.log((bounds[0, 2:] - bounds[0, :2] + 1) / (kind.sides * grid.frame_size + 1))
    cues = {
        "objectness": _logit(objectness),
        "best_objectness": _logit(search.best_objectness),
        "support": 2 * min(support, 1) - 1,
        "quality": _logit(quality) - 0.7,
        "box_fit": 4 * (box_ious(box, bounds)[0] - 0.8),
        "covered": 2 * own.mean(search.coverage) - 1,
        "surrounded": 2 * own.mean(search.coverage, own.surroundings) - 0.5,
        "likeness": 5 * (pooled @ kind.mean - 0.8),
        "size": stretch.mean().clip(-2, 2),
        "solidity": 5 * (area.area / shapely.convex_hull(area).area - 0.9),
        "has_examples": search.has_examples - 0.5,
    }
    return {name: np.array([value], np.float32) for name, value in cues.items()}


def _logit(chance: float) -> Floats:
    return np.asarray(logit(np.clip(chance, 0.02, 0.98)) / 2)


@cache
def _shipped() -> Logistic:
    return read_coefficients(SHIPPED)[JUDGEMENT]
