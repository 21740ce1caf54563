"""A small U-Net from the fusion's cues to a correction of the colour mask. It suits any weights of the mask network."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.nn.layers import Residual, doubled, normed, zero_conv
from polysnap.nn.weights_file import read_header, read_into, write_tensors

SHIPPED = Path(__file__).parent.parent / "weights" / "depth_fusion.safetensors"
RECIPE = "depth-fusion"
FINE, MIDDLE, COARSE = 16, 32, 48


class FusionNetwork(nn.Module):
    def __init__(self, cues: Sequence[str]) -> None:
        """`cues` names its input channels, and is stored with the weights."""
        super().__init__()
        self.cues = tuple(cues)
        self.fine = nn.Conv2d(len(cues), FINE, 3, padding=1)
        self.middle = nn.Sequential(nn.GELU(), nn.Conv2d(FINE, MIDDLE, 2, 2), Residual(MIDDLE))
        self.coarse = nn.Sequential(nn.GELU(), nn.Conv2d(MIDDLE, COARSE, 2, 2), Residual(COARSE), Residual(COARSE, 2))
        self.overall = nn.Sequential(nn.Conv2d(3 * COARSE, COARSE, 1), nn.GELU(), nn.Conv2d(COARSE, COARSE, 1))
        self.coarse_again = nn.Sequential(Residual(COARSE, 4), Residual(COARSE), nn.Conv2d(COARSE, MIDDLE, 1))
        self.middle_again = nn.Sequential(Residual(MIDDLE), nn.Conv2d(MIDDLE, FINE, 1))
        self.head = nn.Sequential(nn.GELU(), nn.Conv2d(FINE, FINE, 3, padding=1), nn.GELU(), zero_conv(FINE, 2))

    def forward(self, cues: Tensor, logits: Tensor) -> Tensor:
        """From (batch, cues, CELLS, CELLS) and the colour logits, at twice that size, to the fused logits."""
        fine = self.fine(cues.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        # How colour's object and depth's look as wholes tells which of them to believe.
        wholes = [F.avg_pool2d(self._cue(cues, name) + 1, 4) + 1e-3 for name in ("belief", "wanted")]
        features = normed(coarse)
        means = [(features * each).mean((2, 3), True) / each.mean((2, 3), True) for each in wholes]
        coarse = self.coarse_again(coarse + self.overall(torch.cat([*means, features.mean((2, 3), True)], dim=1)))
        middle = self.middle_again(middle + doubled(coarse))
        doubt, shift = doubled(self.head(fine + doubled(middle)).float()).unbind(1)
        # With no readings nearby, or at a click or a pin, colour decides alone.
        marks = torch.cat([self._cue(cues, name) for name in ("positives", "negatives", "pins")], dim=1).amax(1, True)
        trust = (4 * F.avg_pool2d(self._cue(cues, "known"), 7, 1, 3)).clamp(max=1) * (1 - marks).clamp(min=0)
        return logits + doubled(trust)[:, 0] * (4 * shift - doubt.tanh() * logits)

    def _cue(self, cues: Tensor, name: str) -> Tensor:
        return cues[:, self.cues.index(name), None]

    def save(self, path: Path) -> None:
        write_tensors(self, path, RECIPE, {"cues": json.dumps(self.cues)})

    @staticmethod
    def load(path: Path = SHIPPED) -> "FusionNetwork":
        network = FusionNetwork(json.loads(read_header(path).metadata["cues"]))
        read_into(network, path)
        return network.eval().requires_grad_(False)
