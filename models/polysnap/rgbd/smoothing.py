"""From cells of the grid to a smooth mask in the frame's pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from polysnap.prompts import Click
from polysnap.rgbd.arrays import Flags, Floats, blur, dot
from polysnap.rgbd.scene import Scene
from polysnap.rgbd.view import FINE
from polysnap.shapes import Mask

MARGIN = 5
CLICK_RADIUS = 1.5
"""In cells, as is the margin."""
COLOUR_PULL = 0.3
FAINT_CONTRAST = 25


def smooth_mask(scene: Scene, cells: Flags, clicks: Sequence[Click] = (), score: float = 1.0) -> Mask | None:
    """Smoothing never overrules a click: each keeps a dot of its own kind."""
    view, marked = scene.view, cells.astype(np.uint8)
    for click in clicks:
        marked[view.cell(click.x, click.y)] |= click.positive
    x, y, width, height = cv2.boundingRect(marked)
    if not width:
        return None
    low, high = (
        np.maximum([x - MARGIN, y - MARGIN], 0),
        np.minimum([x + width + MARGIN, y + height + MARGIN], view.grid),
    )
    rgb = scene.fine_rgb[FINE * low[1] : FINE * high[1], FINE * low[0] : FINE * high[0]]
    cover = _follow_colour(cells[low[1] : high[1], low[0] : high[0]].astype(np.float32), rgb.astype(np.float32))

    start, stop = np.floor(low / view.scale).astype(int), np.ceil(high / view.scale - 1e-6).astype(int)
    levels = cv2.resize((255 * cover.clip(0, 1)).astype(np.uint8), (stop - start).tolist())
    left, top = (start + np.array([view.left, view.top])).tolist()
    for click in clicks:
        centre = int(click.x - left), int(click.y - top)
        cv2.circle(levels, centre, round(CLICK_RADIUS / view.scale.max()), [255 * click.positive], cv2.FILLED)
    pixels = levels > 127
    return Mask(pixels, left, top, score) if pixels.any() else None


def _follow_colour(cells: Floats, rgb: Floats) -> Floats:
    """Round the superpixels' corners, and lean each pixel of the rim to the side whose colour it has."""
    size = rgb.shape[1], rgb.shape[0]
    coarse = cv2.resize(rgb, cells.shape[::-1], interpolation=cv2.INTER_AREA)
    share = blur(cells, 2.5)[..., None]
    ours = blur(coarse * cells[..., None], 2.5)
    inside, outside = ours / (share + 1e-4), (blur(coarse, 2.5) - ours) / (1 - share + 1e-4)
    contrast = inside - outside
    axis = contrast / (dot(contrast, contrast)[..., None] + FAINT_CONTRAST**2)
    middle = dot(axis, (inside + outside) / 2)
    lean = dot(rgb, np.asarray(cv2.resize(axis, size), np.float32)) - cv2.resize(middle, size)
    cover = np.asarray(cv2.resize(blur(cells, 1.3), size), np.float32)
    return blur(cover + COLOUR_PULL * (2 * lean).clip(-1, 1) * 4 * cover * (1 - cover), 1)
