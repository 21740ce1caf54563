"""From the detector's maps to a few boxes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polysnap.rgbd.arrays import Floats
from polysnap.shapes import Points
from polysnap.similar.detector import Detector
from polysnap.similar.features import Features
from polysnap.similar.kind import Kind
from polysnap.similar.likeness import likeness_to

LEAST_OBJECTNESS = 0.08
MOST_CELLS, MOST_CANDIDATES = 8000, 1000
SAME_OBJECT, AGREEING = 0.4, 0.6
"""IoUs with a better box: above the first a box is dropped, and above the second it has a say in the better one.

The first was chosen on held-out pictures of the training sets.
"""


@dataclass(frozen=True, eq=False)
class Search:
    """One kind, looked for in one picture. `coverage` (rows, columns) is the detector's."""

    label: str
    kind: Kind
    features: Features
    coverage: Floats
    best_objectness: float
    has_examples: bool


class Candidate(NamedTuple):
    """`box` is the left, top, right and bottom in pixels. `support` is the share of its cells that agree with it."""

    search: Search
    box: Points
    objectness: float
    support: float


def detected(
    detector: Detector, label: str, kind: Kind, features: Features, examples: Floats | None = None
) -> list[Candidate]:
    """The likeliest first. `examples` is their coverage, if they are in this picture."""
    objectness, coverage, reaches = detector.maps(features, likeness_to(kind, features, examples))
    search, grid = Search(label, kind, features, coverage, objectness.max(), examples is not None), features.grid
    order = np.argsort(-objectness, axis=None, kind="stable")[:MOST_CELLS]
    order = order[objectness.ravel()[order] > LEAST_OBJECTNESS]
    boxes, scores = grid.boxes(reaches).reshape(-1, 4)[order], objectness.ravel()[order]
    candidates = list[Candidate]()
    while len(boxes) and len(candidates) < MOST_CANDIDATES:
        ious = box_ious(boxes[0], boxes)
        ious[0] = 1
        votes = scores**2 * (ious > AGREEING)
        box = votes @ boxes / votes.sum()
        cells = np.prod((box[2:] - box[:2]) / grid.cell) + 1
        candidates.append(Candidate(search, box, float(scores[0]), float((ious > AGREEING).sum() / cells)))
        boxes, scores = boxes[ious <= SAME_OBJECT], scores[ious <= SAME_OBJECT]
    return candidates


def box_ious(box: Points, boxes: Points) -> Floats:
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(1)
    return np.asarray(shared / ((box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(1) - shared + 1e-9))
