"""The costly step: a crop's pixels to features that every prompt on that crop shares."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from polysnap.cache import BoundedCache
from polysnap.frame import Frame
from polysnap.geometry.crops import Crop
from polysnap.nn import eight_bit
from polysnap.nn.layers import channels_first
from polysnap.nn.pretrained import DINO, SAM
from polysnap.nn.runtime import fast_dtype
from polysnap.segmenter.dino import PATCH_SIDE, Dino
from polysnap.segmenter.hiera import Hiera

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CACHE_BYTES = 128 << 20


class InputSize(NamedTuple):
    """What a mask network was trained on: pixels across SAM's input, and patches across DINOv2's."""

    side: int = 384
    patches: int = 16


class Features(NamedTuple):
    """Each is (batch, channels, height, width).

    SAM's have 32 channels at stride 4, 64 at stride 8 and 256 at stride 16. DINOv2's have 384 for each patch.
    `colours` is the standardised crop itself, at stride 2.
    """

    fine: Tensor
    middle: Tensor
    coarse: Tensor
    semantic: Tensor
    colours: Tensor

    @staticmethod
    def batch(items: Sequence["Features"]) -> "Features":
        return Features(*(torch.cat(level) for level in zip(*items, strict=True)))


class ImageEncoder:
    def __init__(self, device: torch.device, dtype: torch.dtype | None = None) -> None:
        """With no `dtype`, it computes in whatever is fastest."""
        self.device, self.dtype = device, dtype or fast_dtype(device)
        self.hiera = Hiera(SAM.load()).to(device, self.dtype)
        self.dino = Dino(DINO.load()).to(device, self.dtype)
        if dtype is None and eight_bit.is_faster(device):
            eight_bit.quantise(self.hiera)
            eight_bit.quantise(self.dino)
        self._cache = BoundedCache[Features](CACHE_BYTES, lambda levels: sum(level.nbytes for level in levels))

    def features(self, frame: Frame, crop: Crop, size: InputSize, mirrored: bool = False) -> Features:
        def encode() -> Features:
            rgb = crop.cut(frame.rgb, size.side)
            return self(np.ascontiguousarray(rgb[:, ::-1]) if mirrored else rgb, size.patches)

        return self._cache.get((frame.key, crop, size, mirrored), encode)

    def pixels(self, rgb: NDArray[np.uint8]) -> Tensor:
        standard = (torch.from_numpy(rgb) / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_DEVIATION)
        return channels_first(standard[None].to(self.device, self.dtype))

    @torch.no_grad()
    def __call__(self, rgb: NDArray[np.uint8], patches: int) -> Features:
        """The features of one (side, side, 3) crop, as a batch of one."""
        small = np.asarray(cv2.resize(rgb, (patches * PATCH_SIDE,) * 2, interpolation=cv2.INTER_AREA), np.uint8)
        pixels = self.pixels(rgb)
        fine, middle, coarse = self.hiera(pixels)
        return Features(fine, middle, coarse, self.dino(self.pixels(small)), F.avg_pool2d(pixels, 2))


@cache
def shared_encoder(device: torch.device) -> ImageEncoder:
    """It is frozen, so the models of all projects use one."""
    return ImageEncoder(device)
