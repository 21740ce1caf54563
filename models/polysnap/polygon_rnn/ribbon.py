"""The picture along an outline, straightened: a row for each step along it, and a column for each offset across it."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from polysnap.geometry.rings import closed, distances_along, resampled
from polysnap.segmenter.prediction import BACKGROUND, Logits
from polysnap.shapes import Points

COLUMNS = 32
OFFSETS = np.arange(COLUMNS) - (COLUMNS - 1) / 2
"""Outwards, in columns."""
COLUMNS_PER_DIAGONAL, FINEST_SPACING = 360, 0.4
ROW_SPACING = 1.5
"""In columns."""
ROW_MULTIPLE, MOST_ROWS = 4, 3000
CUES = 10
LONGEST_REMAP = 32_000


def spacing_for(diagonal: float) -> float:
    """Pixels between columns, for an object of this size."""
    return max(FINEST_SPACING, diagonal / COLUMNS_PER_DIAGONAL)


@dataclass(frozen=True)
class Ribbon:
    """In pixels of the view that it is sampled from. Normals point out of the object."""

    centres: Points
    normals: Points
    spacing: float

    @staticmethod
    def along(ring: Points, spacing: float) -> "Ribbon":
        """The ring has the object on its right, as seen on screen."""
        path = closed(ring)
        wanted = np.clip(distances_along(path)[-1] / (ROW_SPACING * spacing), 4 * ROW_MULTIPLE, MOST_ROWS)
        points = resampled(path, ROW_MULTIPLE * round(wanted / ROW_MULTIPLE) + 1)[:-1]
        # Smoothed, so that normals fan out round a corner and do not follow the mask's cells.
        tangents = gaussian_filter1d(points, 4, axis=0, order=1, mode="wrap")
        return Ribbon(points, tangents[:, ::-1] * (1, -1) / (np.hypot(*tangents.T)[:, None] + 1e-9), spacing)

    def __len__(self) -> int:
        return len(self.centres)

    def rows(self, start: int, count: int) -> "Ribbon":
        """Round and round the ring."""
        rows = np.arange(start, start + count) % len(self)
        return Ribbon(self.centres[rows], self.normals[rows], self.spacing)

    def at(self, offsets: NDArray[np.floating]) -> Points:
        return self.centres + self.normals * (self.spacing * offsets[:, None])

    def _places(self) -> NDArray[np.float32]:
        return (self.centres[:, None] + self.normals[:, None] * (self.spacing * OFFSETS[:, None])).astype(np.float32)

    def sampled(self, view: NDArray[Any]) -> NDArray[Any]:
        """(rows, COLUMNS, ...), and zero beyond the view."""
        step = 1 + max(view.shape) // LONGEST_REMAP
        places, factor = (self._places() - 0.5) / step, min(3, math.ceil(0.8 * self.spacing))
        finer = cv2.resize(places, None, fx=factor, fy=factor)  # Several samples a cell, or a large photo would alias.
        samples = cv2.remap(view[::step, ::step], finer, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
        return np.asarray(cv2.resize(samples, (COLUMNS, len(self)), interpolation=cv2.INTER_AREA))

    def cues(self, view: NDArray[np.uint8], logits: Logits, pins: Points, diagonal: float) -> NDArray[np.float32]:
        """(rows, COLUMNS, CUES): all that the network is told. The mask's logits span the view."""
        places, cues = self._places(), np.zeros((len(self), COLUMNS, CUES), np.float32)
        x, y = np.moveaxis(places / np.array(view.shape[1::-1], np.float32), -1, 0)
        is_seen = (np.minimum(x, y) > 0) & (np.maximum(x, y) < 1)
        cells = (np.ascontiguousarray(axis * len(logits) - 0.5) for axis in (x, y))
        mask = cv2.remap(logits, *cells, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        mask[~is_seen] = BACKGROUND
        cues[..., :3] = self.sampled(view) / np.float32(64) - 2
        cues[..., 3], cues[..., 4], cues[..., 5] = np.tanh(mask), 2 * np.tanh(mask / 6), ~is_seen
        for pin in pins:
            near = np.flatnonzero(np.abs(self.centres - pin).max(1) < COLUMNS * self.spacing)
            cues[near, :, 6] += 3 * np.exp(-np.square((places[near] - pin) / self.spacing).sum(-1) / 4)
        cues[..., 7] = OFFSETS / 8
        # A large object passes for one of a pixel a column. Few photos to learn from have any larger, and on held-out
        # ones at four times their size, the true spacing cost 0.03 of fine boundary IoU.
        cues[..., 8] = np.clip(math.log(self.spacing / max(1, spacing_for(diagonal))), -1, 1)
        cues[..., 9] = np.clip(math.log(self.spacing * COLUMNS_PER_DIAGONAL / diagonal), -1, 2)
        return cues
