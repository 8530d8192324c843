"""What the car knows of itself: its speed and size, the route's next command, and how to drive."""

import torch
from torch.nn import functional

from drive_il.registry import register
from drive_il.sensors.sensor import number, whole_number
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


@register("sensor", "preference")
class Preference:
    """The passenger's, from -1 for gentle to 1 for brisk. Training draws one for each sample instead."""

    shape = (1,)
    privileged = False

    def __init__(self, value: float = 0.0) -> None:
        self.value = number("preference", "value", value, -1, 1)

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, 1) float32."""
        return torch.full((len(seats), 1), self.value, device=world.device)


@register("sensor", "style")
class Style:
    """One of `count` codes, to which InfoGAIL gives a meaning. Unless `code` is set, each car has its own."""

    privileged = False

    def __init__(self, count: int = 2, code: int | None = None) -> None:
        self.shape = (whole_number("style", "count", count, 2, 64),)
        self.code = None if code is None else whole_number("style", "code", code, 0, count - 1)

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, count) float32, one-hot."""
        looks = world.bodies["look"][world.seats["world"][seats], world.seats["agent"][seats]].long()
        codes = looks % self.shape[0] if self.code is None else torch.full_like(looks, self.code)
        return functional.one_hot(codes, self.shape[0]).float()


@register("sensor", "lot")
class Lot:
    """A random whole number that is each car's own, by which it can be dealt its ways."""

    shape = ()
    privileged = False

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats,) int64."""
        return world.bodies["look"][world.seats["world"][seats], world.seats["agent"][seats]].long()
