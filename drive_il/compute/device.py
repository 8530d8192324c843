"""Where kernels and networks run."""

import ctypes
import platform
import warnings

import torch

from drive_il.errors import UserError, unknown

CPU = torch.device("cpu")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of glibc's malloc.h


def keep_freed_memory() -> None:
    """glibc hands back a freed tensor's pages. Faulting them in again is a quarter of a training step."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


def pick_device(name: str = "auto") -> torch.device:
    """CUDA if there is one, else the CPU. Never Apple's MPS, where the kernels do not run."""
    if name not in ("auto", "cpu", "cuda"):
        raise unknown("device", name, ("auto", "cpu", "cuda"))
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return CPU
    from numba import cuda

    if torch.cuda.is_available() and cuda.is_available():
        return torch.device("cuda")
    problem = "CUDA must be usable by PyTorch, and by Numba through drive_il's `cuda` extra"
    if name == "cuda":
        raise UserError(f"device=cuda: {problem}.")
    warnings.warn(f"Running on the CPU: {problem}.", stacklevel=1)
    return CPU
