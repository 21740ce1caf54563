"""VGG-16 without its last pooling and its classifier, and the skip connections that fuse four of its levels."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.nn.layers import channels_first, conv_relu, doubled
from polysnap.nn.pretrained import Published
from polysnap.segmenter.image_encoder import IMAGENET_DEVIATION, IMAGENET_MEAN

VGG = Published("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
POOL2, POOL3, CONV4_3, CONV5_3 = 9, 16, 22, 29
LEVEL_CHANNELS = (128, 256, 512, 512)
LEVEL_SCALES = (4.5, 4.5, 1.4, 0.6)
"""About the root mean square of each level on photos. Divided by it, the levels start with an equal say."""
FEATURES = 128

Levels = Sequence[Tensor]
"""pool2 pooled once more, pool3 and conv4_3 at 28 x 28, then conv5_3 at 14 x 14."""


class Vgg(nn.Module):
    """`features` is numbered as in the published weights."""

    def __init__(self) -> None:
        super().__init__()
        from torchvision.models import vgg  # Here, so that serving the default model does not pay for the import.

        # Not `vgg16()`, which would also build a classifier of 120 million weights.
        self.features: nn.Sequential = vgg.make_layers(vgg.cfgs["D"])[: CONV5_3 + 1]

    def forward(self, crops: NDArray[np.uint8]) -> Levels:
        """`crops` is (batch, SIDE, SIDE, 3)."""
        rgb = torch.from_numpy(crops).to(next(self.parameters()).device) / 255
        maps = channels_first((rgb - rgb.new_tensor(IMAGENET_MEAN)) / rgb.new_tensor(IMAGENET_DEVIATION))
        levels = []
        for index, layer in enumerate(self.features):
            maps = layer(maps)
            if index in (POOL2, POOL3, CONV4_3, CONV5_3):
                levels.append(F.max_pool2d(maps, 2) if index == POOL2 else maps)
        return [level / scale for level, scale in zip(levels, LEVEL_SCALES, strict=True)]


class Skips(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(conv_relu(channels, FEATURES) for channels in LEVEL_CHANNELS)
        self.fuse = conv_relu(len(self.levels) * FEATURES, FEATURES)

    def forward(self, levels: Levels) -> Tensor:
        """(batch, FEATURES, CELLS, CELLS)"""
        *fine, coarse = (conv(level) for conv, level in zip(self.levels, levels, strict=True))
        fused: Tensor = self.fuse(torch.cat([*fine, doubled(coarse).to(coarse.dtype)], dim=1))
        return fused
