"""Encoded crops with their true masks."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from polysnap.cache import BoundedCache
from polysnap.datasets import Instance
from polysnap.errors import PolysnapError
from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.rings import diagonal, iou
from polysnap.nn.runtime import mixed_precision
from polysnap.segmenter.image_encoder import Features, ImageEncoder
from polysnap.segmenter.mask_network import MaskDecoder
from polysnap.segmenter.prompt_encoder import CropPrompt, PromptBatch
from polysnap.shapes import Points
from polysnap.training import annotator, augment, synthetic
from polysnap.training.augment import Image
from polysnap.training.sampling import sampling_weights

TRUTH_SIDE = 2 * GRID
WIDE_SHARE, CARELESS_SHARE, ROTATED_SHARE = 0.05, 0.05, 0.04
MIN_TRUTH_PIXELS = 40
POOL_SIZE = 800
"""Examples take 1.5 MB each."""
LARGEST_SIDE, PICTURE_CACHE_BYTES, MOST_TRIES = 1024, 256 << 20, 200


@dataclass(frozen=True)
class DataMix:
    """What a pool is filled with. `teacher` is SAM's own decoder, for sharpening coarse outlines."""

    teacher: MaskDecoder | None = None
    synthetic_share: float = 0.2
    rounds_per_crop: float = 5
    """At sixteen, a long run learns the crops by heart and stops heeding corrections."""


@dataclass(frozen=True)
class Example:
    """`truth` and `fine_truth` are (TRUTH_SIDE, TRUTH_SIDE) from 0 to 255. `box` is in unit coordinates.

    A wide example has no box: it is the distant view in which a first click is answered.
    """

    features: Features
    truth: Image
    fine_truth: Image
    box: Points | None
    is_careful: bool
    crop: Crop

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self.truth > 127


def at_truth_size(logits: Tensor) -> Tensor:
    return F.interpolate(logits[:, None], size=TRUTH_SIDE, mode="bilinear")[:, 0]


def _surroundings(instance: Instance) -> tuple[Image, Image]:
    """The photo and the mask from 0 to 255. A large photo is cut down, so that it costs no more to augment."""
    rgb, levels = instance.rgb(), instance.mask().view(np.uint8) * np.uint8(255)
    if max(instance.size) <= LARGEST_SIDE:
        return rgb, levels
    x, y, width, height = cv2.boundingRect(levels)
    margin = max(width, height, LARGEST_SIDE // 8) * 3 // 4
    window = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
    scale = min(1, LARGEST_SIDE / max(levels[window].shape))
    size = np.ceil(np.multiply(levels[window].shape[::-1], scale)).astype(int).tolist()
    shrunk = (cv2.resize(each[window], size, interpolation=cv2.INTER_AREA) for each in (rgb, levels))
    rgb, levels = (np.asarray(each, np.uint8) for each in shrunk)
    return rgb, levels


class ExamplePool:
    """Encoding costs several training steps, so each crop is used a few times before a new one pushes it out."""

    def __init__(self, instances: Sequence[Instance], encoder: ImageEncoder, diet: DataMix, random: Generator):
        self.instances, self.weights = instances, sampling_weights(instances)
        self.encoder, self.diet, self.random = encoder, diet, random
        self.examples: deque[Example] = deque(maxlen=POOL_SIZE)
        self._owed = 0.0
        self._pictures = BoundedCache[tuple[Image, Image]](PICTURE_CACHE_BYTES, lambda pair: 4 * pair[1].size)

    def pick(self) -> Example:
        return self.examples[self.random.integers(len(self.examples))]

    def refresh(self, rounds: float) -> None:
        """Adds the crops that so many rounds use up."""
        self._owed += rounds / self.diet.rounds_per_crop
        while self._owed > 0:
            example = next(filter(None, (self._random_example() for _ in range(MOST_TRIES))), None)
            if example is None:
                raise PolysnapError("The objects are too small or too thin to train on.")
            self.examples.append(example)
            self._owed -= 1

    def plain_example(self, instance: Instance) -> Example:
        """Without augmentation, for validation."""
        rgb, levels = _surroundings(instance)
        box = annotator.draw_box(levels > 0, annotator.CAREFUL, self.random)
        crop = Crop.around(box, (levels.shape[1], levels.shape[0]))
        truth = crop.cut(levels, TRUTH_SIDE)
        return Example(self.encoder(crop.cut(rgb)), truth, truth, crop.to_unit(box), True, crop)

    def _picture(self) -> tuple[Image, Image]:
        index = self.random.choice(len(self.instances), p=self.weights)
        return self._pictures.get(index, lambda: _surroundings(self.instances[index]))

    def _random_example(self) -> Example | None:
        random = self.random
        is_synthetic = random.random() < self.diet.synthetic_share
        if is_synthetic:
            rgb, levels = synthetic.scene(random, lambda: self._picture()[0])
        else:
            rgb, levels = augment.moved(*self._picture(), random)
        if np.count_nonzero(levels > 127) < MIN_TRUTH_PIXELS:
            return None

        is_wide, is_careless, is_rotated = random.random(3) < (WIDE_SHARE, CARELESS_SHARE, ROTATED_SHARE)
        slack = annotator.CARELESS if is_careless else annotator.CAREFUL
        box = annotator.draw_box(levels > 127, slack, random, random.uniform(-90, 90) if is_rotated else 0)
        view = box + random.uniform(0.3, 3, (4, 1)) * 2 * (box - box.mean(0)) if is_wide else box
        crop = Crop.around(view, (levels.shape[1], levels.shape[0]))
        truth = crop.cut(levels, TRUTH_SIDE)
        if np.count_nonzero(truth > 127) < MIN_TRUTH_PIXELS:
            return None

        features = self.encoder(augment.recoloured(crop.cut(rgb), random))
        fine_truth = truth if is_synthetic or is_wide else self._sharpened(truth, features, diagonal(box))
        is_careful = not (is_careless or is_rotated)
        return Example(features, truth, fine_truth, None if is_wide else crop.to_unit(box), is_careful, crop)

    @torch.no_grad()
    def _sharpened(self, truth: Image, features: Features, size: float) -> Image:
        """Near a large object's edge, mixes in SAM's mask, which follows the picture closer than a drawn polygon."""
        trust = float(np.interp(size, (120, 300), (0, 0.3)))
        if not trust or self.diet.teacher is None:
            return truth
        mask, device = truth > 127, self.encoder.device
        hints = PromptBatch.of([CropPrompt(box=annotator.draw_box(mask, 0, self.random) / TRUTH_SIDE)], device)
        with mixed_precision(device):
            logits, _, _ = self.diet.teacher(features, hints)
        chance = at_truth_size(logits.float())[0].sigmoid().cpu().numpy()
        if iou(chance > 0.5, mask) < 0.8:
            return truth
        near_edge = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
        mixed: Image = (truth + trust * near_edge * (255 * chance - truth)).round().astype(np.uint8)
        return mixed
