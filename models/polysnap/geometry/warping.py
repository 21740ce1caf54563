"""Arrays and shapes from one window of a frame to another."""

import cv2
import numpy as np
from numpy.typing import NDArray

from polysnap.geometry.crops import Crop
from polysnap.geometry.outlines import rasterise
from polysnap.shapes import Mask, Points, Polygon, Shape


def warped(
    values: NDArray[np.float32 | np.uint8], source: Crop, target: Crop, side: int | None, outside: float | None = None
) -> NDArray[np.float32]:
    """An array that spans `source`, sampled across `target`: as a square of `side`, or else pixel by pixel."""
    size = (side, side) if side else (target.width, target.height)
    first, last = source.to_unit(target.corners) * values.shape[::-1]
    scale = (last - first) / size
    matrix = np.column_stack([np.diag(scale), first + scale / 2 - 0.5])
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(values, matrix, size, flags=flags, borderMode=border, borderValue=[outside or 0]))


def window_of(mask: Mask) -> Crop:
    return Crop(mask.left, mask.top, mask.pixels.shape[1], mask.pixels.shape[0])


def pixels_in(shape: Shape, window: Crop, side: int | None = None) -> NDArray[np.bool_]:
    """The shape across the window: as a square of `side`, or else pixel by pixel."""
    if isinstance(shape, Polygon):
        size = (side, side) if side else (window.width, window.height)
        return rasterise(window.to_unit(shape.points) * size, *size)
    return warped(shape.pixels.view(np.uint8) * np.uint8(255), window_of(shape), window, side, outside=0) > 127


def extent(shape: Shape | None) -> Points:
    """The two corners of the box round a shape, or none if it is empty."""
    if isinstance(shape, Polygon):
        return np.array([shape.points.min(0), shape.points.max(0)])
    if shape is None:
        return np.empty((0, 2))
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(shape.pixels).view(np.uint8))
    corners: Points = np.add([[x, y], [x + width, y + height]], (shape.left, shape.top), dtype=np.float64)
    return corners[: 2 * bool(width)]
