"""SAM 2.1 tiny's image encoder (Hiera), at crop size.

It is written out here because a crop allows what the general version cannot: windows that need no padding,
a position embedding made once for each size, and a neck folded into one projection a level.
Tests hold it to transformers' output.
"""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.abandoning import check_wanted
from polysnap.nn.layers import FeedForward, attend, channels_first, channels_last, frozen
from polysnap.nn.pretrained import under

HEAD_WIDTH = 96
WIDTHS = (96, 192, 192, 384, 384, 384, 384, 384, 384, 384, 768, 768)
LARGEST_WINDOW = 18


def _windows(side: int) -> tuple[int, ...]:
    """Tokens across each block's windows. SAM's 14 and 7 become sizes that divide the crop."""
    whole = side // 16
    local = whole if whole <= LARGEST_WINDOW else whole // 2
    return 8, 8, 4, 4, local, whole, local, whole, local, whole, local, local // 2


def _halved(tokens: Tensor) -> Tensor:
    return channels_last(F.max_pool2d(channels_first(tokens), 2))


class _WindowAttention(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width, self.pools = width, inputs != width
        self.qkv = nn.Linear(inputs, 3 * width)
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor, window: int) -> Tensor:
        batch, across = len(tokens), tokens.shape[1] // window
        windows = tokens.view(batch, across, window, across, window, -1).transpose(2, 3).flatten(0, 2)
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
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layer_norm1 = nn.LayerNorm(inputs, eps=1e-6)
        self.attn = _WindowAttention(inputs, width)
        self.layer_norm2 = nn.LayerNorm(width, eps=1e-6)
        self.mlp = FeedForward(width, 4 * width, width, 2, F.gelu)
        self.proj = nn.Linear(inputs, width) if inputs != width else None

    def forward(self, tokens: Tensor, window: int) -> Tensor:
        normed = self.layer_norm1(tokens)
        if self.proj is not None:
            tokens = _halved(self.proj(normed))
        tokens = self.attn(normed, window).add_(tokens)
        output: Tensor = self.mlp(self.layer_norm2(tokens)).add_(tokens)
        return output


def empty_blocks() -> nn.ModuleList:
    with torch.device("meta"):
        return nn.ModuleList(map(_Block, (WIDTHS[0], *WIDTHS), WIDTHS))


class Hiera(nn.Module):
    def __init__(self, sam: dict[str, Tensor]) -> None:
        super().__init__()
        backbone = under("vision_encoder.backbone.", sam)
        self.blocks = empty_blocks().requires_grad_(False)
        self.blocks.load_state_dict(under("blocks.", backbone), assign=True)
        self.patches = frozen(backbone["patch_embed.projection.weight"])
        self._embeddings = [backbone[name] for name in ("pos_embed", "pos_embed_window", "patch_embed.projection.bias")]
        self._positions = cache(self._position_embedding)
        self.neck_weights, self.neck_biases = (
            nn.ParameterList(map(frozen, parts)) for parts in zip(*_folded_neck(sam), strict=True)
        )

    def _position_embedding(self, side: int) -> Tensor:
        overall, in_window, bias = self._embeddings
        positions = F.interpolate(overall, size=side // 4, mode="bicubic") + in_window.tile(side // 32, side // 32)
        return (channels_last(positions) + bias).contiguous().to(self.patches)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (batch, 3, side, side) to the maps at strides 4, 8 and 16. `side` is a multiple of 32."""
        side, stages = pixels.shape[-1], {}
        tokens = channels_last(F.conv2d(pixels, self.patches, stride=4, padding=3)) + self._positions(side)
        for block, width, window in zip(self.blocks, WIDTHS, _windows(side), strict=True):
            check_wanted()
            tokens = stages[width] = block(tokens, window)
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
