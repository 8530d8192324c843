"""Encoders that join a network for each sensor into one vector of features."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from drive_il.errors import UserError, unknown
from drive_il.models.layers import dense_layers
from drive_il.models.pictures import Convolutions, PictureEncoder
from drive_il.registry import build, register
from drive_il.scene.scene import Command
from drive_il.sensors.dashboard import RouteCommand, Speedometer
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation

SPEED_SCALE = 5.0  # m/s
# Sensors that an encoder may leave to the head.
FOR_HEADS = ("speed", "command", "route", "size", "preference")


def scaled_speed(speed: torch.Tensor) -> torch.Tensor:
    return speed * (2 / SPEED_SCALE) - 2


@register("encoder", "cnn")
class CnnEncoder(nn.Module):
    """The same small network for each picture, and one for the speed. The command is for the head."""

    def __init__(
        self,
        sensors: Mapping[str, Sensor],
        convolutions: Sequence[Sequence[int]],
        image_features: int,
        speed_features: int,
        rows: Sequence[float] = (0, 1),
    ) -> None:
        super().__init__()
        pictures = {name: sensor for name, sensor in sensors.items() if len(sensor.shape) == 3}
        if set(sensors) - {*pictures, "speed", "command"} or "speed" not in sensors:
            raise UserError(
                f"The encoder 'cnn' needs `speed`, and reads only pictures besides: {sorted(sensors)}."
            )
        self.images = nn.ModuleList(
            Convolutions({name: sensor}, convolutions, [image_features], rows)
            for name, sensor in pictures.items()
        )
        self.speed = dense_layers([1, speed_features])
        self.features = len(pictures) * image_features + speed_features

    def forward(self, observation: Observation) -> torch.Tensor:
        seen = [net(observation) for net in self.images]
        return torch.cat([*seen, self.speed(scaled_speed(observation["speed"]))], dim=1)


@register("encoder", "numbers")
class Numbers(nn.Module):
    """Dense layers on one sensor's values. The speed is scaled, and the command is one-hot."""

    def __init__(
        self, sensors: Mapping[str, Sensor], hidden: Sequence[int] = (), dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.reads, sensor = next(iter(sensors.items()))
        self.is_command, self.is_speed = isinstance(sensor, RouteCommand), isinstance(sensor, Speedometer)
        sizes = [len(Command) if self.is_command else math.prod(sensor.shape), *hidden]
        self.layers, self.features = dense_layers(sizes, dropout), sizes[-1]

    def forward(self, observation: Observation) -> torch.Tensor:
        values = observation[self.reads]
        if self.is_command:
            values = functional.one_hot(values, len(Command))
        values = values.reshape(len(values), -1).float()
        return self.layers(scaled_speed(values) if self.is_speed else values)


def _given(specs: Mapping[str, Any]) -> dict[str, Any]:
    """Without those set to null, and sorted, since a saved spec need not keep their order."""
    return {name: spec for name, spec in sorted(specs.items()) if spec is not None}


@register("encoder", "joined")
class Joined(nn.Module):
    """`parts` gives an encoder for each sensor; one may read `also` others. Dense layers of `hidden` follow.

    Each of `tasks` is trained on what the part that it is `of` has seen, and has no say in the driving.
    """

    def __init__(
        self, sensors: Mapping[str, Sensor], parts: Mapping[str, Any], hidden: Sequence[int] = (),
        dropout: float = 0.0, tasks: Mapping[str, Any] | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.parts, self.tasks, unread = nn.ModuleDict(), nn.ModuleDict(), set(sensors) - set(FOR_HEADS)
        for name, spec in _given(parts).items():
            reads = [name, *spec.get("also", ())]
            for missing in set(reads) - set(sensors):
                raise unknown("sensor of this policy", missing, sensors)
            own = {key: value for key, value in spec.items() if key != "also"}
            self.parts[name] = build("encoder", own, sensors={key: sensors[key] for key in reads})
            unread -= set(reads)
        if unread:
            raise UserError(f"No part of the encoder 'joined' reads the sensor '{min(unread)}'.")
        tasks = _given(tasks or {})
        self.watched = {name: spec.get("of") for name, spec in tasks.items()}
        for name, of in self.watched.items():
            if of not in self.parts or not isinstance(self.parts[of], PictureEncoder):
                raise UserError(f"The task '{name}' must be `of` a part that reads a picture, not {of}.")
            own = {key: value for key, value in tasks[name].items() if key != "of"}
            self.tasks[name] = build("task", own, part=self.parts[of], sensors=sensors)
        sizes = [sum(part.features for part in self.parts.values()), *hidden]  # type: ignore[misc]
        self.layers, self.features = dense_layers(sizes, dropout), sizes[-1]

    def forward(self, observation: Observation) -> torch.Tensor:
        return self.layers(torch.cat([part(observation) for part in self.parts.values()], dim=1))

    def with_losses(
        self, observation: Observation, label: Mapping[str, torch.Tensor]
    ) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """The features, and the tasks' losses."""
        maps, seen = {}, {}
        for name, part in self.parts.items():
            if isinstance(part, PictureEncoder):
                maps[name] = part.feature_map(observation)
                seen[name] = part.from_map(maps[name], observation)
            else:
                seen[name] = part(observation)
        losses = {
            name: self.tasks[name](maps[of], seen[of], observation, label)
            for name, of in self.watched.items()
        }
        return self.layers(torch.cat(list(seen.values()), dim=1)), losses
