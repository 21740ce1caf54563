"""Runs one stage for a budget of minutes: schedule, checkpoints, validation, and gradients shared under torchrun."""

import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, distributed, nn

from polysnap.training.examples import Example, ExamplePool

WARM_UP_STEPS = 60
SMALL_POOL = 400
"""A pool below this grows at every step, or its first examples would be learned by heart."""
CHECKPOINT_SECONDS, VALIDATION_SECONDS = 60, 600


class Stage(Protocol):
    name: str
    steps_per_new_example: int
    pool: ExamplePool

    @property
    def network(self) -> nn.Module: ...
    def parameter_groups(self) -> list[dict[str, Any]]: ...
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
    groups = stage.parameter_groups()
    peak_rates = [group["lr"] for group in groups]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    checkpoint, step, seconds = folder / f"{stage.name}.pt", 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        stage.network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        step, seconds = saved["step"], saved["seconds"]

    # Gradients are views of one buffer, so that sharing them is one call. Its last entry keeps the clocks in step.
    parameters = list(stage.network.parameters())
    shared = parameters[0].new_zeros(sum(map(torch.numel, parameters)) + 1)
    gradients, offset = shared[:-1], 0
    for parameter in parameters:
        parameter.grad = shared.as_strided(parameter.shape, parameter.stride(), offset)
        offset += parameter.numel()

    losses: list[float] = []
    clock = time.monotonic()
    while seconds < 60 * minutes:
        if step % stage.steps_per_new_example == 0 or len(stage.pool.examples) < SMALL_POOL:
            stage.pool.add_one()
        shared.zero_()
        loss = stage.loss()
        loss.backward()  # type: ignore[no-untyped-call]
        clock, last_step = time.monotonic(), clock
        shared[-1] = clock - last_step
        before, seconds = seconds, seconds + _averaged(shared)[-1].item()
        gradients /= gradients.norm().clamp(min=1)
        step, done = step + 1, min(1, seconds / (60 * minutes))
        for group, rate in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = rate * min(1, step / WARM_UP_STEPS) * min(1, (1 - done) / 0.7)
        optimiser.step()
        losses.append(loss.item())
        on_progress(done, losses[-1])

        if is_leader() and (done == 1 or before // CHECKPOINT_SECONDS < seconds // CHECKPOINT_SECONDS):
            state = {"network": stage.network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save({**state, "step": step, "seconds": seconds}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
        if is_leader() and (done == 1 or before // VALIDATION_SECONDS < seconds // VALIDATION_SECONDS):
            figures = {"minutes": seconds / 60, "loss": math.fsum(losses) / len(losses), **stage.validate(held_out)}
            with (folder / "curves.jsonl").open("a") as curves:
                rounded = {name: round(value, 4) for name, value in figures.items()}
                print(json.dumps({"stage": stage.name, "step": step, **rounded}), file=curves)
            losses.clear()
