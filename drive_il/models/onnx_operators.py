"""The operators of our policies that PyTorch's ONNX exporter lacks."""

from typing import Any

import numpy as np
import onnx_ir
import torch
from onnxscript import opset18 as op


def _copysign(size: Any, sign: Any) -> Any:
    return op.Where(op.Less(sign, op.CastLike(0, sign)), op.Neg(op.Abs(size)), op.Abs(size))


def _cummax(values: Any, dim: int) -> tuple[Any, Any]:
    """Row i of a square holds the values up to i. The axis must be of a fixed size, and short."""
    axis, rank = dim % len(values.shape), len(values.shape)
    count = values.shape[axis]
    so_far = np.tri(count, dtype=bool).reshape(count, count, *[1] * (rank - axis - 1))
    square = op.Where(
        op.Constant(value=onnx_ir.tensor(so_far)), op.Unsqueeze(values, [axis]), op.CastLike(-np.inf, values)
    )
    latest = op.ArgMax(square, axis=axis + 1, keepdims=0, select_last_index=1)
    return op.ReduceMax(square, [axis + 1], keepdims=0), latest


TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.copysign.Tensor: _copysign,
    torch.ops.aten.cummax.default: _cummax,
}
