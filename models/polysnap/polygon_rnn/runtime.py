"""Where the networks run, and in what precision."""

import ctypes
import os
import platform
from functools import cache

import joblib
import torch
from threadpoolctl import ThreadpoolController

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def best_device() -> torch.device:
    if name := os.environ.get("POLYSNAP_DEVICE"):
        return torch.device(name)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


@cache
def tune_process() -> None:
    _share_cores()
    _reuse_freed_memory()


def _share_cores() -> None:
    # Torch counts the host's cores, and a container with more threads than its quota is stopped in bursts.
    torch.set_num_threads(min(torch.get_num_threads(), joblib.cpu_count()))
    # After each product, NumPy's threads spin on the cores that torch needs next. Ours are all small.
    ThreadpoolController().select(prefix="libscipy_openblas").limit(limits=1)


def _reuse_freed_memory() -> None:
    """Stop glibc from returning each activation to the kernel: faulting it back in can double a pass's time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)
