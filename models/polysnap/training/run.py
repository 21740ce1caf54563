"""From outlined objects to a weights file."""

import copy
from collections.abc import Sequence
from pathlib import Path

from polysnap.datasets import Instance
from polysnap.nn.pretrained import SAM
from polysnap.polygon_rnn.weights import Networks, load_weights, write_tensors
from polysnap.segmenter.image_encoder import ImageEncoder
from polysnap.segmenter.mask_network import MaskDecoder
from polysnap.training.examples import DataMix, ExamplePool
from polysnap.training.loop import run_stage
from polysnap.training.mask_stage import MaskStage
from polysnap.training.processes import is_leader, joined_run
from polysnap.training.rnn_stage import RnnStage
from polysnap.training.sampling import taught_and_held_out

RNN_SHARE = 0.06
"""Of the time. The evidence network gets the rest."""
PACE_FROM_WEIGHTS = 0.5


def train(
    instances: Sequence[Instance], folder: Path, minutes: float, seed: int = 0, start: Path | None = None
) -> Path:
    """Writes checkpoints, `curves.jsonl` and the weights, whose path it returns. It resumes from `folder`."""
    taught, held_out = taught_and_held_out(instances)
    weights = folder / "weights.safetensors"
    with joined_run(folder, seed) as (device, random):
        teacher = MaskDecoder.from_sam(SAM.load()).to(device)
        networks = (load_weights(start) if start else Networks(copy.deepcopy(teacher))).placed(device)
        pool = ExamplePool(taught, ImageEncoder(device), DataMix(teacher), random)
        examples = [pool.plain_example(each) for each in held_out if is_leader()]
        evidence = MaskStage(networks.evidence, pool, examples, PACE_FROM_WEIGHTS if start else 1)
        run_stage(evidence, (1 - RNN_SHARE) * minutes, folder)
        run_stage(RnnStage(networks, pool, examples), RNN_SHARE * minutes, folder)
        if is_leader():
            write_tensors(networks, weights)
    return weights
