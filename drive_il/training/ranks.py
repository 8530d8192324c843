"""The processes that train one policy together. Without a process group, there is one."""

from collections.abc import Iterable

import torch
from torch import distributed


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def ranks() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def average(tensors: Iterable[torch.Tensor]) -> None:
    """In place, over all ranks. Each must call it with the same shapes."""
    if ranks() == 1:
        return
    tensors = list(tensors)
    joined = torch.cat([tensor.reshape(-1) for tensor in tensors])
    distributed.all_reduce(joined)
    for tensor, total in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(total.view_as(tensor) / ranks())
