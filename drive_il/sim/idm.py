"""`driver=idm`: the Intelligent Driver Model (Treiber et al. 2000), with MOBIL's lane changes (2007)."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch

from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.scene.scene import Control
from drive_il.sensors.neighbours import LEFT_LANE, NONE, OWN_LANE, RIGHT_LANE, Around
from drive_il.sim.driver import Observation, SensorSpecs, State
from drive_il.world.dynamics import MAX_BRAKING

# Changes to the left and to the right start by turns, this far apart, so that two cars never take one gap.
TURN_STEPS = 10
SETTLED_M = 0.7  # from its lane's centre, before it thinks of another change
PULLING_OUT_M = 6.0  # the room that it needs to steer around a leader at rest
_OWN = slice(OWN_LANE, OWN_LANE + 1)


@register("driver", "idm")
@dataclass(frozen=True)
class Idm:
    """In metres and seconds. `threshold=math.inf` keeps it in its lane."""

    desired_speed: float = 30.0  # or the lane's limit, if that is lower
    headway: float = 1.0
    acceleration: float = 1.0
    braking: float = 1.5
    jam_gap: float = 2.0
    politeness: float = 0.5  # the weight of the followers' gain, against its own
    threshold: float = 0.1  # the gain in acceleration that is worth a change
    safe_braking: float = 4.0  # the most that a change may ask of anyone
    right_bias: float = 0.0  # added to the gain of a change to the right, and taken from one to the left

    sensors: ClassVar[SensorSpecs] = {"neighbours": {"name": "neighbours"}}
    control: ClassVar[Control] = Control.POLICY

    def __post_init__(self) -> None:
        for name in ("desired_speed", "headway", "acceleration", "braking", "jam_gap", "safe_braking"):
            if not getattr(self, name) > 0:
                raise UserError(f"The driver 'idm': {name} must be above 0, not {getattr(self, name)!r}.")

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        """A row's state is the change under way (-1 left, 1 right), and where its lane's centre was."""
        around = Around.of(observation["neighbours"])
        centre = around.centre[:, _OWN]
        change, centre_before = (centre.new_zeros((len(first), 2)) if state is None else state).split(
            1, dim=1
        )
        arrived = (centre - centre_before).abs() > 1  # the nearest lane is another now
        change = change * ~(arrived | first[:, None])

        following = self._law(around, around.speed, around.leader_gap, around.leader_speed)
        in_lane = torch.minimum(following, self._law(around, around.speed, around.end_gap, 0.0))
        change = self._mobil(around, in_lane, change)
        lane = (OWN_LANE + change).long()
        acceleration = torch.minimum(in_lane.gather(1, lane), following[:, _OWN]).clamp(min=-MAX_BRAKING)
        return torch.cat([acceleration, around.steering.gather(1, lane)], 1), torch.cat([change, centre], 1)

    def _law(
        self, around: Around, speed: torch.Tensor, gap: torch.Tensor, leader_speed: torch.Tensor | float
    ) -> torch.Tensor:
        closing = (speed - leader_speed) / (2 * math.sqrt(self.acceleration * self.braking))
        wanted = self.jam_gap + (speed * (self.headway + closing)).clamp(min=0)
        crowding = (wanted / gap.clamp(min=0.1)) ** 2 * (gap < NONE)
        return self.acceleration * (1 - (speed / around.limit.clamp(max=self.desired_speed)) ** 4 - crowding)

    def _mobil(self, around: Around, own: torch.Tensor, change: torch.Tensor) -> torch.Tensor:
        """The (rows, 1) `change` to make now, given the car's `own` (rows, 3) acceleration in each lane."""
        speed, gap = around.follower_speed, around.follower_gap
        behind_it = self._law(around, speed, gap, around.speed)
        without_it = self._law(around, speed, gap + around.length + around.leader_gap, around.leader_speed)
        followed = gap < NONE
        burden = (without_it - behind_it).clamp(max=MAX_BRAKING) * followed
        safe = (
            (around.exists > 0)
            & (own >= -self.safe_braking)
            & ((behind_it >= -self.safe_braking) | ~followed)
        )

        gain = own - own[:, _OWN] + self.politeness * (burden[:, _OWN] - burden) - self.threshold
        gain[:, LEFT_LANE] -= self.right_bias
        gain[:, RIGHT_LANE] += self.right_bias
        gain = gain.masked_fill(~safe, -math.inf)
        gain[:, OWN_LANE] = 0
        best, lane = gain.max(dim=1, keepdim=True)
        its_turn = around.step % (2 * TURN_STEPS) == TURN_STEPS * (lane == RIGHT_LANE)
        room = around.leader_gap[:, _OWN] + 2 * around.leader_speed[:, _OWN]
        ready = (change == 0) & (around.centre[:, _OWN].abs() < SETTLED_M) & (room > PULLING_OUT_M)
        change = torch.where(ready & its_turn & (best > 0), lane - OWN_LANE, change)
        return change * safe.gather(1, (OWN_LANE + change).long())
