"""Teaches the mask network to answer boxes, clicks and drags, and Polygon-RNN to find the edge from its answers."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polysnap.frame import Frame
from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import iou
from polysnap.nn.runtime import fast_dtype, mixed_precision
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.polygon_rnn.networks import Networks
from polysnap.polygon_rnn.rnn import edge_loss
from polysnap.segmenter.image_encoder import Features, ImageEncoder, shared_encoder
from polysnap.segmenter.prediction import Logits, MaskPrediction
from polysnap.segmenter.prompt_encoder import CropPrompt, PromptBatch, Token
from polysnap.training import episodes
from polysnap.training.batches import Annotators, Answers, Batch
from polysnap.training.episodes import Round
from polysnap.training.examples import Example, ExamplePool, View
from polysnap.training.losses import hard_iou, mask_loss
from polysnap.training.optimiser import MuonAndAdam

BATCH, ADAPTING_BATCH, MOST_WORKERS = 10, 64, 14
LEARNING_RATES = {"adapters.": 7e-4, "mask_network.decoder.": 1.5e-4, "mask_network.": 9e-4, "rnn.": 2e-3}
OTHER_OBJECT = 0.15
"""A hypothesis this far in IoU behind the best is of something else. Refining it to the truth would merge them all."""


def _pin_loss(logits: Tensor, prompts: PromptBatch) -> Tensor:
    """The edge must pass through every pin."""
    is_pin = (prompts.kinds == Token.PIN) | (prompts.kinds == Token.NEWEST_PIN)
    at_pins = F.grid_sample(logits[:, None], 2 * prompts.points[:, None] - 1, "bilinear", "border", False)[:, 0, 0]
    errors = F.smooth_l1_loss(at_pins, torch.zeros_like(at_pins), reduction="none") * is_pin
    return (errors.sum(1) / is_pin.sum(1).clamp(min=1)).mean()


class JointStage:
    name = "networks"

    def __init__(
        self, network: Networks, pool: ExamplePool, held_out: Sequence[Example], pace: float, adapts: bool = False
    ) -> None:
        """`pace` is a factor on the learning rates. If it `adapts`, the encoder learns too, which takes a GPU."""
        self.network, self.pool, self.held_out, self.pace, self.adapts = network, pool, held_out, pace, adapts
        self.device = device = next(network.parameters()).device
        network.adapters.requires_grad_(adapts)
        self.encoder = ImageEncoder(device, fast_dtype(device)) if adapts else shared_encoder(device, network.adapters)
        workers = int(np.clip((os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 2, 1, MOST_WORKERS))
        self.annotators = Annotators(pool, ADAPTING_BATCH, workers) if adapts else Annotators(pool, BATCH, 0)
        self._encoded = WeakKeyDictionary[View, Features]()

    @cached_property
    def _batches(self) -> Iterator[Batch]:
        return self.annotators.batches()

    def optimiser(self) -> MuonAndAdam:
        def rate(name: str) -> float:
            return self.pace * next(rate for prefix, rate in LEARNING_RATES.items() if name.startswith(prefix))

        return MuonAndAdam(self.network, rate)

    def _features(self, crops: Sequence[View] | Tensor) -> Features:
        patches = self.network.mask_network.size.patches
        if isinstance(crops, Tensor):
            return self.encoder(crops.to(self.device, non_blocking=True), patches, self.network.adapters)
        for view in crops:
            if self.adapts or view not in self._encoded:
                self._encoded[view] = self.encoder(view.rgb, patches, self.network.adapters if self.adapts else None)
        return Features.batch([self._encoded[view] for view in crops])

    def loss(self) -> Tensor:
        batch, network = next(self._batches), self.network.mask_network
        prompts = PromptBatch(*(each.to(self.device, non_blocking=True) for each in batch.prompts))
        truth, emphasis, cues, offsets = (each.to(self.device, non_blocking=True) for each in batch[3:])
        features, target = self._features(batch.crops), truth / 255
        with mixed_precision(self.device):
            proposals = network.propose(features, prompts)
            hypotheses = proposals.decoded.logits
            coarse_target = F.interpolate(target[:, None], hypotheses.shape[-1], mode="bilinear", antialias=True)
            ious = hard_iou(hypotheses, coarse_target)
            likeliest, (best_iou, best) = proposals.ranks.argmax(1), ious.max(1)
            is_astray = ious.gather(1, likeliest[:, None])[:, 0] < best_iou - OTHER_OBJECT
            smooth, edge, score = network.refine(proposals, best.where(is_astray, likeliest))
            of_edges = edge_loss(self.network.rnn(cues), offsets) if len(cues) else 0
        logits, losses = smooth + edge, mask_loss(hypotheses, coarse_target)
        total = (
            mask_loss(logits, target, emphasis).mean()
            + 0.2 * mask_loss(smooth, target).mean()  # So that the edge head is left only the edge.
            + 0.25 * (losses[:, 0] + losses[:, 1:].amin(1)).mean()
            + 0.5 * F.binary_cross_entropy_with_logits(proposals.ranks, ious)
            + F.mse_loss(score, hard_iou(logits, target))
            + 0.03 * _pin_loss(logits, prompts)
            + 0.1 * of_edges
        )
        other = hypotheses[:, self.pool.random.integers(1, hypotheses.shape[1])]
        self.annotators.answer(batch, Answers(*(each.detach().half().cpu().numpy() for each in (logits, other))))
        return total

    def box_iou(self) -> float:
        """Of the masks as they are served, with Polygon-RNN's edge."""
        return fmean(map(self._traced_iou, self.held_out))

    def _traced_iou(self, example: Example) -> float:
        frame, prompt = Frame(example.view.native), CropPrompt(box=example.box)
        prediction = MaskPrediction(Crop(0, 0, *frame.size), prompt, self._logits(Round(example, prompt)), 1)
        mask = Decoder(self.network.rnn, frame, prediction).sharpened().mask()
        return iou(mask.in_frame(*frame.size), np.asarray(example.native_truth) > 127) if mask else 0

    def validate(self) -> dict[str, float]:
        """Mean IoU of the masks from a box, from one drag after it (and that drag alone), and from one click."""
        random, figures = np.random.default_rng(0), defaultdict(list)
        for example in self.held_out:
            box = Round(example, CropPrompt(box=example.box))
            from_box = self._logits(box) > 0
            click = episodes.click_round(Round(example, CropPrompt()), np.zeros_like(from_box), random)
            masks = {"box": from_box, "click": self._logits(click) > 0}
            if (drag := episodes.drag_round(box, from_box, random)) and drag.dragged is not None:
                masks |= {"drag": self._logits(drag) > 0, "drag_by_hand": rasterise(drag.dragged, GRID, GRID)}
            for name, mask in masks.items():
                figures[name].append(iou(mask, example.mask))
            figures["traced"].append(self._traced_iou(example))
        return {name: fmean(values) for name, values in figures.items()}

    @torch.no_grad()
    def _logits(self, round_: Round) -> Logits:
        """Of the likeliest hypothesis."""
        features, network = self._features([round_.example.view]), self.network.mask_network
        with mixed_precision(self.device):
            proposals = network.propose(features, PromptBatch.of([round_.prompt], features.fine.shape[-1], self.device))
            refined = network.refine(proposals, proposals.ranks.argmax(1))
        return (refined.smooth[0] + refined.edge[0]).cpu().numpy()
