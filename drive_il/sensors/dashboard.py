"""What the car knows of itself: its speed and size, and the route's next command."""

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


@register("sensor", "size")
class OwnSize:
    shape = (2,)
    privileged = False

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, 2) float32: length and width, m."""
        own = world.seats["world"][seats], world.seats["agent"][seats]
        return torch.stack([world.bodies["length"][own], world.bodies["width"][own]], dim=1)


@register("sensor", "command")
class RouteCommand:
    shape = ()
    privileged = False

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats,) int64, Command."""
        return world.seats["command"][seats].long()
