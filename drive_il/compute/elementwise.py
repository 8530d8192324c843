"""Operations that mean the same on numbers, in kernels and on tensors, so that a law is written once."""

import math
from collections.abc import Callable
from typing import Any

import torch
from numba.extending import overload

Value = Any  # a number, or a tensor


def _on_numbers(plain: Callable[..., Value]) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Decorate the form for tensors, of which at least one argument is one."""

    def decorate(on_tensors: Callable[..., Value]) -> Callable[..., Value]:
        def either(*values: Value) -> Value:
            return (on_tensors if any(map(torch.is_tensor, values)) else plain)(*values)

        overload(either, strict=False, jit_options={"_nrt": False, "forceinline": True})(lambda *_: plain)
        return either

    return decorate


@_on_numbers(lambda one, other: max(one, other))
def greater(one: Value, other: Value) -> Value:
    return one.clamp(min=other) if torch.is_tensor(one) else other.clamp(min=one)


@_on_numbers(lambda one, other: min(one, other))
def lesser(one: Value, other: Value) -> Value:
    return one.clamp(max=other) if torch.is_tensor(one) else other.clamp(max=one)


@_on_numbers(lambda condition, then, otherwise: then if condition else otherwise)
def where(condition: Value, then: Value, otherwise: Value) -> Value:
    return torch.where(torch.as_tensor(condition), then, otherwise)


@_on_numbers(lambda value: math.sqrt(value))
def sqrt(value: Value) -> Value:
    return value.sqrt()


@_on_numbers(lambda value: math.tanh(value))
def tanh(value: Value) -> Value:
    return value.tanh()
