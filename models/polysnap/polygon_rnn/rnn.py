"""Polygon-RNN: walks along a ribbon in both directions, and says at each step where across it the edge runs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.nn.layers import channels_first, channels_last, doubled, zero_conv
from polysnap.polygon_rnn.ribbon import COLUMNS, CUES, OFFSETS

FINE, MIDDLE, COARSE, MEMORY = 16, 32, 48, 96


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """With a stride of 2 the kernel is even, so that cells stay centred on those that they stand for."""
    conv = nn.Conv2d(inputs, outputs, 2 + stride, stride, padding=1)
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    return nn.Sequential(conv, nn.ReLU(inplace=True))


class PolygonRnn(nn.Module):
    """Untrained, it keeps to the ribbon's middle, which is the mask's own outline."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_conv(CUES, FINE), _conv(FINE, FINE))
        self.middle = nn.Sequential(_conv(FINE, MIDDLE, 2), _conv(MIDDLE, MIDDLE))
        self.coarse = nn.Sequential(_conv(MIDDLE, COARSE, 2), _conv(COARSE, COARSE))
        self.into_steps = nn.Sequential(nn.Linear(COARSE * COLUMNS // 4, MEMORY), nn.LayerNorm(MEMORY))
        self.lstm = nn.LSTM(MEMORY, MEMORY, batch_first=True, bidirectional=True)
        self.from_steps = nn.Linear(2 * MEMORY, COARSE * COLUMNS // 4)
        self.to_middle = _conv(COARSE, MIDDLE)
        self.to_fine = nn.Sequential(_conv(MIDDLE, MIDDLE), nn.Conv2d(MIDDLE, FINE, 1))
        self.head = nn.Sequential(_conv(FINE, FINE), zero_conv(FINE, 1))
        self.prior = nn.Parameter(-torch.from_numpy(OFFSETS).abs().float() / 2)

    def forward(self, cues: Tensor) -> Tensor:
        """From (batch, rows, COLUMNS, CUES) to the logits of the edge's column, (batch, rows, COLUMNS)."""
        # Against the ribbon's own contrast, so that a faint edge looks like a strong one.
        colours = cues[..., :3] - cues[..., :3].mean((1, 2), keepdim=True)
        colours = colours / (colours.square().mean((1, 2, 3), keepdim=True).sqrt() + 0.1)
        fine = self.fine(channels_first(torch.cat([colours, cues[..., 3:]], -1)))
        middle = self.middle(fine)
        coarse = channels_last(self.coarse(middle))
        steps = self.into_steps(coarse.flatten(2)).float()
        with torch.autocast(cues.device.type, enabled=False):
            remembered, _ = self.lstm(steps)
        coarse = channels_first(coarse + self.from_steps(remembered).view_as(coarse))
        fine = fine + doubled(self.to_fine(middle + doubled(self.to_middle(coarse))))
        logits: Tensor = 4 * self.head(fine)[:, 0].float() + self.prior
        return logits


def quantile(logits: Tensor, share: float) -> Tensor:
    """The offset with this share of the edge's probability inside it. Each column's is spread evenly over it."""
    chances = logits.softmax(-1)
    return ((share - chances.cumsum(-1) + chances) / (chances + 1e-9)).clamp(0, 1).sum(-1) - COLUMNS / 2


def edge_loss(logits: Tensor, offsets: Tensor) -> Tensor:
    """`offsets` is NaN in rows that have no edge."""
    wanted = (1 - (logits.new_tensor(OFFSETS) - offsets.nan_to_num()[..., None]).abs()).relu()
    entropy = -(wanted * F.log_softmax(logits, -1)).sum(-1)
    # The ranked probability score, which unlike the entropy cares how far off a guess is.
    ranked = (logits.softmax(-1) - wanted).cumsum(-1).square().sum(-1)
    return ((entropy / 2 + ranked) * ~offsets.isnan()).mean()
