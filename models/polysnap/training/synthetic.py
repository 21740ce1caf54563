"""Drawn scenes. Their edges are exact, and their objects are of no class: they offset the photos' coarse labels."""

from collections.abc import Callable

import cv2
import numpy as np
import shapely
from numpy.random import Generator
from numpy.typing import NDArray
from shapely import affinity

from polysnap.geometry.outlines import rasterise
from polysnap.training.augment import Image
from polysnap.training.scenes import Scene

Levels = NDArray[np.float32]
OVERSAMPLING = 3


def scene(random: Generator, photo: Callable[[], Image]) -> Scene:
    """Alike objects that may touch and overlap, with the visible part of each. The middle one is the target."""
    radius = np.exp(random.uniform(np.log(9), np.log(130)))
    side = round(radius * 3.6) + 16
    family = _FAMILIES[random.choice(len(_FAMILIES), p=_SHARES)]
    colour = random.uniform(0, 255, 3)
    textured = radius > 25 and random.random() < 0.6

    def surface(base: NDArray[np.float64]) -> Levels:
        return _patch(photo(), side, random) if textured else _shaded(base, side, radius, random)

    backdrop = (
        colour * random.uniform(0, 0.5) if colour.mean() > 110 else 255 - (255 - colour) * random.uniform(0.1, 0.6)
    )
    picture = _patch(photo(), side, random) if random.random() < 0.35 else surface(backdrop)
    neighbours = random.integers(0, 3 if textured else 7)
    target_turn = neighbours if random.random() < 0.6 else random.integers(neighbours + 1)
    visible: list[Levels] = []
    for turn in range(neighbours + 1):
        offset = 0 if turn == target_turn else random.uniform(1.3, 2.4) * np.exp(2j * np.pi * random.random())
        scale = radius * random.uniform(0.8, 1.1)
        shape = affinity.scale(family(random), scale, scale * random.uniform(0.55, 1), origin=(0, 0))
        shape = affinity.rotate(shape, random.uniform(0, 360), origin=(0, 0))
        alpha = _coverage(
            affinity.translate(shape, side / 2 + radius * offset.real, side / 2 + radius * offset.imag), side
        )
        paint = surface(colour * random.uniform(0.75, 1.25) + random.normal(0, 6, 3))
        if not textured:
            rim = 1 - cv2.GaussianBlur(alpha, (0, 0), min(6, radius * random.uniform(0.05, 0.25)))
            paint += (backdrop - paint) * (random.uniform(0, 0.7) * rim)[..., None]
        picture += (paint - picture) * alpha[..., None]
        visible = [*(each * (1 - alpha) for each in visible), alpha]
    masks = [(each * 255).astype(np.uint8) for each in visible]
    return Scene(_photographed(picture, random), masks.pop(target_turn), masks, is_precise=True)


def _blob(random: Generator) -> shapely.Polygon:
    angles, waves = np.linspace(0, 2 * np.pi, 120, endpoint=False), np.arange(2, 10)[:, None]
    sizes = random.normal(0, random.uniform(0.02, 0.3), waves.shape) / waves ** random.uniform(0.9, 1.8)
    points = np.exp((sizes * np.cos(waves * angles + random.uniform(0, 7, waves.shape))).sum(0) + 1j * angles)
    return shapely.Polygon(np.column_stack([points.real, points.imag]))


def _facets(random: Generator) -> shapely.Polygon:
    return shapely.MultiPoint(random.uniform(-1, 1, (random.integers(5, 10), 2))).convex_hull.buffer(0.05)


def _blocks(random: Generator) -> shapely.Polygon:
    extents = random.uniform(0.1, 1, (random.integers(1, 4), 4)) * (-1, -1, 1, 1)
    return shapely.union_all(shapely.box(*extents.T))


def _limbs(random: Generator) -> shapely.Polygon:
    joints = random.uniform(-0.65, 0.65, (random.integers(1, 6), 2, 2)).cumsum(1)
    limbs = [shapely.LineString([(0, 0), *joint]).buffer(random.uniform(0.035, 0.16)) for joint in joints]
    return shapely.union_all([affinity.scale(_blob(random), 0.5, 0.5), *limbs])


def _ring(random: Generator) -> shapely.Polygon:
    outer, hole = _blob(random), random.uniform(0.35, 0.75)
    return outer.difference(affinity.scale(outer, hole, hole, origin=(0, 0)))


_FAMILIES, _SHARES = (_blob, _facets, _blocks, _limbs, _ring), (0.46, 0.1, 0.16, 0.22, 0.06)


def _coverage(shape: shapely.Geometry, side: int) -> Levels:
    fine = np.zeros((OVERSAMPLING * side,) * 2, np.bool_)
    for ring in shapely.get_rings(shapely.get_parts(shape)):
        fine ^= rasterise(shapely.get_coordinates(ring) * OVERSAMPLING, *fine.shape)
    return np.asarray(cv2.resize(fine.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA))


def _patch(rgb: Image, side: int, random: Generator) -> Levels:
    size = min(round(side * random.uniform(0.3, 1)), *rgb.shape[:2])
    top, left = (random.integers(extent - size + 1) for extent in rgb.shape[:2])
    return cv2.resize(rgb[top : top + size, left : left + size], (side, side)).astype(np.float32)


def _shaded(colour: NDArray[np.float64], side: int, radius: float, random: Generator) -> Levels:
    shade = np.ones((side, side), np.float32)
    for grain in (radius, radius / 4, 2):
        noise = random.standard_normal((round(side / grain) + 1,) * 2, np.float32) * random.uniform(0, 0.14)
        shade += cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC).astype(np.float32)
    return shade[..., None] * colour.astype(np.float32)


def _photographed(picture: Levels, random: Generator) -> Image:
    soft = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.3, 1.4)) * random.choice([1, random.uniform(0.25, 1)])
    noisy = soft + random.standard_normal((*soft.shape[:2], 1), np.float32) * random.uniform(0, 5)
    if random.random() < 0.25:
        noisy[:] = noisy.mean(-1, keepdims=True)
    _, jpeg = cv2.imencode(
        ".jpg", noisy.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 101))]
    )
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
