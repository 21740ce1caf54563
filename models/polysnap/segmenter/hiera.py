"""SAM 2.1 tiny's image encoder (Hiera), frozen, at crop size.

It is written out here because a fixed size allows what the general version cannot: windows that need no padding,
a position embedding made once, and a neck folded into one projection a level. Tests hold it to transformers' output.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.geometry.crops import SIDE
from polysnap.nn.layers import FeedForward, attend, channels_first, channels_last, frozen
from polysnap.nn.pretrained import under

HEAD_WIDTH = 96
WIDTHS = (96, 192, 192, 384, 384, 384, 384, 384, 384, 384, 768, 768)
# SAM's windows of 14 and 7 tokens become 12 and 6, which divide the crop. A window of 24 is global attention.
WINDOWS = (8, 8, 4, 4, 12, 24, 12, 24, 12, 24, 12, 6)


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
        mixed = attend(query, key, value)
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


class Hiera(nn.Module):
    def __init__(self, sam: dict[str, Tensor]) -> None:
        super().__init__()
        backbone = under("vision_encoder.backbone.", sam)
        with torch.device("meta"):
            self.blocks = nn.ModuleList(map(_Block, (WIDTHS[0], *WIDTHS), WIDTHS, WINDOWS))
        self.blocks.load_state_dict(under("blocks.", backbone), assign=True)
        self.patches = frozen(backbone["patch_embed.projection.weight"])
        places = F.interpolate(backbone["pos_embed"], size=SIDE // 4, mode="bicubic")
        places += backbone["pos_embed_window"].tile(SIDE // 32, SIDE // 32)
        self.places = frozen(channels_last(places) + backbone["patch_embed.projection.bias"])
        self.neck_weights, self.neck_biases = (
            nn.ParameterList(map(frozen, parts)) for parts in zip(*_folded_neck(sam), strict=True)
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (batch, 3, SIDE, SIDE) to the maps at strides 4, 8 and 16."""
        tokens = channels_last(F.conv2d(pixels, self.patches, stride=4, padding=3)) + self.places
        stages = {}
        for block, width in zip(self.blocks, WIDTHS, strict=True):
            tokens = stages[width] = block(tokens)
        fine, middle, coarse, top = map(
            channels_first, map(F.linear, stages.values(), self.neck_weights, self.neck_biases)
        )
        return fine, middle, coarse + F.interpolate(top, scale_factor=2.0)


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
