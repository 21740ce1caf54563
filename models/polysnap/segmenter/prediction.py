from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polysnap.geometry.crops import GRID, Crop
from polysnap.geometry.warping import extent, warped
from polysnap.segmenter.prompt_encoder import CropPrompt
from polysnap.shapes import Mask, Points

Logits = NDArray[np.float32]
"""(GRID, GRID) across a crop, and positive on the object."""
BACKGROUND = -8
"""The logit beyond a crop."""


@dataclass(frozen=True, eq=False)
class MaskPrediction:
    """`score` is the expected IoU."""

    crop: Crop
    prompt: CropPrompt
    logits: Logits
    score: float

    def to_pixels(self, cells: Points) -> Points:
        return self.crop.to_pixels(cells / GRID)

    def extent(self) -> Points:
        """The two corners of the box round the object, or none if there is no object."""
        return self.to_pixels(extent(Mask(self.logits > 0)))

    def logits_in(self, crop: Crop) -> Logits:
        return self.logits if crop == self.crop else warped(self.logits, self.crop, crop, GRID, BACKGROUND)

    def mask(self) -> Mask | None:
        if not len(corners := extent(Mask(self.logits > 0))):
            return None
        window = Crop.spanning(self.to_pixels((corners + [[-1], [1]]).clip(0, GRID)))  # noqa: RUF005
        pixels = warped(self.logits, self.crop, window, None) > 0
        return Mask(pixels, window.left, window.top, self.score) if pixels.any() else None


@dataclass(frozen=True, eq=False)
class ExactPrediction(MaskPrediction):
    """The logits are resampled whenever the crop changes. `exact` is not, so untouched pixels stay as they were."""

    exact: Mask | None = None

    def mask(self) -> Mask | None:
        return self.exact
