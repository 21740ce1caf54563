"""DINOv2 small, frozen. SAM's features show where things end; these show which patches are the same kind of thing."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.polygon_rnn.layers import attend, channels_first, channels_last, frozen
from polysnap.polygon_rnn.pretrained import under

PATCHES, PATCH_SIDE = 16, 14
WIDTH, HEADS, DEPTH = 384, 6, 12


class _Block(nn.Module):
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()

        def layer(*names: str, scale: str | None = None) -> nn.ParameterList:
            """The weight and bias of layers side by side, with any layer scale folded in."""
            weight, bias = (torch.cat([tensors[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
            if scale:
                weight, bias = weight * tensors[scale][:, None], bias * tensors[scale]
            return nn.ParameterList(map(frozen, (weight, bias)))

        self.norm1, self.norm2, self.widen = layer("norm1"), layer("norm2"), layer("mlp.fc1")
        self.qkv = layer(*(f"attention.attention.{name}" for name in ("query", "key", "value")))
        self.mix = layer("attention.output.dense", scale="layer_scale1.lambda1")
        self.narrow = layer("mlp.fc2", scale="layer_scale2.lambda1")

    def forward(self, tokens: Tensor) -> Tensor:
        qkv = F.linear(_normed(tokens, self.norm1), *self.qkv).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        tokens = F.linear(attend(*qkv).transpose(1, 2).flatten(2), *self.mix).add_(tokens)
        return F.linear(F.gelu(F.linear(_normed(tokens, self.norm2), *self.widen)), *self.narrow).add_(tokens)


def _normed(tokens: Tensor, norm: nn.ParameterList) -> Tensor:
    return F.layer_norm(tokens, [WIDTH], norm[0], norm[1], eps=1e-6)


class Dino(nn.Module):
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        embeddings = under("embeddings.", tensors)
        summary_place, places = embeddings["position_embeddings"].tensor_split([1], dim=1)
        places = F.interpolate(channels_first(places.unflatten(1, (37, 37))), size=PATCHES, mode="bicubic")
        self.places = frozen(channels_last(places).flatten(1, 2) + embeddings["patch_embeddings.projection.bias"])
        self.summary = frozen(embeddings["cls_token"] + summary_place)
        self.patches = frozen(embeddings["patch_embeddings.projection.weight"].flatten(1))
        self.blocks = nn.Sequential(*(_Block(under(f"encoder.layer.{n}.", tensors)) for n in range(DEPTH)))
        self.norm = nn.ParameterList(frozen(tensors[f"layernorm.{part}"]) for part in ("weight", "bias"))

    def forward(self, pixels: Tensor) -> Tensor:
        """From (1, 3, PATCHES * PATCH_SIDE, the same) to (1, WIDTH, PATCHES, PATCHES)."""
        patches = channels_last(F.pixel_unshuffle(pixels, PATCH_SIDE)).flatten(1, 2)
        tokens = self.blocks(torch.cat([self.summary, F.linear(patches, self.patches) + self.places], dim=1))
        return channels_first(_normed(tokens[:, 1:], self.norm).unflatten(1, (PATCHES, PATCHES)))
