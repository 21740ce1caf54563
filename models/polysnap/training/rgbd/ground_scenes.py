"""Uneven ground with hollows and things on it, some of which only depth or only colour shows."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from polysnap.frame import Frame
from polysnap.rgbd.arrays import Flags, Floats, blur, distance_inside, gradient
from polysnap.training.rgbd.frames import MIN_AREA, LabelledFrame
from polysnap.training.rgbd.sensor import capture
from polysnap.training.rgbd.table_scenes import SIZE, Picture, Rendering

SHAPE = SIZE[::-1]


def ground_frame(seed: int, photos: Sequence[LabelledFrame]) -> LabelledFrame:
    """Half are a photo's own objects, raised or flat. The others are pits and mounds in a plain texture."""
    random = np.random.default_rng(seed)
    photo = photos[int(random.integers(len(photos)))]
    is_photo = random.random() < 0.45
    if is_photo:
        rgb = np.asarray(cv2.resize(photo.frame.rgb, SIZE, interpolation=cv2.INTER_AREA), np.uint8)
        masks = [cv2.resize(mask.astype(np.float32), SIZE, interpolation=cv2.INTER_AREA) > 0.5 for mask in photo.masks]
    else:
        rgb, masks = _gravel(photo.frame.rgb, random), [_blob(random) for _ in range(random.integers(1, 5))]

    height = np.exp(random.uniform(np.log(0.015), np.log(0.15)))
    y, x = np.indices(SHAPE) / SIZE[0]
    swell = sum(_noise(random, grain) * random.uniform(0, most) for grain, most in ((60, 0.25), (14, 0.07), (2, 0.04)))
    ground = height * swell + random.choice([0, 1]) * (random.uniform(-0.8, 0) * y + random.normal(0, 0.1) * x)
    relief, owner = np.zeros(SHAPE), np.full(SHAPE, -1)
    for index, mask in enumerate(masks):
        side = random.choice([-1, 0, 1], p=(0.6, 0.3, 0.1) if is_photo else (0.3, 0, 0.7))
        relief[mask], owner[mask] = (side * height * _profile(mask, random, is_photo))[mask], index
    relief = blur(relief, random.uniform(0.4, 1.5)).astype(np.float64)
    if not is_photo:
        rgb = _shaded(rgb, relief / height, owner >= 0, random)

    depth = np.exp(ground + relief).astype(np.float32)
    scene = Rendering(
        rgb, depth, owner, 1 / (1 + np.hypot(*gradient(blur(relief / height, 1))) * random.uniform(0, 40))
    )
    frame = capture(random, scene, scene)
    if frame.depth is not None and random.random() < 0.35:  # As disparity is stored with its offset taken off.
        low, high = np.nanpercentile(frame.depth, [0.5, 99.5])
        frame = Frame(frame.rgb, np.maximum(frame.depth - low, 0) + (high - low) * random.uniform(0.03, 1))
    visible = (owner == index for index in range(len(masks)))
    return LabelledFrame(frame, [mask for mask in visible if mask.sum() >= MIN_AREA / 3])


def _noise(random: Generator, grain: float) -> Floats:
    knots = random.standard_normal(np.ceil(np.divide(SHAPE, grain)).astype(int) + 1, np.float32)
    return np.asarray(cv2.resize(knots, SIZE, interpolation=cv2.INTER_CUBIC))


def _blob(random: Generator) -> Flags:
    radius = np.exp(random.uniform(np.log(9), np.log(55)))
    y, x = np.indices(SHAPE) - (random.uniform(0.1, 0.9, 2) * SHAPE)[:, None, None]
    turned = (x + 1j * y) * np.exp(1j * random.uniform(0, np.pi)) / radius
    ragged = random.uniform(0.03, 0.22) * _noise(random, radius / 1.5) + 0.04 * _noise(random, radius / 5)
    inside = np.hypot(turned.real, turned.imag * random.uniform(1, 2)) + ragged < 1
    _, parts, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
    return np.asarray(parts == 1 + np.append(stats[1:, cv2.CC_STAT_AREA], 0).argmax())


def _profile(mask: Flags, random: Generator, is_steep: bool) -> Floats:
    """From a step at the rim to a shallow bowl, often deeper on one side."""
    inward = distance_inside(mask)
    bowl = (inward / (inward.max() + 1)) ** random.uniform(0.3, 1.1)
    step = random.uniform(0.3 if is_steep else 0.03, 1) ** (1 if is_steep else 2)
    uneven = np.exp(random.uniform(0, 0.5) * _noise(random, 2 * inward.max() + 4))
    return np.asarray((step + (1 - step) * bowl) * uneven * random.uniform(0.6, 1.4))


def _gravel(photo: Picture, random: Generator) -> Picture:
    tint = random.uniform(70, 190) + random.normal(0, 10, 3)
    stains = (cv2.resize(photo, SIZE) - photo.mean((0, 1))) * random.uniform(0, 0.6) ** 2
    grain = sum(_noise(random, size) * random.uniform(0, most) for size, most in ((1, 25), (3, 18), (12, 6), (60, 12)))
    return np.asarray((tint + stains + np.asarray(grain)[..., None]).clip(0, 255), np.uint8)


def _shaded(rgb: Picture, relief: Floats, inside: Flags, random: Generator) -> Picture:
    """Light from one side, and a colour of the objects' own that may be faint or cover only a part."""
    along_x, along_y = gradient(relief.astype(np.float32))
    light = np.tanh(random.normal(0, 3) * along_x + random.normal(0, 3) * along_y) * random.uniform(0, 0.6)
    stain = blur(inside, 1) * random.normal(-0.1, 0.15) * (1 + random.uniform(0, 1) * _noise(random, 25))
    return np.asarray((rgb * (1 + light + stain)[..., None]).clip(0, 255), np.uint8)
