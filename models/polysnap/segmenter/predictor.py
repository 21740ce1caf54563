"""From a prompt in pixels to the mask logits of a crop that suits its object."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import cv2
import numpy as np

from polysnap.frame import Frame
from polysnap.geometry.crops import Crop
from polysnap.geometry.warping import extent
from polysnap.options import Options
from polysnap.prompts import Click, Prompt
from polysnap.segmenter import crop_choice
from polysnap.segmenter.augmentation import augmented
from polysnap.segmenter.click_replay import ClickReplay
from polysnap.segmenter.clicks import obeying_clicks
from polysnap.segmenter.corrections import corrected, corrected_logits
from polysnap.segmenter.inference import CropModel
from polysnap.segmenter.prediction import Logits, MaskPrediction
from polysnap.segmenter.prompt_encoder import Coverage, CropPrompt, mask_coverage, shape_coverage
from polysnap.shapes import Points, Polygon, Shape

MAX_ZOOMS = 3

Sharpen = Callable[[MaskPrediction], MaskPrediction]
"""Gives a prediction a finer mask than its logits do."""


class DepthFusion(Protocol):
    """Knows what the networks do not."""

    def first_extent(self, frame: Frame, clicks: Points, options: Options) -> Points:
        """Points that span what the clicks seem to be on. None of them, if it cannot tell."""

    def fused(self, frame: Frame, prediction: MaskPrediction, options: Options) -> Logits: ...


class MaskPredictor:
    def __init__(self, model: CropModel, depth: DepthFusion | None = None) -> None:
        self.model, self.depth, self._replay = model, depth, ClickReplay()

    def predict(
        self, frame: Frame, prompt: Prompt, options: Options, sharpen: Sharpen | None = None
    ) -> MaskPrediction | None:
        """None if the prompt points at nothing."""
        if prompt.box is not None and not np.ptp(prompt.box.corners.clip(0, frame.size), axis=0).all():
            return None
        if prompt.clicks and len(extent(prompt.previous)):
            return self._answer(frame, prompt, prompt.previous, options, sharpen)
        positive = [click.positive for click in prompt.clicks]
        if prompt.box is None and not any(positive):
            return None

        def step(clicks: tuple[Click, ...], previous: MaskPrediction | None, hypothesis: int = 0) -> MaskPrediction:
            asked = replace(prompt, clicks=clicks, hypothesis=hypothesis)
            return self._answer(frame, asked, previous, options, sharpen)

        first = 0 if prompt.box else 1 + positive.index(True)
        key = frame.key, prompt.box, options, sharpen is None, tuple(map(_digest, prompt.neighbours))
        if not prompt.hypothesis:
            return self._replay.answer(key, prompt.clicks, first, step)
        return step(prompt.clicks, self._replay.before(key, prompt.clicks, first, step), prompt.hypothesis)

    def settled(self, frame: Frame, prediction: MaskPrediction, options: Options) -> MaskPrediction:
        """The network's mask, after depth, the neighbours and the clicks have had their say."""
        logits = self.depth.fused(frame, prediction, options) if self.depth else prediction.logits
        if (taken := prediction.prompt.neighbours) is not None:
            # A cell wider, so that no rim is left round a neighbour that the network took in.
            logits = np.minimum(logits, 24 * (0.5 - cv2.dilate(taken, np.ones((3, 3), np.uint8))))
        return obeying_clicks(replace(prediction, logits=logits))

    def _answer(
        self,
        frame: Frame,
        prompt: Prompt,
        previous: MaskPrediction | Shape | None,
        options: Options,
        sharpen: Sharpen | None,
    ) -> MaskPrediction:
        found = self._zoomed(frame, prompt, previous, options)
        found = sharpen(found) if sharpen else found
        return found if previous is None else corrected(previous, found, prompt.clicks)

    def _zoomed(
        self, frame: Frame, prompt: Prompt, previous: MaskPrediction | Shape | None, options: Options
    ) -> MaskPrediction:
        """Zooms in or out until the crop suits the object."""
        positives = _points(prompt.clicks, positive=True)
        marked = np.vstack([positives, prompt.box.corners]) if prompt.box else positives
        crop, found = self._first_crop(frame, prompt, marked, previous, options), None
        whole = None
        for _ in range(1 + MAX_ZOOMS):
            in_crop = _in_crop(prompt, previous, crop)
            if found and prompt.hypothesis:
                found = self.model.predict_like(frame, crop, in_crop, found)
            elif prompt.clicks and not prompt.hypothesis:
                found = self.model.predict_obeying(frame, crop, in_crop)
            else:
                found = self.model.predict(frame, crop, in_crop, prompt.hypothesis)
            if not prompt.clicks and not prompt.hypothesis:
                found = augmented(self.model, frame, found)
            found = self.settled(frame, found, options)
            if prompt.box:
                return found
            logits = found.logits if previous is None else corrected_logits(previous, found, prompt.clicks)[0]
            spanned = np.vstack([marked, replace(found, logits=logits).extent()])
            if not len(spanned):
                return found
            if crop_choice.holds(crop, spanned, frame.size):
                # A correction that leaves a small object gets its closer crop with the next click.
                if previous is not None or crop_choice.suits(crop, spanned, frame.size):
                    return found
                whole = found
            crop = crop_choice.zoomed(crop, np.vstack([spanned, _extent(previous)]), frame.size)
        assert found is not None
        return whole or found  # Never one that the crop cuts off, if there was another.

    def _first_crop(
        self, frame: Frame, prompt: Prompt, marked: Points, previous: MaskPrediction | Shape | None, options: Options
    ) -> Crop:
        known = np.vstack([marked, _extent(previous)])
        if isinstance(previous, MaskPrediction) and crop_choice.suits(previous.crop, known, frame.size):
            return previous.crop
        if prompt.box or len(known) > len(marked):
            return Crop.around(known, frame.size)
        if self.depth and len(guessed := self.depth.first_extent(frame, marked, options)):
            return Crop.around(np.vstack([marked, guessed]), frame.size)  # It saves encoding the whole frame.
        return Crop(0, 0, *frame.size)


def _points(clicks: tuple[Click, ...], positive: bool) -> Points:
    return np.reshape([(click.x, click.y) for click in clicks if click.positive == positive], (-1, 2))


def _extent(shape: MaskPrediction | Shape | None) -> Points:
    return extent(shape.mask() if isinstance(shape, MaskPrediction) else shape)


def _digest(shape: Shape) -> tuple[object, ...]:
    if isinstance(shape, Polygon):
        return (shape.points.tobytes(),)
    return shape.left, shape.top, shape.pixels.shape, zlib.crc32(np.packbits(shape.pixels).tobytes())


def _in_crop(prompt: Prompt, previous: MaskPrediction | Shape | None, crop: Crop) -> CropPrompt:
    negatives = crop.to_unit(_points(prompt.clicks, positive=False))
    taken = [shape_coverage(each, crop) for each in prompt.neighbours]
    return CropPrompt(
        box=crop.to_unit(prompt.box.corners) if prompt.box else None,
        positives=crop.to_unit(_points(prompt.clicks, positive=True)),
        negatives=negatives[((negatives >= 0) & (negatives <= 1)).all(1)],
        previous=_coverage(previous, crop),
        neighbours=np.sum(taken, axis=0).clip(0, 1) if taken else None,
    )


def _coverage(shape: MaskPrediction | Shape | None, crop: Crop) -> Coverage | None:
    if shape is None:
        return None
    covered = (
        mask_coverage(shape.logits_in(crop) > 0) if isinstance(shape, MaskPrediction) else shape_coverage(shape, crop)
    )
    return covered if covered.any() else None
