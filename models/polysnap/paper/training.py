"""From outlined objects to the paper's model in a weights file."""

from collections.abc import Sequence
from pathlib import Path

from polysnap.datasets import Instance
from polysnap.errors import PolysnapError
from polysnap.nn.pretrained import under
from polysnap.nn.weights_file import write_tensors
from polysnap.paper.examples import components
from polysnap.paper.networks import RECIPE, PaperNetworks
from polysnap.paper.stage import PaperStage, QuickStage
from polysnap.paper.vgg import VGG
from polysnap.training.loop import run_stage
from polysnap.training.processes import is_leader, joined_run
from polysnap.training.sampling import MIN_AREA, taught_and_held_out

VALIDATION_COUNT = 40


def train(instances: Sequence[Instance], folder: Path, minutes: float, seed: int = 0, quick: bool = False) -> Path:
    """Writes checkpoints, `curves.jsonl` and the weights, whose path it returns. It resumes from `folder`.

    `quick` departs from the paper to suit a short run on a CPU: VGG is frozen, and the learning rates are higher.
    """
    taught, held_out = map(components, taught_and_held_out(instances))
    if not taught:
        raise PolysnapError(f"No object in the data has a connected part of {MIN_AREA} pixels or more to train on.")
    held_out = held_out[:: 1 + len(held_out) // VALIDATION_COUNT]
    weights = folder / "weights.safetensors"
    with joined_run(folder, seed) as (device, random):
        networks = PaperNetworks(device, frozen=quick)
        published = under("features.", VGG.load())
        for vgg in (networks.vgg, networks.first_vgg):
            vgg.features.load_state_dict(published)
        run_stage((QuickStage if quick else PaperStage)(networks, taught, held_out, random), minutes, folder)
        if is_leader():
            write_tensors(networks, weights, RECIPE)
    return weights
