"""Drawing and comparing shapes in the core's tests."""

import cv2
import numpy as np

import polysnap
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import iou


def painted(truth):
    """A frame that shows the mask as a red object on a pale, grainy ground."""
    grain = np.random.default_rng(0).normal(0, 4, (*truth.shape, 3))
    rgb = np.where(truth[..., None], (190, 50, 40), (205, 210, 200)) + grain
    return polysnap.Frame(rgb.clip(0, 255).astype(np.uint8))


def disc(x, y, radius, size=(400, 300)):
    rows, columns = np.ogrid[: size[1], : size[0]]
    return np.hypot(columns + 0.5 - x, rows + 0.5 - y) < radius


def circle(x, y, radius, count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def box_prompt(truth, margin=2):
    x, y, width, height = cv2.boundingRect(truth.astype(np.uint8))
    return polysnap.Prompt(polysnap.Box(x - margin, y - margin, width + 2 * margin, height + 2 * margin))


def overlap(rings, truth):
    covered = np.zeros_like(truth)
    for ring in rings:
        covered |= rasterise(getattr(ring, "points", ring), *truth.shape[::-1])
    return iou(covered, truth)
