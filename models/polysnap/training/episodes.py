"""An annotator's rounds on one object. Each round's hints come from the network's answer to the round before."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import diagonal, iou
from polysnap.segmenter.prompt_encoder import CropPrompt, coverage, shrunk
from polysnap.shapes import Points
from polysnap.training import annotator
from polysnap.training.annotator import Pixels
from polysnap.training.augment import Image
from polysnap.training.examples import TRUTH_SIDE, Example

GOOD_ENOUGH = 0.96
REDRAWN_SHARE = 0.35
"""How often drags aim at an outline that the picture alone does not give away, so that only the pins tell."""


@dataclass(frozen=True)
class Round:
    example: Example
    hints: CropPrompt
    dragged: Points | None = None
    """The ring after this round's drag, in the truth's pixels."""

    @property
    def kind(self) -> str:
        if self.dragged is not None:
            return "drag"
        return "click" if len(self.hints.positives) + len(self.hints.negatives) else "box"

    @property
    def target(self) -> Image:
        # Pins lie on the drawn outline, and must be obeyed.
        return self.example.truth if self.kind == "drag" else self.example.fine_truth


def first_round(example: Example, random: Generator) -> Round:
    draw = random.random()
    if example.box is None or draw < 0.16:
        return click_round(Round(example, CropPrompt()), np.zeros_like(example.mask), random)
    if draw < 0.24 and (
        round_ := drag_round(Round(example, CropPrompt()), annotator.spoiled(example.mask, random), random)
    ):
        return round_
    box = (
        annotator.draw_box(example.mask, annotator.CAREFUL, random) / TRUTH_SIDE if example.is_careful else example.box
    )
    return Round(example, CropPrompt(box=box))


def next_round(last: Round, answer: Pixels, random: Generator) -> Round | None:
    if iou(answer, last.example.mask) > GOOD_ENOUGH:
        return None
    drag_chance, click_chance = {"box": (0.4, 0.05), "drag": (0.65, 0), "click": (0, 0.65)}[last.kind]
    draw = random.random()
    if draw < drag_chance:
        if last.kind == "box" and random.random() < REDRAWN_SHARE:
            last = replace(last, example=replace(last.example, truth=annotator.redrawn(last.example.truth, random)))
        return drag_round(last, answer, random)
    return click_round(last, answer, random) if draw < drag_chance + click_chance else None


def click_round(last: Round, answer: Pixels, random: Generator) -> Round:
    point, is_positive = annotator.click(last.example.mask, answer, random)
    hints = replace(last.hints, previous=shrunk(answer) if answer.any() and random.random() < 0.85 else None)
    if hints.previous is not None and random.random() < 0.4:
        hints = replace(hints, box=None)  # A region that is refined later has lost its box.
    if is_positive:
        return Round(last.example, replace(hints, positives=np.vstack([hints.positives, point / TRUTH_SIDE])))
    return Round(last.example, replace(hints, negatives=np.vstack([hints.negatives, point / TRUTH_SIDE])))


def drag_round(last: Round, answer: Pixels, random: Generator) -> Round | None:
    pins = last.hints.pins * TRUTH_SIDE
    if last.dragged is not None:
        # A repair changes the outline near the pin only.
        y, x = np.ogrid[:TRUTH_SIDE, :TRUTH_SIDE]
        is_near = np.hypot(x - pins[-1, 0], y - pins[-1, 1]) < random.uniform(0.15, 0.5) * diagonal(last.dragged)
        answer = np.where(is_near, answer, rasterise(last.dragged, TRUTH_SIDE, TRUTH_SIDE))
    ring = annotator.ring_through(answer, pins, random)
    if ring is None:
        return None
    dragged, pin = annotator.drag(last.example.mask, ring, pins, random)
    hints = CropPrompt(
        pins=np.vstack([pins, pin]) / TRUTH_SIDE,
        previous=coverage(dragged / TRUTH_SIDE),
        undragged=coverage(ring / TRUTH_SIDE),
    )
    return Round(last.example, hints, dragged)
