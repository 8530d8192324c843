"""Each rank's own part of the data and of the worlds. A process that trains alone has all of them."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from drive_il.progress import progress_bar
from drive_il.runs.folder import LOCK_FILE, RUN_FILE
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Driver, SensorSpecs
from drive_il.sim.play import MakeDriver, MakeSimulator, batches, play, play_into
from drive_il.sim.protocol import Episode
from drive_il.training.ranks import of_all, rank, ranks, to_first, wait_for_all
from drive_il.training.sampling import Sampling

Item = TypeVar("Item")

LEAST_SCENES = 16  # for each rank, or the shards would differ much in size and kind


class Shard:
    """Of so many scenes, a rank takes its own. If they are few, it reads all and takes its own moments."""

    def __init__(self, scenes: int) -> None:
        self.rank, self.ranks = rank(), ranks()
        self.by_scene = scenes >= LEAST_SCENES * self.ranks

    def scenes(self, scenes: Sequence[Item]) -> list[Item]:
        if not self.by_scene:
            return list(scenes)
        # Dealt by lot, since worlds take towns and traffic in turn.
        lots = np.random.default_rng(0).permutation(len(scenes))
        return list(itertools.compress(scenes, lots % self.ranks == self.rank))

    def moments(self, rows: np.ndarray) -> np.ndarray:
        """Of an array with a row for each moment of the `scenes`."""
        return rows if self.by_scene else rows[self.rank % len(rows) :: self.ranks]


def own_part_of(sampling: Sampling) -> Sampling:
    return replace(sampling, batch_size=-(-sampling.batch_size // ranks()))


def batch_generator(seed: int, number: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1, number, rank()] if rank() else [seed, 1, number])


def play_together(
    folder: Path, make_simulator: MakeSimulator, make_driver: MakeDriver, episodes: Sequence[Episode],
    description: str, earlier: int = 0, cameras: SensorSpecs | None = None,
) -> SceneStore:  # fmt: skip
    """As `play_into` the store in `folder`. Each rank plays worlds of its own, and the first writes all."""
    store = None if rank() else SceneStore.open_for_writing(folder, beside=(RUN_FILE, LOCK_FILE))
    if store is not None and ranks() == 1:
        play_into(store, make_simulator, make_driver, episodes, description, earlier, cameras)
        return store
    done = of_all(0 if store is None else len(store) - earlier)[0]
    if done < len(episodes):
        size, drives = len(next(batches(episodes))) * ranks(), [episode.seats for episode in episodes]
        with progress_bar(description, sum(drives), sum(drives[:done]), unit="drive") as bar:
            for first in range(done, len(episodes), size):
                own = _own_worlds(episodes[first : first + size])
                scenes: list[Scene] = (
                    play(make_simulator, make_driver(own), own, cameras=cameras) if own else []
                )
                parts = to_first(scenes)
                if store is not None:
                    store.append(itertools.chain(*parts))
                bar.update(sum(drives[first : first + size]))
    wait_for_all()
    return SceneStore(folder)


def infos_of_all(make_simulator: MakeSimulator, driver: Driver, episodes: Sequence[Episode]) -> list[Any]:
    """The `info` of each episode's scene, whichever rank played it."""
    own = _own_worlds(episodes)
    scenes = (
        scene for batch in (batches(own) if own else ()) for scene in play(make_simulator, driver, batch)
    )
    return list(itertools.chain(*of_all([scene.info for scene in scenes])))


def _own_worlds(episodes: Sequence[Episode]) -> Sequence[Episode]:
    return episodes[len(episodes) * rank() // ranks() : len(episodes) * (rank() + 1) // ranks()]
