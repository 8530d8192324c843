"""The processes that train one policy together. Without a process group, there is one."""

import functools
from collections.abc import Iterable
from typing import Any, TypeVar

import torch
from torch import distributed

Value = TypeVar("Value")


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
    distributed.all_reduce(joined, group=_group_for(joined))
    for tensor, total in zip(tensors, joined.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(total.view_as(tensor) / ranks())


def take_from_first(tensors: Iterable[torch.Tensor]) -> None:
    """In place, they become those of rank 0."""
    for tensor in tensors if ranks() > 1 else ():
        sent = tensor.detach().contiguous()
        distributed.broadcast(sent, 0, group=_group_for(sent))
        tensor.detach().copy_(sent)


def of_all(value: Value) -> list[Value]:
    """Each rank's, in order."""
    if ranks() == 1:
        return [value]
    values: list[Any] = [None] * ranks()
    distributed.all_gather_object(values, value)
    return values


def to_first(value: Value) -> list[Value]:
    """As `of_all` on rank 0, and empty on the others."""
    values: list[Any] = [] if rank() else [None] * ranks()
    distributed.gather_object(value, values or None)
    return values


def wait_for_all() -> None:
    if ranks() > 1:
        distributed.barrier()


def _group_for(tensor: torch.Tensor) -> Any:
    """The ranks meet on Gloo before they use NCCL, since only Gloo notices at once that one has died."""
    if not tensor.is_cuda:
        return None
    wait_for_all()
    return _on_gpus(distributed.group.WORLD)


@functools.lru_cache(maxsize=1)
def _on_gpus(world: Any) -> Any:
    return distributed.new_group(backend="nccl")
