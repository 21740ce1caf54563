"""Runs one stage for a budget of minutes: schedule, checkpoints, validation, and gradients shared under torchrun."""

import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, distributed, nn

from polysnap.training.examples import Example, ExamplePool
from polysnap.training.optimiser import Optimiser

WARM_UP_STEPS, DECAY_SHARE = 60, 0.8
CHECKPOINT_SECONDS, VALIDATION_SECONDS = 60, 480


class Stage(Protocol):
    name: str
    new_examples_per_step: float
    pool: ExamplePool

    @property
    def network(self) -> nn.Module: ...
    def learning_rate(self, parameter: str) -> float: ...
    def loss(self) -> Tensor: ...
    def validate(self, examples: Sequence[Example]) -> dict[str, float]: ...


def is_leader() -> bool:
    return not distributed.is_initialized() or distributed.get_rank() == 0


def _averaged(values: Tensor) -> Tensor:
    if distributed.is_initialized():
        distributed.all_reduce(values)
        values /= distributed.get_world_size()
    return values


def run_stage(
    stage: Stage, held_out: Sequence[Example], minutes: float, folder: Path, on_progress: Callable[[float, float], None]
) -> None:
    """Goes on from the stage's checkpoint in `folder`, if any. `on_progress` gets the share done and the loss."""
    optimiser = Optimiser(stage.network, stage.learning_rate)
    checkpoint, step, seconds = folder / f"{stage.name}.pt", 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        stage.network.load_state_dict(saved["network"])
        for part, state in zip(optimiser.parts, saved["optimisers"], strict=True):
            part.load_state_dict(state)
        step, seconds = saved["step"], saved["seconds"]

    losses: list[float] = []
    clock, owed = time.monotonic(), 0.0
    while seconds < 60 * minutes:
        owed += stage.new_examples_per_step
        while owed > 0:
            stage.pool.add_one()
            owed -= 1
        stage.network.train()
        loss = stage.loss()
        loss.backward()
        _averaged(optimiser.gradients)
        # All processes go by one clock, so that they keep the same schedule and stop at the same step.
        clock, last_step = time.monotonic(), clock
        before, seconds = seconds, seconds + _averaged(loss.new_tensor(clock - last_step)).item()
        step, done = step + 1, min(1, seconds / (60 * minutes))
        optimiser.step(min(1, step / WARM_UP_STEPS) * min(1, (1 - done) / DECAY_SHARE))
        stage.network.eval()
        losses.append(loss.item())
        on_progress(done, losses[-1])

        if is_leader() and (done == 1 or before // CHECKPOINT_SECONDS < seconds // CHECKPOINT_SECONDS):
            state = {
                "network": stage.network.state_dict(),
                "optimisers": [part.state_dict() for part in optimiser.parts],
            }
            torch.save({**state, "step": step, "seconds": seconds}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
        if is_leader() and (done == 1 or before // VALIDATION_SECONDS < seconds // VALIDATION_SECONDS):
            figures = {"minutes": seconds / 60, "loss": math.fsum(losses) / len(losses), **stage.validate(held_out)}
            with (folder / "curves.jsonl").open("a") as curves:
                rounded = {name: round(value, 4) for name, value in figures.items()}
                print(json.dumps({"stage": stage.name, "step": step, **rounded}), file=curves)
            losses.clear()
