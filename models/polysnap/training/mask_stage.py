"""Teaches the evidence network to answer boxes, clicks and drags."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import iou
from polysnap.nn.runtime import mixed_precision
from polysnap.segmenter.image_encoder import Features
from polysnap.segmenter.mask_network import MaskNetwork
from polysnap.segmenter.prompt_encoder import CropPrompt, PromptBatch, spots
from polysnap.training import episodes
from polysnap.training.episodes import Round
from polysnap.training.examples import TRUTH_SIDE, Example, ExamplePool, at_truth_size
from polysnap.training.optimiser import MuonAndAdam

BATCH = 8
WAITING_ROUNDS = 48
"""Follow-up rounds wait in line, so that neighbouring batches do not hold the same objects."""


def answer(network: MaskNetwork, rounds: Sequence[Round]) -> tuple[Tensor, Tensor]:
    features = Features.batch([each.example.features for each in rounds])
    device = features.coarse.device
    with mixed_precision(device):
        logits, expected_iou = network(features, PromptBatch.of([each.hints for each in rounds], device))
    return logits, expected_iou


def _emphasis(round_: Round) -> NDArray[np.float32]:
    """A repair uses the mask only near the newest pin, so that is where a drag's errors count most."""
    return 1 + 2 * spots(round_.hints.pins[-1:], 0.16 * TRUTH_SIDE, TRUTH_SIDE)


def _pin_loss(logits: Tensor, rounds: Sequence[Round]) -> Tensor:
    """The edge must pass through every pin."""
    total = logits.new_zeros(())
    for field, each in zip(logits, rounds, strict=True):
        if len(each.hints.pins):
            places = logits.new_tensor(2 * each.hints.pins - 1)[None, None]
            at_pins = F.grid_sample(field[None, None], places, padding_mode="border", align_corners=False)
            total = total + F.smooth_l1_loss(at_pins, torch.zeros_like(at_pins))
    return total / len(rounds)


class MaskStage:
    name = "evidence"

    def __init__(
        self, network: MaskNetwork, pool: ExamplePool, held_out: Sequence[Example] = (), pace: float = 1
    ) -> None:
        """`pace` is a factor on the learning rates."""
        self.network, self.pool, self.held_out, self.pace = network, pool, held_out, pace
        self.waiting: deque[Round] = deque()

    def optimiser(self) -> MuonAndAdam:
        return MuonAndAdam(self.network, lambda name: self.pace * (1e-4 if name.startswith("decoder.") else 9e-4))

    def loss(self) -> Tensor:
        random = self.pool.random
        self.pool.refresh(BATCH)
        rounds = [self.waiting.popleft() for _ in range(min(BATCH, max(0, len(self.waiting) - WAITING_ROUNDS)))]
        rounds += [episodes.first_round(self.pool.pick(), random) for _ in range(BATCH - len(rounds))]
        logits, expected_iou = answer(self.network, rounds)
        logits = at_truth_size(logits)

        masks = (logits > 0).cpu().numpy()
        following = (episodes.next_round(each, mask, random) for each, mask in zip(rounds, masks, strict=True))
        self.waiting.extend(filter(None, following))
        true_iou = logits.new_tensor([iou(mask, each.example.mask) for each, mask in zip(rounds, masks, strict=True)])

        target = torch.from_numpy(np.stack([each.target for each in rounds])).to(logits) / 255
        chance, area = logits.sigmoid(), target.sum((1, 2))
        overlap = (chance * target).sum((1, 2))
        soft_iou = overlap / (chance.sum((1, 2)) + area - overlap)
        emphasis = torch.from_numpy(np.stack([_emphasis(each) for each in rounds])).to(logits)
        entropy = F.binary_cross_entropy_with_logits(logits, target, emphasis, reduction="none").sum((1, 2))
        # By area, as IoU is: a thin object counts as much as a fat one.
        mask_loss = 0.6 * entropy / (area + 0.04 * TRUTH_SIDE**2) + 1 - soft_iou
        return mask_loss.mean() + F.mse_loss(expected_iou, true_iou) + 0.02 * _pin_loss(logits, rounds)

    def box_iou(self) -> float:
        return fmean(iou(self._mask(Round(each, CropPrompt(box=each.box))), each.mask) for each in self.held_out)

    def validate(self) -> dict[str, float]:
        """Mean IoU of the masks from a box, from one drag after it (and that drag alone), and from one click."""
        random, figures = np.random.default_rng(0), defaultdict(list)
        for example in self.held_out:
            box = Round(example, CropPrompt(box=example.box))
            from_box = self._mask(box)
            click = episodes.click_round(Round(example, CropPrompt()), np.zeros_like(from_box), random)
            masks = {"box": from_box, "click": self._mask(click)}
            if (drag := episodes.drag_round(box, from_box, random)) and drag.dragged is not None:
                masks |= {"drag": self._mask(drag), "drag_by_hand": rasterise(drag.dragged, TRUTH_SIDE, TRUTH_SIDE)}
            for name, mask in masks.items():
                figures[name].append(iou(mask, example.mask))
        return {name: fmean(values) for name, values in figures.items()}

    @torch.no_grad()
    def _mask(self, round_: Round) -> NDArray[np.bool_]:
        return (at_truth_size(answer(self.network, [round_])[0])[0] > 0).cpu().numpy()
