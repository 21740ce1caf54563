"""The paper's annotator in the loop, who corrects what is more than a threshold off on a 28 x 28 grid."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from polysnap.evaluation.drags import Editing
from polysnap.evaluation.subjects import Subject
from polysnap.frame import Frame
from polysnap.geometry.outlines import mask_to_polygons
from polysnap.geometry.rings import closed
from polysnap.paper.grid import CELLS, MAX_STEPS, crop_around
from polysnap.prompts import Box, Prompt
from polysnap.providers.interface import Provider
from polysnap.shapes import Mask, Points, Polygon
from polysnap.training.annotator import Move, moves_to

THRESHOLDS = (1, 2, 3, 4)
PROBES_PER_CELL = 4


@runtime_checkable
class Correctable(Protocol):
    """A model that takes corrections while it decodes, as the paper's does."""

    def corrected(self, frame: Frame, box: Box, truth_ring: Points, threshold: int) -> tuple[Polygon, int]: ...


@dataclass(frozen=True)
class Corrected:
    """One object. `counts` and `ious` are by threshold."""

    by_drags: bool
    true_vertices: int
    unaided_iou: float
    counts: dict[int, int]
    ious: dict[int, float]


def correct(provider: Provider, subject: Subject) -> Corrected:
    """As in the paper, each part of an object has its own exact box, and the IoU is that of the whole."""
    parts = _true_parts(subject)
    unaided, outcomes = [], []
    for part in parts:
        box = Box(*part.min(0), *np.ptp(part, axis=0))
        rings = [polygon.points for polygon in provider.polygons(subject.frame, Prompt(box))[:1]]
        unaided += rings
        if isinstance(provider, Correctable):
            by_threshold = {each: provider.corrected(subject.frame, box, part, each) for each in THRESHOLDS}
            outcomes.append({each: (polygon.points, count) for each, (polygon, count) in by_threshold.items()})
        else:
            outcomes.append(_dragged(Editing(provider, subject, rings[0] if rings else box.corners), part))
    return Corrected(
        not isinstance(provider, Correctable),
        sum(map(len, parts)),
        subject.iou(unaided),
        {each: sum(outcome[each][1] for outcome in outcomes) for each in THRESHOLDS},
        {each: subject.iou([outcome[each][0] for outcome in outcomes]) for each in THRESHOLDS},
    )


def _true_parts(subject: Subject) -> list[Points]:
    """The drawn polygons, or for a mask, polygons that are fitted to it."""
    drawn = [ring.clip(0, subject.frame.size) for ring in subject.instance.rings]
    return (
        [ring for ring in drawn if np.ptp(ring, axis=0).min() >= 1]
        or [polygon.points for polygon in mask_to_polygons(Mask(subject.truth))]
        or [subject.box.corners]
    )


def _dragged(editing: Editing, truth: Points) -> dict[int, tuple[Points, int]]:
    """Drags the worst error until none is over the threshold. One run passes all thresholds, the loosest first."""
    crop = crop_around(truth, editing.subject.frame.size)
    edge = _probes(crop.to_unit(truth) * CELLS)
    targets = crop.to_pixels(edge / CELLS)
    outcomes: dict[int, tuple[Points, int]] = {}
    for count in range(MAX_STEPS + 1):
        vertices = crop.to_unit(editing.ring) * CELLS
        missed, _ = _offsets(edge, _probes(vertices))
        stray, nearest = _offsets(vertices, edge)
        stray *= editing.is_free
        for threshold in THRESHOLDS:
            if max(missed.max(), stray.max()) < threshold + 1 or count == MAX_STEPS:
                outcomes.setdefault(threshold, (editing.ring, count))
        if len(outcomes) == len(THRESHOLDS):
            break
        if missed.max() >= stray.max():
            editing.drag_best(moves_to(targets[missed.argmax()], editing.ring, editing.is_free))
        else:
            editing.drag_best([Move(int(stray.argmax()), targets[nearest[stray.argmax()]])])
    return outcomes


def _probes(ring: Points) -> Points:
    """The vertices, and points along the sides."""
    probes: Points = shapely.get_coordinates(shapely.segmentize(shapely.LineString(closed(ring)), 1 / PROBES_PER_CELL))
    return probes


def _offsets(points: Points, others: Points) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The chessboard distance from each point's cell to the nearest cell of `others`, and the nearest of them.

    A fraction is added that grows with the exact distance, to tell the worst of equals.
    """
    cells, _ = KDTree(np.floor(others)).query(np.floor(points), p=np.inf)
    exact, nearest = KDTree(others).query(points)
    return cells + exact / (1 + exact), nearest
