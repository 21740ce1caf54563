"""Clicks from nothing to a good mask."""

from collections.abc import Callable

import cv2
import numpy as np

from polysnap.geometry.rings import iou
from polysnap.prompts import Click, Prompt
from polysnap.shapes import Mask
from polysnap.training.annotator import Pixels, error_depths

GOAL, MAX_CLICKS = 0.85, 10
ALWAYS_MADE = 3
"""Clicks that are made even past the goal, so that the mean IoU after each is over all objects."""


def click_ious(answer: Callable[[Prompt], Mask | None], truth: Pixels) -> list[float]:
    """The IoU before any click, which is 0, and after each. A click goes where the error is deepest."""
    pixels, ious = np.zeros_like(truth), [0.0]
    clicks: list[Click] = []
    while len(clicks) < MAX_CLICKS and (len(clicks) < ALWAYS_MADE or max(ious) < GOAL):
        if ious[-1] == 1:  # There is no error left to click on.
            return ious + [1.0] * (ALWAYS_MADE - len(clicks))
        clicks.append(_next_click(truth, pixels, clicks))
        mask = answer(Prompt(clicks=tuple(clicks)))
        pixels = mask.in_frame(*truth.shape[::-1]) if mask else np.zeros_like(truth)
        ious.append(iou(pixels, truth))
    return ious


def _next_click(truth: Pixels, pixels: Pixels, made: list[Click]) -> Click:
    depth = error_depths(truth, pixels, cv2.DIST_MASK_PRECISE)
    for click in made:
        depth[:, int(click.y), int(click.x)] = 0
    is_surplus, y, x = np.unravel_index(depth.argmax(), depth.shape)
    return Click(float(x) + 0.5, float(y) + 0.5, not is_surplus)
