"""A picture's stored values, of any bit depth, to 8-bit RGB."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

STRIP_PIXELS = 1 << 20
HUGE = 1e30
"""Rasters that do not declare a no-data value use the ends of their float type."""


@dataclass(frozen=True)
class Samples:
    bands: NDArray[Any]
    """(height, width, 1 or 3)"""
    alpha: NDArray[Any] | None = None
    """(height, width, 1)"""
    is_premultiplied: bool = False
    is_inverted: bool = False
    """Whether 0 is white."""
    no_data: float | None = None

    @classmethod
    def of(cls, channels: NDArray[Any]) -> "Samples":
        """From grey or RGB, with or without alpha as the last channel."""
        channels = np.atleast_3d(channels)
        return cls(channels) if channels.shape[2] % 2 else cls(channels[..., :-1], channels[..., -1:])

    def rgb(self) -> NDArray[np.uint8]:
        """With transparency shown on white, and no data as black."""
        darkest, brightest = self._range()
        rgb = np.empty((*self.bands.shape[:2], 3), np.uint8)
        for rows, values, known in self._strips():
            levels = (np.where(known, values, darkest) - darkest).astype(np.float32) * (255 / (brightest - darkest))
            if self.alpha is not None:
                opacity = (self.alpha[rows] / np.float32(_full_scale(self.alpha))).clip(0, 1)
                levels = (levels if self.is_premultiplied else levels * opacity) + 255 * (1 - opacity)
            rgb[rows] = levels.round().clip(0, 255)
        return rgb

    def _range(self) -> tuple[np.float64, float]:
        """Sensors often fill only 10 or 12 of the 16 bits, so the brightest value becomes white."""
        if self.bands.dtype == np.uint8:
            return np.float64(0), 255
        darkest = brightest = 0.0
        for _, values, known in self._strips():
            darkest = min(darkest, float(values.min(where=known, initial=0)))
            brightest = max(brightest, float(values.max(where=known, initial=0)))
        return np.float64(darkest), brightest if brightest > darkest else 1

    def _strips(self) -> Iterator[tuple[slice, NDArray[Any], NDArray[np.bool_]]]:
        """Rows, their values, and which of those are data."""
        for rows in strips(self.bands.shape[1], self.bands.shape[0]):
            values = self.bands[rows]
            known = np.abs(values) < np.float64(HUGE) if values.dtype.kind == "f" else np.ones(values.shape, np.bool_)
            if self.no_data is not None and values.dtype != np.uint8:
                known &= values != self.no_data
            yield rows, _full_scale(values) - values if self.is_inverted else values, known


def strips(width: int, height: int) -> Iterator[slice]:
    """Converting a large picture at once would hold several copies of it."""
    rows = max(1, STRIP_PIXELS // width)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))


def _full_scale(values: NDArray[Any]) -> int:
    return 1 if values.dtype.kind == "f" else int(np.iinfo(values.dtype).max)
