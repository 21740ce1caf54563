"""Chooses a crop for a prompt, encodes it, and asks the evidence network."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from polysnap.cache import BoundedCache
from polysnap.frame import Frame
from polysnap.geometry.crops import GRID, SIDE, Crop
from polysnap.nn.runtime import mixed_precision
from polysnap.options import Options
from polysnap.prompts import Box, Click, Prompt
from polysnap.segmenter.clicks import obeying_clicks
from polysnap.segmenter.image_encoder import Features, ImageEncoder
from polysnap.segmenter.mask_network import MaskNetwork
from polysnap.segmenter.prompt_encoder import Coverage, CropPrompt, PromptBatch, coverage, shrunk
from polysnap.shapes import Mask, Points, Polygon

CLICK_CACHE_BYTES = 8 << 20
MAX_ZOOMS = 3
UNSURE = 0.82
"""A box with a lower score is worth the time of a second look. Four fifths of what looking twice gains is there."""
CLOSE_CONTEXT, CLOSE_CONTEXT_PIXELS, CLOSE_STRETCH = 1.15, 8, 1.5
TOO_WIDE = 2.0
"""A crop this many times the side that its object needs is worth encoding again."""


@dataclass(frozen=True, eq=False)
class MaskPrediction:
    """`logits` (GRID, GRID) spans the crop and is positive on the object. `score` is the expected IoU."""

    crop: Crop
    hints: CropPrompt
    logits: NDArray[np.float32]
    score: float

    def to_pixels(self, cells: Points) -> Points:
        return self.crop.to_pixels(cells / GRID)

    def extent(self) -> Points:
        """The corners of the box round the object, or none if there is no object."""
        x, y, width, height = cv2.boundingRect((self.logits > 0).astype(np.uint8))
        return self.to_pixels(np.array([[x, y], [x + width, y + height]] if width else np.empty((0, 2))))

    def mask(self) -> Mask | None:
        crop, ones = self.crop, np.ones(2)
        if not len(extent := self.extent()):
            return None
        margin = self.to_pixels(ones) - self.to_pixels(0 * ones)
        low, high = np.clip([extent[0] - margin, extent[1] + margin], crop.to_pixels(0 * ones), crop.to_pixels(ones))
        left, top = map(int, low)
        pixels = _warped(self.logits, crop, Crop(left, top, *map(int, np.ceil(high) - (left, top))), None) > 0
        return Mask(pixels, left, top, self.score) if pixels.any() else None


class Adviser(Protocol):
    """Knows something that the networks do not, such as depth."""

    def glance(self, frame: Frame, clicks: Points, options: Options) -> Points:
        """Points that span what the clicks seem to be on. None of them, if it cannot tell."""

    def adjusted(self, frame: Frame, evidence: MaskPrediction, options: Options) -> NDArray[np.float32]:
        """The evidence's logits with its knowledge joined in."""


class MaskPredictor:
    def __init__(self, encoder: ImageEncoder, network: MaskNetwork, adviser: Adviser | None = None) -> None:
        self.encoder, self.network, self.adviser = encoder, network, adviser
        self._after_clicks = BoundedCache[MaskPrediction](
            CLICK_CACHE_BYTES, lambda evidence: 3 * evidence.logits.nbytes
        )

    def look(self, frame: Frame, crop: Crop, hints: CropPrompt, options: Options) -> MaskPrediction:
        evidence = MaskPrediction(crop, hints, *self._ask(self.encoder.features(frame, crop), hints))
        if evidence.score < UNSURE and hints.box is not None and hints.is_first:
            evidence = self._with_second_look(frame, evidence, crop.to_pixels(hints.box))
        evidence = replace(evidence, logits=obeying_clicks(evidence.logits, hints))
        return replace(evidence, logits=self.adviser.adjusted(frame, evidence, options)) if self.adviser else evidence

    def _ask(self, features: Features, hints: CropPrompt) -> tuple[NDArray[np.float32], float]:
        device = self.encoder.device
        with torch.inference_mode(), mixed_precision(device):
            logits, score = self.network(features, PromptBatch.of([hints], device))
        return logits[0].cpu().numpy(), score.item()

    def _with_second_look(self, frame: Frame, first: MaskPrediction, box: Points) -> MaskPrediction:
        """The mean with a closer, mirrored view, in which the network makes other mistakes."""
        low, high = np.clip([box.min(0), box.max(0)], 0, frame.size)
        size = np.maximum(high - low, (high - low).max() / CLOSE_STRETCH) * CLOSE_CONTEXT + CLOSE_CONTEXT_PIXELS
        low, high = np.clip([low + high - size, low + high + size], 0, np.multiply(frame.size, 2)).round() // 2
        crop = Crop(*map(int, low), *map(int, high - low))
        features = self.encoder(np.ascontiguousarray(crop.cut(frame.rgb)[:, ::-1]))
        mirrored, score = self._ask(features, CropPrompt(box=crop.to_unit(box) * (-1, 1) + (1, 0)))
        logits = _warped(np.ascontiguousarray(mirrored[:, ::-1]), crop, first.crop, GRID, outside=-8)
        return replace(first, logits=(first.logits + logits) / 2, score=(first.score + score) / 2)

    def observe(self, frame: Frame, prompt: Prompt, options: Options) -> MaskPrediction | None:
        """None if the prompt points at nothing."""
        if prompt.box is not None and not np.ptp(prompt.box.corners.clip(0, frame.size), axis=0).all():
            return None
        if prompt.previous is not None:
            return self._follow(frame, prompt.box, prompt.clicks, prompt.previous, options)
        if prompt.box is None and not any(click.positive for click in prompt.clicks):
            return None
        # Each click corrects the answer to those before it, as the annotator saw it. A cold cache replays them.
        evidence = None
        first = 0 if prompt.box else 1 + [click.positive for click in prompt.clicks].index(True)
        for count in range(first, len(prompt.clicks) + 1):
            clicks = prompt.clicks[:count]
            follow = partial(self._follow, frame, prompt.box, clicks, evidence, options)
            evidence = self._after_clicks.get((frame.key, prompt.box, clicks, options), follow)
        return evidence

    def _follow(
        self,
        frame: Frame,
        box: Box | None,
        clicks: tuple[Click, ...],
        previous: MaskPrediction | Polygon | Mask | None,
        options: Options,
    ) -> MaskPrediction:
        """Answers one prompt, zooming in or out until the crop suits the object."""
        positives, negatives = (
            np.reshape([(click.x, click.y) for click in clicks if click.positive == sign], (-1, 2))
            for sign in (True, False)
        )
        marked = np.vstack([positives, box.corners]) if box else positives
        known = np.vstack([marked, _extent(previous)])
        if isinstance(previous, MaskPrediction) and _suits(previous.crop, known, frame):
            crop = previous.crop
        elif box or len(known) > len(marked):
            crop = Crop.around(known, frame.size)
        elif self.adviser and len(glimpsed := self.adviser.glance(frame, positives, options)):
            crop = Crop.around(np.vstack([positives, glimpsed]), frame.size)  # It saves encoding the whole frame.
        else:
            crop = Crop(0, 0, *frame.size)

        for _ in range(1 + MAX_ZOOMS):
            hints = CropPrompt(
                box=crop.to_unit(box.corners) if box else None,
                positives=crop.to_unit(positives),
                negatives=_inside(crop.to_unit(negatives)),
                previous=_coverage(previous, crop),
            )
            evidence = self.look(frame, crop, hints, options)
            found = np.vstack([marked, evidence.extent()])
            if box or not len(found) or _suits(crop, found, frame):
                break
            # An object that was seen small, or cut off, may be larger than it looked.
            margin = 0.1 * np.ptp(found, axis=0) + max(crop.width, crop.height) / GRID
            crop = Crop.around(np.vstack([found - margin, found + margin]), frame.size)
        return evidence


def _suits(crop: Crop, points: Points, frame: Frame) -> bool:
    """Whether the points fill enough of the crop and keep off its edges, save those that are the frame's."""
    low, high = crop.to_unit(np.array([points.min(0), points.max(0)]))
    frame_low, frame_high = crop.to_unit(np.array([(0, 0), frame.size]))
    is_clear = ((low > 0.5 / GRID) | (frame_low == 0)).all() and ((high < 1 - 0.5 / GRID) | (frame_high == 1)).all()
    needed = Crop.around(points, frame.size)
    return bool(is_clear) and max(crop.width, crop.height) < TOO_WIDE * max(needed.width, needed.height)


def _inside(unit: Points) -> Points:
    inside: Points = unit[((unit >= 0) & (unit <= 1)).all(1)]
    return inside


def _extent(shape: MaskPrediction | Polygon | Mask | None) -> Points:
    if isinstance(shape, MaskPrediction):
        return shape.extent()
    if isinstance(shape, Polygon):
        return shape.points
    if shape is None or not shape.pixels.any():
        return np.empty((0, 2))
    x, y, width, height = cv2.boundingRect(shape.pixels.astype(np.uint8))
    return Box(shape.left + x, shape.top + y, width, height).corners


def _coverage(shape: MaskPrediction | Polygon | Mask | None, crop: Crop) -> Coverage | None:
    if shape is None:
        return None
    if isinstance(shape, Polygon):
        return coverage(crop.to_unit(shape.points))
    if isinstance(shape, MaskPrediction):
        covered = _warped(shape.logits, shape.crop, crop, SIDE, outside=-8) > 0
    else:
        window = Crop(shape.left, shape.top, shape.pixels.shape[1], shape.pixels.shape[0])
        covered = _warped(shape.pixels.astype(np.uint8) * np.uint8(255), window, crop, SIDE, outside=0) > 127
    return shrunk(covered) if covered.any() else None


def _warped(
    values: NDArray[np.float32 | np.uint8], source: Crop, target: Crop, side: int | None, outside: float | None = None
) -> NDArray[np.float32]:
    """An array that spans `source`, sampled across `target`: as a square of `side`, or else pixel by pixel."""
    size = (side, side) if side else (target.width, target.height)
    first, last = source.to_unit(target.to_pixels(np.array([[0.0, 0.0], [1.0, 1.0]]))) * values.shape[::-1]
    scale = (last - first) / size
    matrix = np.column_stack([np.diag(scale), first + scale / 2 - 0.5])
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(values, matrix, size, flags=flags, borderMode=border, borderValue=[outside or 0]))
