"""DINOv2 small, frozen. SAM's features show where things end; these show which patches are the same kind of thing."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.abandoning import check_wanted
from polysnap.nn.layers import channels_first, channels_last, frozen
from polysnap.nn.pretrained import under

PATCH_SIDE = 14
WIDTH, HEADS, DEPTH = 384, 6, 12


class _Block(nn.Module):
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()

        def linear(*names: str, scale: str | None = None) -> nn.Linear:
            """Layers side by side, with any layer scale folded in."""
            weight, bias = (torch.cat([tensors[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
            if scale:
                weight, bias = weight * tensors[scale][:, None], bias * tensors[scale]
            layer = nn.Linear(weight.shape[1], len(weight), device="meta")
            layer.weight, layer.bias = frozen(weight), frozen(bias)
            return layer

        self.norm1, self.norm2 = _norm(under("norm1.", tensors)), _norm(under("norm2.", tensors))
        self.qkv = linear(*(f"attention.attention.{name}" for name in ("query", "key", "value")))
        self.mix = linear("attention.output.dense", scale="layer_scale1.lambda1")
        self.widen, self.narrow = linear("mlp.fc1"), linear("mlp.fc2", scale="layer_scale2.lambda1")

    def forward(self, tokens: Tensor) -> Tensor:
        check_wanted()
        qkv = self.qkv(self.norm1(tokens)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        tokens = self.mix(F.scaled_dot_product_attention(*qkv).transpose(1, 2).flatten(2)).add_(tokens)
        output: Tensor = self.narrow(F.gelu(self.widen(self.norm2(tokens)))).add_(tokens)
        return output


def _norm(tensors: dict[str, Tensor]) -> nn.LayerNorm:
    norm = nn.LayerNorm(WIDTH, eps=1e-6)
    norm.load_state_dict(tensors)
    return norm


class Dino(nn.Module):
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        embeddings = under("embeddings.", tensors)
        summary_position, self._all_positions = embeddings["position_embeddings"].tensor_split([1], dim=1)
        self._patch_bias = embeddings["patch_embeddings.projection.bias"]
        self._positions = cache(self._position_embedding)
        self.summary = frozen(embeddings["cls_token"] + summary_position)
        self.patches = frozen(embeddings["patch_embeddings.projection.weight"].flatten(1))
        self.blocks = nn.Sequential(*(_Block(under(f"encoder.layer.{n}.", tensors)) for n in range(DEPTH)))
        self.norm = _norm(under("layernorm.", tensors))

    def _position_embedding(self, across: int) -> Tensor:
        positions = F.interpolate(channels_first(self._all_positions.unflatten(1, (37, 37))), across, mode="bicubic")
        return (channels_last(positions).flatten(1, 2) + self._patch_bias).to(self.patches)

    def forward(self, pixels: Tensor) -> Tensor:
        """From (batch, 3, across * PATCH_SIDE, the same) to (batch, WIDTH, across, across)."""
        across = pixels.shape[-1] // PATCH_SIDE
        patches = F.linear(channels_last(F.pixel_unshuffle(pixels, PATCH_SIDE)).flatten(1, 2), self.patches)
        tokens = self.blocks(
            torch.cat([self.summary.expand(len(pixels), -1, -1), patches + self._positions(across)], dim=1)
        )
        return channels_first(self.norm(tokens[:, 1:]).unflatten(1, (across, across)))
