"""Linear layers in 8-bit integers, for x86 processors without bfloat16. There they halve the encoders' time."""

import platform

import cv2
import torch
from torch import Tensor, nn

from polysnap.nn.runtime import fast_dtype, uses_avx512


def is_faster(device: torch.device) -> bool:
    is_x86 = device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and torch.backends.mkldnn.is_available() and fast_dtype(device) == torch.float32


def quantise(module: nn.Module) -> None:
    """Replaces its linear layers."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, _Linear(child))
        else:
            quantise(child)


class _Linear(nn.Module):
    """Each row of weights has its own scale. Each input gets one scale, from its own range."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        # Without VNNI, pairs of products are summed in 16 bits, which full weights would overflow.
        levels = 127 if uses_avx512() and torch.cpu._is_vnni_supported() else 63
        weight, self.bias = layer.weight.detach(), layer.bias.detach()
        self.scales = weight.abs().amax(1).clamp(min=1e-9) / levels
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.packed = torch.ops.onednn.qlinear_prepack((weight / self.scales[:, None]).round().to(torch.int8), None)

    def forward(self, x: Tensor) -> Tensor:
        low, high = map(float, x.aminmax())
        scale = (max(high, 1e-6) - min(low, 0)) / 254
        zero = round(-min(low, 0) / scale)
        # OpenCV rounds in one pass, five times as fast as torch. No value is negative, so its `abs` changes none.
        levels = cv2.convertScaleAbs(x.reshape(-1, x.shape[-1]).numpy(), alpha=1 / scale, beta=zero)
        rounded = torch.from_numpy(levels).view(x.shape)
        output: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, scale, zero, self.packed, self.scales, self.zeros, self.bias, 1.0, 0, x.dtype, "none", [], ""
        )
        return output
