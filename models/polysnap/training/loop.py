"""Runs one stage for a budget of minutes: checkpoints, validation, and gradients shared under torchrun."""

import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Protocol

import torch
from rich.progress import Progress
from torch import Tensor, nn

from polysnap.errors import PolysnapError
from polysnap.io.atomic import replacing
from polysnap.training.processes import averaged, is_leader

CHECKPOINT_SECONDS, VALIDATION_SECONDS = 60, 480


class Optimiser(Protocol):
    gradients: Tensor
    """All of the network's, as `flat_gradients` makes them."""

    @property
    def parts(self) -> Sequence[torch.optim.Optimizer]: ...

    def step(self, count: int, done: float) -> None:
        """Takes step number `count`, with the share `done` of the time spent, and clears the gradients."""


class Stage(Protocol):
    name: str

    @property
    def network(self) -> nn.Module: ...
    def optimiser(self) -> Optimiser: ...
    def loss(self) -> Tensor: ...
    def validate(self) -> dict[str, float]: ...


def run_stage(stage: Stage, minutes: float, folder: Path) -> None:
    """Goes on from the stage's checkpoint in `folder`, if any, and adds to `curves.jsonl` there."""
    optimiser = stage.optimiser()
    checkpoint, step, seconds = folder / f"{stage.name}.pt", 0, 0.0
    if checkpoint.exists():
        step, seconds = _resume(stage, optimiser, checkpoint)
    losses: list[float] = []

    def after_step(step: int, now: float, loss: float) -> None:
        nonlocal seconds
        before, seconds, is_last = seconds, now, now >= 60 * minutes
        losses.append(loss)
        progress.update(task, completed=now, description=f"{stage.name} (loss {loss:.3f})")
        if is_leader() and (is_last or before // CHECKPOINT_SECONDS < now // CHECKPOINT_SECONDS):
            states = {"network": stage.network.state_dict(), "optimisers": [p.state_dict() for p in optimiser.parts]}
            with replacing(checkpoint) as partial, partial.open("wb") as file:
                torch.save({**states, "step": step, "seconds": now}, file)
        if is_leader() and (is_last or before // VALIDATION_SECONDS < now // VALIDATION_SECONDS):
            figures = {"minutes": now / 60, "loss": math.fsum(losses) / len(losses), **stage.validate()}
            with (folder / "curves.jsonl").open("a") as curves:
                rounded = {name: round(value, 4) for name, value in figures.items()}
                print(json.dumps({"stage": stage.name, "step": step, **rounded}), file=curves)
            losses.clear()

    with Progress(disable=not is_leader()) as progress:
        task = progress.add_task(stage.name, total=60 * minutes, completed=int(seconds))
        take_steps(stage, optimiser, 60 * minutes, after_step, step, seconds)


def _resume(stage: Stage, optimiser: Optimiser, checkpoint: Path) -> tuple[int, float]:
    """The steps taken and the seconds spent so far."""
    try:
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        stage.network.load_state_dict(saved["network"])
        for part, state in zip(optimiser.parts, saved["optimisers"], strict=True):
            part.load_state_dict(state)
        return saved["step"], saved["seconds"]
    except (OSError, EOFError, LookupError, RuntimeError, ValueError, UnpicklingError) as error:
        advice = "Delete it, or choose another --out, to start afresh."
        raise PolysnapError(f"The checkpoint {checkpoint} is damaged or from another release. {advice}") from error


def take_steps(
    stage: Stage,
    optimiser: Optimiser,
    budget_seconds: float,
    after_step: Callable[[int, float, float], None] = lambda *_: None,
    step: int = 0,
    seconds: float = 0,
) -> None:
    """`after_step` gets the count of steps, the seconds spent and the loss."""
    clock = time.monotonic()
    while seconds < budget_seconds:
        stage.network.train()
        loss = stage.loss()
        loss.backward()
        averaged(optimiser.gradients)
        # All processes go by one clock, so that they keep the same schedule and stop at the same step.
        clock, last_step = time.monotonic(), clock
        step, seconds = step + 1, seconds + averaged(optimiser.gradients.new_tensor(clock - last_step)).item()
        optimiser.step(step, min(1, seconds / budget_seconds))
        stage.network.eval()
        after_step(step, seconds, loss.item())
