"""SAM's mask decoder: features and prompt tokens to several hypotheses of the mask."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.nn.layers import FeedForward, channels_first, channels_last
from polysnap.nn.pretrained import under
from polysnap.segmenter.image_encoder import Features
from polysnap.segmenter.prompt_encoder import PromptBatch, Token
from polysnap.segmenter.two_way import WIDTH, TwoWayTransformer

HYPOTHESES = 4
"""The first is taught every answer, and each of the others only those that it already gives best."""
OUTPUT_TOKENS, IOU_TOKEN, FIRST_MASK_TOKEN = 6, 1, 2


class Decoded(NamedTuple):
    """`logits` is (batch, HYPOTHESES, height, width) at stride 4, and `iou_logits` (batch, HYPOTHESES)."""

    logits: Tensor
    iou_logits: Tensor
    attended: Features


class MaskDecoder(nn.Module):
    frequencies: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.zeros(2, WIDTH // 2))
        self.output_tokens = nn.Parameter(torch.zeros(OUTPUT_TOKENS, WIDTH))
        self.kinds = nn.Parameter(torch.zeros(len(Token), WIDTH))
        self.cell_bias = nn.Parameter(torch.zeros(WIDTH))
        self.transformer = TwoWayTransformer()
        self.upscale_conv1 = nn.ConvTranspose2d(WIDTH, 64, 2, 2)
        self.upscale_layer_norm = nn.LayerNorm(64, eps=1e-6)
        self.upscale_conv2 = nn.ConvTranspose2d(64, 32, 2, 2)
        self.output_hypernetworks_mlps = nn.ModuleList(
            FeedForward(WIDTH, WIDTH, 32, 3, F.relu) for _ in range(HYPOTHESES)
        )
        self.iou_prediction_head = FeedForward(WIDTH, WIDTH, HYPOTHESES, 3, F.relu)

    @staticmethod
    def from_sam(sam: dict[str, Tensor]) -> "MaskDecoder":
        state = under("mask_decoder.", sam)
        points = sam["prompt_encoder.point_embed.weight"]
        on_edge = (points[Token.NEGATIVE] + points[Token.POSITIVE]).expand(2, -1) / 2
        state |= {
            "frequencies": sam["shared_image_embedding.positional_embedding"],
            "output_tokens": torch.cat([state[f"{n}.weight"] for n in ("obj_score_token", "iou_token", "mask_tokens")]),
            "kinds": torch.cat([points, sam["prompt_encoder.not_a_point_embed.weight"], points[2:], on_edge]),
            "cell_bias": sam["prompt_encoder.no_mask_embed.weight"][0],
        }
        decoder = MaskDecoder()
        decoder.load_state_dict({name: state[name] for name in decoder.state_dict()})
        return decoder

    def _positions(self, unit: Tensor) -> Tensor:
        # Elementwise, so that mixed precision does not round the angles.
        angles = 2 * math.pi * ((2 * unit[..., None] - 1) * self.frequencies).sum(-2)
        return torch.cat([angles.sin(), angles.cos()], dim=-1)

    def forward(self, features: Features, prompts: PromptBatch) -> Decoded:
        fine, middle, coarse = features[:3]
        across, kinds = coarse.shape[-1], prompts.kinds
        tokens = self._positions(prompts.points) * (kinds != Token.NOT_A_POINT)[..., None] + self.kinds[kinds]
        tokens = torch.cat([self.output_tokens.expand(len(tokens), -1, -1), tokens], dim=1)
        padding = F.pad((kinds < 0) * -1e4, (OUTPUT_TOKENS, 0)).to(coarse.dtype)
        centres = (torch.arange(across, device=coarse.device) + 0.5) / across
        positions = self._positions(torch.cartesian_prod(centres, centres).flip(1)).to(coarse.dtype)
        cells = channels_last(coarse).flatten(1, 2) + self.cell_bias.to(coarse.dtype)

        tokens, cells = self.transformer(tokens, cells, positions, padding)
        coarse = channels_first(cells.unflatten(1, (across, across)))
        middle = F.gelu(channels_first(self.upscale_layer_norm(channels_last(self.upscale_conv1(coarse) + middle))))
        fine = F.gelu(self.upscale_conv2(middle) + fine)
        heads = enumerate(self.output_hypernetworks_mlps, FIRST_MASK_TOKEN)
        filters = torch.stack([head(tokens[:, token]) for token, head in heads], dim=1)
        logits = (filters @ channels_last(fine).flatten(1, 2).mT).unflatten(2, fine.shape[2:])
        attended = features._replace(fine=fine, middle=middle, coarse=coarse)
        return Decoded(logits.float(), self.iou_prediction_head(tokens[:, IOU_TOKEN]).float(), attended)
