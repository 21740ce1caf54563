"""The learned model's evidence, joined with the depth segmenter's."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from polysnap.frame import Frame
from polysnap.geometry.crops import GRID, Crop, cells_at
from polysnap.options import Options
from polysnap.prompts import Box, Click
from polysnap.rgbd.arrays import Flags, Floats, blur, distance_inside, squash
from polysnap.rgbd.eccl import places_in_box, superpixel_at
from polysnap.rgbd.logistic import Coefficients, log_odds, stack_cues
from polysnap.rgbd.preparation import prepare
from polysnap.rgbd.similarity import Similarity
from polysnap.rgbd.view import View
from polysnap.segmenter.predictor import MaskPrediction
from polysnap.shapes import Points

FUSION_FILE = Path(__file__).with_name("fusion.safetensors")
LATEST_CLICKS = 3
"""Of each kind. Older ones have had their say through the previous mask."""
GLANCE_LIKENESS, GLANCE_MARGIN = 0.3, 0.15
HAND_RADIUS, DRAG_RADIUS = 3, 14
"""In cells: what a click or a pin decides by itself, and how far depth may act around a dragged vertex."""


@dataclass(frozen=True, eq=False)
class Opinion:
    """`cues` is (cues, GRID * GRID), for the coefficients that `name` picks. `trust` is (GRID, GRID), from 0 to 1."""

    name: str
    cues: Floats
    trust: Floats

    def joined(self, logits: Floats, coefficients: Coefficients) -> NDArray[np.float32]:
        proposed = log_odds(coefficients[self.name], self.cues).reshape(GRID, GRID)
        return np.asarray(logits + self.trust * (proposed - logits), np.float32)


class DepthAdviser:
    def glance(self, frame: Frame, clicks: Points, options: Options) -> Points:
        nothing = np.empty((0, 2))
        if frame.depth is None:
            return nothing
        similarity = prepare(frame, View.around(frame.size), options)
        scene, taken = similarity.scene, (_alike(similarity, clicks) > GLANCE_LIKENESS)[similarity.superpixels.labels]
        if scene.surface is None or _depth_trust(scene.surface.known, scene.support, taken) < 1:
            return nothing
        x, y, width, height = cv2.boundingRect(taken.view(np.uint8))
        corners = np.array([[-GLANCE_MARGIN], [1 + GLANCE_MARGIN]]) * (width, height) + (x, y)
        return np.asarray(corners / scene.view.scale)

    def adjusted(self, frame: Frame, evidence: MaskPrediction, options: Options) -> NDArray[np.float32]:
        opinion = depth_opinion(frame, evidence, options)
        return opinion.joined(evidence.logits, _coefficients()) if opinion else evidence.logits


@cache
def _coefficients() -> Coefficients:
    return load_file(FUSION_FILE)


def depth_opinion(frame: Frame, evidence: MaskPrediction, options: Options) -> Opinion | None:
    """None if the frame has no depth to speak of."""
    if frame.depth is None:
        return None
    crop, hints = evidence.crop, evidence.hints
    similarity = prepare(frame, View.around(frame.size, crop.to_pixels(np.array([[0.2, 0.2], [0.8, 0.8]]))), options)
    if (surface := similarity.scene.surface) is None:
        return None
    on_crop = _Resampler(similarity, crop)
    belief = (1 + np.tanh(evidence.logits / 2)) / 2
    wanted = on_crop.superpixels(_wanted(similarity, evidence))
    unwanted = on_crop.superpixels(_alike(similarity, crop.to_pixels(hints.negatives)))
    agreed = on_crop.superpixels(similarity.spread(on_crop.mean_by_superpixel(belief)))
    support = on_crop(similarity.scene.support)
    cues = [
        2 * belief - 1,
        squash(evidence.logits, 6),
        wanted,
        blur(wanted, 4),
        unwanted,
        agreed,
        support,
        _side_by_depth(on_crop(surface.log_depth), belief),
        0.5 if hints.previous is None else hints.previous,
        float(np.minimum(belief, 1 - belief).sum() / (belief.sum() + 1)) ** 0.5,
    ]
    known = on_crop(surface.known)
    # Depth is judged on the network's object, and on its own if the network is at a loss, as in camouflage.
    at_a_loss = float(np.interp(evidence.score, (0.6, 0.8), (1, 0)))
    overall = max(_depth_trust(known, support, belief), at_a_loss * _depth_trust(known, support, wanted))
    trust = overall * (2 * blur(known, 2)).clip(0, 1) * _reach(evidence, belief, np.maximum(wanted, unwanted))
    name = "clicks" if len(hints.positives) and hints.box is None else "outline"
    return Opinion(name, stack_cues(*cues).reshape(-1, GRID * GRID), trust)


class _Resampler:
    """Between the scene's grid and the crop's."""

    def __init__(self, similarity: Similarity, crop: Crop) -> None:
        self._superpixels = similarity.superpixels
        first, last = similarity.scene.view.to_grid(crop.to_pixels(np.array([[0.0, 0.0], [1.0, 1.0]])))
        self._step = (last - first) / GRID
        self._matrix = np.column_stack([np.diag(self._step), first + self._step / 2 - 0.5])
        self._labels = self(self._superpixels.labels, cv2.INTER_NEAREST).astype(int).ravel()

    def __call__(self, image: NDArray[np.generic], method: int = cv2.INTER_LINEAR) -> Floats:
        flags, source = method | cv2.WARP_INVERSE_MAP, image.astype(np.float32, copy=False)
        warped = cv2.warpAffine(source, self._matrix, (GRID, GRID), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(warped, np.float32)

    def superpixels(self, values: Floats) -> Floats:
        return blur(values[self._labels].reshape(GRID, GRID), float(np.clip(1.2 / self._step.mean(), 0.5, 4)))

    def mean_by_superpixel(self, cells: Floats) -> Floats:
        count = self._superpixels.count
        return np.bincount(self._labels, cells.ravel(), count) / (np.bincount(self._labels, minlength=count) + 1e-6)


def _wanted(similarity: Similarity, evidence: MaskPrediction) -> Floats:
    """What the depth segmenter would take for these hints. For a drag, the evidence's own extent is the box."""
    crop, hints = evidence.crop, evidence.hints
    wanted = _alike(similarity, crop.to_pixels(hints.positives))
    corners = evidence.extent() if hints.box is None else crop.to_pixels(hints.box)
    if not len(corners) or (len(hints.positives) and hints.box is None):
        return wanted
    places = places_in_box(similarity.scene, Box(*corners.min(axis=0), *np.ptp(corners, axis=0)))
    return np.maximum(wanted, similarity.of_box(places))


def _alike(similarity: Similarity, clicks: Points) -> Floats:
    seeds = [superpixel_at(similarity.scene, Click(x, y)) for x, y in clicks[-LATEST_CLICKS:]]
    return np.asarray(np.max([np.zeros(similarity.superpixels.count), *map(similarity.of_first_click, seeds)], axis=0))


def _side_by_depth(log_depth: Floats, belief: Floats) -> Floats:
    """From 1 where a cell is at the depth of the object around it to -1 where it is at that of the background."""
    inside, outside = (
        np.abs(log_depth - blur(log_depth * side, 3) / (blur(side, 3) + 1e-9))
        for side in (belief + 1e-4, 1.0001 - belief)
    )
    return np.asarray((outside - inside) / (outside + inside + 0.02))


def _depth_trust(known: Floats | Flags, support: Floats, region: Floats | Flags) -> float:
    """Glass reads as holes or as the table behind it, and sunlight as holes. There, colour decides alone."""
    seen = (region * known * (1 - support)).sum() / (region.sum() + 1e-6)
    # Holes all round an object mark a struggling sensor, whose readings in between are poor too.
    surroundings = blur(region, 6)
    read = (surroundings * known).sum() / (surroundings.sum() + 1e-6)
    return float(np.interp(seen, (0.4, 0.7), (0, 1)) * np.interp(read, (0.6, 0.8), (0, 1)))


def _reach(evidence: MaskPrediction, belief: Floats, pointed_at: Floats) -> Floats:
    """Depth never overrules the hand, and changes an existing shape only where the correction bears on it."""
    hints = evidence.hints
    reach = 1 - _around(np.vstack([hints.positives, hints.negatives, hints.pins]), HAND_RADIUS)
    if hints.previous is None:
        return reach
    concerned = _around(hints.pins[-1:], DRAG_RADIUS) if len(hints.pins) else 2 * pointed_at
    return np.asarray(reach * np.maximum(concerned, 3 * blur(np.abs(belief - hints.previous), 2)).clip(0, 1))


def _around(unit_points: Points, radius: float) -> Floats:
    """1 within half the radius of any point, fading to 0 at one and a half times it."""
    elsewhere = np.ones((GRID, GRID), np.bool_)
    elsewhere[cells_at(unit_points)] = False
    return (1.5 - distance_inside(elsewhere) / radius).clip(0, 1)
