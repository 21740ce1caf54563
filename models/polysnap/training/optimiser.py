"""Muon for new convolutions, which it teaches in far fewer steps, and AdamW for the rest."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import nn


class Optimiser:
    """All gradients are views of `gradients`, so that clearing, sharing and clipping them are one call each."""

    def __init__(self, network: nn.Module, learning_rate: Callable[[str], float]) -> None:
        parameters = dict(network.named_parameters())
        self.gradients = next(network.parameters()).new_zeros(sum(map(torch.numel, parameters.values())))
        groups: dict[tuple[bool, float], list[nn.Parameter]] = defaultdict(list)
        offset = 0
        for name, parameter in parameters.items():
            parameter.grad = self.gradients.as_strided(parameter.shape, parameter.stride(), offset)
            owner = network.get_submodule(name.rpartition(".")[0])
            is_matrix = isinstance(owner, nn.Conv2d) and parameter.ndim > 1 and len(parameter) >= 8
            if is_matrix:  # Muon takes two dimensions only, so it gets another view of the same memory.
                shape = len(parameter), parameter[0].numel()
                parameter = nn.Parameter(parameter.detach().as_strided(shape, (shape[1], 1)))
                parameter.grad = self.gradients.as_strided(shape, (shape[1], 1), offset)
            groups[is_matrix, learning_rate(name)].append(parameter)
            offset += parameter.numel()

        def grouped(matrices: bool) -> list[dict[str, Any]]:
            return [{"params": each, "peak": rate} for (kind, rate), each in groups.items() if kind == matrices]

        self.parts = [
            torch.optim.Muon(grouped(True), weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(grouped(False), betas=(0.9, 0.99), weight_decay=0.02, fused=True),
        ]

    def step(self, share_of_peak_rate: float) -> None:
        self.gradients /= self.gradients.norm().clamp(min=1)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = group["peak"] * share_of_peak_rate
            part.step()
        self.gradients.zero_()
