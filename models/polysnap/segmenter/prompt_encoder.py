"""Everything that the annotator has said of an object, as the mask network takes it: maps and tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.outlines import rasterise
from polysnap.geometry.warping import pixels_in, warped
from polysnap.nn.layers import channels_first
from polysnap.shapes import Points, Shape

Coverage = NDArray[np.float32]
"""(GRID, GRID): the share of each cell that a shape covers."""

OVERSAMPLING = 3
MAX_POINT_TOKENS = 10
"""Of each of clicks and pins. Older ones still show in the maps."""
SHARP, WIDE = 1 / 64, 1 / 12
"""Radii of the spots that mark points, as shares of the crop."""


class Map(IntEnum):
    """The channels of the dense prompt."""

    BOX = 0
    POSITIVES = 1
    NEGATIVES = 2
    PINS = 3
    NEWEST_PIN = 4
    AROUND_NEWEST_PIN = 5
    PREVIOUS = 6
    SWEPT = 7
    NEIGHBOURS = 8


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
    neighbours: Coverage | None = None

    def moved(self, source: Crop, target: Crop) -> "CropPrompt":
        return self._mapped(
            lambda unit: target.to_unit(source.to_pixels(unit)), lambda cells: warped(cells, source, target, GRID, 0)
        )

    def mirrored(self) -> "CropPrompt":
        return self._mapped(lambda unit: unit * (-1, 1) + (1, 0), lambda cells: np.ascontiguousarray(cells[:, ::-1]))

    def _mapped(self, points: Callable[[Points], Points], cells: Callable[[Coverage], Coverage]) -> "CropPrompt":
        box = None if self.box is None else points(self.box)
        covered = (None if each is None else cells(each) for each in (self.previous, self.undragged, self.neighbours))
        return CropPrompt(box, points(self.positives), points(self.negatives), points(self.pins), *covered)

    def maps(self, side: int) -> NDArray[np.float32]:
        """(side, side, len(Map))"""
        maps = np.zeros((side, side, len(Map)), np.float32)
        marks = {Map.POSITIVES: self.positives, Map.NEGATIVES: self.negatives, Map.PINS: self.pins}
        for channel, points in (marks | {Map.NEWEST_PIN: self.pins[-1:]}).items():
            if len(points):
                maps[..., channel] = spots(points, SHARP, side)
        if len(self.pins):
            maps[..., Map.AROUND_NEWEST_PIN] = spots(self.pins[-1:], WIDE, side)
        if self.box is not None:
            maps[..., Map.BOX] = 2 * coverage(self.box, side) - 1
        if self.previous is not None:
            maps[..., Map.PREVIOUS] = 2 * _resized(self.previous, side) - 1
            if self.undragged is not None:
                maps[..., Map.SWEPT] = 2 * _resized(self.previous - self.undragged, side)
        if self.neighbours is not None:
            maps[..., Map.NEIGHBOURS] = 2 * _resized(self.neighbours, side)
        return maps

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
    """`maps` is (batch, len(Map), side, side), `points` (batch, tokens, 2), and `kinds` is -1 where it is padded."""

    maps: Tensor
    points: Tensor
    kinds: Tensor

    @staticmethod
    def of(prompts: Sequence[CropPrompt], side: int, device: torch.device) -> "PromptBatch":
        maps = torch.from_numpy(np.stack([each.maps(side) for each in prompts])).to(device)
        tokens = [torch.from_numpy(np.array(each.tokens(), np.float32)) for each in prompts]
        padded = torch.nn.utils.rnn.pad_sequence(tokens, batch_first=True, padding_value=-1).to(device)
        return PromptBatch(channels_first(maps), padded[..., :2], padded[..., 2].long())


def coverage(unit_ring: Points, side: int = GRID) -> Coverage:
    fine = OVERSAMPLING * side
    return mask_coverage(rasterise(unit_ring * fine, fine, fine), side)


def shape_coverage(shape: Shape, crop: Crop) -> Coverage:
    return mask_coverage(pixels_in(shape, crop, OVERSAMPLING * GRID))


def mask_coverage(mask: NDArray[np.bool_], side: int = GRID) -> Coverage:
    """Of a mask that spans the crop."""
    return _resized(mask.view(np.uint8) * np.uint8(255), side) / np.float32(255)


def _resized(values: NDArray[np.float32 | np.uint8], side: int) -> Coverage:
    return np.asarray(cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA), np.float32)


def spots(points: Points, radius: float, side: int = GRID) -> NDArray[np.float32]:
    """A square map that rises to 2 at each of the points. They and the radius are in unit coordinates."""
    offsets = (np.arange(side) + 0.5) / side - points[..., None]
    across, down = np.exp(-0.5 * np.minimum((offsets / radius) ** 2, 60)).astype(np.float32).transpose(1, 0, 2)
    heights: NDArray[np.float32] = 2 * np.minimum(down.T @ across, 1)
    return heights
