"""Share a policy's failures among its modules, driving them again with each swapped for the truth."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from drive_il.evaluation.scores import mean_interval, trips_of
from drive_il.models.modular import MODULES
from drive_il.models.policy import Policy
from drive_il.progress import progress_bar
from drive_il.scene.scene import Control
from drive_il.sim.driver import Driver, Observation, State
from drive_il.sim.play import MakeSimulator, batches, play
from drive_il.sim.protocol import Episode, Simulator

COALITIONS = 2 ** len(MODULES)  # bit m of a coalition's number says that module m is swapped


def shapley_values(worth: np.ndarray) -> np.ndarray:
    """(…, players), from the (…, 2 ** players) worth of each coalition. Bit m of its index is player m."""
    players = worth.shape[-1].bit_length() - 1
    values = np.zeros((*worth.shape[:-1], players))
    for coalition in range(worth.shape[-1]):
        for player in (player for player in range(players) if not coalition >> player & 1):
            gain = worth[..., coalition | 1 << player] - worth[..., coalition]
            values[..., player] += gain / (players * math.comb(players - 1, coalition.bit_count()))
    return values


class _Swapped:
    """A Driver whose worlds each have a coalition."""

    control = Control.RULE

    def __init__(self, policy: Policy, coalitions: Sequence[int]) -> None:
        self.policy, self.sensors = policy, {**policy.sensors, **policy.head.label_sensors}
        self.swapped = (torch.tensor(coalitions)[:, None] >> torch.arange(len(MODULES)) & 1).bool()

    def attach(self, simulator: Simulator) -> None:
        self.labels, self.swapped = simulator.labels, self.swapped.to(simulator.world.device)

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        seats = observation["seat"]
        label = {name: self.labels[name][seats] for name in ("action", "path", "pace")}
        features, state = self.policy.perceive(observation, state)
        return self.policy.head.with_truth(features, observation, label, self.swapped[seats]), state


def share_blame(
    policy: Policy, make_simulator: MakeSimulator, episodes: Sequence[Episode],
    seated: Callable[[Driver], Driver] = lambda driver: driver,
) -> dict[str, Any]:  # fmt: skip
    """In points of driving score, on episodes of one seat. They add up to what all three swaps gain."""
    copies, scores = [episode for episode in episodes for _ in range(COALITIONS)], list[float]()
    with progress_bar("Swapping modules", len(copies), unit="drive") as bar:
        for batch in batches(copies):
            driver = _Swapped(policy, [(len(scores) + number) % COALITIONS for number in range(len(batch))])
            scenes = play(make_simulator, seated(driver), batch, bar.update)
            scores += [trip.driving_score for trip in trips_of(scene.info for scene in scenes)]
    worth = np.reshape(scores, (-1, COALITIONS))
    values = shapley_values(worth)
    return {
        "own_score": float(worth[:, 0].mean()),
        "true_score": float(worth[:, -1].mean()),
        "values": dict(zip(MODULES, values.mean(axis=0).tolist(), strict=True)),
        "intervals": dict(zip(MODULES, map(mean_interval, values.T), strict=True)),
        "by_episode": values.tolist(),
    }
