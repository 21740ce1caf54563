"""Teaches the recurrent decoder where vertices belong on the outlines that the evidence network draws.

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
from polysnap.polygon_rnn.rnn import CELLS, END
from polysnap.polygon_rnn.walk import Walk, Window
from polysnap.polygon_rnn.weights import Networks
from polysnap.segmenter.image_encoder import Features
from polysnap.segmenter.predictor import MaskPrediction
from polysnap.segmenter.prompt_encoder import CropPrompt
from polysnap.shapes import Points
from polysnap.training.episodes import Round
from polysnap.training.examples import TRUTH_SIDE, Example, ExamplePool
from polysnap.training.mask_stage import answer
from polysnap.training.optimiser import MuonAndAdam

BATCH, MAX_STEPS = 4, 40
TEMPERATURE = 0.2
"""In vertices: a choice that is this much dearer is e times less wanted."""
SMOOTHING = 0.05
"""The share of each target that is spread over the cells within two of it."""
STRETCH_SHARE = 0.5
"""How often a lesson is a stretch between two points, as after a drag, and not a whole ring."""


@dataclass(frozen=True)
class Lesson:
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
        self.network, self.evidence, self.pool, self.held_out = networks.rnn, networks.evidence, pool, held_out

    def optimiser(self) -> MuonAndAdam:
        return MuonAndAdam(self.network, lambda _: 5e-3)

    @torch.no_grad()
    def _logits(self, example: Example) -> Tensor:
        return answer(self.evidence, [Round(example, CropPrompt(box=example.box))])[0]

    def _lesson(self) -> Lesson:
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
        return Lesson(example.features, logits, window.within(example.crop), boundary, corners, maps, targets)

    def loss(self) -> Tensor:
        self.pool.refresh(BATCH / 8)  # It is too small to learn crops by heart.
        lessons = sorted((self._lesson() for _ in range(BATCH)), key=lambda lesson: -len(lesson.maps))
        logits = torch.cat([lesson.logits for lesson in lessons])

        def batch(arrays: Sequence[NDArray[Any]]) -> Tensor:
            return torch.from_numpy(np.stack(arrays)).to(logits)

        losses = []
        with mixed_precision(logits.device):
            features = Features.batch([lesson.features for lesson in lessons])
            sight = self.network.look(features, logits, batch([lesson.window for lesson in lessons]))
            state = self.network.start(sight.gates)
            for step in range(len(lessons[0].maps)):
                going = [lesson for lesson in lessons if step < len(lesson.maps)]
                first, second, third, fourth = (layer[: len(going)] for layer in state)
                maps = channels_first(batch([lesson.maps[step] for lesson in going]))
                choice, state = self.network.step(sight.gates[: len(going)], maps, (first, second, third, fourth))
                targets = _smoothed(batch([lesson.targets[step] for lesson in going]))
                losses.append(F.cross_entropy(choice, targets, reduction="none"))
        boundary = F.binary_cross_entropy_with_logits(sight.boundary, batch([each.boundary for each in lessons]))
        vertices = F.binary_cross_entropy_with_logits(sight.vertices, batch([each.vertices for each in lessons]))
        return torch.cat(losses).mean() + boundary + 5 * vertices

    def validate(self) -> dict[str, float]:
        """The served polygons' mean IoU and vertex count."""
        ious, counts = [], []
        for example in self.held_out:
            evidence = MaskPrediction(example.crop, CropPrompt(), self._logits(example)[0].cpu().numpy(), 1.0)
            rings = Decoder(self.network, example.features, evidence, 1.0).rings()
            mask = np.zeros_like(example.mask)
            for ring in rings:
                mask |= rasterise(example.crop.to_unit(ring) * TRUTH_SIDE, TRUTH_SIDE, TRUTH_SIDE)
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
