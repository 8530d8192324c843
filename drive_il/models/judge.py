"""A learned reward, and its folder: a discriminator, with its sensors and their scaling."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.models.discriminators import Moves
from drive_il.models.mlp import MlpEncoder
from drive_il.models.turn_rate import Spread
from drive_il.models.weights import load_weights, save_weights, weights_of
from drive_il.registry import build
from drive_il.scene.scene import STEP_S
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, SensorSpecs
from drive_il.world.dynamics import MAX_ACCELERATION, MAX_BRAKING

FORMAT_VERSION = 1
SPEC_FILE = "reward.json"
BASIC_SENSORS = {"speed": {"name": "speed"}, "command": {"name": "command"}}


class Judge(nn.Module):
    """`spec` has its `sensors`, its `discriminator` and the `discount`. It always sees the speed."""

    def __init__(self, spec: Mapping[str, Any]) -> None:
        super().__init__()
        self.spec = {key: spec[key] for key in ("sensors", "discriminator", "discount")}
        given = {name: sensor for name, sensor in spec["sensors"].items() if sensor is not None}
        self.sensors: SensorSpecs = BASIC_SENSORS | given
        sensors = Rig(self.sensors).sensors
        if pictures := [name for name, sensor in sensors.items() if len(sensor.shape) > 2]:
            raise UserError(f"A discriminator reads state, and the sensor '{pictures[0]}' gives pictures.")
        self.states, self.actions = MlpEncoder(sensors, (), command="command" in given), Spread(2)
        self.features = self.states.features
        self.discriminator = build(
            "discriminator", spec["discriminator"], features=self.features, discount=spec["discount"]
        )

    def moves(self, observation: Observation, action: torch.Tensor) -> Moves:
        """Out of context. In training mode, it takes its scaling from them."""
        speed = observation["speed"][:, 0]
        # What counts is what the car does: at rest, all brakes are the same and the wheel does nothing.
        acceleration = action[:, 0].clamp(-MAX_BRAKING, MAX_ACCELERATION).clamp(min=-speed / STEP_S)
        done = torch.stack([acceleration, action[:, 1] * speed], dim=1)
        self.actions.note(done)
        state = self.states(observation)
        return Moves(state, self.actions.scaled(done), state[:, :0], state[:, :0])

    def fingerprint(self) -> str:
        return hashlib.sha256(weights_of(self)).hexdigest()

    def save(self, folder: Path) -> None:
        save_weights(self, folder / SPEC_FILE, FORMAT_VERSION, self.spec)


def load_reward(path: str | Path) -> Judge:
    """From a run's folder or the reward's own, on the CPU."""
    return load_weights(Path(path), "reward", FORMAT_VERSION, Judge)
