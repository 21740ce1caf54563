"""SAM 2.1 tiny's image encoder (Hiera), frozen, at crop size.

It is written out here because a fixed size allows what the general version cannot: windows that need no padding,
a position embedding made once, and a neck folded into one projection a level. Tests hold it to transformers' output.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.polygon_rnn.crop import SIDE
from polysnap.polygon_rnn.layers import FeedForward, channels_first, channels_last
from polysnap.polygon_rnn.pretrained import under
from polysnap.polygon_rnn.runtime import fast_dtype

HEAD_WIDTH = 96
WIDTHS = (96, 192, 192, 384, 384, 384, 384, 384, 384, 384, 768, 768)
# SAM's windows of 14 and 7 tokens become 12 and 6, which divide the crop. A window of 24 is global attention.
WINDOWS = (8, 8, 4, 4, 12, 24, 12, 24, 12, 24, 12, 6)
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Features(NamedTuple):
    """Each is (batch, channels, height, width): 32 channels at stride 4, 64 at stride 8 and 256 at stride 16."""

    fine: Tensor
    middle: Tensor
    coarse: Tensor

    @staticmethod
    def batch(items: Sequence["Features"]) -> "Features":
        return Features(*(torch.cat(level) for level in zip(*items, strict=True)))


def _halved(tokens: Tensor) -> Tensor:
    return channels_last(F.max_pool2d(channels_first(tokens), 2))


class _WindowAttention(nn.Module):
    def __init__(self, inputs: int, width: int, window: int) -> None:
        super().__init__()
        self.window, self.width, self.pools = window, width, inputs != width
        self.qkv = nn.Linear(inputs, 3 * width)
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        batch, across = len(tokens), tokens.shape[1] // self.window
        windows = tokens.view(batch, across, self.window, across, self.window, -1).transpose(2, 3).flatten(0, 2)
        query, key, value = self.qkv(windows).chunk(3, dim=-1)
        if self.pools:
            query = _halved(query)
        side = query.shape[1]
        query, key, value = (
            x.flatten(1, 2).unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2) for x in (query, key, value)
        )
        # At these lengths, plain products beat the CPU's fused attention.
        mixed = ((query * HEAD_WIDTH**-0.5) @ key.mT).softmax(-1) @ value
        mixed = mixed.view(batch, across, across, -1, side, side, HEAD_WIDTH).permute(0, 1, 4, 2, 5, 3, 6)
        output: Tensor = self.proj(mixed.reshape(batch, across * side, across * side, self.width))
        return output


class _Block(nn.Module):
    def __init__(self, inputs: int, width: int, window: int) -> None:
        super().__init__()
        self.layer_norm1 = nn.LayerNorm(inputs, eps=1e-6)
        self.attn = _WindowAttention(inputs, width, window)
        self.layer_norm2 = nn.LayerNorm(width, eps=1e-6)
        self.mlp = FeedForward(width, 4 * width, width, 2, F.gelu)
        self.proj = nn.Linear(inputs, width) if inputs != width else None

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.layer_norm1(tokens)
        if self.proj is not None:
            tokens = _halved(self.proj(normed))
        tokens = self.attn(normed).add_(tokens)
        output: Tensor = self.mlp(self.layer_norm2(tokens)).add_(tokens)
        return output


class Encoder:
    def __init__(self, sam: dict[str, Tensor], device: torch.device, dtype: torch.dtype | None = None) -> None:
        self.device, self.dtype = device, dtype or fast_dtype(device)
        backbone = under("vision_encoder.backbone.", sam)
        with torch.device("meta"):
            self.blocks = nn.ModuleList(map(_Block, (WIDTHS[0], *WIDTHS), WIDTHS, WINDOWS))
        self.blocks.load_state_dict(under("blocks.", backbone), assign=True)
        self.blocks.to(device, self.dtype)

        self.patches = self._placed(backbone["patch_embed.projection.weight"])
        positions = F.interpolate(backbone["pos_embed"], size=SIDE // 4, mode="bicubic")
        positions += backbone["pos_embed_window"].tile(SIDE // 32, SIDE // 32)
        self.positions = self._placed(channels_last(positions) + backbone["patch_embed.projection.bias"])
        self.neck = [(self._placed(weight), self._placed(bias)) for weight, bias in _folded_neck(sam)]

    def _placed(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype).contiguous()

    @torch.no_grad()
    def __call__(self, rgb: NDArray[np.uint8]) -> Features:
        """The features of one (SIDE, SIDE, 3) crop, as a batch of one."""
        pixels = (torch.from_numpy(rgb) / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_DEVIATION)
        patches = F.conv2d(channels_first(self._placed(pixels[None])), self.patches, stride=4, padding=3)
        tokens = channels_last(patches) + self.positions
        stages = {}
        for block, width in zip(self.blocks, WIDTHS, strict=True):
            tokens = stages[width] = block(tokens)
        fine, middle, coarse, top = (
            channels_first(F.linear(stage, *projection))
            for stage, projection in zip(stages.values(), self.neck, strict=True)
        )
        return Features(fine, middle, coarse + F.interpolate(top, scale_factor=2.0))


def _folded_neck(sam: dict[str, Tensor]) -> list[tuple[Tensor, Tensor]]:
    """A weight and bias for each stage. SAM widens the fine stages to 256 channels only to narrow them again."""

    def linear(name: str) -> tuple[Tensor, Tensor]:
        return sam[f"{name}.weight"].flatten(1), sam[f"{name}.bias"]

    levels = [linear(f"vision_encoder.neck.convs.{3 - stage}") for stage in range(4)]
    for stage in (0, 1):
        (weight, bias), (narrow, narrow_bias) = levels[stage], linear(f"mask_decoder.conv_s{stage}")
        levels[stage] = narrow @ weight, narrow @ bias + narrow_bias
    levels[2] = levels[2][0], levels[2][1] + sam["no_memory_embedding"].flatten()
    return levels
