"""Demonstrations and logs as a plain PyTorch data set."""

import os
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, Sampler

from drive_il.compute.device import CPU
from drive_il.datasets.splits import Portion, split_scenes
from drive_il.errors import UserError, unknown
from drive_il.plugins import load_plugins, loaded_plugins
from drive_il.scene.scene import SPLITS, Scene
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, SensorSpecs
from drive_il.sim.logs.demonstrations import demonstrate
from drive_il.sim.replay import VIEW, Replay
from drive_il.workflows.data import has_camera, has_pictures, open_logs, require_tracks

RENDERED_AT_ONCE = 32

Item = tuple[Observation, dict[str, torch.Tensor]]


class SceneDataset(Dataset[Item]):
    """An item is one labelled moment of one driver: what `sensors` show, and its `action` and `path`.

    Of logs it holds a `split`. A process keeps decoded scenes of up to `pool_steps` moments.
    """

    def __init__(
        self, path: str | os.PathLike, sensors: SensorSpecs, split: str = "train", pixels: str | None = None,
        pool_steps: int = 1_000_000,
    ) -> None:  # fmt: skip
        path = os.path.expanduser(path)  # noqa: PTH111  (messages show it as typed)
        if split not in ("all", *SPLITS):
            raise unknown("split", split, ("all", *SPLITS))
        self.sensors, self.pool_steps, self._rig = sensors, pool_steps, Rig(sensors)
        self._store, self._plugins = open_logs(path), loaded_plugins()
        require_tracks(self._store, path)
        if has_camera(sensors) and pixels != "rendered" and has_pictures(path):
            raise UserError(
                f"{path} has recorded pictures, and a SceneDataset renders its own. If that is meant, "
                'add pixels="rendered".'
            )
        entries = list(self._store.entries)
        driven = any(entry.seat_steps for entry in entries)
        if driven and split not in ("train", "all"):
            raise UserError(f"{path} holds drives, which have no {split} split. Hold out another store.")
        whole = driven or split == "all"
        self._portions = list(map(Portion, range(len(entries)))) if whole else split_scenes(entries)[split]
        counts = [
            entries[portion.scene].seat_steps - entries[portion.scene].unlabelled
            if driven
            else sum(drive.steps for drive in self._scene(portion).drives)
            for portion in self._portions
        ]
        self._edges = np.cumsum([0, *counts])
        self._pool: OrderedDict[int, tuple[Replay, np.ndarray]] = OrderedDict()

    def __len__(self) -> int:
        return int(self._edges[-1])

    def __getitem__(self, index: int) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Item]:
        """A DataLoader calls this for a batch. The moments of one scene are rendered together."""
        wanted, items = np.array([range(len(self))[index] for index in indices], int), dict[int, Item]()
        parts = np.searchsorted(self._edges, wanted, side="right") - 1
        for part in np.unique(parts).tolist():
            own = np.flatnonzero(parts == part)
            for first in range(0, len(own), RENDERED_AT_ONCE):
                places = own[first : first + RENDERED_AT_ONCE]
                items.update(zip(places, self._items(part, wanted[places] - self._edges[part]), strict=True))
        return [items[place] for place in range(len(wanted))]

    def shuffled(self, seed: int = 0) -> Sampler[int]:
        """A sampler for data beyond the pool: it shuffles the scenes, and then within a pool at a time."""
        return _PoolShuffle(self._edges, self.pool_steps, seed)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": OrderedDict(), "_rig": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        load_plugins(state["_plugins"])
        vars(self).update(state, _rig=Rig(state["sensors"]))

    def _scene(self, portion: Portion) -> Scene:
        scene = self._store.scene(portion.scene, cameras=())
        return scene if scene.drives or scene.tracks is None else demonstrate(scene, *portion[1:])

    def _decoded(self, part: int) -> tuple[Replay, np.ndarray]:
        """With the numbers of its labelled moments."""
        if part not in self._pool:
            replay = Replay([self._scene(self._portions[part])], RENDERED_AT_ONCE, CPU)
            self._pool[part] = replay, np.flatnonzero(replay.moments["labelled"])
            held = sum(len(moments) for _, moments in self._pool.values())
            while len(self._pool) > 1 and held > self.pool_steps:
                held -= len(self._pool.popitem(last=False)[1][1])
        self._pool.move_to_end(part)
        return self._pool[part]

    def _items(self, part: int, numbers: np.ndarray) -> list[Item]:
        (replay, moments), views = self._decoded(part), np.zeros(len(numbers), VIEW)
        views["moment"] = moments[numbers]
        replay.show(views)
        seen = self._rig.observe(replay.world, torch.arange(len(views)))
        label = {name: replay.labels[name] for name in ("action", "path")}
        return [(_row(seen, row), _row(label, row)) for row in range(len(views))]


def _row(tensors: dict[str, torch.Tensor], row: int) -> dict[str, torch.Tensor]:
    return {name: values[row].clone() for name, values in tensors.items()}


class _PoolShuffle(Sampler[int]):
    """Each pass has a new order."""

    def __init__(self, edges: np.ndarray, pool_steps: int, seed: int) -> None:
        self._edges, self._pool_steps, self._rng = edges, pool_steps, np.random.default_rng(seed)

    def __len__(self) -> int:
        return int(self._edges[-1])

    def __iter__(self) -> Iterator[int]:
        block: list[int] = []
        for part in self._rng.permutation(len(self._edges) - 1):
            own = range(*self._edges[part : part + 2])
            if len(block) + len(own) > self._pool_steps:
                yield from self._rng.permutation(block).tolist()
                block = []
            block += own
        yield from self._rng.permutation(block).tolist()
