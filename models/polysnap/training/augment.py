"""Random changes to a photo and its mask."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Image = NDArray[np.uint8]


def moved(rgb: Image, levels: Image, random: Generator) -> tuple[Image, Image]:
    """Flips, turns, stretches and shrinks both alike. `levels` is the mask from 0 to 255."""
    layers = np.dstack([rgb, levels])
    if random.random() < 0.5:
        layers = layers[:, ::-1]
    if random.random() < 0.08:
        layers = np.rot90(layers, int(random.integers(1, 4)))
    layers = np.ascontiguousarray(layers)
    if random.random() < 0.25:
        height, width = layers.shape[:2]
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-20, 20), 1)
        layers = np.asarray(cv2.warpAffine(layers, turn, (width, height), flags=cv2.INTER_CUBIC))
    if random.random() < 0.4:
        across, down = np.exp(random.uniform(-0.2, 0.2, 2)) * random.uniform(0.6, 1)
        layers = np.asarray(cv2.resize(layers, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC))
    return np.ascontiguousarray(layers[..., :3]), np.ascontiguousarray(layers[..., 3])


def recoloured(rgb: Image, random: Generator) -> Image:
    if random.random() < 0.3:
        return rgb
    saturation = 0 if random.random() < 0.08 else random.uniform(0.6, 1.4)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(random.normal(0, 0.07, (3, 1)))
    if random.random() < 0.15:
        mixing = random.permutation(mixing)
    curve = 255 * random.uniform(0.75, 1.2) * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.2))
    return np.asarray(cv2.LUT(cv2.transform(rgb, mixing), curve.clip(0, 255).astype(np.uint8)))
