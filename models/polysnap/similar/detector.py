"""A small U-Net that knows no class. From likeness, it says at each cell where the box round the cell's object is."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polysnap.nn.layers import Residual, channels_first, channels_last, doubled, normed
from polysnap.nn.weights_file import read_into
from polysnap.rgbd.arrays import Floats
from polysnap.segmenter import dino
from polysnap.similar.features import Features
from polysnap.similar.likeness import CELL_CUES, FINE_CUES, PATCH_CUES, Likeness

SHIPPED = Path(__file__).parent.parent / "weights" / "similar_detector.safetensors"
WIDTH, CELL_WIDTH, SEMANTIC = 48, 24, 32
STEPS = (0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)
"""To the patches that each is compared with, both ways."""
MIRRORED_REACHES = [2, 1, 0, 3]


class Maps(NamedTuple):
    """For each cell: the logit that its box is an object's, the logit that it is covered, and its box.

    `reaches` has a last axis of 4: the cells from it to the box's left, top, right and bottom.
    """

    objectness: Tensor
    coverage: Tensor
    reaches: Tensor


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.from_fine = nn.Conv2d(FINE_CUES, CELL_WIDTH, 4, 2, padding=1)
        self.from_cells = nn.Conv2d(CELL_CUES, CELL_WIDTH, 3, padding=1)
        self.to_patches = nn.Conv2d(CELL_WIDTH, WIDTH, 4, 2, padding=1)
        self.from_patches = nn.Conv2d(PATCH_CUES + 2 * len(STEPS), WIDTH, 1)
        self.semantic = nn.Linear(dino.WIDTH, SEMANTIC)
        self.from_semantic = nn.Conv2d(SEMANTIC, WIDTH, 1, bias=False)
        self.before = nn.Sequential(Residual(WIDTH), Residual(WIDTH))
        self.down = nn.Conv2d(WIDTH, WIDTH, 2, 2)
        self.coarse = nn.Sequential(*(Residual(WIDTH, dilation) for dilation in (1, 2, 4, 1)))
        self.after = nn.Sequential(Residual(WIDTH), Residual(WIDTH))
        self.to_cells = nn.Conv2d(WIDTH, CELL_WIDTH, 1)
        self.cells = Residual(CELL_WIDTH)
        self.head = nn.Conv2d(CELL_WIDTH, 6, 3, padding=1)
        self.patch_head = nn.Conv2d(WIDTH, 6, 1)

    def forward(
        self, vectors: Tensor, patches: Tensor, cells: Tensor, fine: Tensor, kept: Tensor | None = None
    ) -> Maps:
        """A batch of `Features.patches` and of the three parts of `Likeness`, with their channels last.

        Training says with `kept` (batch) whose features it may read directly, and not just compare.
        """
        cells = self.from_cells(channels_first(cells)) + self.from_fine(channels_first(fine))
        semantic = channels_first(self.semantic(8 * vectors))
        semantic = semantic if kept is None else semantic * kept[:, None, None, None]
        patches = self.from_patches(channels_first(torch.cat([patches, _differences(vectors)], dim=-1)))
        patches = self.before(patches + self.to_patches(F.gelu(cells)) + self.from_semantic(semantic))
        patches = normed(self.after(patches + doubled(self.coarse(self.down(patches)))))
        cells = self.cells(cells + doubled(self.to_cells(patches)))
        outputs = channels_last(self.head(F.gelu(cells)).float() + doubled(self.patch_head(patches).float()))
        return Maps(outputs[..., 0] - 3, outputs[..., 1], (outputs[..., 2:] + 1).clamp(max=5).exp())

    def maps(self, features: Features, likeness: Likeness) -> tuple[Floats, Floats, Floats]:
        """One picture's `Maps`, with probabilities for logits, and averaged with those of its mirror image."""
        pairs = zip((features.patches, *likeness), (features.patches[:, ::-1], *likeness.mirrored()), strict=True)
        with torch.inference_mode():
            found = self(*(torch.from_numpy(np.array(pair, np.float32)) for pair in pairs))
        objectness, coverage = (((each[0] + each[1].flip(1)) / 2).numpy() for each in map(torch.sigmoid, found[:2]))
        reaches = (found.reaches[0] + found.reaches[1].flip(1)[..., MIRRORED_REACHES]) / 2
        return objectness, coverage, reaches.numpy()


def _differences(vectors: Tensor) -> Tensor:
    """How each patch differs from those near it. It tells where two objects of one kind meet."""
    rows, columns = vectors.shape[1:3]
    maps = vectors.new_zeros(len(vectors), rows, columns, 2 * len(STEPS), dtype=torch.float32)
    for index, (down, across) in enumerate(STEPS):
        here = np.s_[:, : rows - down, max(0, -across) : columns - max(0, across)]
        there = np.s_[:, down:, max(0, across) : columns - max(0, -across)]
        distances = 4 * torch.linalg.vector_norm(vectors[here] - vectors[there], dim=-1).float() - 2
        maps[here][..., 2 * index], maps[there][..., 2 * index + 1] = distances, distances
    return maps


@cache
def shipped_detector() -> Detector:
    """On the CPU, where it takes a few hundredths of a second."""
    detector = Detector()
    read_into(detector, SHIPPED)
    return detector.eval()
