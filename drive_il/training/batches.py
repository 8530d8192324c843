"""Training batches, rendered on the spot from stored scenes."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import torch

from drive_il.scene.store import SceneStore
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, SensorSpecs
from drive_il.sim.replay import VIEW, Replay
from drive_il.training.sampling import Sampling
from drive_il.world.weather import weather_index, weather_names

ACCELERATION_BINS = (-1.5, -0.3, 0.3, 1.2)  # m/s²
CURVATURE_BINS = (-0.03, 0.03)  # 1/m


Batch = tuple[Observation, Mapping[str, torch.Tensor]]


class BatchSource(Protocol):
    def __getitem__(self, number: int) -> Batch:
        """An observation and its labels, as `Policy.losses` takes them. They depend on the seed and `number`."""


class Batches:
    """Batch n depends on the seed and n alone, so a resumed run goes on exactly as it would have.

    A store larger than the pool is cut into shuffled blocks, which take turns of about one pass each.
    """

    def __init__(
        self,
        store: SceneStore,
        sensors: SensorSpecs,
        sampling: Sampling,
        seed: int,
        total: int,
        device: torch.device,
    ) -> None:
        self.store, self.sampling, self.seed, self.device = store, sampling, seed, device
        self.rig = Rig(sensors)
        steps = np.array([entry.seat_steps for entry in store.entries])
        order = np.random.default_rng([seed, 0]).permutation(np.flatnonzero(steps))
        self._blocks = np.array_split(order, min(-(-steps.sum() // sampling.pool_steps), len(order)))
        one_pass = steps.sum() // (len(self._blocks) * sampling.batch_size)
        self._turn = max(1, min(one_pass, total // len(self._blocks)))
        self._loaded = -1
        self._weathers = [weather_index(name) for name in weather_names("train")]

    def __getitem__(self, number: int) -> tuple[Observation, Mapping[str, torch.Tensor]]:
        """An observation, and its labels: `action`, `path` and `pace`."""
        self._load(number // self._turn % len(self._blocks))
        replay = self._replay
        replay.show(self._views(np.random.default_rng([self.seed, 1, number])))
        labels = {name: replay.labels[name].clone() for name in ("action", "path", "pace")}
        return self.rig.observe(replay.world, augment=self.sampling.augment), labels

    def _load(self, block: int) -> None:
        if block == self._loaded:
            return
        self.__dict__.pop("_replay", None)  # so that two blocks are never in memory together
        scenes = [self.store[int(index)] for index in self._blocks[block]]
        self._replay, self._loaded = Replay(scenes, self.sampling.batch_size, self.device), block
        moments = self._replay.moments
        self._cumulative = np.cumsum(
            balanced_weights(
                moments["command"], moments["speed"], self._replay.label_actions, self.sampling.balance
            )
        )
        self._top_speed = float(moments["speed"].max())

    def _views(self, rng: np.random.Generator) -> np.ndarray:
        sampling, count = self.sampling, self.sampling.batch_size
        views = np.zeros(count, VIEW)
        views["moment"] = np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
        shifted = rng.random(count) < sampling.shift_share
        views["left"] = shifted * sampling.shift_metres * rng.triangular(-1, 0, 1, count)
        views["turn"] = shifted * np.radians(sampling.shift_degrees) * rng.triangular(-1, 0, 1, count)
        # A picture does not show speed. Cutting the tie between the two stops the policy from copying its
        # speedometer, which is how cloned drivers learn never to move off.
        views["new_speed"] = rng.random(count) < sampling.new_speed_share
        views["speed"] = self._top_speed * rng.uniform(-0.2, 1.05, count).clip(min=0)
        if sampling.augment:
            views["weather"], views["appearance"] = (
                rng.choice(self._weathers, count),
                rng.integers(1, 2**31, count),
            )
        return views


def balanced_weights(
    command: np.ndarray, speed: np.ndarray, action: np.ndarray, balance: float
) -> np.ndarray:
    """(moments,) weights that lift rare kinds of moment: by command, standing or not, pedals and steering."""
    kind = command.astype(np.int64) * 2 + (speed < 0.5)
    for values, bins in ((action[:, 0], ACCELERATION_BINS), (action[:, 1], CURVATURE_BINS)):
        kind = kind * (len(bins) + 1) + np.digitize(values, bins)
    return np.bincount(kind)[kind].astype(float) ** -balance
