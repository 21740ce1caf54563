"""The chance that an outline is that of an object of its kind."""

from collections.abc import Sequence
from typing import NamedTuple

from polysnap.similar.candidates import Candidate
from polysnap.similar.grid import Area


class Outlined(NamedTuple):
    """`quality` is the provider's score."""

    candidate: Candidate
    area: Area
    quality: float


def scores_of(outlines: Sequence[Outlined]) -> list[float]:
    return [min(0.99, each.candidate.objectness * (0.6 + 0.6 * each.quality)) for each in outlines]
