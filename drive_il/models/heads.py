"""Heads: from features to an action, and the loss that trains them."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from drive_il.errors import UserError
from drive_il.models.encoders import SPEED_SCALE
from drive_il.models.layers import Branches, dense_layers, head_layers
from drive_il.registry import register
from drive_il.scene.scene import Drive
from drive_il.sensors.route import RouteLine
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation
from drive_il.world.dynamics import MAX_CURVATURE, REAR_AXLE_M

ACTION_SCALE = (2.0, 0.04)  # m/s² and 1/m: errors of these sizes weigh the same
HARDEST_BRAKING = 5.0  # m/s²: beyond this, two actions are no further apart
STOP_BELOW = 0.2  # m/s: a controller takes a lower speed for a wish to stand
HOLDING_BRAKE = -1.0  # m/s²
AIM_M, AIM_S = 2.5, 0.5  # how far along the route the pursuit head looks
_PLAN_POINTS = [0, 2, 4]  # of a label's path: 0, 4 and 9 m ahead
_PLAN_SIZE = len(_PLAN_POINTS) + 2

Label = Mapping[str, torch.Tensor]


def rows_of(tensors: Label, wanted: torch.Tensor | slice) -> dict[str, torch.Tensor]:
    return {name: values[wanted] for name, values in tensors.items()}


def require(part: str, sensors: Mapping[str, Sensor], name: str) -> None:
    if name not in sensors:
        raise UserError(f"The policy's part '{part}' needs the sensor `{name}`.")


@register("head", "regression")
class RegressionHead(nn.Module):
    """The action itself, by absolute error. With `branched`, each command has layers of its own."""

    scale: torch.Tensor

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int], branched: bool = False,
        dropout: float = 0.0,
    ) -> None:  # fmt: skip
        super().__init__()
        self.layers = head_layers(features, hidden, 2, branched, dropout)
        self.register_buffer("scale", torch.tensor(ACTION_SCALE))

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        """(batch, 2): acceleration in m/s², and curvature in 1/m."""
        return self.layers(features, observation["command"]) * self.scale

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        return action_losses(self.layers(features, observation["command"]), scaled(label["action"]), label)


@register("head", "pursuit")
class PursuitHead(RegressionHead):
    """It steers for a point of the route, and learns by how many metres to aim beside it.

    A metre matters as much at any speed, and what it has not learned leaves it on its lane.
    """

    def __init__(self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int]) -> None:
        super().__init__(features, sensors, hidden)
        route = sensors.get("route")
        if not isinstance(route, RouteLine) or "speed" not in sensors:
            raise UserError("The head 'pursuit' needs the sensors `route` and `speed`.")
        self.route: RouteLine = route

    def _aim(self, observation: Observation) -> tuple[torch.Tensor, torch.Tensor]:
        """(batch,) each: the curvature through the point, and how much a metre to its left adds to that."""
        line = observation["route"]
        place = self.route.behind + (AIM_M + AIM_S * observation["speed"][:, 0]) / self.route.spacing
        rows, index = torch.arange(len(line), device=line.device), place.long().clamp(0, line.shape[1] - 2)
        point = torch.lerp(line[rows, index], line[rows, index + 1], (place - index)[:, None])
        per_metre = 1 / (point.square().sum(dim=1) / 2 + REAR_AXLE_M * point[:, 0].abs() + 0.1)
        return (point[:, 1] * per_metre).clamp(-MAX_CURVATURE, MAX_CURVATURE), per_metre

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        (acceleration, aside), (curvature, per_metre) = (
            self.layers(features, observation["command"]).unbind(dim=1),
            self._aim(observation),
        )
        return torch.stack([acceleration * ACTION_SCALE[0], curvature + aside * per_metre], dim=1)

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        curvature, per_metre = self._aim(observation)
        target = torch.stack(
            [scaled(label["action"])[:, 0], (label["action"][:, 1] - curvature) / per_metre], dim=1
        )
        return action_losses(self.layers(features, observation["command"]), target, label, beta=0.3)


@register("head", "branched")
class BranchedHead(Branches):
    """A `shared` layer, and a branch for each command.

    As a side task it also predicts what the expert acted on: where the lane is, how fast it may be driven
    and how near the next obstacle is. That teaches the encoder far more per frame than two actions do.
    """

    scale: torch.Tensor

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], shared: int, hidden: int, plan_weight: float
    ) -> None:
        first = dense_layers([features, shared])
        super().__init__(shared, [hidden], 2 + _PLAN_SIZE)
        self.shared, self.plan_weight = first, plan_weight
        self.register_buffer("scale", torch.tensor(ACTION_SCALE))

    def _outputs(self, features: torch.Tensor, command: torch.Tensor) -> torch.Tensor:
        return super().forward(self.shared(features), command)

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:  # type: ignore[override]
        """(batch, 2): acceleration in m/s², and curvature in 1/m."""
        return self._outputs(features, observation["command"])[:, :2] * self.scale

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        """Absolute errors, by name. Their sum is minimised."""
        outputs = self._outputs(features, observation["command"])
        losses = action_losses(outputs[:, :2], scaled(label["action"]), label)
        if self.plan_weight and "path" in label:
            losses["plan"] = self.plan_weight * self._plan_error(outputs[:, 2:], label)
        return losses

    def _plan_error(self, plan: torch.Tensor, label: Label) -> torch.Tensor:
        free_speed, room, _ = label["pace"].unbind(dim=1)
        nearness = 2 * (1 - room / 25).clamp(0, 1)
        lane = label["path"][:, _PLAN_POINTS, 1] / label["path"].new_tensor([1.0, 1.5, 3.0])
        pace = torch.stack([free_speed / SPEED_SCALE, nearness], dim=1)
        # Only the rule expert has a pace.
        pace_error = _error(plan[:, -2:], pace).sum(dim=1) * (free_speed > 0)
        return (_error(plan[:, :-2], lane).sum(dim=1) + pace_error).mean()


def scaled(action: torch.Tensor) -> torch.Tensor:
    """(..., 2) actions in units of ACTION_SCALE."""
    return action / action.new_tensor(ACTION_SCALE)


def deviation(action: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
    """(rows,) how far actions are from their labels, in units of ACTION_SCALE."""
    return scaled(action.clamp(min=-HARDEST_BRAKING) - label.clamp(min=-HARDEST_BRAKING)).norm(dim=1)


def deviations(drive: Drive) -> np.ndarray:
    """(steps,) of the learner's proposals in a drive that it shared with an expert."""
    return deviation(torch.tensor(drive.proposal), torch.tensor(drive.label)).numpy()


def action_losses(
    outputs: torch.Tensor, target: torch.Tensor, label: Label, beta: float = 0.05
) -> dict[str, torch.Tensor]:
    """Of (…, batch, 2). With a `caution` c, too much acceleration weighs 1 + c, and too little 1 - c."""
    acceleration, curvature = _error(outputs, target, beta).unbind(dim=-1)
    if "caution" in label:
        acceleration = acceleration * (1 + label["caution"] * (outputs[..., 0] - target[..., 0]).sign())
    return {"acceleration": acceleration.mean(), "curvature": curvature.mean()}


def _error(outputs: torch.Tensor, target: torch.Tensor, beta: float = 0.05) -> torch.Tensor:
    return functional.smooth_l1_loss(outputs, target, reduction="none", beta=beta)
