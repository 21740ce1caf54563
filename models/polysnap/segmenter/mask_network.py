"""Features and hints to the object's mask: SAM's mask decoder, with a small U-Net around it for local corrections."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.geometry.crops import GRID
from polysnap.nn.layers import FeedForward, Residual, channels_first, channels_last, doubled, normed
from polysnap.nn.pretrained import under
from polysnap.segmenter import dino
from polysnap.segmenter.image_encoder import Features
from polysnap.segmenter.prompt_encoder import MAP_COUNT, PromptBatch, Token
from polysnap.segmenter.two_way import WIDTH, TwoWayTransformer

OUTPUT_TOKENS, IOU_TOKEN, MASK_TOKEN = 6, 1, 2
CELLS = GRID // 4
COARSE, MIDDLE, FINE = 96, 32, 16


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

    def forward(self, features: Features, hints: PromptBatch) -> tuple[Tensor, Tensor, Features]:
        """Mask logits (batch, GRID, GRID), the logit of their IoU (batch), and the features after attention."""
        fine, middle, coarse, semantic = features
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
        return logits.view(-1, GRID, GRID), iou, Features(fine, middle, coarse, semantic)


def _silent(inputs: int, outputs: int) -> nn.Conv2d:
    """Starts at zero, so that training starts from SAM's own answers."""
    conv = nn.Conv2d(inputs, outputs, 1)
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


class _Kinship:
    """Which patches of a crop are alike, by DINOv2. It carries what is known of one patch to the patches like it."""

    SHARPNESS = 12

    def __init__(self, semantic: Tensor) -> None:
        patches = channels_last(semantic).flatten(1, 2)
        patches = F.normalize(patches - patches.mean(1, keepdim=True), dim=-1)
        self.likeness = patches @ patches.mT
        self.shares = (self.SHARPNESS * self.likeness).softmax(-1)

    def spread(self, maps: Tensor) -> Tensor:
        """Two channels for each: its mean over each patch's kin, and each patch's likeness to where it is positive."""
        values = channels_last(F.avg_pool2d(maps, GRID // dino.PATCHES)).flatten(1, 2)
        marked = values.relu() / (values.relu().sum(1, keepdim=True) + 0.02)
        spread = torch.cat([self.shares @ values, 3 * (self.likeness @ marked)], dim=-1)
        return channels_first(spread.unflatten(1, (dino.PATCHES, dino.PATCHES)))


def _on_cells(patches: Tensor) -> Tensor:
    return F.interpolate(patches, size=CELLS, mode="bilinear")


class MaskNetwork(nn.Module):
    def __init__(self, decoder: MaskDecoder) -> None:
        super().__init__()
        self.decoder = decoder
        self.hints_fine = nn.Conv2d(MAP_COUNT, FINE, 3, padding=1)
        self.hints_middle = nn.Conv2d(FINE, MIDDLE, 2, 2)
        self.hints_coarse = nn.Conv2d(MIDDLE, COARSE, 2, 2)
        self.dropout = nn.Dropout2d(0.35)
        self.from_semantic = nn.Conv2d(dino.WIDTH, COARSE, 1)
        self.from_spread_hints = nn.Conv2d(2 * MAP_COUNT, COARSE, 1)
        self.from_image = nn.Conv2d(WIDTH, COARSE, 1)
        self.before = Residual(COARSE)
        self.into_decoder = _silent(COARSE, WIDTH)

        self.from_coarse = nn.Conv2d(WIDTH, COARSE, 1)
        self.from_spread_guess = nn.Conv2d(4, COARSE, 1)
        self.after = nn.Sequential(Residual(COARSE), Residual(COARSE, dilation=3), Residual(COARSE))
        self.coarse_to_middle = nn.Conv2d(COARSE, MIDDLE, 1)
        self.from_middle = nn.Conv2d(64, MIDDLE, 1)
        self.guess_middle = nn.Conv2d(2, MIDDLE, 2, 2)
        self.middle = nn.Sequential(Residual(MIDDLE), Residual(MIDDLE))
        self.middle_to_fine = nn.Conv2d(MIDDLE, FINE, 1)
        self.from_fine = nn.Conv2d(32, FINE, 1)
        self.guess_fine = nn.Linear(2, FINE, bias=False)
        self.fine = nn.Sequential(nn.GELU(), nn.Conv2d(FINE, FINE, 3, padding=1), nn.GELU(), _silent(FINE, 1))
        self.opinion_weights = nn.Parameter(torch.tensor([0.5, 0.5]))

    def forward(self, features: Features, hints: PromptBatch) -> tuple[Tensor, Tensor]:
        """Mask logits (batch, GRID, GRID) and the expected IoU of that mask (batch), both float32."""
        # The factors bring each input to about unit size: SAM's features are small, and DINOv2's large.
        kinship, hints_fine = _Kinship(features.semantic), self.hints_fine(2 * hints.maps)
        hints_middle = self.hints_middle(F.gelu(hints_fine))
        patches = self.from_semantic(self.dropout(features.semantic) / 3) + self.from_spread_hints(
            kinship.spread(hints.maps)
        )
        coarse = (
            self.hints_coarse(F.gelu(hints_middle)) * 3
            + self.from_image(2 * self.dropout(features.coarse))
            + _on_cells(patches)
        )
        coarse = self.before(coarse)
        hinted = features._replace(coarse=features.coarse + self.into_decoder(normed(coarse)) / 8)
        logits, iou, attended = self.decoder(hinted, hints)

        guess = torch.stack([logits.tanh(), -(logits / 5).tanh()], dim=-1)
        spread_guess = self.from_spread_guess(kinship.spread(channels_first(guess.detach())))
        coarse = self.after(coarse + self.from_coarse(attended.coarse) + _on_cells(spread_guess))
        middle = doubled(self.coarse_to_middle(normed(coarse))) + self.from_middle(2 * attended.middle) + hints_middle
        middle = self.middle(middle + self.guess_middle(channels_first(guess)))
        fine = doubled(self.middle_to_fine(normed(middle))) + self.from_fine(3 * attended.fine) + hints_fine
        correction = self.fine(fine + channels_first(self.guess_fine(guess)))[:, 0]
        # SAM's certainty is capped, so that a correction can overrule it.
        logits = 6 * (logits.float() / 6).tanh() + 4 * correction.float()
        return logits, self._expected_iou(logits.detach(), iou.float())

    def _expected_iou(self, logits: Tensor, token_opinion: Tensor) -> Tensor:
        """Joins SAM's estimate with the IoU that the mask would have if its own probabilities were right."""
        chance, chosen = logits.sigmoid(), logits > 0
        overlap = (chance * chosen).sum((1, 2)) / (torch.maximum(chance, chosen).sum((1, 2)) + 1)
        opinions = torch.stack([token_opinion, overlap.logit(eps=1e-3)], dim=1)
        return (opinions * self.opinion_weights).sum(1).sigmoid()
