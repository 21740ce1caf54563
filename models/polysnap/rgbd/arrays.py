"""Array types and image filters that the RGB-D modules share."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]]


def blur(image: NDArray[Any], sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma), np.float32)


def gradient(image: Floats) -> tuple[Floats, Floats]:
    """Change per pixel along x and along y."""
    along_x = cv2.Sobel(image, cv2.CV_32F, 1, 0, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
    along_y = cv2.Sobel(image, cv2.CV_32F, 0, 1, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(along_x, np.float32), np.asarray(along_y, np.float32)


def dot(a: Floats, b: Floats) -> Floats:
    """Along the last axis."""
    return np.asarray(np.einsum("...i,...i->...", a, b))


def length(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    return vectors / (length(vectors)[..., None] + 1e-9)


def squash(values: Floats | float, half: float) -> Floats:
    """Into -1 to 1, reaching 0.5 at `half`, so that an outlier cannot outvote every other cue."""
    return np.asarray(values / (np.abs(values) + half))


def distance_inside(region: Flags) -> Floats:
    """Each pixel's distance to the nearest one outside the region."""
    return np.asarray(cv2.distanceTransform(region.astype(np.uint8), cv2.DIST_L2, 3), np.float32)
