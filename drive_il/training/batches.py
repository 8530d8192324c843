"""Training batches, rendered on the spot from stored scenes."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch

from drive_il.drivers.manner import Manner
from drive_il.errors import UserError
from drive_il.models.heads import deviations
from drive_il.progress import tell
from drive_il.scene.scene import PATH_DISTANCES_M, STEP_S, Drive, Scene
from drive_il.scene.store import SceneStore
from drive_il.sensors.dashboard import Preference
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, SensorSpecs
from drive_il.sim.replay import VIEW, Replay
from drive_il.training.mirror import is_state, mirror_state
from drive_il.training.sampling import Sampling
from drive_il.training.shards import Shard, batch_generator, own_part_of
from drive_il.world.weather import weather_index, weather_names

ACCELERATION_BINS = (-1.5, -0.3, 0.3, 1.2)  # m/s²
CURVATURE_BINS = (-0.03, 0.03)  # 1/m
WALKER_PLACES_M = ((3.0, -2.0), (18.0, 5.0))  # from the kerb to the far side of the oncoming lane
MOVING_SPEED = 1.5  # m/s
WORST_DEVIATION = 2.5  # beyond this, one gets no more emphasis
LEAST_PASS = 1 / 8  # over a block before the next is loaded; with less, loading would take most of the time
NO_MANNERS = (
    "A policy with the head 'modular' or the sensor `preference` needs the sensor `speed`, and learns only "
    "from expert=expert, on rendered pictures of towns. No other label says what held the driver up."
)

Batch = tuple[Observation, Mapping[str, torch.Tensor]]


class BatchSource(Protocol):
    def __getitem__(self, number: int) -> Batch:
        """As `Policy.losses` takes it. It depends on the seed, the rank and `number` alone."""


class Lesson(NamedTuple):
    """A scene with drives, before it is read."""

    steps: int  # of driving, or in a log of all tracks: what it takes up of the pool
    load: Callable[[], Scene]
    labels: int = 0  # that an expert was asked for


def lessons_of(store: SceneStore, cameras: Collection[str] = ()) -> list[Lesson]:
    """They load with the films of `cameras` alone."""
    return [
        Lesson(
            entry.seat_steps,
            functools.partial(store.scene, index, cameras),
            entry.seat_steps - entry.unlabelled,
        )
        for index, entry in enumerate(store.entries)
        if entry.seat_steps
    ]


class Batches:
    """Batch n depends on the seed, the rank and n alone, so a resumed run goes on exactly as it would have.

    Lessons larger than the pool are cut into shuffled blocks, which take turns of about one pass each. A
    sample is `window` consecutive steps, in as many consecutive rows.
    """

    def __init__(
        self, lessons: Sequence[Lesson], sensors: SensorSpecs, sampling: Sampling, seed: int, total: int,
        device: torch.device, window: int = 1,
    ) -> None:  # fmt: skip
        self.shard = Shard(len(lessons))
        lessons, sampling = self.shard.scenes(lessons), own_part_of(sampling)
        self.lessons, self.sampling, self.seed, self.device = lessons, sampling, seed, device
        self.rig, self.window = Rig(sensors), window
        steps = sum(lesson.steps for lesson in lessons)
        order = np.random.default_rng([seed, 0]).permutation(len(lessons))
        self._blocks = np.array_split(order, min(-(-steps // sampling.pool_steps), len(order)))
        one_pass = steps // (len(self._blocks) * sampling.batch_size * window)
        self._turn = max(1, int(np.clip(total // len(self._blocks), LEAST_PASS * one_pass, one_pass)))
        if (share := -(-total // self._turn) / len(self._blocks)) < 1:
            tell(f"{total} steps reach about {share:.0%} of the training scenes.")
        self._loaded = -1
        self._mirrored = round(sampling.mirror_state_share * sampling.batch_size) * is_state(self.rig)
        self._weathers = [weather_index(name) for name in weather_names("train")]

    def __getitem__(self, number: int) -> Batch:
        """An observation, and its labels: `action`, `path`, `pace`, the `speed` driven, and perhaps more."""
        self._load(number // self._turn % len(self._blocks))
        rng = batch_generator(self.seed, number)
        replay, views = self._replay, self._views(rng)
        replay.show(views)
        labels = {name: replay.labels[name].clone() for name in ("action", "path", "pace")}
        speed = replay.moments["speed"][views["moment"]]
        labels["speed"] = torch.from_numpy(speed[:, None]).to(self.device)
        if self.sampling.caution:  # not at rest, where it would teach the car never to move off
            moving = speed + views["faster"] > MOVING_SPEED
            labels["caution"] = self.sampling.caution * torch.from_numpy(moving).to(self.device)
        if self.window > 1:
            labels["labelled"] = torch.from_numpy(replay.moments["labelled"][views["moment"]] > 0).to(
                self.device
            )
        observation = self.rig.observe(replay.world, augment=self.sampling.augment and self.sampling.noise)
        if isinstance(self.rig.sensors.get("preference"), Preference):
            self._draw_preferences(observation, labels, rng)
        labels["action"][:, 0].clamp_(min=-self.sampling.hardest_braking)
        if self._mirrored:
            mirror_state(self.rig, observation, labels, self._mirrored * self.window)
        return observation, labels

    def _draw_preferences(
        self, observation: Observation, labels: Mapping[str, torch.Tensor], rng: np.random.Generator
    ) -> None:
        """Give each sample a passenger, and label it for them. The ends are drawn more often."""
        if not (labels["pace"][:, 0] > 0).any():
            raise UserError(NO_MANNERS)
        drawn = rng.uniform(-1.2, 1.2, self.sampling.batch_size).clip(-1, 1).repeat(self.window)
        paced, preference = labels["pace"][:, 0] > 0, observation["preference"][:, 0]
        preference.copy_(torch.from_numpy(drawn)).mul_(paced)
        wanted = Manner.of(preference).acceleration(observation["speed"][:, 0], *labels["pace"].unbind(dim=1))
        labels["action"][paced, 0] = wanted[paced]

    def _load(self, block: int) -> None:
        if block == self._loaded:
            return
        self.__dict__.pop("_replay", None)  # so that two blocks are never in memory together
        for attempt in range(len(self._blocks)):  # a block may be all parked cars; the next then stands in
            scenes = (
                self.lessons[index].load() for index in self._blocks[(block + attempt) % len(self._blocks)]
            )
            if driven := [scene for scene in scenes if any(map(self._has_window, scene.drives))]:
                break
        else:
            raise UserError(f"The training scenes hold no labelled drive of {self.window} or more steps.")
        self._replay, self._loaded = (
            Replay(driven, self.sampling.batch_size * self.window, self.device),
            block,
        )
        moments = self._replay.moments
        whole = (moments["labelled"] > 0) & (moments["step"] >= self.window - 1)
        self._ends = self.shard.moments(np.flatnonzero(whole))
        counts = emphasised([drive for scene in driven for drive in scene.drives], self.sampling.emphasis)
        columns = (moments["command"], moments["speed"], self._replay.label("action"), counts)
        weights = balanced_weights(*(column[self._ends] for column in columns), balance=self.sampling.balance)
        self._cumulative = np.cumsum(weights)
        self._top_speed = float(moments["speed"].max())

    def _has_window(self, drive: Drive) -> bool:
        return drive.steps >= self.window and (
            drive.labelled is None or bool(drive.labelled[self.window - 1 :].any())
        )

    def _views(self, rng: np.random.Generator) -> np.ndarray:
        sampling, count, replay = self.sampling, self.sampling.batch_size, self._replay
        views = np.zeros(count, VIEW)
        views["moment"] = ends = self._ends[
            np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
        ]
        shifted = rng.random(count) < sampling.shift_share
        views["left"] = shifted * sampling.shift_metres * rng.triangular(-1, 0, 1, count)
        views["turn"] = shifted * np.radians(sampling.shift_degrees) * rng.triangular(-1, 0, 1, count)
        changed = rng.random(count) < sampling.new_speed_share
        any_speed = any_speeds(rng, self._top_speed, count) - replay.moments["speed"][ends]
        if sampling.augment:
            views["weather"], views["appearance"] = (
                rng.choice(self._weathers, count),
                rng.integers(1, 2**31, count),
            )
        # Only the rules can label any speed. Other labels hold near the speed and the place that were driven.
        paced = replay.label("pace")[ends, 0] > 0
        near_speed, near_place = rng.triangular(-1, 0, 1, (2, count))
        views["faster"] = changed * np.where(paced, any_speed, sampling.shift_speed * near_speed)
        views["ahead"] = (changed & ~paced) * sampling.shift_ahead_metres * near_place
        self._add_walkers(views, rng)
        views["forget"] = rng.random(count) < sampling.past_dropout
        return self._windows(views)

    def _add_walkers(self, views: np.ndarray, rng: np.random.Generator) -> None:
        """Only where they teach: in plain sight on a free, straight road."""
        replay, moments, count = self._replay, views["moment"], len(views)
        along, left = rng.uniform(*WALKER_PLACES_M, (count, 2)).T
        free_speed, room, _ = replay.label("pace")[moments].T
        straight = np.abs(replay.label("path")[moments, 2 * PATH_DISTANCES_M.index(13) + 1]) < 4
        fitting = (free_speed > 0) & (room + 5 > along) & straight & (np.abs(left) < 0.7 * along)
        added = fitting & (rng.random(count) < self.sampling.pedestrian_share)
        views["walker"][added], views["look"] = (
            np.stack([along, left], axis=1)[added],
            rng.integers(2**31, size=count),
        )

    def _windows(self, ends: np.ndarray) -> np.ndarray:
        """The views of each step up to those of `ends`. An added pedestrian stays where it is on the road."""
        views = ends[:, None].repeat(self.window, axis=1)
        views["moment"] += np.arange(1 - self.window, 1)
        driven = np.cumsum(self._replay.moments["speed"][views["moment"]], axis=1) * STEP_S
        views["walker"][..., 0] += (driven[:, -1:] - driven) * (views["walker"][..., 0] > 0)
        return views.ravel()


class Mixture:
    """Batches that are those of several sources, one after another."""

    def __init__(self, sources: Sequence[BatchSource]) -> None:
        self.sources = sources

    def __getitem__(self, number: int) -> Batch:
        observations, labels = zip(*(source[number] for source in self.sources), strict=True)
        return _join(observations), _join(labels)


def _join(parts: Sequence[Mapping[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    return {
        name: torch.cat([part[name] for part in parts])
        for name in parts[0]
        if all(name in part for part in parts)
    }


def share_out(batch_size: int, weights: Sequence[float]) -> list[int]:
    """Samples for each source, in proportion to its weight."""
    sizes = np.diff(np.rint(batch_size * np.cumsum([0, *weights]) / sum(weights))).astype(int).tolist()
    if not all(sizes):
        raise UserError(
            f"A batch of {batch_size} has no room for every source at the weights {list(weights)}."
        )
    return sizes


def any_speeds(rng: np.random.Generator, top_speed: float, count: int) -> np.ndarray:
    """(count,) m/s, for moments that were driven at others.

    A picture does not show speed. Cutting the tie between the two stops the policy from copying its
    speedometer, which is how cloned drivers learn never to move off.
    """
    return top_speed * rng.uniform(-0.2, 1.05, count).clip(min=0)


def emphasised(drives: Sequence[Drive], emphasis: float) -> np.ndarray:
    """(steps,) of all the drives: how many moments each counts as."""
    off = [np.zeros(drive.steps) if drive.proposal is None else deviations(drive) for drive in drives]
    return 1 + emphasis * np.concatenate(off).clip(max=WORST_DEVIATION).astype(float) ** 2


def balanced_weights(
    command: np.ndarray, speed: np.ndarray, action: np.ndarray, counts: np.ndarray, *, balance: float
) -> np.ndarray:
    """(moments,) weights that lift rare kinds of moment: by command, standing or not, pedals and steering."""
    kind = command.astype(np.int64) * 2 + (speed < 0.5)
    for values, bins in ((action[:, 0], ACCELERATION_BINS), (action[:, 1], CURVATURE_BINS)):
        kind = kind * (len(bins) + 1) + np.digitize(values, bins)
    return counts * np.bincount(kind, counts)[kind] ** -balance
