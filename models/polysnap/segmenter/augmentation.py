"""Test-time augmentation: an unsure box is answered again in a closer, mirrored crop, and the two are averaged."""

from dataclasses import replace

import numpy as np

from polysnap.frame import Frame
from polysnap.geometry.crops import Crop
from polysnap.segmenter.inference import CropModel
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.shapes import Points

UNSURE = 0.77
"""A lower score is worth the time of a second crop. Set on held-out COCO photos, where a seventh are under it."""
CONTEXT, CONTEXT_PIXELS, MOST_STRETCH = 1.15, 8, 1.5


def augmented(model: CropModel, frame: Frame, first: MaskPrediction) -> MaskPrediction:
    if first.score >= UNSURE or first.prompt.box is None:
        return first
    crop = _close_crop(first.crop.to_pixels(first.prompt.box), frame.size)
    second = model.predict_mirrored(frame, crop, first.prompt.moved(first.crop, crop))
    logits = (first.logits + second.logits_in(first.crop)) / 2
    return replace(first, logits=logits, score=(first.score + second.score) / 2)


def _close_crop(box: Points, frame_size: tuple[int, int]) -> Crop:
    low, high = np.clip([box.min(0), box.max(0)], 0, frame_size)
    size = np.maximum(high - low, (high - low).max() / MOST_STRETCH) * CONTEXT + CONTEXT_PIXELS
    return Crop.spanning(np.clip([(low + high - size) / 2, (low + high + size) / 2], 0, frame_size))
