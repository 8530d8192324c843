"""What can sit in a seat, and the drivers that need no network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np
import torch

from drive_il.drivers.laws import ACCELERATION, COMFORTABLE_BRAKING
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.scene.scene import STEP_S, Control
from drive_il.sim.protocol import Episode, Simulator
from drive_il.world.dynamics import MAX_ACCELERATION, MAX_BRAKING, MAX_CURVATURE

Observation = dict[str, torch.Tensor]
SensorSpecs = Mapping[str, Mapping[str, Any]]
State = torch.Tensor | None

SPEEDOMETER: SensorSpecs = {"speed": {"name": "speed"}}


class Sharing(NamedTuple):
    """How a learner and an expert shared the wheel in one step. Each has a row for each seat."""

    expert_drove: torch.Tensor  # bool
    labelled: torch.Tensor  # bool: the expert was asked
    proposal: torch.Tensor  # (rows, 2): the learner's action


class Driver(Protocol):
    """Every tensor has a row for each seat that is still driving.

    Unless `control` is POLICY, the observation also holds each row's `seat`, and the expert's `action` and
    `pace`. A driver that has a method `attach(simulator)` is handed the simulator when its episodes begin,
    and one that has an attribute `sharing` tells in it the Sharing of its latest step. One that has `gauges`,
    a dict of (rows,) tensors, gets those of each step recorded.
    """

    @property
    def sensors(self) -> SensorSpecs: ...

    @property
    def control(self) -> Control: ...

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        """Actions (rows, 2) and the state to get back next time. `first` marks an episode's first step."""


def attach(driver: Driver, simulator: Simulator) -> None:
    if hasattr(driver, "attach"):
        driver.attach(simulator)


def act(
    driver: Driver, observation: Observation, state: State, first: torch.Tensor
) -> tuple[torch.Tensor, State]:
    """Call a driver that may be anyone's. Its actions come back as a fresh float32 tensor beside `first`."""
    actions, state = driver(observation, state, first)
    if actions.shape != (len(first), 2):
        raise UserError(
            f"The driver returned actions of shape {tuple(actions.shape)}, not {(len(first), 2)}."
        )
    return actions.to(first.device, torch.float32, copy=True), state


def feasible(actions: torch.Tensor) -> torch.Tensor:
    """(…, 2) actions, as the dynamics would carry them out."""
    return actions.clamp(
        *actions.new_tensor([[-MAX_BRAKING, -MAX_CURVATURE], [MAX_ACCELERATION, MAX_CURVATURE]])
    )


@register("driver", "expert")
class Expert:
    sensors: ClassVar[SensorSpecs] = {}
    control = Control.RULE

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        return observation["action"], None


@register("driver", "log")
class Human(Expert):
    """In a log, the expert is the human: it steers our dynamics along the logged track."""

    control = Control.LOG


@register("driver", "constant_velocity")
class ConstantVelocity:
    sensors: ClassVar[SensorSpecs] = {}
    control = Control.POLICY

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        return torch.zeros((len(first), 2), device=first.device), None


@register("driver", "reckless")
class Reckless:
    """Follows the route at the speed limit, slowing only for bends, and heeds no one."""

    sensors = SPEEDOMETER
    control = Control.RECKLESS

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        shortfall = observation["pace"][:, 0] - observation["speed"][:, 0]
        acceleration = (2 * shortfall).clamp(-2 * COMFORTABLE_BRAKING, 1.5 * ACCELERATION)
        return torch.stack([acceleration, observation["action"][:, 1]], dim=1), None


@dataclass(frozen=True)
class FunctionDriver:
    """Any function from an observation to actions."""

    function: Callable[[Observation], Any]
    sensors: SensorSpecs
    control: Control = field(default=Control.POLICY, init=False)

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        actions = self.function(observation)
        if actions is None:
            raise UserError("The driver returned None, not an action for each seat.")
        return torch.as_tensor(actions), None


class NoisyExpert:
    """The expert with triangular pulses added to its steering, so that it shows how to recover.

    `rate` is in pulses a second. A seat's pulses depend on its episode's seed alone.
    """

    sensors = SPEEDOMETER
    control = Control.RULE
    PEAK_CURVATURE = 0.25  # 1/m at rest; it falls with speed, so that a pulse moves the car under a metre

    def __init__(self, episodes: Sequence[Episode], rate: float, expert: Driver | None = None) -> None:
        self.expert = expert or Expert()
        steps = max(episode.step_limit for episode in episodes)
        pulses = [
            _pulses(np.random.default_rng([episode.seed, 3, seat]), steps, rate)
            for episode in episodes
            for seat in range(episode.seats)
        ]
        self.pulses = torch.from_numpy(np.stack(pulses)).float()

    def attach(self, simulator: Simulator) -> None:
        attach(self.expert, simulator)

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        if state is None:  # the place in `pulses` that each row has come to
            self.pulses = self.pulses.to(first.device)
            state = torch.arange(len(first), device=first.device) * self.pulses.shape[1]
        action, slowing = self.expert(observation, None, first)[0].clone(), 1 + observation["speed"][:, 0] / 4
        action[:, 1] += self.PEAK_CURVATURE * self.pulses.take(state) / (slowing * slowing)
        return action, state + 1


def _pulses(rng: np.random.Generator, steps: int, rate: float) -> np.ndarray:
    """(steps,) between -1 and 1."""
    time = np.arange(steps) * STEP_S
    starts = time[rng.random(steps) < rate * STEP_S, None]
    duration, height = rng.uniform(0.5, 2.0, starts.shape), rng.uniform(-1, 1, starts.shape)
    return (height * np.maximum(1 - np.abs(2 * (time - starts) / duration - 1), 0)).sum(axis=0).clip(-1, 1)
