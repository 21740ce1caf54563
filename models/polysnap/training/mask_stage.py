"""Teaches the mask network to answer boxes, clicks and drags."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional as F

from polysnap.geometry.crops import GRID
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import iou
from polysnap.nn.runtime import mixed_precision
from polysnap.segmenter.image_encoder import Features
from polysnap.segmenter.mask_network import MaskNetwork, Proposals
from polysnap.segmenter.prompt_encoder import CropPrompt, PromptBatch, spots
from polysnap.training import episodes
from polysnap.training.episodes import Round
from polysnap.training.examples import Example, ExamplePool
from polysnap.training.losses import hard_iou, mask_loss
from polysnap.training.optimiser import MuonAndAdam

BATCH = 10
WAITING_ROUNDS = 48
"""Follow-up rounds wait in line, so that neighbouring batches do not hold the same objects."""
OTHER_OBJECT = 0.15
"""A hypothesis this far in IoU behind the best is of something else. Refining it to the truth would merge them all."""


def propose(network: MaskNetwork, rounds: Sequence[Round]) -> Proposals:
    features = Features.batch([each.example.features for each in rounds])
    prompts = PromptBatch.of([each.prompt for each in rounds], features.fine.shape[-1], features.fine.device)
    return network.propose(features, prompts)


@torch.no_grad()
def answer(network: MaskNetwork, round_: Round) -> Tensor:
    """The mask logits of the likeliest hypothesis, (GRID, GRID)."""
    with mixed_precision(round_.example.features.fine.device):
        proposals = propose(network, [round_])
        refined = network.refine(proposals, proposals.ranks.argmax(1))
    return refined.smooth[0] + refined.edge[0]


def _emphasis(round_: Round) -> NDArray[np.float32]:
    """A repair uses the mask only near the newest pin, so that is where a drag's errors count most."""
    return 1 + 2 * spots(round_.prompt.pins[-1:], 0.16)


def _pin_loss(logits: Tensor, rounds: Sequence[Round]) -> Tensor:
    """The edge must pass through every pin."""
    total = logits.new_zeros(())
    for field, each in zip(logits, rounds, strict=True):
        if len(each.prompt.pins):
            places = logits.new_tensor(2 * each.prompt.pins - 1)[None, None]
            at_pins = F.grid_sample(field[None, None], places, padding_mode="border", align_corners=False)
            total = total + F.smooth_l1_loss(at_pins, torch.zeros_like(at_pins))
    return total / len(rounds)


class MaskStage:
    name = "mask"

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
        device = rounds[0].example.features.fine.device

        def batch(arrays: ArrayLike) -> Tensor:
            return torch.from_numpy(np.asarray(arrays, np.float32)).to(device)

        target = batch([each.example.truth for each in rounds]) / 255
        with mixed_precision(device):
            proposals = propose(self.network, rounds)
            hypotheses = proposals.decoded.logits
            coarse_target = F.adaptive_avg_pool2d(target[:, None], hypotheses.shape[-1])
            ious = hard_iou(hypotheses, coarse_target)
            likeliest, (best_iou, best) = proposals.ranks.argmax(1), ious.max(1)
            is_astray = ious.gather(1, likeliest[:, None])[:, 0] < best_iou - OTHER_OBJECT
            smooth, edge, score = self.network.refine(proposals, best.where(is_astray, likeliest))
        logits = smooth + edge

        masks = (logits > 0).cpu().numpy()
        following = (episodes.next_round(each, mask, random) for each, mask in zip(rounds, masks, strict=True))
        self.waiting.extend(filter(None, following))

        losses = mask_loss(hypotheses, coarse_target)
        return (
            mask_loss(logits, target, batch([_emphasis(each) for each in rounds])).mean()
            + 0.2 * mask_loss(smooth, target).mean()  # So that the edge head is left only the edge.
            + 0.25 * (losses[:, 0] + losses[:, 1:].amin(1)).mean()
            + 0.5 * F.binary_cross_entropy_with_logits(proposals.ranks, ious)
            + F.mse_loss(score, hard_iou(logits, target))
            + 0.02 * _pin_loss(logits, rounds)
        )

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
                masks |= {"drag": self._mask(drag), "drag_by_hand": rasterise(drag.dragged, GRID, GRID)}
            for name, mask in masks.items():
                figures[name].append(iou(mask, example.mask))
        return {name: fmean(values) for name, values in figures.items()}

    def _mask(self, round_: Round) -> NDArray[np.bool_]:
        return (answer(self.network, round_) > 0).cpu().numpy()
