"""Everything that the annotator has said of an object, as the evidence network takes it: maps and tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polysnap.geometry.crops import GRID, SIDE
from polysnap.geometry.outlines import rasterise
from polysnap.nn.layers import channels_first
from polysnap.shapes import Points

Coverage = NDArray[np.float32]
"""(GRID, GRID): the share of each cell that a shape covers."""

MAP_COUNT = 8
MAX_POINT_TOKENS = 10
"""Of each of clicks and pins. Older ones still show in the maps."""
SHARP, WIDE = 1.5, 8.0
"""Radii, in cells, of the spots that mark points."""


class Token(IntEnum):
    """The first five are SAM's, in its order."""

    NEGATIVE = 0
    POSITIVE = 1
    BOX_START = 2
    BOX_END = 3
    NOT_A_POINT = 4
    PREVIOUS_START = 5
    PREVIOUS_END = 6
    PIN = 7
    NEWEST_PIN = 8


def _no_points() -> Points:
    return np.empty((0, 2))


@dataclass(frozen=True)
class CropPrompt:
    """Points are in the crop's unit coordinates, the newest last. `undragged` is `previous` before the last drag."""

    box: Points | None = None
    positives: Points = field(default_factory=_no_points)
    negatives: Points = field(default_factory=_no_points)
    pins: Points = field(default_factory=_no_points)
    previous: Coverage | None = None
    undragged: Coverage | None = None

    @property
    def is_first(self) -> bool:
        """Whether nothing is being corrected, and nothing was clicked."""
        return self.previous is None and not len(self.positives) + len(self.negatives)

    def maps(self) -> NDArray[np.float32]:
        """(GRID, GRID, MAP_COUNT)"""
        blank = np.zeros((GRID, GRID), np.float32)
        layers = [
            blank if self.box is None else 2 * coverage(self.box) - 1,
            spots(self.positives, SHARP),
            spots(self.negatives, SHARP),
            spots(self.pins, SHARP),
            spots(self.pins[-1:], SHARP),
            spots(self.pins[-1:], WIDE),
            blank if self.previous is None else 2 * self.previous - 1,
            blank if self.previous is None or self.undragged is None else 2 * (self.previous - self.undragged),
        ]
        return np.stack(layers, axis=-1)

    def tokens(self) -> list[tuple[float, float, Token]]:
        tokens = [(x, y, Token.POSITIVE) for x, y in self.positives[-MAX_POINT_TOKENS:]]
        tokens += [(x, y, Token.NEGATIVE) for x, y in self.negatives[-MAX_POINT_TOKENS:]]
        tokens += [(x, y, Token.PIN) for x, y in self.pins[-MAX_POINT_TOKENS:-1]]
        tokens += [(x, y, Token.NEWEST_PIN) for x, y in self.pins[-1:]]
        if self.box is not None:
            (left, top), (right, bottom) = np.clip([self.box.min(0), self.box.max(0)], 0, 1)
            tokens += [(left, top, Token.BOX_START), (right, bottom, Token.BOX_END)]
        elif self.previous is not None and len(self.pins):
            x, y, width, height = np.divide(cv2.boundingRect((self.previous > 0.25).astype(np.uint8)), GRID)
            tokens += [(x, y, Token.PREVIOUS_START), (x + width, y + height, Token.PREVIOUS_END)]
        return [*tokens, (0.0, 0.0, Token.NOT_A_POINT)]


class PromptBatch(NamedTuple):
    """`maps` is (batch, MAP_COUNT, GRID, GRID), `points` (batch, tokens, 2), and `kinds` is -1 where it is padded."""

    maps: Tensor
    points: Tensor
    kinds: Tensor

    @staticmethod
    def of(hints: Sequence[CropPrompt], device: torch.device) -> "PromptBatch":
        maps = torch.from_numpy(np.stack([each.maps() for each in hints])).to(device)
        tokens = [torch.from_numpy(np.array(each.tokens(), np.float32)) for each in hints]
        padded = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True, padding_value=-1).to(device)
        return PromptBatch(channels_first(maps), padded[..., :2], padded[..., 2].long())


def coverage(unit_ring: Points) -> Coverage:
    return shrunk(rasterise(unit_ring * SIDE, SIDE, SIDE))


def shrunk(mask: NDArray[np.bool_]) -> Coverage:
    """The coverage of a mask that spans the crop."""
    levels = cv2.resize(mask.view(np.uint8) * np.uint8(255), (GRID, GRID), interpolation=cv2.INTER_AREA)
    return levels.astype(np.float32) / np.float32(255)


def spots(points: Points, radius: float, side: int = GRID) -> NDArray[np.float32]:
    """A square map that rises to 2 at each of the points, which are in unit coordinates."""
    offsets = np.arange(side) + 0.5 - points[..., None] * side
    across, down = np.exp(-0.5 * np.minimum((offsets / radius) ** 2, 60)).astype(np.float32).transpose(1, 0, 2)
    heights: NDArray[np.float32] = 2 * np.minimum(down.T @ across, 1)
    return heights
