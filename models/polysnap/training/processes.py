"""Training alone, or as one of torchrun's processes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, distributed

from polysnap.errors import PolysnapError
from polysnap.nn import runtime
from polysnap.nn.process import tune_process


@contextmanager
def joined_run(folder: Path, seed: int) -> Iterator[tuple[torch.device, Generator]]:
    """This process's device, and its own stream of random numbers. Torch gets the same seed in every process."""
    tune_process()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "curves.jsonl").touch()  # Now, and not after the first minute of training.
    except OSError as error:
        raise PolysnapError(f"{folder} cannot be written to: {error.strerror}.") from None
    device, rank = runtime.best_device(), 0
    if distributed.is_torchelastic_launched():
        cv2.setNumThreads(1)
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        rank = distributed.get_rank()
    torch.manual_seed(seed)
    # A resumed run must not meet the same examples in the same order again.
    resumed = [time.time_ns()] if any(folder.glob("*.pt")) else []
    yield device, np.random.default_rng([seed, rank, *resumed])
    if distributed.is_initialized():
        distributed.destroy_process_group()


def is_leader() -> bool:
    return not distributed.is_initialized() or distributed.get_rank() == 0


def averaged(values: Tensor) -> Tensor:
    """Over all processes, in place."""
    if distributed.is_initialized():
        distributed.all_reduce(values)
        values /= distributed.get_world_size()
    return values
