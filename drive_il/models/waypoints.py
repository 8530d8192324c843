"""Heads that say where the car should be in the next seconds, and the controller that takes it there."""

from collections.abc import Mapping, Sequence

import torch
from torch import nn
from torch.nn import functional

from drive_il.drivers.foresight import waypoints_of
from drive_il.errors import UserError
from drive_il.models.heads import HOLDING_BRAKE, STOP_BELOW, Label, action_losses, require
from drive_il.models.layers import Branches, commanded, head_layers
from drive_il.registry import register
from drive_il.scene.scene import STEP_S
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation
from drive_il.world.dynamics import REAR_AXLE_M

PACING_S = 0.5  # the controller accelerates so as to reach on time the first waypoint that is this far off
AIM_M, AIM_S = 2.0, 0.3  # it steers for the point of the waypoints that is this far away


def follow(waypoints: torch.Tensor, times: Sequence[float], speed: torch.Tensor) -> torch.Tensor:
    """(rows, 2) actions for (rows, points, 2) waypoints at `times`, and (rows,) speeds."""
    line = functional.pad(waypoints, (0, 0, 1, 0))
    away = line.norm(dim=2).copysign(line[..., 0]).cummax(dim=1).values
    paced = min(sum(time < PACING_S - 1e-6 for time in times), len(times) - 1)
    acceleration = 2 * (away[:, paced + 1] - speed * times[paced]) / times[paced] ** 2
    standing = away[:, -1] < STOP_BELOW * times[-1]
    acceleration = torch.where(standing, acceleration.clamp(max=HOLDING_BRAKE), acceleration)
    reached = ((AIM_M + AIM_S * speed[:, None] - away[:, :-1]) / away.diff().clamp(min=1e-3)).clamp(0, 1)
    curvature = steer_for(*(line.diff(dim=1) * reached[..., None]).sum(dim=1).unbind(dim=1))
    return torch.stack([acceleration, curvature], dim=1)


def steer_for(ahead: torch.Tensor, left: torch.Tensor) -> torch.Tensor:
    """The curvature that carries the middle of the car through a point in its own frame."""
    return left / ((ahead.square() + left.square()) / 2 + REAR_AXLE_M * ahead.abs()).clamp(min=0.5)


class WaypointHead(nn.Module):
    """`points` waypoints, `interval` seconds apart.

    The network tells how far each is from driving straight on, in units that grow with its time, so that
    the near ones, on which the controller acts, weigh as much as the far ones.
    """

    needs = frozenset({"path"})

    def __init__(self, sensors: Mapping[str, Sensor], points: int, interval: float) -> None:
        super().__init__()
        require("waypoints", sensors, "speed")
        self.steps = round(interval / STEP_S)
        if points not in range(1, 101) or self.steps not in range(1, 101):
            raise UserError(
                f"Waypoints must be 1 to 100, and 0.1 to 10 s apart, not {points} and {interval}."
            )
        self.times = [STEP_S * self.steps * (point + 1) for point in range(points)]

    def offsets(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        """(batch, points, 2): the network's outputs."""
        raise NotImplementedError

    def _frame(self, observation: Observation) -> tuple[torch.Tensor, torch.Tensor]:
        """The waypoints of offsets of 0, and the (points, 2) metres of an offset of 1."""
        speed = observation["speed"]
        times = speed.new_tensor(self.times)
        straight_on = torch.stack([speed * times, torch.zeros_like(speed * times)], dim=2)
        return straight_on, torch.stack([times.square(), (times.square() + times) / 3], dim=1)

    def in_metres(self, offsets: torch.Tensor, observation: Observation) -> torch.Tensor:
        """(…, batch, points, 2): x forward and y left."""
        straight_on, units = self._frame(observation)
        return straight_on + offsets * units

    def wanted(self, observation: Observation, label: Label) -> torch.Tensor:
        """The label's offsets."""
        action, speed = label["action"], observation["speed"][:, 0]
        pace = label["pace"] if "pace" in label else action.new_zeros(len(action), 3)
        straight_on, units = self._frame(observation)
        return (
            waypoints_of(action, label["path"], pace, speed, len(self.times), self.steps) - straight_on
        ) / units

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        waypoints = self.in_metres(self.offsets(features, observation), observation)
        return follow(waypoints, self.times, observation["speed"][:, 0])

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        return waypoint_losses(self.offsets(features, observation), self.wanted(observation, label), label)


def waypoint_losses(offsets: torch.Tensor, wanted: torch.Tensor, label: Label) -> dict[str, torch.Tensor]:
    along, across = action_losses(offsets.transpose(0, 1), wanted.transpose(0, 1), label).values()
    return {"along": along, "across": across}


@register("head", "waypoints")
class DenseWaypoints(WaypointHead):
    """Given a label's `branches`, it learns those: the commanded one, and all with `every_branch` weight."""

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int], branched: bool = False,
        dropout: float = 0.0, points: int = 5, interval: float = 0.5, every_branch: float = 1.0,
    ) -> None:  # fmt: skip
        super().__init__(sensors, points, interval)
        self.layers = head_layers(features, hidden, 2 * points, branched, dropout)
        self.branched, self.every_branch = branched, every_branch

    def offsets(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        return self.layers(features, observation["command"]).unflatten(1, (-1, 2))

    def branches(self, features: torch.Tensor) -> torch.Tensor:
        """(batch, commands, points, 2) offsets."""
        assert isinstance(self.layers, Branches)
        return self.layers.every(features).unflatten(2, (-1, 2)).transpose(0, 1)

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        if "branches" not in label:
            return super().losses(features, observation, label)
        own, taught = self.branches(features), label["branches"]
        acted, wanted = (commanded(every.transpose(0, 1), observation["command"]) for every in (own, taught))
        return {
            **waypoint_losses(acted, wanted, label),
            "branches": self.every_branch * 2 * functional.l1_loss(own, taught),
        }
