"""What the car knows of itself: its speed, and the route's next command."""

import torch

from drive_il.registry import register
from drive_il.world.state import World


@register("sensor", "speed")
class Speedometer:
    shape = (1,)
    privileged = False

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, 1) float32, m/s."""
        return world.bodies["speed"][world.seats["world"][seats], world.seats["agent"][seats]][:, None]


@register("sensor", "command")
class RouteCommand:
    shape = ()
    privileged = False

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats,) int64, Command."""
        return world.seats["command"][seats].long()
