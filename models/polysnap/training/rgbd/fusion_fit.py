"""Trains the depth fusion on the mistakes that the mask network makes from colour alone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from polysnap.frame import Frame
from polysnap.geometry.crops import GRID
from polysnap.geometry.rings import iou
from polysnap.nn.runtime import best_device, mixed_precision
from polysnap.options import Options
from polysnap.polygon_rnn.networks import load_networks
from polysnap.polygon_rnn.provider import PolygonRnnProvider
from polysnap.prompts import Box, Click, Drag, Prompt
from polysnap.rgbd.arrays import Flags, blur
from polysnap.rgbd.fusion import LearnedFusion
from polysnap.rgbd.fusion_network import FusionNetwork
from polysnap.segmenter.prediction import Logits, MaskPrediction
from polysnap.shapes import Mask
from polysnap.training import annotator
from polysnap.training.losses import mask_loss
from polysnap.training.optimiser import MuonAndAdam
from polysnap.training.rgbd.frames import LabelledFrame, table_frame
from polysnap.training.rgbd.ground_scenes import ground_frame

FIRST_SEED = 2000
"""Other scenes than the depth segmenter was fitted on, so that its answer is not overrated."""
OBJECTS_PER_FRAME, CLICKS, GOOD_ENOUGH = 2, 3, 0.93
BATCH, LEARNING_RATE = 16, 3e-3
CPU = torch.device("cpu")


class Sample(NamedTuple):
    """One pass of the mask network, in half precision. `counted` is 0 where the truth is not to be learnt."""

    cues: Tensor
    logits: Tensor
    truth: Tensor
    counted: Tensor


class Recorder(LearnedFusion):
    """Prompts objects as an annotator would, and notes what each pass should have said."""

    def __init__(self, weights: Path | None, network: FusionNetwork | None, random: Generator) -> None:
        super().__init__(network)
        self.provider = PolygonRnnProvider(load_networks(weights).for_serving(best_device()), self)
        self.random, self.names, self.samples = random, tuple[str, ...](), list[Sample]()
        self._truth, self._has_holes_left_out = np.zeros((1, 1), np.bool_), False

    def fused(self, frame: Frame, prediction: MaskPrediction, options: Options) -> Logits:
        if cues := self.cues(frame, prediction, options):
            crop, self.names = prediction.crop, tuple(cues)
            truth = crop.cut(self._truth.astype(np.float32), GRID).clip(0, 1)
            read = cv2.resize(cues["known"], (GRID, GRID)) > 0.5
            arrays = list(cues.values()), prediction.logits, truth, read | (not self._has_holes_left_out)
            if truth.any():
                self.samples.append(Sample(*(torch.from_numpy(np.array(each, np.float16)) for each in arrays)))
        return super().fused(frame, prediction, options)

    def record(self, labelled: LabelledFrame, is_real: bool) -> None:
        self._has_holes_left_out = is_real  # Some sets leave depth holes out of their masks.
        for index in self.random.permutation(len(labelled.masks))[:OBJECTS_PER_FRAME]:
            self._truth = labelled.masks[index]
            (self._box if self.random.random() < 0.35 else self._clicks)(labelled.frame, self._truth)

    def _box(self, frame: Frame, truth: Flags) -> None:
        """Then a drag, and a click on the region with a limb missing or a leak, which is often near its rim."""
        corners, no_pins = annotator.draw_box(truth, annotator.CAREFUL, self.random), np.empty((0, 2))
        self.provider.mask(frame, Prompt(Box(*corners[0], *corners[2] - corners[0])))
        spoiled = annotator.spoiled(truth, self.random)
        if not spoiled.any() or (spoiled == truth).all():
            return
        ((x, y),), positive = annotator.click(truth, spoiled, self.random)
        self.provider.mask(frame, Prompt(clicks=(Click(x, y, positive),), previous=Mask(spoiled)))
        if (ring := annotator.ring_through(spoiled, no_pins, self.random)) is not None:
            dragged, pin = annotator.drag(truth, ring, no_pins, self.random)
            index = int(annotator.is_pinned(dragged, pin).argmax())
            origin = ring[index] if len(ring) == len(dragged) else (ring[index - 1] + ring[index % len(ring)]) / 2
            self.provider.repair(frame, Drag(dragged, index, (origin[0], origin[1])))

    def _clicks(self, frame: Frame, truth: Flags) -> None:
        clicks: list[Click] = []
        pixels = np.zeros_like(truth)
        while len(clicks) < CLICKS and iou(pixels, truth) < GOOD_ENOUGH:
            ((x, y),), positive = annotator.click(truth, pixels, self.random)
            clicks.append(Click(x, y, positive))
            mask = self.provider.mask(frame, Prompt(clicks=tuple(clicks)))
            pixels = mask.in_frame(*frame.size) if mask else np.zeros_like(truth)


def frames(
    real: Sequence[LabelledFrame], photos: Sequence[LabelledFrame], seeds: range
) -> Iterator[tuple[LabelledFrame, bool]]:
    """By turns from tables, ground and real frames, each with whether it is real."""
    textures = [photo.frame.rgb for photo in photos]
    for seed in seeds:
        random = np.random.default_rng(seed)
        if seed % 4 == 0 and real:
            yield _faded(real[int(random.integers(len(real)))], random), True
        else:
            yield table_frame(seed, textures) if seed % 4 == 1 else ground_frame(seed, photos), False


def _faded(real: LabelledFrame, random: Generator) -> LabelledFrame:
    """The mask network may have learnt these very photos, and would make too few mistakes on them as they are."""
    flip = np.s_[:: random.choice([1, -1]), :: random.choice([1, -1])]
    rgb = blur(real.frame.rgb[flip][..., random.permutation(3)], random.uniform(0.3, 3))
    rgb = rgb.mean((0, 1)) + (rgb - rgb.mean((0, 1))) * random.uniform(0.2, 1) ** 2 + random.normal(0, 2, rgb.shape)
    frame = Frame(rgb.clip(0, 255).astype(np.uint8), np.ascontiguousarray(np.asarray(real.frame.depth)[flip]))
    return LabelledFrame(frame, [np.ascontiguousarray(mask[flip]) for mask in real.masks])


def train(network: FusionNetwork, samples: Sequence[Sample], steps: int, random: Generator) -> None:
    optimiser = MuonAndAdam(network.train().requires_grad_(), lambda _: LEARNING_RATE)
    for step in range(steps):
        drawn = (_turned(samples[index], random) for index in random.integers(len(samples), size=BATCH))
        cues, logits, truth, counted = (torch.stack(each).float() for each in zip(*drawn, strict=True))
        with mixed_precision(CPU):
            fused = network(cues, logits)
        mask_loss(fused.where(counted > 0, -12), truth * counted).mean().backward()
        optimiser.step(step + 1, step / steps)
    network.eval().requires_grad_(False)


def _turned(sample: Sample, random: Generator) -> Sample:
    """No cue has a direction, so any flip or quarter turn of a sample is another."""
    turns, is_flipped = int(random.integers(4)), random.random() < 0.5
    return Sample(*((each.mT if is_flipped else each).rot90(turns, (-2, -1)) for each in sample))


def fit(
    real: Sequence[LabelledFrame], photos: Sequence[LabelledFrame], weights: Path | None, count: int, steps: int
) -> FusionNetwork:
    """On `count` frames. The second half are prompted with a first fusion at work, so that its mistakes are met too."""
    recorder = Recorder(weights, None, np.random.default_rng(0))
    for half, share in enumerate((0.25, 0.75)):
        for each in frames(real, photos, range(FIRST_SEED + half * count // 2, FIRST_SEED + (half + 1) * count // 2)):
            recorder.record(*each)
        network = recorder.network = recorder.network or FusionNetwork(recorder.names)
        train(network, recorder.samples, round(share * steps), recorder.random)
    return network
