"""Vertex drags from a loosely drawn box to a good outline."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from polysnap.datasets import Instance
from polysnap.evaluation.subjects import Subject, subjects
from polysnap.geometry.rings import is_simple
from polysnap.prompts import Box, Drag, Prompt
from polysnap.providers.interface import Provider
from polysnap.shapes import Points
from polysnap.training.annotator import Move, candidate_moves, draw_box, is_pinned

GOAL, MAX_DRAGS = 0.9, 20
ALWAYS_MADE = 5
"""Drags that are made even past the goal, so that the mean IoU after each is over all objects."""
SLACK, STRETCHES = 0.05, 40
ONE_PIECE_IOU = 0.97


class Editing:
    """A polygon in the editor, which the provider repairs after each drag."""

    def __init__(self, provider: Provider, subject: Subject, ring: Points) -> None:
        self.provider, self.subject, self.ring = provider, subject, ring
        self.pins: Points = np.empty((0, 2))

    @property
    def is_free(self) -> NDArray[np.bool_]:
        return ~is_pinned(self.ring, self.pins)

    def drag_best(self, moves: Iterable[Move]) -> None:
        """Makes the move that gains most IoU by itself, and does not cross the ring if that can be helped."""
        is_free = self.is_free
        move = max((move for move in moves if move.is_new or is_free[move.index]), key=self._worth)
        dragged = move.applied(self.ring)
        self.pins = np.vstack([self.pins, move.target])
        pinned = tuple(np.flatnonzero(is_pinned(dragged, self.pins)).tolist())
        drag = Drag(dragged, move.index, self._origin(move), pinned)
        self.ring = self.provider.repair(self.subject.frame, drag).points

    def _worth(self, move: Move) -> tuple[bool, float]:
        ring = move.applied(self.ring)
        return is_simple(ring), self.subject.iou([ring])

    def _origin(self, move: Move) -> tuple[float, float]:
        """A new vertex is pulled out of the nearest point of its side."""
        if move.is_new:
            side = shapely.LineString(self.ring[[move.index - 1, move.index % len(self.ring)]])
            x, y = shapely.shortest_line(side, shapely.Point(move.target)).coords[0]
        else:
            x, y = self.ring[move.index]
        return float(x), float(y)


def drag_ious(provider: Provider, subject: Subject) -> list[float] | None:
    """The IoU before any drag and after each. None for an object that no one polygon can outline."""
    if subject.iou([subject.edge]) < ONE_PIECE_IOU:
        return None
    low, _, high, _ = draw_box(subject.truth, SLACK, np.random.default_rng(subject.bounds))
    polygons = provider.polygons(subject.frame, Prompt(Box(*low, *(high - low))))
    if not polygons:
        return [0.0] * (ALWAYS_MADE + 1)
    editing = Editing(provider, subject, polygons[0].points)
    ious = [subject.iou([editing.ring])]
    while len(ious) <= MAX_DRAGS and (len(ious) <= ALWAYS_MADE or max(ious) < GOAL):
        editing.drag_best(candidate_moves(subject.edge, editing.ring, editing.pins, STRETCHES))
        ious.append(subject.iou([editing.ring]))
    return ious


def steps_to(goal: float, ious: Sequence[float], limit: int) -> int:
    """The first index that reaches the goal. An object that never does counts as `limit`."""
    return next((step for step, iou in enumerate(ious) if iou >= goal), limit)


def drags_to_goal(instances: Iterable[Instance], provider: Provider) -> list[int]:
    """The drags to 90% IoU for each object that is in one piece, in the order of their images' paths."""
    runs = (drag_ious(provider, subject) for subject in subjects(instances))
    return [steps_to(GOAL, ious, MAX_DRAGS) for ious in runs if ious is not None]
