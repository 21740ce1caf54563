"""Which hypothesis to give: the IoU that each is expected to have, by its own token and by how it fits the prompt."""

import torch
from torch import Tensor, nn

from polysnap.segmenter.prompt_encoder import Map

MARKS = [Map.POSITIVES, Map.NEGATIVES, Map.PREVIOUS, Map.SWEPT, Map.NEIGHBOURS]
CUES = len(MARKS) + 4


def self_iou_logit(logits: Tensor) -> Tensor:
    """Of the IoU that each mask would have if its own probabilities were right. Masks span the last two axes."""
    chance, chosen = logits.sigmoid(), logits > 0
    overlap = (chance * chosen).sum((-2, -1)) / (torch.maximum(chance, chosen).sum((-2, -1)) + 1)
    return overlap.logit(eps=1e-3)


def _span_iou(masks: Tensor, box: Tensor) -> Tensor:
    """The IoU of the rows that the masks and the box reach, times that of the columns."""
    ious = []
    for axis in (-1, -2):
        reached, wanted = masks.any(axis), box.any(axis)
        ious.append((reached & wanted).sum(-1) / (reached | wanted).sum(-1).clamp(min=1))
    return ious[0] * ious[1]


class Ranking(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Parameter(torch.randn(CUES, 32) * CUES**-0.5)
        self.output = nn.Parameter(torch.zeros(32))

    def forward(self, logits: Tensor, iou_logits: Tensor, maps: Tensor) -> Tensor:
        """The logit of each hypothesis's expected IoU, (batch, HYPOTHESES)."""
        with torch.autocast(logits.device.type, enabled=False):
            return iou_logits + 4 * (self._cues(logits.detach(), maps) @ self.hidden).tanh() @ self.output

    @staticmethod
    def _cues(logits: Tensor, maps: Tensor) -> Tensor:
        sides, marks = (logits / 2).tanh().flatten(2), maps[:, MARKS].flatten(2)
        agreement = sides @ marks.mT / (marks.abs().sum(2)[:, None] + 1)
        pin, box = maps[:, None, Map.NEWEST_PIN].flatten(2), maps[:, None, Map.BOX] > 0
        off_pin = (sides * pin).sum(2).abs() / (pin.sum(2) + 1)
        has_box = box.flatten(2).any(2).expand_as(off_pin).float()
        unfilled = has_box * 4 * (1 - _span_iou(logits > 0, box))
        return torch.cat([agreement, torch.stack([off_pin, has_box, unfilled, self_iou_logit(logits) / 2], -1)], -1)
