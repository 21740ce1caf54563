"""Features and hints to the object's mask: SAM's mask decoder, with a small U-Net around it for local corrections."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.polygon_rnn.crop import GRID
from polysnap.polygon_rnn.encoder import Features
from polysnap.polygon_rnn.hints import MAP_COUNT, HintBatch, Token
from polysnap.polygon_rnn.layers import FeedForward, channels_first, channels_last, conv_relu, doubled
from polysnap.polygon_rnn.pretrained import under
from polysnap.polygon_rnn.two_way import WIDTH, TwoWayTransformer

OUTPUT_TOKENS, IOU_TOKEN, MASK_TOKEN = 6, 1, 2
CELLS = GRID // 4


class MaskDecoder(nn.Module):
    """The part that starts from SAM's weights."""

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
        self.mask_head = FeedForward(WIDTH, WIDTH, 32, 3, F.relu)
        self.iou_prediction_head = FeedForward(WIDTH, WIDTH, 4, 3, F.relu)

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
            **{f"mask_head.{name}": value for name, value in under("output_hypernetworks_mlps.0.", state).items()},
        }
        decoder = MaskDecoder()
        decoder.load_state_dict({name: state[name] for name in decoder.state_dict()})
        return decoder

    def _places(self, unit: Tensor) -> Tensor:
        # Elementwise, so that mixed precision does not round the angles.
        angles = 2 * math.pi * ((2 * unit[..., None] - 1) * self.frequencies).sum(-2)
        return torch.cat([angles.sin(), angles.cos()], dim=-1)

    def forward(self, features: Features, hints: HintBatch) -> tuple[Tensor, Tensor, Features]:
        """Mask logits (batch, GRID, GRID), the logit of their IoU (batch), and the features after attention."""
        fine, middle, coarse = features
        prompts = self._places(hints.points) * (hints.kinds != Token.NOT_A_POINT)[..., None] + self.kinds[hints.kinds]
        prompts = torch.cat([self.output_tokens.expand(len(prompts), -1, -1), prompts], dim=1)
        padding = F.pad((hints.kinds < 0) * -1e4, (OUTPUT_TOKENS, 0)).to(coarse.dtype)
        centres = (torch.arange(CELLS, device=coarse.device) + 0.5) / CELLS
        places = self._places(torch.cartesian_prod(centres, centres).flip(1)).to(coarse.dtype)
        cells = channels_last(coarse).flatten(1, 2) + self.cell_bias.to(coarse.dtype)

        tokens, cells = self.transformer(prompts, cells, places, padding)
        coarse = channels_first(cells.unflatten(1, (CELLS, CELLS)))
        middle = F.gelu(channels_first(self.upscale_layer_norm(channels_last(self.upscale_conv1(coarse) + middle))))
        fine = F.gelu(self.upscale_conv2(middle) + fine)
        logits = channels_last(fine).flatten(1, 2) @ self.mask_head(tokens[:, MASK_TOKEN])[..., None]
        iou = self.iou_prediction_head(tokens[:, IOU_TOKEN])[:, 0]
        return logits.view(-1, GRID, GRID), iou, Features(fine, middle, coarse)


def _silent(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    """Starts at zero, so that training starts from SAM's own answers."""
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


class EvidenceNetwork(nn.Module):
    def __init__(self, decoder: MaskDecoder) -> None:
        super().__init__()
        self.decoder = decoder
        self.hints_fine = conv_relu(MAP_COUNT, 16)
        self.hints_middle = conv_relu(16, 32, stride=2)
        self.hints_coarse = conv_relu(32, 64, stride=2)
        self.look = nn.Conv2d(WIDTH, 64, 1)
        self.spread = conv_relu(64, 64)
        self.into_decoder = _silent(64, WIDTH, 1)
        self.from_coarse = nn.Conv2d(WIDTH, 64, 1)
        self.context = nn.ModuleList(conv_relu(64, 64, dilation=dilation) for dilation in (1, 2, 1))
        self.coarse_to_middle = nn.Conv2d(64, 32, 1)
        self.from_middle = nn.Conv2d(64, 32, 1)
        self.middle = nn.Sequential(conv_relu(32, 32), conv_relu(32, 32), nn.Conv2d(32, 16, 1))
        self.from_fine = nn.Conv2d(32, 16, 1)
        self.from_logits = nn.Linear(2, 16, bias=False)
        self.fine = nn.Sequential(conv_relu(16, 16), _silent(16, 1, 1))
        self.opinion_weights = nn.Parameter(torch.tensor([0.5, 0.5]))

    def forward(self, features: Features, hints: HintBatch) -> tuple[Tensor, Tensor]:
        """Mask logits (batch, GRID, GRID) and the expected IoU of that mask (batch), both float32."""
        hints_fine = self.hints_fine(hints.maps)
        hints_middle = self.hints_middle(hints_fine)
        hints_coarse = self.spread(self.hints_coarse(hints_middle) + self.look(features.coarse))
        hinted = features._replace(coarse=features.coarse + self.into_decoder(hints_coarse))
        logits, iou, attended = self.decoder(hinted, hints)

        coarse = self.from_coarse(attended.coarse) + hints_coarse
        for layer in self.context:
            coarse = coarse + layer(coarse)
        middle = self.middle(doubled(self.coarse_to_middle(coarse)) + self.from_middle(attended.middle) + hints_middle)
        first_guess = channels_first(self.from_logits(torch.stack([logits.tanh(), (logits / 6).tanh()], dim=-1)))
        fine = doubled(middle) + self.from_fine(attended.fine) + hints_fine + first_guess
        logits = logits.float() + self.fine(fine)[:, 0].float()
        return logits, self._expected_iou(logits.detach(), iou.float())

    def _expected_iou(self, logits: Tensor, token_opinion: Tensor) -> Tensor:
        """Joins SAM's estimate with the IoU that the mask would have if its own probabilities were right."""
        chance, chosen = logits.sigmoid(), logits > 0
        overlap = (chance * chosen).sum((1, 2)) / (torch.maximum(chance, chosen).sum((1, 2)) + 1)
        opinions = torch.stack([token_opinion, overlap.logit(eps=1e-3)], dim=1)
        return (opinions * self.opinion_weights).sum(1).sigmoid()
