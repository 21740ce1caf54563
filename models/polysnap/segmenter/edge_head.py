"""Doubles a mask's resolution, by the picture's own colours."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.nn.layers import doubled, zero_conv

WIDTH = 24


def _local_colour(colours: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean colour within about a twentieth of the crop."""
    sums = F.avg_pool2d(F.avg_pool2d(torch.cat([colours * weights, weights], dim=1), 2), 3, 1, 1)
    return F.interpolate(sums[:, :3] / (sums[:, 3:] + 1e-4), scale_factor=4.0, mode="bilinear")


class EdgeHead(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.from_features = nn.Conv2d(channels, WIDTH, 1)
        self.from_pixels = nn.Conv2d(4 * 6, WIDTH, 3, padding=1)
        self.layers = nn.Sequential(nn.GELU(), nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.GELU(), zero_conv(WIDTH, 4))

    def forward(self, features: Tensor, logits: Tensor, colours: Tensor) -> Tensor:
        """What to add to the doubled logits. They and `features` are at stride 4, and `colours` at stride 2."""
        pixels = F.pixel_unshuffle(self._cues(logits, colours.float()), 2).contiguous(memory_format=torch.channels_last)
        correction = self.layers(self.from_features(features) + self.from_pixels(pixels))
        return 4 * F.pixel_shuffle(correction.float(), 2)

    @staticmethod
    @torch.no_grad()
    def _cues(logits: Tensor, colours: Tensor) -> Tensor:
        """Where each pixel's colour lies between the object's nearby and the background's, as in alpha matting."""
        shrunk = F.avg_pool2d(colours, 2)
        inside, outside = (_local_colour(shrunk, (side * logits - 2).sigmoid()) for side in (1, -1))
        contrast, offset = inside - outside, colours - (inside + outside) / 2
        strength = contrast.square().sum(1, keepdim=True)
        side = (2 * (offset * contrast).sum(1, keepdim=True) / (strength + 0.05)).tanh()
        return torch.cat([2 * side, strength.sqrt().tanh(), 2 * doubled(logits / 4).tanh(), offset.tanh()], dim=1)
