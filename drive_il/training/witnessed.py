"""Demonstrations from the very episodes in which a policy practises."""

from collections.abc import Sequence

import torch

from drive_il.evaluation.logs import pinned
from drive_il.sim.driver import Human, Observation, SensorSpecs, State
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.rollout import rollout


class _Witness(Human):
    def __init__(self, sensors: SensorSpecs) -> None:
        self.sensors, self.seen = sensors, list[Observation]()  # type: ignore[misc]

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        self.seen.append(observation)
        return observation["action"], None


def witnessed(episodes: Sequence[LogEpisode], sensors: SensorSpecs, device: torch.device) -> Observation:
    """A row for each step of each seat's human: what the sensors show, and the human's `action`.

    Slow cars stay longer in a platoon than fast ones. Set against all of a log's moments, a faithful platoon
    would therefore seem too slow, and learn to hurry.
    """
    witness, logged = _Witness(sensors), pinned(episodes)
    rollout(LogSimulator(logged, device), witness, logged)
    return {name: torch.cat([step[name] for step in witness.seen]) for name in witness.seen[0]}
