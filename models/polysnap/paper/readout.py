"""From the ConvLSTM's hidden state to a score for each cell and the end token. The paper does not give this layer.

Two 3 x 3 layers carry the last vertex only two cells, so a convolution alone cannot choose a longer side, and a fully
connected layer has ten million weights that learn each place apart. This one is linear too, but shares its weights:
a cell's score is its own, plus that of the move to it, which is read from the state round the last vertex.
"""

import numpy as np
import torch
from torch import Tensor, nn

from polysnap.paper.grid import CELLS, END, places

DIRECTIONS, LENGTHS = 16, 12
"""Moves are told apart by direction, and by length in half octaves."""
GAIN = 8
"""The hidden state lies between -1 and 1, too narrow for a confident softmax over 785 choices."""


class Readout(nn.Module):
    moves: Tensor
    """(from cell, to cell): the kind of move."""
    neighbours: Tensor
    """(cell, 9)"""

    def __init__(self, channels: int) -> None:
        super().__init__()
        cells = places(np.arange(END))
        dx, dy = np.moveaxis(cells - cells[:, None], -1, 0)
        direction = np.round(np.arctan2(dy, dx) / (2 * np.pi) * DIRECTIONS) % DIRECTIONS
        moves = np.round(2 * np.log2(1 + np.hypot(dx, dy))) * DIRECTIONS + direction
        neighbours = (cells[:, None] + np.argwhere(np.ones((3, 3))) - 1).clip(0, CELLS - 1) @ (1, CELLS)
        self.register_buffer("moves", torch.from_numpy(moves).long(), persistent=False)
        self.register_buffer("neighbours", torch.from_numpy(neighbours), persistent=False)

        self.cell = nn.Linear(channels, 2)
        self.move = nn.Linear(9 * channels, LENGTHS * DIRECTIONS + 1)
        nn.init.zeros_(self.move.weight)
        with torch.no_grad():  # At the start, short sides are likelier than long ones.
            self.move.bias[:-1] = -torch.arange(LENGTHS).repeat_interleave(DIRECTIONS) / GAIN
            self.move.bias[-1] = 0

    def forward(self, hidden: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """Logits (batch, END + 1), from a state (batch, channels, CELLS, CELLS) and two vertices' cells (batch,)."""
        states, rows = hidden.flatten(2).mT, torch.arange(len(hidden), device=hidden.device)
        as_vertex, as_end = self.cell(states).float().unbind(2)
        by_kind = self.move(states[rows[:, None], self.neighbours[last]].flatten(1)).float()
        moves = by_kind.gather(1, self.moves[last])
        # Ending is a move back to the first vertex.
        ending = (as_end + moves)[rows, first] + by_kind[:, -1]
        return GAIN * torch.cat([as_vertex + moves, ending[:, None]], dim=1)
