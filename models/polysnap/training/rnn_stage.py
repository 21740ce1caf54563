"""Teaches the recurrent decoder where vertices belong on the outlines that the mask network draws.

The target at each step is not one drawn vertex, which is arbitrary along a smooth edge. It favours each cell by how
cheap the best whole polygon through that cell is, so it is also right after an earlier step has gone astray.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from polysnap.geometry.crops import GRID
from polysnap.geometry.fitting import Costs, Track
from polysnap.geometry.outlines import rasterise, ring_track, sharpness, trace
from polysnap.geometry.rings import diagonal, iou
from polysnap.nn.layers import channels_first
from polysnap.nn.runtime import mixed_precision
from polysnap.polygon_rnn.decoding import Decoder
from polysnap.polygon_rnn.networks import Networks
from polysnap.polygon_rnn.rnn import CELLS, END
from polysnap.polygon_rnn.walk import Walk, Window
from polysnap.segmenter.image_encoder import Features
from polysnap.segmenter.prediction import MaskPrediction
from polysnap.segmenter.prompt_encoder import CropPrompt
from polysnap.shapes import Points
from polysnap.training import annotator
from polysnap.training.episodes import Round
from polysnap.training.examples import Example, ExamplePool
from polysnap.training.mask_stage import answer
from polysnap.training.optimiser import MuonAndAdam

BATCH, MAX_STEPS = 4, 40
TEMPERATURE = 0.2
"""In vertices: a choice that is this much dearer is e times less wanted."""
SMOOTHING = 0.05
"""The share of each target that is spread over the cells within two of it."""
STRETCH_SHARE = 0.5
"""How often a sample is a stretch between two points, as after a drag, and not a whole ring."""


@dataclass(frozen=True)
class Sample:
    features: Features
    logits: Tensor
    window: NDArray[np.float32]
    boundary: NDArray[np.bool_]
    vertices: NDArray[np.bool_]
    maps: list[NDArray[np.float32]]
    targets: list[NDArray[np.float32]]


class RnnStage:
    name = "rnn"

    def __init__(self, networks: Networks, pool: ExamplePool, held_out: Sequence[Example]) -> None:
        self.network, self.mask_network, self.pool, self.held_out = networks.rnn, networks.mask_network, pool, held_out

    def optimiser(self) -> MuonAndAdam:
        return MuonAndAdam(self.network, lambda _: 5e-3)

    def _logits(self, example: Example) -> Tensor:
        box = example.box if example.box is not None else annotator.draw_box(example.mask, 0, self.pool.random) / GRID
        return answer(self.mask_network, Round(example, CropPrompt(box)))[None]

    def _sample(self) -> Sample:
        random = self.pool.random
        parts: list[Points] = []
        while not parts:
            example = self.pool.pick()
            logits = self._logits(example)
            parts = [example.crop.to_pixels(part / GRID) for part in trace(logits[0].cpu().numpy())]
        # The paper's three augmentations: a flip, 10% to 20% of context, and a random first vertex.
        is_flipped = random.random() < 0.5
        part, size = parts[0][:: -1 if is_flipped else 1], diagonal(np.vstack(parts))
        window = Window.around(part, is_flipped, random.uniform(0.1, 0.2))
        detail = float(np.exp(random.normal(0, 0.35)))
        ring = ring_track(part, int(sharpness(part).argmax()), size, detail)
        vertices = ring.cheapest()[0][:-1]
        if random.random() < STRETCH_SHARE:
            points = np.roll(ring.points[:-1], random.integers(len(ring)), axis=0)
            track = Track(points[: 3 + random.integers(len(points) // 2)], size, detail)
        else:
            track = ring_track(ring.points[:-1], int(random.choice(vertices)), size, detail)
        cells = window.cells(ring.points)
        boundary, corners = (np.isin(np.arange(END), marked) for marked in (cells, cells[vertices]))
        maps, targets = _steps(track, window, random)
        return Sample(example.features, logits, window.within(example.crop), boundary, corners, maps, targets)

    def loss(self) -> Tensor:
        self.pool.refresh(BATCH / 8)  # It is too small to learn crops by heart.
        samples = sorted((self._sample() for _ in range(BATCH)), key=lambda sample: -len(sample.maps))
        logits = torch.cat([sample.logits for sample in samples])

        def batch(arrays: Sequence[NDArray[Any]]) -> Tensor:
            return torch.from_numpy(np.stack(arrays)).to(logits)

        losses = []
        with mixed_precision(logits.device):
            features = Features.batch([sample.features for sample in samples])
            seen = self.network.object_features(features, logits, batch([sample.window for sample in samples]))
            state = self.network.start(seen.gates)
            for step in range(len(samples[0].maps)):
                going = [sample for sample in samples if step < len(sample.maps)]
                first, second, third, fourth = (layer[: len(going)] for layer in state)
                maps = channels_first(batch([sample.maps[step] for sample in going]))
                choice, state = self.network.step(seen.gates[: len(going)], maps, (first, second, third, fourth))
                targets = _smoothed(batch([sample.targets[step] for sample in going]))
                losses.append(F.cross_entropy(choice, targets, reduction="none"))
        boundary = F.binary_cross_entropy_with_logits(seen.boundary, batch([each.boundary for each in samples]))
        vertices = F.binary_cross_entropy_with_logits(seen.vertices, batch([each.vertices for each in samples]))
        return torch.cat(losses).mean() + boundary + 5 * vertices

    def validate(self) -> dict[str, float]:
        """The served polygons' mean IoU and vertex count."""
        ious, counts = [], []
        for example in self.held_out:
            prediction = MaskPrediction(example.crop, CropPrompt(), self._logits(example)[0].cpu().numpy(), 1.0)
            rings = Decoder(self.network, example.features, prediction, 1.0).rings()
            mask = np.zeros_like(example.mask)
            for ring in rings:
                mask |= rasterise(example.crop.to_unit(ring) * GRID, GRID, GRID)
            ious.append(iou(mask, example.mask))
            counts.append(sum(map(len, rings)))
        return {"polygon": float(np.mean(ious)), "vertices": float(np.mean(counts))}


def _steps(
    track: Track, window: Window, random: Generator
) -> tuple[list[NDArray[np.float32]], list[NDArray[np.float32]]]:
    """The inputs and targets of a walk that is drawn from its own targets."""
    walk, (_, to_go) = Walk(track, window), track.cheapest()
    maps: list[NDArray[np.float32]] = []
    targets = []
    while not walk.is_done and len(maps) < MAX_STEPS:
        target = _favoured(walk, to_go)
        maps.append(walk.maps())
        targets.append(target)
        walk.advance(int(random.choice(END + 1, p=target)))
    return maps, targets


def _favoured(walk: Walk, to_go: Costs) -> NDArray[np.float32]:
    totals, target = walk.costs + to_go[walk.ends], np.zeros(END + 1, np.float32)
    np.maximum.at(target, walk.choices, np.exp((totals.min() - totals) / TEMPERATURE))
    target /= target.sum()
    return target


def _smoothed(targets: Tensor) -> Tensor:
    cells = targets[:, :END].view(-1, 1, CELLS, CELLS)
    nearby = F.avg_pool2d(F.avg_pool2d(cells, 3, 1, 1), 3, 1, 1)
    return torch.cat([torch.lerp(cells, nearby, SMOOTHING).flatten(1), targets[:, END:]], dim=1)
