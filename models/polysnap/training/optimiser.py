"""Muon for new convolutions, which it teaches in far fewer steps, and AdamW for the rest."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from polysnap.training.muon import Muon

WARM_UP_STEPS, DECAY_SHARE = 60, 0.8


def flat_gradients(network: nn.Module) -> Tensor:
    """Makes all gradients views of one tensor, so that clearing, sharing and clipping them are one call each."""
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    gradients, offset = parameters[0].new_zeros(sum(map(torch.numel, parameters))), 0
    for parameter in parameters:
        parameter.grad = gradients.as_strided(parameter.shape, parameter.stride(), offset)
        offset += parameter.numel()
    return gradients


class MuonAndAdam:
    def __init__(self, network: nn.Module, learning_rate: Callable[[str], float]) -> None:
        self.gradients = flat_gradients(network)
        groups: dict[tuple[bool, float], list[nn.Parameter]] = defaultdict(list)
        for name, parameter in network.named_parameters():
            if (gradient := parameter.grad) is None:
                continue
            owner = network.get_submodule(name.rpartition(".")[0])
            is_matrix = isinstance(owner, nn.Conv2d) and parameter.ndim > 1 and len(parameter) >= 8
            if is_matrix:  # Muon takes two dimensions only, so it gets another view of the same memory.
                shape = len(parameter), parameter[0].numel()
                parameter = nn.Parameter(parameter.detach().as_strided(shape, (shape[1], 1)))
                parameter.grad = gradient.as_strided(shape, (shape[1], 1))
            groups[is_matrix, learning_rate(name)].append(parameter)

        def grouped(matrices: bool) -> list[dict[str, Any]]:
            return [{"params": each, "peak": rate} for (kind, rate), each in groups.items() if kind == matrices]

        self.parts = [
            Muon(grouped(True), weight_decay=0.05),
            torch.optim.AdamW(grouped(False), betas=(0.9, 0.99), weight_decay=0.02, fused=True),
        ]

    def step(self, count: int, done: float) -> None:
        share_of_peak_rate = min(1, count / WARM_UP_STEPS) * min(1, (1 - done) / DECAY_SHARE)
        self.gradients /= self.gradients.norm().clamp(min=1)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = group["peak"] * share_of_peak_rate
            part.step()
        self.gradients.zero_()
