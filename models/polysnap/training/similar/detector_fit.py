"""Trains the detector, on likeness that is worked out once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou_loss

from polysnap.nn.runtime import mixed_precision
from polysnap.rgbd.arrays import Floats
from polysnap.similar.detector import MIRRORED_REACHES, Detector, Maps
from polysnap.similar.likeness import OFFSETS, Likeness
from polysnap.training.optimiser import MuonAndAdam
from polysnap.training.similar.episodes import Episode, targets

WINDOW, BATCH, LEARNING_RATE = 24, 8, 5e-3
"""The first is in patches."""
SEMANTIC_SHARE = 0.6
REACHES = 4
"""Where those of the targets start."""


class Lesson(NamedTuple):
    """Each is (rows, columns, channels) at its own resolution."""

    vectors: Floats
    patches: Floats
    cells: Floats
    fine: Floats
    targets: Floats

    @staticmethod
    def of(episode: Episode) -> "Lesson":
        patches, cells, fine = (each.astype(np.float16) for each in episode.likeness())
        return Lesson(episode.features.patches, patches, cells, fine, targets(episode))

    def varied(self, random: Generator, may_turn: bool) -> "Lesson":
        """A window of it, perhaps mirrored or turned."""
        shape = np.array(self.patches.shape[:2])
        top, left = random.integers(-2, (shape - WINDOW).clip(0) + 3).clip(0, (shape - WINDOW).clip(0))
        parts = []
        for each in self:
            step = len(each) // shape[0]
            part = each[top * step : (top + WINDOW) * step, left * step : (left + WINDOW) * step]
            parts.append(np.zeros((WINDOW * step, WINDOW * step, part.shape[2]), np.float16))
            parts[-1][: len(part), : part.shape[1]] = part
        lesson = Lesson(*parts)
        lesson = lesson._mirrored() if random.random() < 0.5 else lesson
        for _ in range(random.integers(4) if may_turn else 0):
            lesson = lesson._transposed()._mirrored()
        return lesson

    def _mirrored(self) -> "Lesson":
        likeness = Likeness(self.patches, self.cells, self.fine).mirrored()
        lesson = Lesson(self.vectors[:, ::-1], *likeness, self.targets[:, ::-1])
        lesson.targets[..., REACHES:] = lesson.targets[..., REACHES:][..., MIRRORED_REACHES]
        return lesson

    def _transposed(self) -> "Lesson":
        lesson = Lesson(*(each.swapaxes(0, 1) for each in self))
        lesson.patches[..., OFFSETS:] = lesson.patches[..., OFFSETS:][..., [1, 0, 3, 2, 5, 4]]
        lesson.targets[..., REACHES:] = lesson.targets[..., REACHES:][..., [1, 0, 3, 2]]
        return lesson


def trained(detector: Detector, lessons: Sequence[Lesson], steps: int, random: Generator) -> Iterable[float]:
    """Yields each step's loss."""
    optimiser = MuonAndAdam(detector.train(), lambda _: LEARNING_RATE)
    for step in range(steps):
        # Often with likeness alone, so that it does not come to know only the kinds that it was shown. Only those
        # lessons are turned, since the features know which way is up.
        kept, chosen = random.random(BATCH) < SEMANTIC_SHARE, random.integers(len(lessons), size=BATCH)
        batch = [lessons[index].varied(random, not is_kept) for index, is_kept in zip(chosen, kept, strict=True)]
        *inputs, wanted = (torch.from_numpy(np.stack(each)).float() for each in zip(*batch, strict=True))
        with mixed_precision(torch.device("cpu")):
            found = detector(*inputs, torch.from_numpy(kept))
        loss = _loss(found, wanted)
        loss.backward()
        optimiser.step(step + 1, step / steps)
        yield loss.item()
    detector.eval()


def _loss(found: Maps, wanted: Tensor) -> Tensor:
    """Objectness learns how good the cell's own box is, by the quality focal loss of Li et al. (2020)."""
    coverage, centre, weights, box_weights = wanted[..., :REACHES].unbind(-1)
    is_owned, outwards = centre > 0, torch.tensor([-1, -1, 1, 1])
    boxes, true_boxes = found.reaches[is_owned] * outwards, wanted[..., REACHES:][is_owned] * outwards
    misfit = generalized_box_iou_loss(boxes, true_boxes)
    quality = torch.zeros_like(centre)
    quality[is_owned] = ((0.75 - misfit.detach()) / 0.45).clamp(0.1, 1) * (1.4 * centre[is_owned]).clamp(max=1)
    objectness = F.binary_cross_entropy_with_logits(found.objectness, quality, reduction="none")
    objectness = objectness * ((found.objectness.sigmoid() - quality).abs() + 0.05)
    covered = F.binary_cross_entropy_with_logits(found.coverage, coverage, reduction="none")
    loss: Tensor = (weights * (objectness + 0.15 * covered)).sum() + 1.5 * (box_weights[is_owned] * misfit).sum()
    return loss / (100 * len(wanted))
