"""Arrays of records that kernels and PyTorch share."""

import functools
from typing import Any

import numpy as np
import torch

# What kernels see: one record, with its fields as attributes, and an array of records or numbers.
Record = Any
Array = Any


def record(**fields: Any) -> np.dtype:
    """A record type. A field is a NumPy type, or a type and a shape."""
    return np.dtype(list(fields.items()), align=True)


class Table:
    """An array of records in a tensor's memory.

    A kernel reads `bodies[w, a].speed` and hands a record to a helper as one pointer. Python reads and
    writes the same numbers as the tensor `bodies["speed"]`, of shape (worlds, agents).
    """

    def __init__(self, records: np.ndarray, device: torch.device) -> None:
        self.dtype, self.shape = records.dtype, records.shape
        self.bytes = _as_bytes(records).to(device, copy=True)
        self._fields: dict[str, torch.Tensor] = {}

    @classmethod
    def zeros(cls, dtype: np.dtype, shape: int | tuple[int, ...], device: torch.device) -> "Table":
        return cls(np.zeros(shape, dtype), device)

    def __getitem__(self, name: str) -> torch.Tensor:
        if name not in self._fields:
            kind, offset = self.dtype[name], self.dtype.fields[name][1]  # type: ignore[index]
            number = torch.from_numpy(np.empty(0, kind.base)).dtype
            column = self.bytes[..., offset : offset + kind.itemsize].view(number)
            self._fields[name] = column.view(*self.shape, *kind.shape)
        return self._fields[name]

    def write(self, index: Any, records: np.ndarray) -> None:
        self.bytes[index] = _as_bytes(records).to(self.bytes.device)

    def read(self, index: Any = slice(None)) -> np.ndarray:
        """A copy, in the host's memory."""
        return self.bytes[index].to("cpu", copy=True).numpy().view(self.dtype)[..., 0]

    @functools.cached_property
    def view(self) -> Array:
        if not self.bytes.is_cuda:
            return self.bytes.numpy().view(self.dtype).reshape(self.shape)
        from numba.cuda.cudadrv.devicearray import DeviceNDArray

        memory = cuda_view(self.bytes).gpu_data
        return DeviceNDArray(self.shape, self.bytes.stride()[:-1], self.dtype, gpu_data=memory)


def cuda_view(tensor: torch.Tensor) -> Array:
    from numba import cuda

    return cuda.as_cuda_array(tensor, sync=False)


def _as_bytes(records: np.ndarray) -> torch.Tensor:
    flat = np.ascontiguousarray(records).reshape(-1).view(np.uint8)
    return torch.from_numpy(flat).view(*records.shape, records.dtype.itemsize)
