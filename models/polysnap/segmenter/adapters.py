"""Low-rank changes (LoRA) to the linear layers of SAM's encoder. Merged at load, they cost no time."""

import hashlib

import torch
from torch import Tensor, nn

from polysnap.segmenter.hiera import empty_blocks

RANK = 16


class _LowRank(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(RANK, layer.in_features) * layer.in_features**-0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, RANK))


class Adapters(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        linears = {name: layer for name, layer in empty_blocks().named_modules() if isinstance(layer, nn.Linear)}
        self.names = [f"blocks.{name}.weight" for name in linears]
        self.layers = nn.ModuleList(map(_LowRank, linears.values()))

    def merged(self, hiera: nn.Module) -> dict[str, Tensor]:
        """The encoder's weights as they are with these changes, by name."""
        weights, factors = map(hiera.get_parameter, self.names), self.parameters()
        return {
            name: (weight + (up @ down).to(weight.device)).to(weight.dtype)
            for name, weight, down, up in zip(self.names, weights, factors, factors, strict=True)
        }

    def digest(self) -> bytes:
        """The same for all adapters that make the same encoder."""
        factors = [each.detach().cpu().numpy() for each in self.parameters()]
        is_idle = not any(up.any() for up in factors[1::2])
        return b"" if is_idle else hashlib.sha256(b"".join(each.tobytes() for each in factors)).digest()
