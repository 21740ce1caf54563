"""Settings of the whole process. Only a program's entry point may change them, so loading a model does not."""

import ctypes
import platform
import sys
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@cache
def tune_process() -> None:
    """Sets threads and `malloc` for speed. Call it after `load`: it tunes only the libraries that are in use."""
    _share_cores()
    _reuse_freed_memory()


def _share_cores() -> None:
    import joblib
    from threadpoolctl import ThreadpoolController

    if torch := sys.modules.get("torch"):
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
