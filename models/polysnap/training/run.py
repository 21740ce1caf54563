"""From outlined objects to a weights file."""

from collections.abc import Sequence
from pathlib import Path

from polysnap.datasets import Instance
from polysnap.nn.pretrained import SAM
from polysnap.polygon_rnn.networks import Networks, load_networks
from polysnap.segmenter.image_encoder import InputSize
from polysnap.segmenter.mask_decoder import MaskDecoder
from polysnap.training.examples import DataMix, ExamplePool
from polysnap.training.loop import run_stage
from polysnap.training.processes import is_leader, joined_run
from polysnap.training.sampling import taught_and_held_out
from polysnap.training.stage import JointStage

PACE_FROM_WEIGHTS = 0.7


def train(
    instances: Sequence[Instance], folder: Path, minutes: float, seed: int = 0, start: Path | None = None
) -> Path:
    """Writes checkpoints, `curves.jsonl` and the weights, whose path it returns. It resumes from `folder`."""
    taught, held_out = taught_and_held_out(instances)
    weights = folder / "weights.safetensors"
    with joined_run(folder, seed) as (device, random):
        networks = load_networks(start) if start else Networks(MaskDecoder.from_sam(SAM.load()), InputSize())
        pool = ExamplePool(taught, networks.placed(device).mask_network.size.side, DataMix(), random)
        examples = [pool.plain_example(each) for each in held_out if is_leader()]
        stage = JointStage(networks, pool, examples, PACE_FROM_WEIGHTS if start else 1, adapts=device.type == "cuda")
        run_stage(stage, minutes, folder)
        if is_leader():
            networks.save(weights)
    return weights
