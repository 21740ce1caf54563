"""Muon (Jordan et al., 2024). Torch's own always computes in bfloat16, which is slow where that is emulated."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from polysnap.nn.runtime import fast_dtype

MOMENTUM, ITERATIONS, QUINTIC = 0.95, 5, (3.4445, -4.7750, 2.0315)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Roughly, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = (matrix / matrix.norm().clamp(min=1e-7)).to(fast_dtype(matrix.device))
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    """Its steps are about as large as AdamW's at the same learning rate."""

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                momentum = self.state[parameter].setdefault("momentum_buffer", torch.zeros_like(parameter.grad))
                direction = parameter.grad.lerp(momentum.lerp_(parameter.grad, 1 - MOMENTUM), MOMENTUM)
                length = group["lr"] * 0.2 * math.sqrt(max(parameter.shape))
                weights = parameter.detach().mul_(1 - group["lr"] * group["weight_decay"])
                weights.sub_(_orthogonalised(direction), alpha=length)
