"""Where kernels and networks run."""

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

    if not (torch.cuda.is_available() and cuda.is_available()):
        raise UserError(
            "CUDA is not usable by both PyTorch and Numba. Install drive_il's `cuda` extra, or set device=cpu."
        )
    return torch.device("cuda")
