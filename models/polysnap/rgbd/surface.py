"""The shape of what the depth shows: normals, creases and jumps. Nothing here depends on the depth's unit."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from polysnap.rgbd.arrays import Flags, Floats, blur, dot, gradient, unit

MIN_READINGS = 0.02
"""With a smaller share of pixels read, colour works alone."""
CREASE_REACHES = (2, 4)


@dataclass(frozen=True, eq=False)
class Surface:
    """Maps of shape (height, width, ...). Holes hold the nearest reading, and `known` tells them apart."""

    known: Flags
    log_depth: Floats
    """0 at the median depth."""
    points: Floats
    normals: Floats
    """Unit vectors that face the camera."""
    jump: Floats
    """The step in `log_depth` per pixel, beyond the slope around it."""
    concave: Floats
    convex: Floats
    """How sharply the surface bends, at each of `CREASE_REACHES`."""


def measure_surface(depth: Floats, focal: float) -> Surface | None:
    """`depth` has 0 for no reading. `focal` is in pixels, and a rough guess will do."""
    known = depth > 0
    if known.mean() < MIN_READINGS:
        return None
    filled = depth[tuple(distance_transform_edt(~known, return_distances=False, return_indices=True))]
    # Rounded, so that the float error of another unit rarely changes a value.
    log_depth = np.log(filled / np.median(depth[known]).astype(np.float64)).clip(-5, 5).round(4).astype(np.float32)
    smooth = np.asarray(cv2.bilateralFilter(log_depth, 7, 0.015, 2), np.float32)

    y, x = ((np.indices(depth.shape) - np.reshape(depth.shape, (2, 1, 1)) / 2) / focal).astype(np.float32)
    slope_x, slope_y = (cv2.medianBlur(slope, 5).astype(np.float32) for slope in gradient(smooth))
    normals = unit(np.dstack([slope_x, slope_y, -1 / focal - x * slope_x - y * slope_y]))
    points = np.dstack([x, y, np.ones_like(x)]) * np.exp(smooth)[..., None]
    step_x, step_y = gradient(log_depth)
    bends = [_bends(points, normals, reach) for reach in CREASE_REACHES]
    return Surface(
        known=known,
        log_depth=smooth,
        points=points,
        normals=normals,
        jump=np.hypot(step_x - slope_x, step_y - slope_y),
        concave=blur(np.dstack([np.maximum(-np.minimum(*bend), 0) for bend in bends]), 0.7),
        convex=blur(np.dstack([np.maximum(np.maximum(*bend), 0) for bend in bends]), 0.7),
    )


def _bends(points: Floats, normals: Floats, reach: int) -> tuple[Floats, Floats]:
    """Along y and along x. Normals that spread apart as the surface goes on mean that it is convex."""
    down, across = np.zeros((2, *points.shape[:2]), np.float32)
    span = 2 * reach
    down[reach:-reach] = dot(normals[span:] - normals[:-span], unit(points[span:] - points[:-span]))
    across[:, reach:-reach] = dot(normals[:, span:] - normals[:, :-span], unit(points[:, span:] - points[:, :-span]))
    return down, across
