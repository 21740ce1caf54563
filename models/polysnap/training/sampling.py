"""Which objects a run learns from, and how often."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from polysnap.datasets import Instance
from polysnap.errors import PolysnapError

MIN_AREA, FULL_WEIGHT_AREA = 120, 500
"""Pixels. The smaller an object, the more of its outline is labelling noise."""
PRECISE_WEIGHT, UNCORRECTED_WEIGHT = 1.5, 0.25
VALIDATION_AREA, VALIDATION_COUNT = 400, 120


def taught_and_held_out(instances: Sequence[Instance]) -> tuple[list[Instance], list[Instance]]:
    """Of the held-out objects, only as many as are quick to validate on."""
    taught = [each for each in instances if not each.is_held_out and each.area >= MIN_AREA]
    if not taught:
        raise PolysnapError(f"The data has no outlined objects of {MIN_AREA} pixels or more to train on.")
    eligible = [each for each in instances if each.is_held_out and each.area >= VALIDATION_AREA]
    return taught, eligible[:: 1 + len(eligible) // VALIDATION_COUNT]


def sampling_weights(instances: Sequence[Instance]) -> NDArray[np.float64]:
    """Damps crowded images, tiny objects and a model's labels, and favours precise masks."""
    crowds = Counter((i.image, i.is_uncorrected) for i in instances)
    weights = np.array(
        [crowds[i.image, i.is_uncorrected] ** -0.5 * min(1, i.area / FULL_WEIGHT_AREA) for i in instances]
    )
    weights *= [UNCORRECTED_WEIGHT if i.is_uncorrected else PRECISE_WEIGHT if i.is_precise else 1 for i in instances]
    weights /= weights.sum()
    return weights
