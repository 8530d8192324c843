"""The traffic of a seat's whole world, for a reward to be made of."""

import torch

from drive_il.registry import register
from drive_il.scene.scene import AgentKind
from drive_il.world.state import World


@register("sensor", "flow")
class Flow:
    shape = (2,)
    privileged = True

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, 2) float32: the mean and the standard deviation of its cars' and trucks' speeds, m/s."""
        speed, kind = (world.bodies[name][world.seats["world"][seats]] for name in ("speed", "kind"))
        shares = torch.nn.functional.normalize(
            ((kind == AgentKind.CAR) | (kind == AgentKind.TRUCK)).float(), 1
        )
        mean = (shares * speed).sum(dim=1, keepdim=True)
        return torch.cat([mean, (shares * (speed - mean).square()).sum(dim=1, keepdim=True).sqrt()], dim=1)
