"""Corrections to a shape that already exists, which leave its other pixels exactly as they were."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polysnap.prompts import Click
from polysnap.rgbd.arrays import Flags, distance_inside
from polysnap.rgbd.scene import Scene
from polysnap.rgbd.smoothing import smooth_mask
from polysnap.shapes import Mask

SEAM = 5
"""Cells. A patch reaches this far past what changed, since the old outline need not follow superpixels."""


def patch_mask(scene: Scene, previous: Mask, before: Flags, after: Flags, clicks: Sequence[Click]) -> Mask | None:
    """`before` and `after` are the selected cells without and with the clicks."""
    added = smooth_mask(scene, after & _near(after & ~before), clicks)
    opposites = [replace(click, positive=not click.positive) for click in clicks]
    removed = smooth_mask(scene, ~after & _near(before & ~after), opposites)
    layers = [(mask, value) for mask, value in ((previous, True), (added, True), (removed, False)) if mask]
    left, top = min(mask.left for mask, _ in layers), min(mask.top for mask, _ in layers)
    right = max(mask.left + mask.pixels.shape[1] for mask, _ in layers)
    bottom = max(mask.top + mask.pixels.shape[0] for mask, _ in layers)
    pixels = np.zeros((bottom - top, right - left), np.bool_)
    for mask, value in layers:
        rows, columns = mask.pixels.shape
        pixels[mask.top - top :, mask.left - left :][:rows, :columns][mask.pixels] = value
    return Mask(pixels, left, top, previous.score) if pixels.any() else None


def _near(cells: Flags) -> Flags:
    return distance_inside(~cells) <= SEAM
