"""What every sensor is, and the checks of their options."""

import numbers
from typing import Any, Protocol

import torch

from drive_il.errors import UserError
from drive_il.world.state import World


class Sensor(Protocol):
    shape: tuple[int, ...]  # of one seat's observation
    privileged: bool  # it reads the map or other agents' states, which no instrument on a car does

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """A fresh (len(seats), *shape) tensor on the world's device. `seats` is int64, and on that device."""


def number(sensor: str, option: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low <= float(value) <= high:
        raise UserError(
            f"The sensor '{sensor}': {option} must be a number from {low} to {high}, not {value!r}."
        )
    return float(value)


def whole_number(sensor: str, option: str, value: Any, low: int, high: int) -> int:
    if not number(sensor, option, value, low, high).is_integer():
        raise UserError(f"The sensor '{sensor}': {option} must be a whole number, not {value!r}.")
    return int(value)
