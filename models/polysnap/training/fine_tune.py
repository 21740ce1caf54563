"""Teaches trained weights one team's objects, in minutes."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polysnap.datasets import Instance
from polysnap.errors import PolysnapError
from polysnap.nn import runtime
from polysnap.polygon_rnn.networks import load_networks
from polysnap.training.examples import MIN_TRUTH_PIXELS, DataMix, ExamplePool
from polysnap.training.loop import take_steps
from polysnap.training.stage import JointStage

HELD_OUT_SHARE, MOST_HELD_OUT, FEWEST_OBJECTS = 0.2, 60, 5
LEAST_GAIN = 0.002
"""In IoU. Less is chance, or not worth a new version."""
PACE = 0.5
MIX = DataMix(synthetic=0, unions=0, cut_short=0, drawn_edges=1, rounds_per_crop=3)
"""So few objects are soon learnt by heart. At twelve rounds a crop, little more than half as many drags are saved."""


@dataclass(frozen=True)
class Comparison:
    """`before` and `after` are the mean IoU from a box on the held-out objects. The others count objects."""

    before: float
    after: float
    taught: int
    held_out: int

    @property
    def is_better(self) -> bool:
        return self.after >= self.before + LEAST_GAIN


def fine_tune(instances: Sequence[Instance], base: Path | None, out: Path, minutes: float, seed: int = 0) -> Comparison:
    """Writes the new weights to `out`, better or not."""
    taught, held_out = split_by_image([each for each in instances if each.area >= MIN_TRUTH_PIXELS])
    device, random = runtime.best_device(), np.random.default_rng(seed)
    networks = load_networks(base).placed(device)
    pool = ExamplePool(taught, networks.mask_network.size.side, MIX, random)
    examples = [pool.plain_example(each) for each in held_out[:: 1 + (len(held_out) - 1) // MOST_HELD_OUT]]
    stage = JointStage(networks, pool, examples, PACE)
    before = stage.box_iou()
    take_steps(stage, stage.optimiser(), 60 * minutes)
    networks.save(out)
    return Comparison(before, stage.box_iou(), len(taught), len(examples))


def split_by_image(instances: Sequence[Instance]) -> tuple[list[Instance], list[Instance]]:
    """The taught and the held out. It goes by name, so that no later run is judged on what an earlier one learnt."""
    draws = {each.image: zlib.crc32(each.image.name.encode()) / 2**32 for each in instances}
    if len(instances) < FEWEST_OBJECTS or len(set(draws.values())) < 2:
        found = f"There are {len(instances)} on {len(draws)}"
        raise PolysnapError(f"Training needs {FEWEST_OBJECTS} objects or more, on two images or more. {found}.")
    if max(draws.values()) <= HELD_OUT_SHARE:  # One that was taught now would be held out once there are more.
        raise PolysnapError(f"All {len(draws)} images are among those held out to judge by. Label a few more.")
    # Until an image is drawn, the nearest stands in. As images are added, that is never one that was taught.
    last = max(HELD_OUT_SHARE, min(draws.values()))
    return [i for i in instances if draws[i.image] > last], [i for i in instances if draws[i.image] <= last]
