"""A click only corrects: it adds, an Alt-click takes away, and what may have been drawn by hand stays."""

from collections.abc import Sequence

import cv2
import numpy as np

from polysnap.geometry.crops import Crop, cells_at
from polysnap.geometry.specks import Pixels, specks
from polysnap.geometry.warping import extent, pixels_in, warped
from polysnap.prompts import Click
from polysnap.segmenter.prediction import ExactPrediction, Logits, MaskPrediction
from polysnap.segmenter.prompt_encoder import shape_coverage, spots
from polysnap.shapes import Mask, Shape

REACH = 0.03
"""Of the crop. A click on a rim brings in what begins this near."""
SEAM = 2
"""Cells. A change runs on this far, so that no sliver of the old edge is left."""


def corrected(previous: MaskPrediction | Shape, proposed: MaskPrediction, clicks: Sequence[Click]) -> ExactPrediction:
    """Applies the newest click, and those before it that `previous` does not obey yet."""
    logits, zones = corrected_logits(previous, proposed, clicks)
    exact = _exact(
        previous.mask() if isinstance(previous, MaskPrediction) else previous, proposed, logits, zones, clicks
    )
    return ExactPrediction(proposed.crop, proposed.prompt, logits, proposed.score, exact)


def corrected_logits(
    previous: MaskPrediction | Shape, proposed: MaskPrediction, clicks: Sequence[Click]
) -> tuple[Logits, list[tuple[Pixels, bool]]]:
    """With the zone of each click that was applied, and whether it adds."""
    crop = proposed.crop
    if isinstance(previous, MaskPrediction):
        logits, clicks = previous.logits_in(crop), clicks[-1:]
    else:
        logits = 8 * shape_coverage(previous, crop) - 4
    zones = []
    for click in clicks:
        spot, sign = crop.to_unit(np.array([click.x, click.y])), 1 if click.positive else -1
        if click is clicks[-1] or (logits[cells_at(spot)] > 0) != click.positive:
            changed = (sign * proposed.logits > 0) & (sign * logits <= 0)
            # The model's own mask holds no hand edits, so the click may mend it anywhere.
            is_own = isinstance(previous, MaskPrediction)
            zone = np.ones_like(changed) if is_own else _zone(changed, spots(spot[None], REACH) > 1)
            logits = np.where(zone, sign * np.maximum(sign * logits, sign * proposed.logits), logits)
            zones.append((zone, click.positive))
    return logits, zones


def _zone(changed: Pixels, near_click: Pixels) -> Pixels:
    """The changes that hang together with the click. Two outlines differ by a thin rim all round, which joins none."""
    kernel = np.ones((3, 3), np.uint8)
    solid = changed & (cv2.blur(changed.astype(np.float32), (3, 3)) > 0.5)
    _, parts = cv2.connectedComponents((solid | near_click).view(np.uint8))
    zone = np.isin(parts, parts[near_click]) & (parts > 0)
    return np.asarray(cv2.dilate(zone.view(np.uint8), kernel, iterations=SEAM)).view(np.bool_)


def _exact(
    previous: Shape | None,
    proposed: MaskPrediction,
    logits: Logits,
    zones: Sequence[tuple[Pixels, bool]],
    clicks: Sequence[Click],
) -> Mask | None:
    crop, cells = proposed.crop, extent(Mask(logits > 0))
    offered = proposed.mask()
    corners = np.vstack(
        [extent(previous), extent(offered), proposed.to_pixels(cells - 1), proposed.to_pixels(cells + 1)]
    )
    if not len(corners):
        return None
    window = Crop.spanning(corners.clip(*crop.corners))
    wanted = pixels_in(offered, window) if offered else np.zeros((window.height, window.width), np.bool_)
    before = pixels = np.zeros_like(wanted) if previous is None else pixels_in(previous, window)
    for zone, adds in zones:
        inside = warped(zone.view(np.uint8), crop, window, None).view(np.bool_)
        pixels = pixels | (inside & wanted) if adds else pixels & (~inside | wanted)
    clicked = np.zeros_like(pixels)
    for click in clicks:
        if 0 <= click.x - window.left < window.width and 0 <= click.y - window.top < window.height:
            clicked[int(click.y) - window.top, int(click.x) - window.left] = True
    changed = cv2.dilate((pixels ^ before).view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    flipped = specks(pixels, clicked, within=changed)
    # Clearing specks may undo a part of the change, or go further in its direction, but never against it.
    pixels = pixels ^ (flipped & ((pixels != before) | (pixels != clicks[-1].positive)))
    return Mask(pixels, window.left, window.top, proposed.score) if pixels.any() else None
