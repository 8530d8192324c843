"""Play any number of episodes, a batch at a time, into memory or a store."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from drive_il.progress import progress_bar
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Driver
from drive_il.sim.protocol import Episode, Simulator
from drive_il.sim.recorder import Recorder
from drive_il.sim.rollout import rollout

AnyEpisode = TypeVar("AnyEpisode", bound=Episode)
MakeSimulator = Callable[[Sequence[Episode]], Simulator]
MakeDriver = Callable[[Sequence[Episode]], Driver]

# A batch is recorded in memory, and is what a kill can cost.
MAX_BATCH_WORLDS = 128
MAX_BATCH_AGENTS = 25_000
MAX_BATCH_SEATS = 256


def batches(episodes: Sequence[AnyEpisode]) -> Iterator[Sequence[AnyEpisode]]:
    agents, seats = max(episode.agents for episode in episodes), max(episode.seats for episode in episodes)
    size = max(1, min(MAX_BATCH_WORLDS, MAX_BATCH_AGENTS // agents, MAX_BATCH_SEATS // seats))
    return (episodes[first : first + size] for first in range(0, len(episodes), size))


def play(
    make_simulator: MakeSimulator,
    driver: Driver,
    episodes: Sequence[Episode],
    on_ended: Callable[[int], object] = lambda seats: None,
) -> list[Scene]:
    """One batch."""
    simulator = make_simulator(episodes)
    recorder = Recorder(simulator)
    rollout(simulator, driver, episodes, recorder, on_ended)
    return recorder.scenes(episodes)


def play_into(
    store: SceneStore,
    make_simulator: MakeSimulator,
    make_driver: MakeDriver,
    episodes: Sequence[Episode],
    description: str,
    earlier: int = 0,
) -> None:
    """Go on from the episodes that the store already holds, beyond its `earlier` scenes."""
    done = len(store) - earlier
    if done >= len(episodes):
        return
    drives = [episode.seats for episode in episodes]
    with progress_bar(description, sum(drives), sum(drives[:done]), unit="drive") as bar:
        first = 0
        for batch in batches(episodes):
            if first >= done:
                store.append(play(make_simulator, make_driver(batch), batch, bar.update))
            first += len(batch)
