"""The floors, tables and walls of a scene: wide planes that other things stand in front of."""

import cv2
import numpy as np

from polysnap.rgbd.arrays import Flags, Floats, blur
from polysnap.rgbd.surface import Surface

MAX_PLANES = 4
MIN_SHARE = 0.06
"""Of the pixels with a reading."""
MIN_SPAN = 1.2
"""The shares of the picture's width and of its height, added up."""
STRIDE = 5
TRIALS = 150
TOLERANCE = 0.008
"""Of the median inverse depth."""


def find_support(surface: Surface) -> Floats:
    """For each pixel, from 1 on a supporting plane to 0 clear of all of them."""
    # Whatever the lens, a plane is linear in inverse depth, and a stereo sensor's noise is even in it.
    nearness = np.exp(-surface.log_depth)
    y, x = np.indices(nearness.shape, np.float32)
    places = np.dstack([x / x.max(), y / y.max(), np.ones_like(x)])
    sampled = np.s_[::STRIDE, ::STRIDE]
    free = surface.known[sampled].copy()
    enough = max(20, MIN_SHARE * free.sum())
    support = np.zeros_like(nearness)
    for _ in range(MAX_PLANES):
        if free.sum() < enough:
            break
        plane, noise = _largest_plane(places[sampled][free], nearness[sampled][free])
        height = (nearness - places @ plane) / max(3 * noise, TOLERANCE / 2)
        on_plane = free & (np.abs(height[sampled]) < 1)
        if on_plane.sum() < enough:
            break
        free &= np.abs(height[sampled]) > 1.5
        if _is_backdrop(on_plane, surface.known[sampled] & (height[sampled] < -3)):
            support = np.maximum(support, 1 / (1 + np.square(np.square(height))))
    # A hole's stand-in depth is flat, so on a sloping plane it would look like a bump.
    return np.where(surface.known, support, blur(support * surface.known, 3) / (blur(surface.known, 3) + 1e-3))


def _largest_plane(places: Floats, nearness: Floats) -> tuple[Floats, float]:
    """RANSAC with a fixed seed, then least squares. Returns the plane and the spread of the readings around it."""
    trios = (np.random.default_rng(0).random((TRIALS, 3)) * len(places)).astype(int)
    planes = (np.linalg.pinv(places[trios]) @ nearness[trios][..., None])[..., 0]
    plane = planes[np.minimum(np.abs(planes @ places.T - nearness), TOLERANCE).sum(axis=1).argmin()]
    noise = TOLERANCE / 2
    for _ in range(4):
        misses = np.abs(places @ plane - nearness)
        close = misses <= max(3 * noise, misses.min())
        plane = np.linalg.lstsq(places[close], nearness[close])[0]
        noise = float(np.clip(1.48 * np.median(misses[close]), TOLERANCE / 8, TOLERANCE))
    return plane, noise


def _is_backdrop(on_plane: Flags, behind: Flags) -> bool:
    """A box's face is a plane too, but a narrow one. A chance cut through several things has much behind it."""
    solid = cv2.morphologyEx(on_plane.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    if not solid.any():
        return False
    hull = np.zeros_like(solid)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(solid)), [1])
    _, _, width, height = cv2.boundingRect(hull)
    is_wide = height / hull.shape[0] + width / hull.shape[1] >= MIN_SPAN
    return bool(is_wide and behind[hull > 0].sum() < 0.35 * on_plane.sum())
