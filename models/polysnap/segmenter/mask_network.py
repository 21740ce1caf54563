"""Features and a prompt to the object's mask: SAM's mask decoder proposes, and a small U-Net around it refines."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.geometry.crops import GRID
from polysnap.nn.layers import Residual, channels_first, channels_last, doubled, normed, zero_conv
from polysnap.segmenter import dino
from polysnap.segmenter.edge_head import EdgeHead
from polysnap.segmenter.image_encoder import Features, InputSize
from polysnap.segmenter.mask_decoder import Decoded, MaskDecoder
from polysnap.segmenter.prompt_encoder import Map, PromptBatch
from polysnap.segmenter.ranking import Ranking, self_iou_logit
from polysnap.segmenter.two_way import WIDTH

COARSE, MIDDLE, FINE = 96, 32, 16


class _PatchAffinity:
    """Which patches of a crop are alike, by DINOv2. It carries what is known of one patch to the patches like it."""

    SHARPNESS = 12

    def __init__(self, semantic: Tensor) -> None:
        self.across = semantic.shape[-1]
        patches = channels_last(semantic).flatten(1, 2)
        patches = F.normalize(patches - patches.mean(1, keepdim=True), dim=-1)
        self.cosines = patches @ patches.mT
        self.attention = (self.SHARPNESS * self.cosines).softmax(-1)

    def spread(self, maps: Tensor) -> Tensor:
        """Two channels for each: its mean over the alike patches, and each patch's likeness to where it is positive."""
        values = channels_last(F.adaptive_avg_pool2d(maps, self.across)).flatten(1, 2)
        marked = values.relu() / (values.relu().sum(1, keepdim=True) + 0.02)
        spread = torch.cat([self.attention @ values, 3 * (self.cosines @ marked)], dim=-1)
        return channels_first(spread.unflatten(1, (self.across, self.across)))


class Proposals(NamedTuple):
    """The hypotheses, the logit of each one's expected IoU (batch, HYPOTHESES), and what refining one needs."""

    decoded: Decoded
    ranks: Tensor
    skips: tuple[Tensor, Tensor, Tensor]
    affinity: _PatchAffinity


class Refined(NamedTuple):
    """`smooth` and `edge` are (batch, GRID, GRID), and add up to the mask logits. `score` is the expected IoU."""

    smooth: Tensor
    edge: Tensor
    score: Tensor


class MaskNetwork(nn.Module):
    def __init__(self, decoder: MaskDecoder, size: InputSize) -> None:
        super().__init__()
        self.decoder, self.size = decoder, size
        self.prompt_fine = nn.Conv2d(len(Map), FINE, 3, padding=1)
        self.prompt_middle = nn.Conv2d(FINE, MIDDLE, 2, 2)
        self.prompt_coarse = nn.Conv2d(MIDDLE, COARSE, 2, 2)
        self.dropout = nn.Dropout2d(0.2)
        self.from_semantic = nn.Conv2d(dino.WIDTH, COARSE, 1)
        self.from_spread_prompt = nn.Conv2d(2 * len(Map), COARSE, 1)
        self.from_image = nn.Conv2d(WIDTH, COARSE, 1)
        self.before = Residual(COARSE)
        self.into_decoder = zero_conv(COARSE, WIDTH)
        self.ranking = Ranking()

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
        self.fine = nn.Sequential(nn.GELU(), nn.Conv2d(FINE, FINE, 3, padding=1), nn.GELU(), zero_conv(FINE, 1))
        self.edge_head = EdgeHead(32)
        self.score_weights = nn.Parameter(torch.tensor([0.5, 0.5]))

    def propose(self, features: Features, prompts: PromptBatch) -> Proposals:
        # The factors bring each input to about unit size: SAM's features are small, and DINOv2's large.
        affinity, fine = _PatchAffinity(features.semantic), self.prompt_fine(2 * prompts.maps)
        middle = self.prompt_middle(F.gelu(fine))
        patches = self.from_semantic(self.dropout(features.semantic) / 3)
        patches = patches + self.from_spread_prompt(affinity.spread(prompts.maps))
        coarse = self.prompt_coarse(F.gelu(middle)) * 3 + self.from_image(2 * self.dropout(features.coarse))
        coarse = self.before(coarse + _resized(patches, coarse.shape[-1]))
        prompted = features._replace(coarse=features.coarse + self.into_decoder(normed(coarse)) / 8)
        decoded = self.decoder(prompted, prompts)
        ranks = self.ranking(decoded.logits, decoded.iou_logits, prompts.maps)
        return Proposals(decoded, ranks, (fine, middle, coarse), affinity)

    def refine(self, proposals: Proposals, chosen: Tensor, with_edge_head: bool = True) -> Refined:
        """`chosen` (batch) names one hypothesis of each."""
        (hypotheses, _, attended), (fine, middle, coarse) = proposals.decoded, proposals.skips
        which = torch.arange(len(chosen), device=chosen.device), chosen
        logits = hypotheses[which]
        guess = torch.stack([logits.tanh(), -(logits / 5).tanh()], dim=-1)
        spread = self.from_spread_guess(proposals.affinity.spread(channels_first(guess.detach())))
        coarse = self.after(coarse + self.from_coarse(attended.coarse) + _resized(spread, coarse.shape[-1]))
        middle = doubled(self.coarse_to_middle(normed(coarse))) + self.from_middle(2 * attended.middle) + middle
        middle = self.middle(middle + self.guess_middle(channels_first(guess)))
        fine = doubled(self.middle_to_fine(normed(middle))) + self.from_fine(3 * attended.fine) + fine
        correction = self.fine(fine + channels_first(self.guess_fine(guess)))
        # SAM's certainty is capped, so that a correction can overrule it.
        logits = 6 * (logits[:, None] / 6).tanh() + 4 * correction.float()
        edge = self.edge_head(3 * attended.fine, logits, attended.colours) if with_edge_head else 0 * logits
        estimates = torch.stack([proposals.ranks[which], self_iou_logit(logits[:, 0])], dim=1).detach()
        score = (estimates * self.score_weights).sum(1).sigmoid()
        return Refined(_resized(logits, GRID)[:, 0], _resized(edge, GRID)[:, 0], score)


def _resized(maps: Tensor, side: int) -> Tensor:
    return maps if maps.shape[-1] == side else F.interpolate(maps, size=side, mode="bilinear")
