"""Where kernels and networks run."""

import warnings

import torch

from drive_il.errors import UserError, unknown

CPU = torch.device("cpu")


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
