"""Training batches of recorded frames."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from drive_il.datasets.stretches import Stretch
from drive_il.scene.store import SceneStore
from drive_il.training.augmentation import MIRRORED_COMMAND, Augmentation, can_mirror, other_side
from drive_il.training.batches import Batch, balanced_weights
from drive_il.training.reels import RecordedSensors, Reel, reels_of
from drive_il.training.sampling import Sampling
from drive_il.training.warping import Perspective, draw_warp

_COLUMNS = ("speed", "command", "action", "labelled")


class Supply(NamedTuple):
    """What one store gives to training. Its stretches must hold at least one window."""

    store: SceneStore
    stretches: Sequence[Stretch]
    weight: float = 1.0


class _Window(NamedTuple):
    pictures: dict[str, np.ndarray]  # (window, height, width, 3) uint8, by camera
    speed: np.ndarray
    command: np.ndarray
    action: np.ndarray
    labelled: np.ndarray
    perspective: Perspective | None  # of a policy's only camera, where that is known

    def warped(self, rng: np.random.Generator) -> "_Window":
        if self.perspective is None:
            return self
        bend, turn, curvature = draw_warp(rng, float(self.speed.max()))
        pictures = {
            camera: self.perspective.warp(frames, bend, turn) for camera, frames in self.pictures.items()
        }
        return self._replace(pictures=pictures, action=self.action + np.array([0, curvature], np.float32))

    def mirrored_labels(self) -> "_Window":
        """With the side cameras swapped too. Their pictures are still to be flipped."""
        return self._replace(
            pictures={camera: self.pictures[other_side(camera)] for camera in self.pictures},
            command=MIRRORED_COMMAND[self.command],
            action=self.action * np.array([1, -1], np.float32),
        )


class FrameBatches:
    """Batch n and its augmentation depend on the seed and n alone. Its rows come window after window."""

    def __init__(
        self,
        supplies: Sequence[Supply],
        sensors: RecordedSensors,
        window: int,
        sampling: Sampling,
        seed: int,
        device: torch.device,
    ) -> None:
        self.sensors, self.seed, self.device = sensors, seed, device
        self._windows = sampling.batch_size
        weights = np.array([supply.weight for supply in supplies])
        self._shares = weights / weights.sum()
        frame_bytes = sum(map(math.prod, sensors.shapes.values()))
        room = max(1, sampling.pool_megabytes * 10**6 // (frame_bytes * len(supplies)))
        self._pools = [
            _Pool(
                supply, sensors, window, sampling.balance, room, share * self._windows * window, [seed, index]
            )
            for index, (supply, share) in enumerate(zip(supplies, self._shares, strict=True))
        ]
        self._augment = Augmentation() if sampling.augment else None
        self._warp_share = sampling.warp_share
        self._mirror_share = sampling.mirror_share if can_mirror(sensors.shapes) else 0.0

    def __getitem__(self, number: int) -> Batch:
        """An observation, and its labels: `action` and `labelled`."""
        rng = np.random.default_rng([self.seed, 1, number])
        counts = rng.multinomial(self._windows, self._shares)
        windows = [
            self._augmented(window, rng)
            for pool, count in zip(self._pools, counts, strict=True)
            for window in pool.draw(number, rng.random(count))
        ]
        pictures = {
            camera: np.concatenate([window.pictures[camera] for window in windows])
            for camera in self.sensors.shapes
        }
        speed, command, action, labelled = (
            np.concatenate([getattr(window, name) for window in windows]) for name in _COLUMNS
        )
        labels = {"action": action.astype(np.float32), "labelled": labelled}
        return self.sensors.observation(pictures, speed, command, self.device), {
            name: torch.from_numpy(values).to(self.device) for name, values in labels.items()
        }

    def _augmented(self, window: _Window, rng: np.random.Generator) -> _Window:
        if self._augment is None:
            return window
        seed, mirror = int(rng.integers(2**32)), rng.random() < self._mirror_share
        if rng.random() < self._warp_share:
            window = window.warped(rng)
        if mirror:
            window = window.mirrored_labels()
        pictures = {camera: self._augment(frames, seed, mirror) for camera, frames in window.pictures.items()}
        return window._replace(pictures=pictures)


class _Pool:
    """About `room` decoded frames of one supply.

    A larger supply is dealt into hands of scenes, afresh for each pass. A hand stays for as many batches as
    draw its number of frames, so that each picture is decoded once for each time that it is learned from.
    """

    def __init__(
        self, supply: Supply, sensors: RecordedSensors, window: int, balance: float, room: int,
        batch_frames: float, seed: Sequence[int],
    ) -> None:  # fmt: skip
        self.store, self.shapes, self.window = supply.store, sensors.shapes, window
        self.balance, self.seed = balance, seed
        by_scene: dict[int, list[Stretch]] = {}
        for stretch in supply.stretches:
            by_scene.setdefault(stretch.scene, []).append(stretch)
        self._scenes = list(by_scene.values())
        self._frames = np.array([sum(end - start for _, start, end in scene) for scene in self._scenes])
        self._hands = int(min(math.ceil(self._frames.sum() / room), len(self._scenes)))
        self._turn_batches = math.ceil(self._frames.sum() / self._hands / batch_frames)
        self._turn = -1

    def draw(self, number: int, lots: np.ndarray) -> list[_Window]:
        """A window for each lot from 0 to 1, from the hand whose turn it is at batch `number`."""
        turn = number // self._turn_batches if self._hands > 1 else 0
        if turn != self._turn:
            self._turn = turn
            # A hand with no window passes to the next, and twice the number of hands covers a whole deal.
            if not any(self._load(self._hand(later)) for later in range(turn, turn + 2 * self._hands)):
                raise ValueError("the supply holds no window")
        drawn = self._ends[np.searchsorted(self._cumulative, lots * self._cumulative[-1])]
        return [self._window(self._reels[reel], slice(end + 1 - self.window, end + 1)) for reel, end in drawn]

    def _hand(self, turn: int) -> list[Stretch]:
        deal, hand = divmod(turn, self._hands)
        order = np.random.default_rng([*self.seed, 2, deal]).permutation(len(self._scenes))
        before = np.cumsum(self._frames[order]) - self._frames[order]
        chosen = order[before * self._hands // self._frames.sum() == hand]
        return [stretch for scene in np.sort(chosen) for stretch in self._scenes[scene]]

    def _load(self, stretches: Sequence[Stretch]) -> bool:
        self._reels: list[_Window] = []  # first, so that two hands are never in memory together
        ends, kinds = [], []
        for reel in reels_of(self.store, stretches, self.shapes):
            if len(rows := reel.window_ends(self.window)):
                ends.append(np.column_stack([np.full(len(rows), len(self._reels)), rows]))
                kinds.append((reel.command[rows], reel.speed[rows], reel.action[rows]))
                pictures = {camera: reel.pictures(camera, shape) for camera, shape in self.shapes.items()}
                columns = {name: getattr(reel, name) for name in _COLUMNS}
                self._reels.append(_Window(pictures, **columns, perspective=self._perspective(reel)))
        if ends:
            command, speed, action = map(np.concatenate, zip(*kinds, strict=True))
            self._ends = np.concatenate(ends)
            weights = balanced_weights(command, speed, action, np.ones(len(speed)), balance=self.balance)
            self._cumulative = np.cumsum(weights)
        return bool(ends)

    def _perspective(self, reel: Reel) -> Perspective | None:
        (camera, (height, width, _)), *others = self.shapes.items()
        film = reel.footage.film(camera)
        return None if others or film is None else Perspective.of(film, height, width)

    @staticmethod
    def _window(reel: _Window, rows: slice) -> _Window:
        pictures = {camera: frames[rows] for camera, frames in reel.pictures.items()}
        return reel._replace(pictures=pictures, **{name: getattr(reel, name)[rows] for name in _COLUMNS})
