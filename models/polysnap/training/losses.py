"""Masks span the last two axes, and each gets a figure of its own."""

import torch
from torch import Tensor
from torch.nn import functional as F


def mask_loss(logits: Tensor, target: Tensor, emphasis: Tensor | float = 1) -> Tensor:
    cells = -2, -1
    chance, area = logits.sigmoid(), target.mean(cells)
    overlap = (chance * target).mean(cells)
    entropy = (emphasis * (F.softplus(logits) - logits * target)).mean(cells)
    # By area, as IoU is: a thin object counts as much as a fat one.
    return 0.6 * entropy / (area + 0.04) + 1 - overlap / (chance.mean(cells) + area - overlap)


def hard_iou(logits: Tensor, target: Tensor) -> Tensor:
    return (target * (logits > 0)).sum((-2, -1)) / torch.maximum(target, logits > 0).sum((-2, -1)).clamp(min=1)
