"""A seat's sensors, by name."""

from collections.abc import Mapping
from typing import Any

import torch

from drive_il.errors import UserError
from drive_il.registry import build
from drive_il.sensors import (  # noqa: F401  (they register themselves)
    beams,
    birdseye,
    boxes,
    camera,
    dashboard,
    flow,
    lane,
    leader,
    neighbours,
    route,
    scan,
    vectors,
    way,
)
from drive_il.sensors.sensor import Sensor
from drive_il.world.state import World


class Rig:
    """Built from specs such as `{"front": {"name": "camera", "fov": 100}, "speed": {"name": "speed"}}`."""

    def __init__(self, specs: Mapping[str, Mapping[str, Any]]) -> None:
        for name, spec in specs.items():
            if not isinstance(spec, Mapping):
                raise UserError(
                    f"The sensor '{name}' needs a mapping such as {{name: camera}}, not {spec!r}."
                )
        self.sensors: dict[str, Sensor] = {name: build("sensor", spec) for name, spec in specs.items()}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of one seat's observation."""
        return {name: sensor.shape for name, sensor in self.sensors.items()}

    @property
    def privileged(self) -> list[str]:
        return [name for name, sensor in self.sensors.items() if sensor.privileged]

    def observe(
        self, world: World, seats: torch.Tensor | None = None, augment: bool = False
    ) -> dict[str, torch.Tensor]:
        """Fresh tensors on the world's device, with a row for each of `seats` (default: all).

        `augment` adds the photometric augmentation for training to RGB cameras.
        """
        count = world.seats.shape[0]
        if seats is None:
            seats = torch.arange(count, device=world.device)
        # Kernels check no bounds. On a GPU, looking would stall the stream, so there they wrap instead.
        elif not seats.is_cuda and len(seats) and not 0 <= seats.min() <= seats.max() < count:
            raise IndexError(f"seats must lie in 0..{count - 1}")
        else:
            seats = seats.to(world.device, torch.int64).remainder(count).contiguous()
        return {name: sensor.observe(world, seats, augment) for name, sensor in self.sensors.items()}
