"""Terms of a written reward. Each is for one step, and reads the sensor `neighbours` or `flow`."""

from typing import Any

import torch
from torch import nn

from drive_il.algorithms.experience import Experience
from drive_il.drivers.expert import HEADWAY_S, STANDOFF_M
from drive_il.models.discriminators import Moves
from drive_il.models.policy import Policy
from drive_il.registry import register
from drive_il.scene.scene import STEP_S
from drive_il.sensors.neighbours import OWN_LANE, Around
from drive_il.sim.driver import feasible


class Term(nn.Module):
    sensor = "neighbours"

    def __init__(self, features: int, policy: Policy, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = float(weight)
        policy.also_observe({self.sensor: {"name": self.sensor}})

    def forward(self, scores: torch.Tensor, moves: Moves, experience: Experience) -> torch.Tensor:
        """(rows,) rewards."""
        seen: Any = experience.observation[self.sensor]
        return self.weight * self.earned(Around.of(seen) if self.sensor == "neighbours" else seen, experience)

    def earned(self, around: Around, experience: Experience) -> torch.Tensor:
        raise NotImplementedError


@register("reward", "progress")
class Progress(Term):
    """1 at the speed limit, or at `speed` m/s if that is lower, and 0 at rest. It falls faster above."""

    def __init__(self, features: int, policy: Policy, weight: float = 1.0, speed: float = 40.0) -> None:
        super().__init__(features, policy, weight)
        self.speed = max(float(speed), 0.1)

    def earned(self, around: Around, experience: Experience) -> torch.Tensor:
        share = (around.speed / around.limit.clamp(max=self.speed))[:, 0]
        return share - 4 * (share - 1).relu()


@register("reward", "safety")
class Safety(Term):
    """-`crash` for whatever ends a drive early; up to -1 as the time gap falls from `headway` s to 0."""

    def __init__(
        self, features: int, policy: Policy, weight: float = 1.0, crash: float = 20.0, headway: float = 0.0
    ) -> None:
        super().__init__(features, policy, weight)
        self.crash, self.headway = float(crash), float(headway)

    def earned(self, around: Around, experience: Experience) -> torch.Tensor:
        room = around.leader_gap[:, OWN_LANE] / (self.headway * around.speed[:, 0] + 1)
        return -self.crash * experience.crashed - (1 - room).clamp(0, 1) * (self.headway > 0)


@register("reward", "comfort")
class Comfort(Term):
    """Minus the square of the acceleration that is asked for, forwards and sideways, in units of 3 m/s²."""

    def earned(self, around: Around, experience: Experience) -> torch.Tensor:
        (forwards, curvature), speed = feasible(experience.action).unbind(dim=1), around.speed[:, 0]
        return -(forwards.maximum(-speed / STEP_S).square() + (curvature * speed.square()).square()) / 9


@register("reward", "centring")
class Centring(Term):
    """1 on the lane's centre, and 1 less for each metre from it."""

    def earned(self, around: Around, experience: Experience) -> torch.Tensor:
        return 1 - around.centre[:, OWN_LANE].abs()


@register("reward", "following")
class Following(Term):
    """1 at the expert's gap and the leader's speed, falling towards 0 with either error."""

    def earned(self, around: Around, experience: Experience) -> torch.Tensor:
        speed = around.speed[:, 0]
        error = (around.leader_gap[:, OWN_LANE] - STANDOFF_M - HEADWAY_S * speed).abs()
        return 1 / (1 + error / 5 + (around.leader_speed[:, OWN_LANE] - speed).abs() / 10)


@register("reward", "flow")
class Flow(Term):
    """The mean speed of all the world's cars, less `evenness` times their spread, in m/s."""

    sensor = "flow"

    def __init__(self, features: int, policy: Policy, weight: float = 1.0, evenness: float = 1.0) -> None:
        super().__init__(features, policy, weight)
        self.evenness = float(evenness)

    def earned(self, flow: torch.Tensor, experience: Experience) -> torch.Tensor:  # type: ignore[override]
        return flow[:, 0] - self.evenness * flow[:, 1]
