"""The costly step: a crop's pixels to features that every prompt on that crop shares."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional as F

from polysnap.cache import BoundedCache
from polysnap.frame import Frame
from polysnap.geometry.crops import Crop
from polysnap.nn import eight_bit
from polysnap.nn.layers import channels_first
from polysnap.nn.pretrained import DINO, SAM
from polysnap.nn.runtime import fast_dtype
from polysnap.segmenter.adapters import Adapters
from polysnap.segmenter.dino import PATCH_SIDE, Dino
from polysnap.segmenter.hiera import Hiera

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CACHE_BYTES, MOST_ENCODERS = 128 << 20, 3


class InputSize(NamedTuple):
    """What a mask network was trained on: pixels across SAM's input, and patches across DINOv2's."""

    side: int = 288
    patches: int = 12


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
    def __init__(self, device: torch.device, dtype: torch.dtype | None = None, adapters: Adapters | None = None):
        """With no `dtype`, it computes in whatever is fastest."""
        self.device, self.dtype, is_8_bit = (
            device,
            dtype or fast_dtype(device),
            not dtype and eight_bit.is_faster(device),
        )
        self.hiera, self.dino = Hiera(SAM.load()), _shared_dino(device, self.dtype, is_8_bit)
        if adapters is not None:
            self.hiera.load_state_dict(adapters.merged(self.hiera), strict=False)
        self.hiera.to(device, self.dtype)
        if is_8_bit:
            eight_bit.quantise(self.hiera)
        self._key = uuid4()

    def features(self, frame: Frame, crop: Crop, size: InputSize, mirrored: bool = False) -> Features:
        def encode() -> Features:
            rgb = crop.cut(frame.rgb, size.side)
            return self(np.ascontiguousarray(rgb[:, ::-1]) if mirrored else rgb, size.patches)

        return _features.get((self._key, frame.key, crop, size, mirrored), encode)

    def pixels(self, rgb: NDArray[np.uint8] | Tensor) -> Tensor:
        """From one crop, or a batch of them."""
        levels = torch.as_tensor(rgb).to(self.device) / 255
        standard = (levels - levels.new_tensor(IMAGENET_MEAN)) / levels.new_tensor(IMAGENET_DEVIATION)
        return channels_first(standard.reshape(-1, *rgb.shape[-3:]).to(self.dtype))

    def __call__(self, rgb: NDArray[np.uint8] | Tensor, patches: int, learning: Adapters | None = None) -> Features:
        """The features of a (side, side, 3) crop, or a batch of them. Gradients reach the adapters in `learning`."""
        pixels = self.pixels(rgb)
        fine, middle, coarse = (
            functional_call(self.hiera, learning.merged(self.hiera), pixels) if learning else self.hiera(pixels)
        )
        small = F.interpolate(pixels.float(), patches * PATCH_SIDE, mode="bilinear", antialias=True)
        return Features(fine, middle, coarse, self.dino(small.to(self.dtype)), F.avg_pool2d(pixels, 2))


_features = BoundedCache[Features](CACHE_BYTES, lambda levels: sum(level.nbytes for level in levels))
_encoders = BoundedCache[ImageEncoder](MOST_ENCODERS, lambda _: 1)


@cache
def _shared_dino(device: torch.device, dtype: torch.dtype, is_8_bit: bool) -> Dino:
    dino = Dino(DINO.load()).requires_grad_(False).to(device, dtype)
    if is_8_bit:
        eight_bit.quantise(dino)
    return dino


def shared_encoder(device: torch.device, adapters: Adapters | None = None) -> ImageEncoder:
    """Fine-tuning leaves the adapters as they are, so the models of all projects use one."""
    return _encoders.get((device, adapters.digest() if adapters else b""), lambda: ImageEncoder(device, None, adapters))
