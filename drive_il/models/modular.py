"""Perception, prediction and decision that pass distributions on (McAllister et al., 2017)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from drive_il.drivers.laws import room_for
from drive_il.drivers.manner import Manner
from drive_il.errors import UserError
from drive_il.models.beliefs import BINS, CANDIDATES, Decision, Motion, Percept, most_likely, steering
from drive_il.models.encoders import SPEED_SCALE
from drive_il.models.heads import ACTION_SCALE, Label, require
from drive_il.models.layers import Branches, dense_layers
from drive_il.registry import register
from drive_il.scene.scene import PATH_DISTANCES_M
from drive_il.sensors.camera import Camera
from drive_il.sensors.scan import Scan
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation

MODULES = ("perception", "prediction", "decision")
RAYS_PER_COLUMN = 2
PATH_UNITS_M = (1.0, 1.0, 1.2, 1.6, 2.5, 4.0, 6.0, 10.0)
VELOCITY_UNITS = (4.0, 2.0)  # m/s
LEAST_SPREAD = 0.02  # in those units
_WAY = (2 * len(PATH_UNITS_M), len(PATH_UNITS_M), 1, BINS + 1)


class _Outputs(NamedTuple):
    percept: Percept
    motion: Motion
    ranges: torch.Tensor  # (rows, rays, BINS + 1) logits, of which the last is for no one
    pedestrian: torch.Tensor  # (rows, rays) logits
    hold: torch.Tensor  # (rows, BINS + 1) logits


@register("head", "modular")
class ModularHead(nn.Module):
    """It reads the features of an encoder `columns` on the `camera`: `channels` for each of `columns`.

    It sees up to `reach` metres. With `point_estimates`, the decision is told only what is likeliest.
    """

    needs = frozenset({"path", "pace"})

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], camera: str, columns: int, channels: int,
        hidden: int = 48, reach: float = 40.0, caution: float = 3.5, point_estimates: bool = False,
    ) -> None:  # fmt: skip
        super().__init__()
        require("modular", sensors, "speed")
        seen_by = sensors.get(camera)
        placing: dict[str, Any] = seen_by.placing if isinstance(seen_by, Camera) else {}
        if not placing or placing["yaw"] or placing["y"]:
            raise UserError(
                f"The head 'modular' needs a camera that looks straight ahead, and '{camera}' is none."
            )
        if not (features > columns * channels > 0 and 10 <= reach <= 75 and caution > 0):
            raise UserError(
                "The head 'modular' needs its encoder's columns and channels, a reach of 10 to 75 m, and "
                "a caution above 0."
            )
        scan = {"rays": RAYS_PER_COLUMN * columns, **{key: placing[key] for key in ("fov", "x")}}
        self.label_sensors = {"scan": {"name": "scan", **scan}}
        self.columns, self.channels, self.point_estimates = columns, channels, point_estimates
        self.bearing = nn.Parameter(torch.zeros(columns, hidden))
        self.column = nn.Linear(channels, hidden)
        self.perception = nn.Linear(hidden, RAYS_PER_COLUMN * (BINS + 2))
        self.prediction = nn.Sequential(
            dense_layers([hidden + RAYS_PER_COLUMN * (BINS + 2), hidden]),
            nn.Linear(hidden, RAYS_PER_COLUMN * 4),
        )
        self.whole = dense_layers([features, 128])
        self.way = Branches(128, [hidden], sum(_WAY))
        self.decision = Decision(Scan(**scan), reach, caution)

    def _outputs(self, features: torch.Tensor, observation: Observation) -> _Outputs:
        columns = features[:, : self.columns * self.channels]
        seen = (self.column(columns.unflatten(1, (self.columns, -1))) + self.bearing).relu()
        ranges, pedestrian = self.perception(seen).view(len(seen), -1, BINS + 2).split([BINS + 1, 1], dim=2)
        chances = torch.cat([ranges.softmax(dim=2), pedestrian.sigmoid()], dim=2)
        known = torch.cat([seen, chances.view(*seen.shape[:2], -1)], dim=2)
        velocity, spread = self.prediction(known).view(len(seen), -1, 2, 2).unbind(dim=2)
        path, path_spread, free_speed, hold = self.way(self.whole(features), observation["command"]).split(
            _WAY, 1
        )
        path_units, units = features.new_tensor(PATH_UNITS_M), features.new_tensor(VELOCITY_UNITS)
        straight_on = functional.pad(features.new_tensor(PATH_DISTANCES_M)[:, None], (0, 1))
        percept = Percept(
            chances[..., :BINS],
            chances[..., -1],
            hold.softmax(dim=1)[:, :BINS],
            straight_on + path.unflatten(1, (-1, 2)) * path_units[:, None],
            _positive(path_spread) * path_units,
            (SPEED_SCALE * (1 + free_speed[:, 0])).clamp(min=1),
        )
        motion = Motion(velocity * units, _positive(spread) * units)
        return _Outputs(percept, motion, ranges, pedestrian[..., 0], hold)

    def believe(self, features: torch.Tensor, observation: Observation) -> tuple[Percept, Motion]:
        """As the decision is told it."""
        percept, motion, *_ = self._outputs(features, observation)
        return most_likely(percept, motion) if self.point_estimates else (percept, motion)

    def _act(self, percept: Percept, motion: Motion, observation: Observation) -> torch.Tensor:
        speed, manner = observation["speed"][:, 0], _manner(observation)
        unsafe = self.decision.unsafe(self.decision.threats(percept, motion), speed, manner)
        return self.decision.act(percept, unsafe, speed, manner)

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        return self._act(*self.believe(features, observation), observation)

    def gauges(
        self, features: torch.Tensor, observation: Observation, action: torch.Tensor
    ) -> dict[str, torch.Tensor]:
        threats = self.decision.threats(*self.believe(features, observation))
        return {
            "collision": self.decision.collision_chance(threats, observation["speed"][:, 0], action[:, 0])
        }

    def cost(self, features: torch.Tensor, observation: Observation, actions: torch.Tensor) -> torch.Tensor:
        """(n, rows) expected costs of (n, rows, 2) actions."""
        (percept, motion), speed = self.believe(features, observation), observation["speed"][:, 0]
        manner, accelerations = _manner(observation), actions[..., 0]
        unsafe = self.decision.unsafe(self.decision.threats(percept, motion), speed, manner)
        astray = (actions[..., 1] - steering(percept.path, speed)).abs() / ACTION_SCALE[1]
        plain = torch.where(accelerations > 0, accelerations / manner.vigour, accelerations)
        return self.decision.cost(unsafe, speed, plain) + astray

    def with_truth(
        self, features: torch.Tensor, observation: Observation, label: Label, swapped: torch.Tensor
    ) -> torch.Tensor:
        """The action if the (rows, MODULES) `swapped` made no errors. `observation` has the `label_sensors`.

        A true decision still acts on what it is told: only its error on true inputs is taken out.
        """
        (percept, motion), truth = (
            self.believe(features, observation),
            self.decision.truth(observation["scan"], label),
        )
        perception, prediction, decision = swapped.unbind(dim=1)
        real = prediction[:, None] & (truth[0].occupancy.sum(dim=2) > 0)  # a ghost has no true motion
        percept = Percept._make(_either(perception, *pair) for pair in zip(truth[0], percept, strict=True))
        motion = Motion._make(_either(real, *pair) for pair in zip(truth[1], motion, strict=True))
        own_error = self._act(truth[0], truth[1], observation) - label["action"]
        return self._act(percept, motion, observation) - own_error * decision[:, None]

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        """One for each module's output. The decision's reach back through all of them."""
        own, (true, moving) = (
            self._outputs(features, observation),
            self.decision.truth(observation["scan"], label),
        )
        percept, motion, speed, manner = (
            own.percept,
            own.motion,
            observation["speed"][:, 0],
            _manner(observation),
        )
        present = true.occupancy.sum(dim=2)
        share = present / present.sum().clamp(min=1)
        kind = functional.binary_cross_entropy_with_logits(own.pedestrian, true.pedestrian, reduction="none")
        units, path_units = features.new_tensor(VELOCITY_UNITS), features.new_tensor(PATH_UNITS_M)
        velocity = _regression((motion.velocity - moving.velocity) / units, motion.spread / units).sum(dim=2)
        ahead, left = ((percept.path - true.path) / path_units[:, None]).unbind(dim=2)
        curvature = (steering(percept.path, speed) - label["action"][:, 1]) / ACTION_SCALE[1]

        _, room, leader_speed = label["pace"][..., None].unbind(dim=1)
        needed = room_for(speed.new_tensor(CANDIDATES), speed[:, None], manner.headway[:, None], leader_speed)
        unsafe = self.decision.unsafe(self.decision.threats(percept, motion), speed, manner)
        # Only candidates that a free road would not rule out matter.
        wanted = speed.new_tensor(CANDIDATES) < 3 - 2.5 * (speed / true.free_speed.clamp(min=1))[:, None] ** 4
        return {
            "occupancy": 2 * _cross_entropy(own.ranges, true.occupancy) + 0.3 * (share * kind).sum(),
            "hold": _cross_entropy(own.hold, true.hold),
            "lane": ahead.abs().mean() + 2 * _regression(left, percept.path_spread / path_units).mean()
            + (percept.free_speed - true.free_speed).abs().mean() / 2,
            "motion": 0.5 * (share * velocity).sum(),
            "acceleration": 4 * functional.binary_cross_entropy(
                0.001 + 0.998 * unsafe.nan_to_num().clamp(0, 1), (room < needed).float(), wanted.float()
            ),
            "curvature": functional.smooth_l1_loss(curvature, 0 * curvature, beta=0.05),
        }  # fmt: skip


def _either(rows: torch.Tensor, true: torch.Tensor, own: torch.Tensor) -> torch.Tensor:
    return true.where(rows.view(*rows.shape, *[1] * (own.ndim - rows.ndim)), own)


def _manner(observation: Observation) -> Manner:
    return Manner.of(observation.get("preference", 0 * observation["speed"])[:, 0])


def _positive(outputs: torch.Tensor) -> torch.Tensor:
    return functional.softplus(outputs - 1) + LEAST_SPREAD


def _regression(error: torch.Tensor, spread: torch.Tensor) -> torch.Tensor:
    """The absolute error, and a Laplace likelihood for the spread alone, so no hard case is written off."""
    scale = spread / 2**0.5
    return error.abs() + 0.1 * (error.detach().abs() / scale + (scale / LEAST_SPREAD).log())


def _cross_entropy(logits: torch.Tensor, chances: torch.Tensor) -> torch.Tensor:
    """What the (…, BINS) chances lack of 1 belongs to the last of the (…, BINS + 1) logits."""
    wanted = torch.cat([chances, 1 - chances.sum(dim=-1, keepdim=True)], dim=-1)
    return -(wanted * logits.log_softmax(dim=-1)).sum(dim=-1).mean()
