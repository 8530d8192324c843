"""What a stochastic policy lives through when it explores, in any simulator."""

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from drive_il.errors import UserError
from drive_il.models.policy import Policy
from drive_il.scene.scene import Control, Scene
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, State
from drive_il.sim.play import SERVER_FAILURE, MakeSimulator, Supervisor
from drive_il.sim.protocol import Episode, Simulator
from drive_il.sim.recorder import Recorder
from drive_il.sim.rollout import rollout
from drive_il.sim.teachers import Teacher
from drive_il.world.referee import Infraction
from drive_il.world.state import World

COLLISIONS = [kind for kind in Infraction if kind.name.startswith("COLLISIONS")]
OFF_ROAD = [Infraction.OFF_ROAD, Infraction.OUTSIDE_ROUTE_LANES, Infraction.ROUTE_DEV]


@dataclass(frozen=True)
class Experience:
    """A row for each step, drive after drive. A drive ends at its first crash, or when its time is up."""

    observation: Observation
    memory: torch.Tensor  # (rows, state): the policy's state before the step
    choice: torch.Tensor  # as its head's distribution gives them
    log_chance: torch.Tensor  # (rows,) of that choice
    action: torch.Tensor  # (rows, 2): acceleration in m/s², and curvature in 1/m
    step: torch.Tensor  # (rows,) of its drive
    collided: torch.Tensor  # (rows,) bool: this step ended in a collision, whoever caused it
    off_road: torch.Tensor  # (rows,) bool: this step left the road, or the route

    def __len__(self) -> int:
        return len(self.step)

    @property
    def crashed(self) -> torch.Tensor:
        return self.collided | self.off_road

    @property
    def last(self) -> torch.Tensor:
        """(rows,) bool: of its drive."""
        return self.step.roll(-1) == 0

    @property
    def complete(self) -> torch.Tensor:
        """(rows,) bool: its outcome is known. The last row before a time limit only tells what came next."""
        return ~self.last | self.crashed

    @property
    def following(self) -> torch.Tensor:
        """(rows,) the next row of each drive, which for its last is that row itself."""
        return torch.arange(len(self), device=self.step.device) + ~self.last


def advantages(
    experience: Experience, rewards: torch.Tensor, values: torch.Tensor, discount: float, smoothing: float
) -> torch.Tensor:
    """(rows,) generalised advantage estimates. A time limit bootstraps; after a crash there is nothing."""
    ahead = values[experience.following] * ~experience.crashed
    surprises = (rewards + discount * ahead - values) * experience.complete
    place = (experience.step, (experience.step == 0).cumsum(dim=0) - 1)
    table = surprises.new_zeros([int(index.max()) + 1 for index in place]).index_put_(place, surprises)
    for step in reversed(range(len(table) - 1)):
        table[step].add_(table[step + 1], alpha=discount * smoothing)
    return table[place]


class Guidance(NamedTuple):
    """A teacher whose actions are noted as the observation's `advice`. The policy's own count by `trust`."""

    teacher: Teacher
    trust: float


def explore(
    make_simulator: MakeSimulator, policy: Policy, episodes: Sequence[Episode], hold: int = 1,
    guidance: Guidance | None = None, forbidden: Sequence[Infraction] = OFF_ROAD,
) -> Experience:  # fmt: skip
    """The policy samples its actions, holds each for `hold` steps, and sees its `training_sensors`.

    What is `forbidden` ends a drive as `off_road`.
    """
    if not isinstance(make_simulator, Supervisor):
        return _drive(make_simulator(episodes), _Explorer(policy, guidance), episodes, hold, forbidden)
    parts: dict[int, Experience] = {}

    def play_one(simulator: Simulator, episode: Episode) -> Scene:
        recorder = Recorder(simulator)
        parts[id(episode)] = _drive(
            simulator, _Explorer(policy, copy.deepcopy(guidance)), [episode], 1, forbidden, recorder
        )
        return recorder.scenes([episode])[0]

    with contextlib.closing(make_simulator.scenes(episodes, play_one)) as scenes:
        failures = [scene.info.get(SERVER_FAILURE) for scene in scenes]
    if all(failures):
        raise UserError(f"The server failed on every episode, the last time with: {failures[-1]}.")
    played = [parts[id(episode)] for episode, failure in zip(episodes, failures, strict=True) if not failure]
    return Experience(
        *(_joined([getattr(one, field.name) for one in played]) for field in fields(Experience))
    )


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    return torch.cat(list(parts))


class _Explorer:
    """A Driver that notes all that it does. Its state is each row's drive, and then the policy's."""

    control = Control.POLICY

    def __init__(self, policy: Policy, guidance: Guidance | None) -> None:
        self.policy, self.sensors, self.guidance = policy, policy.training_sensors, guidance
        feedback = {name: policy.sensors[name] for name in getattr(policy.explorer, "feedback", ())}
        self._feedback = Rig(feedback) if feedback else None
        self.observations: list[Observation] = []
        self.notes: list[dict[str, torch.Tensor]] = []

    def attach(self, simulator: Simulator) -> None:
        self.seats, self.labels = simulator.world.seats["active"].nonzero()[:, 0], simulator.labels
        if self.guidance:
            self.guidance.teacher.attach(simulator)

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        drive = torch.arange(len(first), device=first.device) if state is None else state[:, 0].long()
        if "style" in observation:  # drawn afresh, or the car's size would give it away
            count = observation["style"].shape[1]
            if state is None:
                self._styles = functional.one_hot(torch.randint_like(drive, count), count).float()
            observation["style"] = self._styles[drive]
        self.observations.append(observation)
        self.notes.append({"drive": drive, "step": torch.full_like(drive, len(self.notes))})
        before = None if state is None else state[:, 1:]
        action, _, after = self.policy.step(observation, before, decide=self._sample)
        if self.guidance:
            self.guidance.teacher.label(self.seats[drive], torch.ones_like(first))
            observation["advice"] = self.labels["action"][self.seats[drive]]
            action = observation["advice"].lerp(action, self.guidance.trust)
        after = action[:, :0] if after is None else after
        self.notes[-1] |= {"action": action, "memory": torch.zeros_like(after) if before is None else before}
        return action, torch.cat([drive[:, None], after], dim=1)

    def hold(self, world: World, seats: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        """A head that chooses a lane, say, goes on steering for it by its `feedback` sensors."""
        if self._feedback is None or (self.guidance and self.guidance.trust < 1):
            return action
        return self.policy.explorer.act_on(
            self.notes[-1]["choice"], self._feedback.observe(world, seats), None
        )[0]

    def _sample(
        self, features: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        distribution = self.policy.explorer.distribution(features, observation)
        choice = distribution.sample()
        self.notes[-1] |= {"choice": choice, "log_chance": distribution.log_prob(choice)}
        return self.policy.explorer.act_on(choice, observation, state)


def _drive(
    simulator: Simulator,
    explorer: _Explorer,
    episodes: Sequence[Episode],
    hold: int,
    forbidden: Sequence[Infraction],
    recorder: Recorder | None = None,
) -> Experience:
    rollout(simulator, explorer, episodes, recorder, hold=hold)
    notes, seats = _joined(explorer.notes), explorer.seats.cpu().numpy()
    drive, step = notes.pop("drive"), notes["step"]
    trips, events = simulator.verdicts()
    collision, off_road = (
        torch.from_numpy(_first_step(trips[seats], events[seats], kinds) // hold).to(step.device)[drive]
        for kinds in (COLLISIONS, forbidden)
    )
    notes |= {"collided": step == collision, "off_road": step == off_road}
    rows = (step <= torch.minimum(collision, off_road)).nonzero()[:, 0]
    rows = rows[drive[rows].argsort(stable=True)]
    return Experience(
        {name: values[rows] for name, values in _joined(explorer.observations).items()},
        **{name: values[rows] for name, values in notes.items()},
    )


def _first_step(trips: np.ndarray, events: np.ndarray, kinds: Sequence[Infraction]) -> np.ndarray:
    """(seats,) the step whose action led to the first event of those kinds; without one, beyond all."""
    found = np.isin(events["kind"], kinds) & (np.arange(events.shape[1]) < trips["events"][:, None])
    return np.where(found, events["step"] - 1, 2**31 - 1).min(axis=1)
