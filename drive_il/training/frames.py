"""Training batches of recorded frames."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from drive_il.datasets.stretches import Stretch
from drive_il.scene.scene import Scene
from drive_il.training.augmentation import Augmentation, can_mirror
from drive_il.training.batches import MOVING_SPEED, Batch, Lesson, any_speeds, balanced_weights, emphasised
from drive_il.training.reels import RecordedSensors, Reel, Shelf, reels_of
from drive_il.training.samples import DecodedReel, Sample, is_one_camera
from drive_il.training.sampling import Sampling
from drive_il.training.shards import Shard, batch_generator, own_part_of
from drive_il.training.side_cameras import FRONT, SIDE_CAMERAS

# A decoded reel, the rows that its windows end at, and the command, speed, action and emphasis at those.
_Held = tuple[DecodedReel, np.ndarray, Sequence[np.ndarray]]


def stand_ins(sensors: RecordedSensors, sampling: Sampling) -> tuple[str, ...]:
    """The cameras that may stand in for the policy's."""
    wanted = sampling.share("side_camera_share") and is_one_camera(sensors) and FRONT in sensors.shapes
    return SIDE_CAMERAS if wanted else ()


class Supply(NamedTuple):
    """What one store gives to training. Its stretches must hold at least one window."""

    store: Shelf
    stretches: Sequence[Stretch]
    weight: float = 1.0

    @classmethod
    def of_lessons(cls, lessons: Sequence[Lesson]) -> "Supply":
        """All of each. They must load with a frame for each step of their one drive."""
        return cls(_Lessons(lessons), [Stretch(index, 0, one.steps) for index, one in enumerate(lessons)])


class _Lessons(NamedTuple):
    lessons: Sequence[Lesson]

    def scene(self, index: int, cameras: Collection[str]) -> Scene:
        scene = self.lessons[index].load()
        assert scene.footage is not None
        films = tuple(film for film in scene.footage.films if film.camera in cameras)
        return replace(scene, footage=replace(scene.footage, films=films))


class FrameBatches:
    """Batch n and its augmentation depend on the seed, the rank and n alone. Rows come window by window.

    `labels` are those to give beside `action` and `labelled`. Scenes without them are passed over.
    """

    def __init__(
        self, supplies: Sequence[Supply], sensors: RecordedSensors, window: int, sampling: Sampling,
        seed: int, device: torch.device, burn_in: int = 0, labels: Collection[str] = (),
    ) -> None:  # fmt: skip
        sampling = own_part_of(sampling)
        self.sensors, self.sampling, self.seed, self.device = sensors, sampling, seed, device
        self.window, self.burn_in, self.labels = window, burn_in, labels
        self._sides = stand_ins(sensors, sampling)
        weights = np.array([supply.weight for supply in supplies])
        self._shares = weights / weights.sum()
        frame_bytes = sum(map(math.prod, sensors.shapes.values())) * (1 + len(self._sides)) + sum(
            math.prod(shape) * (1 if len(shape) == 3 else 4) for shape in sensors.replayed.shapes.values()
        )
        room = max(1, sampling.pool_megabytes * 10**6 // (frame_bytes * len(supplies)))
        frames = sampling.batch_size * window
        self._pools = [
            _Pool(supply, self._decode, sampling.balance, room, share * frames, [seed, index])
            for index, (supply, share) in enumerate(zip(supplies, self._shares, strict=True))
        ]
        self._augment = Augmentation() if sampling.augment else None
        self._mirror_share = sampling.share("mirror_share") * (
            can_mirror(sensors.shapes) and not sensors.needs
        )
        self._new_speed_share = sampling.new_speed_share * (not sensors.show_speed)

    def __getitem__(self, number: int) -> Batch:
        rng = batch_generator(self.seed, number)
        counts = rng.multinomial(self.sampling.batch_size, self._shares)
        samples = [
            self._changed(reel.sample(end, self._side_lot(rng)), pool.top_speed, rng)
            for pool, count in zip(self._pools, counts, strict=True)
            for reel, end in pool.draw(number, rng.random(count))
        ]
        seen = _joined([{**sample.pictures, **sample.state} for sample in samples])
        columns = _joined([sample.columns for sample in samples])
        return self.sensors.observation(seen, columns["speed"], columns["command"], self.device), {
            name: torch.from_numpy(values).to(self.device) for name, values in self._labels(columns).items()
        }

    def _labels(self, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The rule expert's are cut off and weighed as in rendered batches."""
        labels = {name: columns[name].astype(np.float32) for name in ("action", *self.labels)}
        labels["labelled"], labels["speed"] = (
            columns["labelled"],
            columns["driven"][:, None].astype(np.float32),
        )
        if "pace" in labels:
            paced, acceleration = labels["pace"][:, 0] > 0, labels["action"][:, 0]
            acceleration[paced] = acceleration[paced].clip(min=-self.sampling.hardest_braking)
            if self.sampling.caution:
                moving = paced & (columns["speed"] > MOVING_SPEED)
                labels["caution"] = (self.sampling.caution * moving).astype(np.float32)
        return labels

    def _side_lot(self, rng: np.random.Generator) -> float:
        return rng.random() / self.sampling.share("side_camera_share") if self._sides else 1.0

    def _changed(self, sample: Sample, top_speed: float, rng: np.random.Generator) -> Sample:
        changed = self._augmented(sample, rng)
        if sample.is_paced and rng.random() < self._new_speed_share:
            return changed.sped_up(float(any_speeds(rng, top_speed, 1)[0] - sample.columns["speed"][-1]))
        return changed

    def _augmented(self, sample: Sample, rng: np.random.Generator) -> Sample:
        if self._augment is None:
            return sample
        seed, mirror = int(rng.integers(2**32)), rng.random() < self._mirror_share
        if rng.random() < self.sampling.share("warp_share"):
            sample = sample.warped(rng)
        if mirror:
            sample = sample.mirrored_labels()
        pictures = {camera: self._augment(frames, seed, mirror) for camera, frames in sample.pictures.items()}
        return sample._replace(pictures=pictures)

    def _decode(self, store: Shelf, stretches: Sequence[Stretch]) -> Iterator[_Held]:
        for reel in reels_of(store, stretches, self.sensors, self._sides):
            ends = reel.window_ends(self.window, self.burn_in)
            if len(ends) and reel.columns.keys() >= set(self.labels):
                last = ends.clip(max=len(reel.frames) - 1)
                kinds = [reel.columns[name][last] for name in ("command", "speed", "action")]
                kinds.append(self._emphasis(reel)[last])
                yield DecodedReel(reel, self.sensors, self.labels, self.window), ends, kinds

    def _emphasis(self, reel: Reel) -> np.ndarray:
        if drives := reel.recording.scene.drives:
            return emphasised(drives, self.sampling.emphasis)[reel.recording.moments[reel.frames]]
        return np.ones(len(reel.frames))


def _joined(parts: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class _Pool:
    """About `room` decoded frames of one supply.

    A larger supply is dealt into hands of scenes, afresh for each pass. A hand stays for as many batches as
    draw its number of frames, so that each picture is decoded once for each time that it is learned from.
    """

    def __init__(
        self, supply: Supply, decode: Callable[[Shelf, Sequence[Stretch]], Iterator[_Held]],
        balance: float, room: int, batch_frames: float, seed: Sequence[int],
    ) -> None:  # fmt: skip
        self.store, self.decode, self.balance, self.seed = supply.store, decode, balance, seed
        by_scene: dict[int, list[Stretch]] = {}
        for stretch in supply.stretches:
            by_scene.setdefault(stretch.scene, []).append(stretch)
        self._shard = Shard(len(by_scene))
        self._scenes = self._shard.scenes(list(by_scene.values()))
        self._frames = np.array([sum(end - start for _, start, end in scene) for scene in self._scenes])
        self._hands = int(min(math.ceil(self._frames.sum() / room), len(self._scenes)))
        self._turn_batches = math.ceil(self._frames.sum() / self._hands / batch_frames)
        self._turn, self.top_speed = -1, 0.0  # of the hand

    def draw(self, number: int, lots: np.ndarray) -> list[tuple[DecodedReel, int]]:
        """A window's reel and end for each lot from 0 to 1, from the hand of batch `number`."""
        turn = number // self._turn_batches if self._hands > 1 else 0
        if turn != self._turn:
            self._turn = turn
            # A hand with no window passes to the next, and twice the number of hands covers a whole deal.
            if not any(self._load(self._hand(later)) for later in range(turn, turn + 2 * self._hands)):
                raise ValueError("the supply holds no window")
        drawn = self._ends[np.searchsorted(self._cumulative, lots * self._cumulative[-1])]
        return [(self._reels[reel], end) for reel, end in drawn.tolist()]

    def _hand(self, turn: int) -> list[Stretch]:
        deal, hand = divmod(turn, self._hands)
        order = np.random.default_rng([*self.seed, 2, deal]).permutation(len(self._scenes))
        before = np.cumsum(self._frames[order]) - self._frames[order]
        chosen = order[before * self._hands // self._frames.sum() == hand]
        return [stretch for scene in np.sort(chosen) for stretch in self._scenes[scene]]

    def _load(self, stretches: Sequence[Stretch]) -> bool:
        self._reels: list[DecodedReel] = []  # first, so that two hands are never in memory together
        ends, kinds = [], []
        for reel, rows, kind in self.decode(self.store, stretches):
            ends.append(np.column_stack([np.full(len(rows), len(self._reels)), rows]))
            kinds.append(kind)
            self._reels.append(reel)
        if ends:
            self._ends, command, speed, action, counts = (
                self._shard.moments(np.concatenate(parts)) for parts in (ends, *zip(*kinds, strict=True))
            )
            self.top_speed = float(speed.max())
            weights = balanced_weights(command, speed, action, counts, balance=self.balance)
            self._cumulative = np.cumsum(weights)
        return bool(ends)
