"""From COCO files to a weights file."""

import copy
import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from rich.progress import Progress, TaskID
from torch import distributed

from polysnap.errors import PolysnapError
from polysnap.polygon_rnn import runtime
from polysnap.polygon_rnn.encoder import Encoder
from polysnap.polygon_rnn.evidence import MaskDecoder
from polysnap.polygon_rnn.pretrained import SAM
from polysnap.polygon_rnn.weights import Networks, save_weights
from polysnap.training.datasets import read_coco
from polysnap.training.evidence_stage import EvidenceStage
from polysnap.training.examples import ExamplePool
from polysnap.training.loop import Stage, is_leader, run_stage
from polysnap.training.rnn_stage import RnnStage

VALIDATION_AREA, VALIDATION_COUNT = 400, 120


def train(sources: Sequence[Path], folder: Path, evidence_minutes: float, rnn_minutes: float, seed: int = 0) -> Path:
    """Writes checkpoints, `curves.jsonl` and the weights, whose path it returns. It resumes from `folder`."""
    instances = [instance for source in sources for instance in read_coco(source)]
    taught = [instance for instance in instances if not instance.is_held_out]
    if not taught:
        raise PolysnapError("The data has no outlined objects to train on.")
    folder.mkdir(parents=True, exist_ok=True)

    device, rank = _join_processes()
    torch.manual_seed(seed)
    teacher = MaskDecoder.from_sam(SAM.load()).to(device)
    networks = Networks(copy.deepcopy(teacher)).placed(device)
    # A resumed run must not meet the same examples in the same order again.
    resumed = [time.time_ns()] if any(folder.glob("*.pt")) else []
    random = np.random.default_rng([seed, rank, *resumed])
    pool = ExamplePool(taught, Encoder(device), teacher, random)
    eligible = [each for each in instances if each.is_held_out and each.area >= VALIDATION_AREA and is_leader()]
    held_out = [pool.plain_example(each) for each in eligible[:: 1 + len(eligible) // VALIDATION_COUNT]]

    stages: list[tuple[Stage, float]] = [
        (EvidenceStage(networks.evidence, pool), evidence_minutes),
        (RnnStage(networks, pool), rnn_minutes),
    ]
    with Progress(disable=not is_leader()) as progress:

        def show(task: TaskID, name: str, done: float, loss: float) -> None:
            progress.update(task, completed=done, description=f"{name} (loss {loss:.3f})")

        for stage, minutes in stages:
            task = progress.add_task(stage.name, total=1)
            run_stage(stage, held_out, minutes, folder, partial(show, task, stage.name))
    weights = folder / "weights.safetensors"
    if is_leader():
        save_weights(networks, weights)
    if distributed.is_initialized():
        distributed.destroy_process_group()
    return weights


def _join_processes() -> tuple[torch.device, int]:
    """This process's device and rank, alone or under torchrun."""
    runtime.reuse_freed_memory()
    device = runtime.best_device()
    if not distributed.is_torchelastic_launched():
        return device, 0
    cv2.setNumThreads(1)
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device, distributed.get_rank()
