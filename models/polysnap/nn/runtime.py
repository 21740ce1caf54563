"""Where the networks run, and in what precision."""

import logging
import os
from functools import cache

import torch

from polysnap.errors import PolysnapError

log = logging.getLogger("polysnap")


def best_device() -> torch.device:
    """POLYSNAP_DEVICE, or else a GPU that works, or else the CPU. Never Metal by itself: it aborts under threads."""
    return _chosen(os.environ.get("POLYSNAP_DEVICE", ""))


@cache
def _chosen(name: str) -> torch.device:
    if name and (fault := _fault(name)):
        raise PolysnapError(f"POLYSNAP_DEVICE is {name}, which PyTorch {torch.__version__} cannot use: {fault}")
    if name or not torch.cuda.is_available():
        return torch.device(name or "cpu")
    if fault := _fault("cuda"):
        log.warning("Using the CPU, as PyTorch %s cannot use this GPU: %s", torch.__version__, fault)
    return torch.device("cpu" if fault else "cuda")


def _fault(name: str) -> str | None:
    """A card counts as available even if this build has no kernels for it, so only running some tells."""
    try:
        ones = torch.ones(1, 1, 3, 3, device=name)
        torch.nn.functional.conv2d(ones @ ones, ones).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # The last two come from builds without that device.
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def uses_avx512() -> bool:
    """False too where ATEN_CPU_CAPABILITY holds torch to older instructions than the processor has."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and uses_avx512() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)
