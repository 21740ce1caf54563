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

from polysnap.datasets import Instance
from polysnap.geometry import diagonal, iou
from polysnap.polygon_rnn.crop import GRID, Crop
from polysnap.polygon_rnn.encoder import Encoder, Features
from polysnap.polygon_rnn.evidence import MaskDecoder
from polysnap.polygon_rnn.hints import HintBatch, Hints
from polysnap.polygon_rnn.runtime import mixed_precision
from polysnap.shapes import Points
from polysnap.training import annotator, augment, synthetic
from polysnap.training.augment import Image
from polysnap.training.sampling import sampling_weights

TRUTH_SIDE = 2 * GRID
SYNTHETIC_SHARE, WIDE_SHARE, CARELESS_SHARE, ROTATED_SHARE = 0.2, 0.05, 0.05, 0.04
MIN_TRUTH_PIXELS = 40
POOL_SIZE = 800
"""Examples take 1.5 MB each."""
ROUNDS_PER_CROP = 5
"""At sixteen, the network learns the crops by heart and stops heeding corrections."""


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


class ExamplePool:
    """Encoding costs several training steps, so each crop is used a few times before a new one pushes it out."""

    def __init__(self, instances: Sequence[Instance], encoder: Encoder, teacher: MaskDecoder, random: Generator):
        self.instances, self.weights = instances, sampling_weights(instances)
        self.encoder, self.teacher, self.random = encoder, teacher, random
        self.examples: deque[Example] = deque(maxlen=POOL_SIZE)
        self._owed = 0.0

    def pick(self) -> Example:
        return self.examples[self.random.integers(len(self.examples))]

    def refresh(self, rounds: float) -> None:
        """Adds the crops that so many rounds use up."""
        self._owed += rounds / ROUNDS_PER_CROP
        while self._owed > 0:
            if example := self._random_example():
                self.examples.append(example)
                self._owed -= 1

    def plain_example(self, instance: Instance) -> Example:
        """Without augmentation, for validation."""
        mask = instance.mask()
        box = annotator.draw_box(mask, annotator.CAREFUL, self.random)
        crop = Crop.around(box, instance.size)
        truth = crop.cut(mask.view(np.uint8) * np.uint8(255), TRUTH_SIDE)
        return Example(self.encoder(crop.cut(instance.rgb())), truth, truth, crop.to_unit(box), True, crop)

    def _instance(self) -> Instance:
        return self.instances[self.random.choice(len(self.instances), p=self.weights)]

    def _random_example(self) -> Example | None:
        random = self.random
        is_synthetic = random.random() < SYNTHETIC_SHARE
        if is_synthetic:
            rgb, levels = synthetic.scene(random, lambda: self._instance().rgb())
        else:
            instance = self._instance()
            rgb, levels = augment.moved(instance.rgb(), instance.mask().view(np.uint8) * np.uint8(255), random)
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
        if not trust:
            return truth
        mask, device = truth > 127, self.encoder.device
        hints = HintBatch.of([Hints(box=annotator.draw_box(mask, 0, self.random) / TRUTH_SIDE)], device)
        with mixed_precision(device):
            logits, _, _ = self.teacher(features, hints)
        chance = at_truth_size(logits.float())[0].sigmoid().cpu().numpy()
        if iou(chance > 0.5, mask) < 0.8:
            return truth
        near_edge = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8))
        mixed: Image = (truth + trust * near_edge * (255 * chance - truth)).round().astype(np.uint8)
        return mixed
