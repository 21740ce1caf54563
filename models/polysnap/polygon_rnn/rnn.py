"""Polygon-RNN's networks: skip features, the boundary and first-vertex heads, and the two-layer ConvLSTM."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.nn.layers import conv_relu
from polysnap.segmenter.image_encoder import Features

CELLS = 28
"""Across the output grid, which spans the object's box and some context."""
END = CELLS * CELLS
"""The end token's place after the cells."""
CHANNELS = 16
STEP_MAPS = 8
"""What changes from step to step: see `Walk.maps`."""


class ObjectFeatures(NamedTuple):
    """What is computed once for an object. `boundary` and `vertices` are logits of shape (batch, CELLS * CELLS)."""

    gates: Tensor
    boundary: Tensor
    vertices: Tensor


State = tuple[Tensor, Tensor, Tensor, Tensor]
"""The hidden and cell states of the first layer, then of the second."""


def _lstm(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    input_gate, forget_gate, output_gate, _ = gates.sigmoid().chunk(4, dim=1)
    cell = forget_gate * cell + input_gate * gates[:, -CHANNELS:].tanh()
    return output_gate * cell.tanh(), cell


class PolygonRnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.skips = nn.ModuleList(nn.Conv2d(channels, 8, 1) for channels in (32, 64, 256))
        self.fuse = nn.Sequential(conv_relu(3 * 8 + 2 * 16, 32), conv_relu(32, 32), conv_relu(32, 32, dilation=2))
        self.boundary_head = nn.Conv2d(32, 1, 3, padding=1)
        self.vertex_head = nn.Conv2d(32 + 1, 1, 3, padding=1)
        self.image_gates = nn.Conv2d(32, 4 * CHANNELS, 3, padding=1)
        self.layer1 = nn.Conv2d(STEP_MAPS + CHANNELS, 4 * CHANNELS, 3, padding=1, bias=False)
        self.layer2 = nn.Conv2d(2 * CHANNELS, 4 * CHANNELS, 3, padding=1)
        self.output = nn.Conv2d(CHANNELS, 2, 1)

    def object_features(self, features: Features, logits: Tensor, windows: Tensor) -> ObjectFeatures:
        """`logits` is the mask's (batch, GRID, GRID). `windows` (batch, 2, 3) maps the grid into the crop."""

        def on_grid(maps: Tensor, oversampling: int = 1) -> Tensor:
            side = CELLS * oversampling
            places = F.affine_grid(windows, [len(windows), 1, side, side], align_corners=False)
            return F.grid_sample(maps.float(), places, align_corners=False)

        skips = [on_grid(skip(level)).relu() for skip, level in zip(self.skips, features[:3], strict=True)]
        fine_logits = on_grid(logits[:, None] + 8, 4) - 8  # Beyond the crop is background.
        mask = F.pixel_unshuffle(torch.cat([(4 * fine_logits).tanh(), (-fine_logits.abs()).exp()], dim=1), 4)
        fused = self.fuse(torch.cat([*skips, mask], dim=1).contiguous(memory_format=torch.channels_last))
        boundary = self.boundary_head(fused)
        vertices = self.vertex_head(torch.cat([fused, boundary.sigmoid()], dim=1))
        return ObjectFeatures(self.image_gates(fused), boundary.flatten(1).float(), vertices.flatten(1).float())

    @staticmethod
    def start(image_gates: Tensor) -> State:
        zeros = torch.zeros_like(image_gates[:, :CHANNELS], memory_format=torch.channels_last)
        return zeros, zeros, zeros, zeros

    def step(self, image_gates: Tensor, maps: Tensor, state: State) -> tuple[Tensor, State]:
        """Logits (batch, END + 1) for the next vertex's cell and the end token."""
        hidden1, cell1, hidden2, cell2 = state
        hidden1, cell1 = _lstm(image_gates + self.layer1(torch.cat([maps.to(hidden1.dtype), hidden1], dim=1)), cell1)
        hidden2, cell2 = _lstm(self.layer2(torch.cat([hidden1, hidden2], dim=1)), cell2)
        # The hidden state lies between -1 and 1, too narrow for a confident softmax over 785 choices.
        cells, ending = (8 * self.output(hidden2).float()).flatten(2).unbind(1)
        return torch.cat([cells, ending.amax(1, keepdim=True)], dim=1), (hidden1, cell1, hidden2, cell2)
