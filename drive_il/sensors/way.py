"""A few numbers about the way ahead and behind: too few to learn scenes by heart from."""

import torch

from drive_il.registry import register
from drive_il.sensors.neighbours import OWN_LANE, Around, Neighbours
from drive_il.world.state import SENSOR_RANGE_M, World

# Of the leader and then the follower: nearness, which is 3 at a touch; the closing speed in m/s; and the
# m/s² that it would take to stop closing in time. All are 0 without one.
COLUMNS = (
    "centre",
    "drift",
    "turn",
    "over_limit",
    "leader_acceleration",
    *("near", "closing", "urgency") * 2,
)
TURN_UNIT = 0.15  # rad/s


@register("sensor", "way")
class Way:
    """What `neighbours` tells of the car's own lane or route. `turn` is the rate that would pursue it."""

    shape = (len(COLUMNS),)
    privileged = True

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, COLUMNS) float32."""
        around = Around.of(Neighbours().observe(world, seats, augment))
        own = Around(*(values[:, OWN_LANE if values.shape[1] > 1 else 0] for values in around))
        gap = torch.stack([own.leader_gap, own.follower_gap], dim=1).clamp(min=0)
        closing = torch.stack([own.speed - own.leader_speed, own.follower_speed - own.speed], dim=1)
        near, urgency = (
            3 * torch.exp(-gap / (5 + own.speed[:, None])),
            closing.relu().square() / (2 * gap + 1),
        )
        others = torch.stack([near, closing * near / 3, urgency], dim=2) * (gap < SENSOR_RANGE_M)[..., None]
        turn, over_limit = own.steering * (own.speed + 2) / TURN_UNIT, (own.speed - own.limit + 5).relu()
        car = torch.stack(
            [own.centre, own.drift, turn, over_limit, own.leader_acceleration * near[:, 0] / 3], 1
        )
        return torch.cat([car, others.flatten(1)], dim=1)
