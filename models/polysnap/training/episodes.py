"""An annotator's rounds on one object. Each round's prompt come from the network's answer to the round before."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from polysnap.geometry.crops import GRID
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import diagonal, iou
from polysnap.segmenter.prompt_encoder import Coverage, CropPrompt, coverage, mask_coverage
from polysnap.shapes import Points
from polysnap.training import annotator
from polysnap.training.annotator import Pixels
from polysnap.training.examples import Example

GOOD_ENOUGH = 0.975
CLICK_SHARE, SPOILED_SHARE, NEIGHBOURS_SHARE = 0.22, 0.07, 0.3
REDRAWN_SHARE = 0.25
"""How often drags aim at an outline that the picture alone does not give away, so that only the pins tell."""


@dataclass(frozen=True)
class Round:
    example: Example
    prompt: CropPrompt
    dragged: Points | None = None
    """The ring after this round's drag, in the truth's pixels."""
    shown: Pixels | None = None
    """The mask that this round's click corrects, and `adds` to or takes from."""
    adds: bool = True

    @property
    def kind(self) -> str:
        if self.dragged is not None:
            return "drag"
        return "click" if len(self.prompt.positives) + len(self.prompt.negatives) else "box"


def first_round(example: Example, random: Generator) -> Round:
    draw, start = random.random(), Round(example, CropPrompt(neighbours=_labelled_neighbours(example, random)))
    if example.box is None or (example.is_clickable and draw < CLICK_SHARE):
        return click_round(start, np.zeros_like(example.mask), random)
    if draw > 1 - SPOILED_SHARE and (round_ := drag_round(start, annotator.spoiled(example.mask, random), random)):
        return round_
    middle = example.box.mean(0)  # No two rounds on a crop get the very same box.
    box = middle + (example.box - middle) * random.uniform(0.985, 1.02, 2) + random.uniform(-0.004, 0.004, 2)
    return Round(example, replace(start.prompt, box=box))


def _labelled_neighbours(example: Example, random: Generator) -> Coverage | None:
    """Some of the objects around it, outlined about as well as the model would."""
    labelled = [each for each in example.neighbours if random.random() < 0.7]
    if not labelled or random.random() > NEIGHBOURS_SHARE:
        return None
    return annotator.redrawn(np.max(labelled, axis=0), random).astype(np.float32) / np.float32(255)


def next_round(last: Round, answer: Pixels, random: Generator) -> Round | None:
    if last.shown is not None:  # As it is served: a click only adds, and an Alt-click only removes.
        answer = answer | last.shown if last.adds else answer & last.shown
    if iou(answer, last.example.mask) > GOOD_ENOUGH:
        return None
    drag_chance, click_chance = {"box": (0.36, 0.06), "drag": (0.55, 0), "click": (0, 0.62)}[last.kind]
    draw = random.random()
    if draw < drag_chance:
        if last.kind == "box" and random.random() < REDRAWN_SHARE:
            last = replace(
                last,
                example=replace(last.example, truth=annotator.redrawn(last.example.truth, random), native_truth=None),
            )
        return drag_round(last, answer, random)
    # Clicks go on for as long as the mask is far off, as when a whole person was taken for a head.
    is_far_off = last.kind == "click" and iou(answer, last.example.mask) < 0.6 and random.random() < 0.6
    return click_round(last, answer, random) if is_far_off or draw < drag_chance + click_chance else None


def click_round(last: Round, answer: Pixels, random: Generator) -> Round:
    point, is_positive = annotator.click(last.example.mask, answer, random)
    shown = answer if answer.any() else None
    prompt = replace(last.prompt, previous=None if shown is None else mask_coverage(shown))
    if shown is not None and random.random() < 0.4:
        prompt = replace(prompt, box=None)  # A region that is refined later has lost its box.
    if is_positive:
        prompt = replace(prompt, positives=np.vstack([prompt.positives, point / GRID]))
    else:
        prompt = replace(prompt, negatives=np.vstack([prompt.negatives, point / GRID]))
    return Round(last.example, prompt, shown=shown, adds=is_positive)


def drag_round(last: Round, answer: Pixels, random: Generator) -> Round | None:
    pins = last.prompt.pins * GRID
    if last.dragged is not None:
        # A repair changes the outline near the pin only.
        y, x = np.ogrid[:GRID, :GRID]
        is_near = np.hypot(x - pins[-1, 0], y - pins[-1, 1]) < random.uniform(0.15, 0.5) * diagonal(last.dragged)
        answer = np.where(is_near, answer, rasterise(last.dragged, GRID, GRID))
    ring = annotator.ring_through(answer, pins, random)
    if ring is None:
        return None
    dragged, pin = annotator.drag(last.example.mask, ring, pins, random)
    prompt = CropPrompt(
        pins=np.vstack([pins, pin]) / GRID,
        previous=coverage(dragged / GRID),
        undragged=coverage(ring / GRID),
    )
    return Round(last.example, prompt, dragged)
