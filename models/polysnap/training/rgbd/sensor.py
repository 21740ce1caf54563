"""The faults of real depth cameras, applied to a rendering."""

import cv2
import numpy as np

from polysnap.frame import Frame
from polysnap.rgbd.arrays import Floats, blur
from polysnap.training.rgbd.table_scenes import Rendering


def capture(random: np.random.Generator, scene: Rendering, without_last: Rendering) -> Frame:
    """Noise, steps, shadows, holes and misregistration. The last object is sometimes glass, or returns nothing."""
    shape = scene.depth.shape

    def ripple(sigma: float) -> Floats:
        field = blur(random.standard_normal(shape), sigma)
        return np.asarray(field / field.std())

    # In camouflage or in the dark, colour shows next to no outline.
    contrast = random.uniform(0, 0.15) if random.random() < 0.12 else 1
    rgb = contrast * scene.rgb.astype(np.float64) + (1 - contrast) * scene.rgb.mean(axis=(0, 1))
    rgb += random.uniform(0, 3) * random.standard_normal(rgb.shape)
    nearness = 1 / scene.depth
    last, fate = scene.depth < without_last.depth, random.random()
    holes = scene.facing + 0.05 * ripple(1.5) < random.uniform(0, 0.25)
    if fate < 0.15:
        rgb[last] += (0.8 * scene.facing[last] ** 0.3)[:, None] * contrast * (without_last.rgb[last] - rgb[last])
        nearness = 1 / without_last.depth
    if fate < 0.3:
        holes |= last & (ripple(4) > random.uniform(-1.5, 0.5))
    holes |= ripple(random.uniform(1.5, 8)) > (random.uniform(-0.8, 1) if random.random() < 0.15 else 2.6)
    if random.random() < 0.25:
        holes |= scene.depth > np.quantile(scene.depth, random.uniform(0.7, 1))

    nearness = nearness / np.median(nearness)
    # The projector sits beside the camera, so each object casts a shadow with no readings to one side.
    side = random.choice([-1, 1])
    landing = np.arange(shape[1]) - random.uniform(0, 30) * nearness[:, ::side]
    holes |= (landing > np.minimum.accumulate(landing[:, ::-1], axis=1)[:, ::-1] + 0.3)[:, ::side]
    if random.random() < 0.4:
        holes |= cv2.morphologyEx(nearness, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0.04 + 0.02 * ripple(3)

    noise = np.exp(random.uniform(np.log(0.0004), np.log(0.004)))
    nearness = np.asarray(cv2.bilateralFilter(nearness, 7, random.uniform(0.005, 0.05), 1.5), np.float32)
    bow = random.normal(0, 0.006) * np.linspace(-1, 1, shape[1]) ** 2
    step = random.uniform(0.0005, 0.004)
    nearness = np.round((nearness + bow + noise * ripple(random.uniform(0.7, 3))) / step) * step
    depth = np.where(holes, np.nan, 1 / np.maximum(nearness, 0.01)).astype(np.float32)

    wobble, shift = random.uniform(0.2, 1), random.normal(0, random.choice([0.5, 1.5]), 2)
    y, x = (np.indices(shape) + shift[:, None, None] + wobble * np.array([ripple(2), ripple(2)])).astype(np.float32)
    depth = np.asarray(cv2.remap(depth, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE), np.float32)
    return Frame(rgb.clip(0, 255).astype(np.uint8), depth)
