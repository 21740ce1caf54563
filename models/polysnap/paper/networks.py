"""The two networks: one finds the first vertex, and a two-layer ConvLSTM finds each next one."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from polysnap.nn.layers import channels_first
from polysnap.paper.grid import CELLS, END
from polysnap.paper.readout import Readout
from polysnap.paper.vgg import FEATURES, Levels, Skips, Vgg

RECIPE = "paper"
CHANNELS = 16
NO_VERTEX = -1

State = tuple[Tensor, ...]
"""The hidden and cell states of the first layer, then of the second."""


class ObjectFeatures(NamedTuple):
    """What is computed once for a crop. `boundary` and `vertices` are logits of shape (batch, CELLS * CELLS)."""

    gates: Tensor
    boundary: Tensor
    vertices: Tensor


class FirstVertex(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.skips = Skips()
        self.boundary = nn.Conv2d(FEATURES, 1, 3, padding=1)
        self.vertices = nn.Conv2d(FEATURES + 1, 1, 3, padding=1)
        for head, log_odds in ((self.boundary, -2.0), (self.vertices, -3.5)):  # Few cells are either.
            assert head.bias is not None
            nn.init.constant_(head.bias, log_odds)

    def forward(self, levels: Levels) -> tuple[Tensor, Tensor]:
        features = self.skips(levels)
        boundary = self.boundary(features)
        vertices = self.vertices(torch.cat([features, boundary.sigmoid()], dim=1))
        return boundary.flatten(1).float(), vertices.flatten(1).float()


class Recurrent(nn.Module):
    """The first layer's convolution is split by input, so that the image's part is computed once for all steps."""

    def __init__(self) -> None:
        super().__init__()
        self.skips = Skips()
        self.from_image = nn.Conv2d(FEATURES, 4 * CHANNELS, 3, padding=1)
        self.layer1 = nn.Conv2d(3 + CHANNELS, 4 * CHANNELS, 3, padding=1, bias=False)
        self.layer2 = nn.Conv2d(2 * CHANNELS, 4 * CHANNELS, 3, padding=1)
        self.readout = Readout(CHANNELS)
        # Each input starts strong enough to move the gates. A vertex is one cell, against the image's 1,152 values.
        nn.init.kaiming_normal_(self.from_image.weight, nonlinearity="linear")
        nn.init.normal_(self.layer1.weight[:, :3])
        nn.init.normal_(self.layer2.weight[:, :CHANNELS], std=0.2)

    @staticmethod
    def start(gates: Tensor) -> State:
        return (torch.zeros_like(gates[:, :CHANNELS], memory_format=torch.channels_last),) * 4

    def step(self, gates: Tensor, fed: Tensor, state: State) -> tuple[Tensor, State]:
        """Logits (batch, END + 1) for what comes next. `fed` is (batch, 3): see `fed_after`."""
        hidden1, cell1, hidden2, cell2 = state
        one_hot = fed[:, None] == torch.arange(END, device=fed.device)[:, None]
        vertices = channels_first(one_hot.to(hidden1.dtype).unflatten(1, (CELLS, CELLS)))
        hidden1, cell1 = _gated(gates + self.layer1(torch.cat([vertices, hidden1], dim=1)), cell1)
        hidden2, cell2 = _gated(self.layer2(torch.cat([hidden1, hidden2], dim=1)), cell2)
        return self.readout(hidden2, fed[:, 0], fed[:, 2]), (hidden1, cell1, hidden2, cell2)


def fed_after(cells: list[int]) -> tuple[int, int, int]:
    """The first vertex, the last but one and the last."""
    return cells[0], cells[-2] if len(cells) > 1 else NO_VERTEX, cells[-1]


def _gated(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    admit, keep, show, news = (gate.contiguous(memory_format=torch.channels_last) for gate in gates.chunk(4, dim=1))
    cell = keep.sigmoid() * cell + admit.sigmoid() * news.tanh()
    return show.sigmoid() * cell.tanh(), cell


class PaperNetworks(nn.Module):
    """With `frozen`, both networks look through one VGG, which does not learn."""

    def __init__(self, device: torch.device, frozen: bool = False) -> None:
        super().__init__()
        self.vgg, self.recurrent = Vgg().requires_grad_(not frozen), Recurrent()
        self.first_vgg, self.first_vertex = self.vgg if frozen else Vgg(), FirstVertex()
        self.device = device
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, crops: NDArray[np.uint8]) -> ObjectFeatures:
        """`crops` is (batch, SIDE, SIDE, 3)."""
        levels = self.vgg(crops)
        return self.features(levels, levels if self.first_vgg is self.vgg else self.first_vgg(crops))

    def features(self, levels: Levels, first_levels: Levels) -> ObjectFeatures:
        return ObjectFeatures(self.recurrent.from_image(self.recurrent.skips(levels)), *self.first_vertex(first_levels))
