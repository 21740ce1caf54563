"""The losses and the optimiser, as a stage of the shared loop."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from statistics import fmean

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, distributed
from torch.nn import functional as F

from polysnap.geometry.outlines import rasterise
from polysnap.geometry.rings import iou
from polysnap.nn.runtime import mixed_precision
from polysnap.paper.decoding import Pen, encode_crop
from polysnap.paper.examples import Component, epochs, first_vertex_targets, smoothed_targets
from polysnap.paper.grid import END, MAX_STEPS, Cells, crop_around
from polysnap.paper.networks import ObjectFeatures, PaperNetworks, fed_after
from polysnap.paper.vgg import Levels
from polysnap.training.optimiser import DECAY_SHARE, WARM_UP_STEPS, flat_gradients

BATCH, RATE, EPOCHS_AT_FULL_RATE = 8, 1e-4, 10
QUICK_SKIP_RATE, QUICK_RATE = 3e-4, 2e-3
NEW_CROPS_PER_STEP, KEPT_CROPS = 2, 256


class PaperAdam:
    def __init__(self, networks: PaperNetworks, steps_per_epoch: float) -> None:
        self.gradients, self.steps_per_epoch = flat_gradients(networks), steps_per_epoch
        learning = [(name, each) for name, each in networks.named_parameters() if each.requires_grad]
        skips, others = ([each for name, each in learning if (".skips." in name) == side] for side in (True, False))
        self.parts = [torch.optim.Adam([{"params": skips}, {"params": others}], RATE, fused=True)]

    def rates(self, count: int, done: float) -> tuple[float, float]:
        """For the skip connections, and for the rest."""
        rate = RATE if count <= EPOCHS_AT_FULL_RATE * self.steps_per_epoch else RATE / 10
        return rate, rate

    def step(self, count: int, done: float) -> None:
        for group, rate in zip(self.parts[0].param_groups, self.rates(count, done), strict=True):
            group["lr"] = rate
        self.parts[0].step()
        self.gradients.zero_()


class QuickAdam(PaperAdam):
    def rates(self, count: int, done: float) -> tuple[float, float]:
        share = min(1, count / WARM_UP_STEPS) * min(1, (1 - done) / DECAY_SHARE)
        return share * QUICK_SKIP_RATE, share * QUICK_RATE


class PaperStage:
    """The two networks share no weights, so summing their losses trains each as if it were alone."""

    name, adam = "paper", PaperAdam

    def __init__(
        self, network: PaperNetworks, taught: Sequence[Component], held_out: Sequence[Component], random: Generator
    ) -> None:
        self.network, self.held_out, self.random = network, held_out, random
        self.examples, self.epoch_size = epochs(taught, random), len(taught)
        self.targets = torch.from_numpy(smoothed_targets()).to(network.device)

    def optimiser(self) -> PaperAdam:
        processes = distributed.get_world_size() if distributed.is_initialized() else 1
        return self.adam(self.network, self.epoch_size / (BATCH * processes))

    def batch(self) -> tuple[ObjectFeatures, Sequence[Cells]]:
        pixels, outlines = zip(*islice(self.examples, BATCH), strict=True)
        return self.network(np.stack(pixels)), outlines

    def loss(self) -> Tensor:
        with mixed_precision(self.network.device):
            features, outlines = self.batch()
            starts = self.random.integers([len(cells) for cells in outlines])
            following = self.following_loss(features.gates, list(map(np.roll, outlines, starts)))
        marks = torch.from_numpy(np.stack([first_vertex_targets(cells) for cells in outlines])).to(self.network.device)
        boundary = F.binary_cross_entropy_with_logits(features.boundary, marks[:, 0])
        return following + boundary + F.binary_cross_entropy_with_logits(features.vertices, marks[:, 1])

    def following_loss(self, gates: Tensor, outlines: Sequence[Cells]) -> Tensor:
        """The mean cross-entropy of a step, each being fed the true vertices."""
        # With the longest first, those that have ended drop off the end of the batch.
        order = sorted(range(len(outlines)), key=lambda index: -len(outlines[index]))
        gates = gates[order].contiguous(memory_format=torch.channels_last)
        sequences = [[*outlines[index].tolist(), END] for index in order]
        recurrent = self.network.recurrent
        state, logits, wanted = recurrent.start(gates), [], []
        for step in range(1, min(len(sequences[0]), MAX_STEPS + 1)):
            going = [cells for cells in sequences if step < len(cells)]
            if len(going) < len(gates):
                gates, state = gates[: len(going)], tuple(part[: len(going)] for part in state)
            fed = torch.tensor([fed_after(cells[:step]) for cells in going], device=gates.device)
            scores, state = recurrent.step(gates, fed, state)
            logits.append(scores)
            wanted += [cells[step] for cells in going]
        return F.cross_entropy(torch.cat(logits), self.targets[wanted])

    def validate(self) -> dict[str, float]:
        """The unaided polygons' mean IoU and vertex count."""
        ious, counts = [], []
        for instance, ring in self.held_out:
            crop = crop_around(ring, instance.size)
            pen = Pen(self.network, encode_crop(self.network, instance.rgb(), crop)).draw()
            polygon, truth = pen.polygon(crop), rasterise(ring, *instance.size)
            ious.append(iou(rasterise(polygon.points, *instance.size), truth) if polygon else 0)
            counts.append(len(pen.cells))
        return {"polygon": fmean(ious), "vertices": fmean(counts)} if ious else {}


class QuickStage(PaperStage):
    """Not as published: VGG is frozen, so a crop's features are kept and used about four times."""

    name, adam = "paper-quick", QuickAdam

    @cached_property
    def kept(self) -> deque[tuple[Levels, Cells]]:
        return deque(maxlen=KEPT_CROPS)

    def batch(self) -> tuple[ObjectFeatures, Sequence[Cells]]:
        for example in islice(self.examples, NEW_CROPS_PER_STEP):
            self.kept.appendleft((self.network.vgg(example.pixels[None]), example.cells))
        again = self.random.integers(len(self.kept), size=BATCH - NEW_CROPS_PER_STEP)
        features, outlines = zip(*(self.kept[index] for index in [*range(NEW_CROPS_PER_STEP), *again]), strict=True)
        levels = [torch.cat(level) for level in zip(*features, strict=True)]
        return self.network.features(levels, levels), outlines
