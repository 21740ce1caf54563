"""From candidate boxes to scored outlines that do not overlap."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
import shapely

from polysnap.errors import PolysnapError
from polysnap.frame import Frame
from polysnap.geometry import bridges
from polysnap.geometry.outlines import SIZEABLE_SHARE
from polysnap.options import Options
from polysnap.rgbd.arrays import Floats
from polysnap.shapes import Polygon
from polysnap.similar.candidates import Candidate, box_ious
from polysnap.similar.grid import Area
from polysnap.similar.outlines import OutlinesBoxes, outlined, shared_crops
from polysnap.similar.scoring import MOST_GAIN, Outlined, scores_of

THRESHOLD = 0.3
"""A score is the chance of being right. Chosen for F1 on held-out pictures of the training sets."""
MOST_OUTLINED = 400
LIKELY = 0.25
"""Candidates above this objectness decide the crops' width."""
SAME_BOX, MOST_TAKEN = 0.6, 0.4
"""A candidate is dropped if its box has this IoU with a finished one, or if this share of it is another's."""


class Suggestion(NamedTuple):
    """The polygon's score is the chance that it outlines an object of this label."""

    label: str
    polygon: Polygon


@dataclass(frozen=True)
class Suggestions:
    """`found` has the likeliest first. `certainty` is the F1 that they are expected to have, from 0 to 1."""

    found: list[Suggestion]
    certainty: float


def check_threshold(threshold: object) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise PolysnapError("threshold must be a number from 0 to 1.")


def suggested(
    frame: Frame,
    candidates: list[Candidate],
    provider: OutlinesBoxes,
    options: Options,
    threshold: float,
    finished: Sequence[Area] = (),
    refused: Sequence[Area] = (),
    nested: Collection[frozenset[str]] = (),
) -> Suggestions:
    """None overlaps what is `finished` or repeats what was `refused`. Pairs of labels that are `nested` may overlap."""
    least = threshold / MOST_GAIN
    outlines = outlines_of(frame, candidates, provider, options, least, [*finished, *refused])
    outlines = [each for each in outlines if ious(each.area, refused).max(initial=0) <= 0.5]
    apart = list(without_overlaps(outlines, scores_of(outlines), finished, nested))
    found = [
        Suggestion(each.candidate.search.label, Polygon(bridges.ring_of(area), score))
        for each, area, score in apart
        if score >= threshold
    ]
    hits, objects = sum(each.polygon.score for each in found), sum(score for *_, score in apart)
    # The added half makes a picture in which nothing is found certain only if nothing came close.
    return Suggestions(found, (2 * hits + 0.5) / (len(found) + objects + 0.5) if found else 0.5 / (objects + 1))


def outlines_of(
    frame: Frame,
    candidates: list[Candidate],
    provider: OutlinesBoxes,
    options: Options,
    least: float,
    known: Sequence[Area],
) -> list[Outlined]:
    """Of those with this much objectness. Crops are planned for all, so that `least` changes no outline."""
    taken = shapely.bounds(known).reshape(-1, 4)
    fresh = [each for each in candidates if box_ious(each.box, taken).max(initial=0) < SAME_BOX]
    fresh = sorted(fresh, key=lambda each: -each.objectness)[:MOST_OUTLINED]
    likely = sum(each.objectness > LIKELY for each in fresh)
    crops = shared_crops(np.reshape([each.box for each in fresh], (-1, 4)), likely, frame.size)
    firsts = {crop: index for index, crop in reversed(list(enumerate(crops)))}
    outlines = []
    # Crop by crop, so that each is still in the encoder's cache.
    for candidate, crop in sorted(zip(fresh, crops, strict=True), key=lambda pair: firsts[pair[1]]):
        if candidate.objectness >= least:
            parts = outlined(frame, candidate.box, crop, provider, options)
            if (area := bridges.area_of(part.points for part in parts)).area >= 1:
                outlines.append(Outlined(candidate, area, parts[0].score))
    return outlines


def without_overlaps(
    outlines: Sequence[Outlined],
    scores: Sequence[float],
    finished: Sequence[Area],
    nested: Collection[frozenset[str]] = (),
) -> Iterator[tuple[Outlined, Area, float]]:
    """The likeliest first. Each keeps what no likelier one has taken, so a threshold changes none that it keeps."""
    areas, labels = list(finished), [""] * len(finished)
    for score, each in sorted(zip(scores, outlines, strict=True), key=lambda pair: -pair[0]):
        label = each.candidate.search.label
        met = np.flatnonzero(shapely.intersects(each.area, areas))
        others = [areas[index] for index in met if frozenset([label, labels[index]]) not in nested]
        parts = shapely.get_parts(each.area.difference(shapely.union_all(others)) if others else each.area)
        left = shapely.MultiPolygon([part for part in parts if part.area > 2 * SIZEABLE_SHARE * each.area.area])
        if left.area > (1 - MOST_TAKEN) * each.area.area:
            areas.append(left)
            labels.append(label)
            yield each, left, score


def ious(area: Area, others: Sequence[Area]) -> Floats:
    shared = shapely.area(shapely.intersection(area, others))
    return np.asarray(shared / (area.area + shapely.area(others) - shared))
