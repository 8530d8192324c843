"""`suite=realism`: seats in logs, alone or as platoons, from random moments on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from drive_il.datasets.splits import Portion
from drive_il.evaluation.logs import LogSuite, unmapped_notes
from drive_il.evaluation.realism import resampled_units
from drive_il.evaluation.snapshots import snapshots
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import Driver
from drive_il.sim.logs.episode import LogEpisode

APART_S = 5.0  # a driver begins one episode at most in each stretch of this length


@dataclass(frozen=True)
class RealismSuite(LogSuite):
    beside: Mapping[str, Driver] = field(default_factory=dict)  # more drivers to compare with, by name


def realism_suite(
    store: SceneStore, portions: Sequence[Portion], count: int, seed: int, seconds: float, seats: int,
    reacting: bool, newcomers: bool | None,
) -> RealismSuite:  # fmt: skip
    left_out = Counter[str]()
    episodes = snapshots(store, portions, count, seed, seconds, seats, reacting, newcomers, left_out, APART_S)
    sources = ", ".join(dict.fromkeys(episode.condition for episode in episodes))
    largest = max(episode.seats for episode in episodes)
    seating = f"platoons of up to {largest} cars" if largest > 1 else "one car at a time"
    title = f"Realism in logs of {sources}: {seating}, others {'reacting' if reacting else 'replayed'}"
    notes = [*_notes(episodes, left_out), *unmapped_notes(episodes, left_out)]
    units = resampled_units(episodes)[1]
    return RealismSuite(title, episodes, notes, store.fingerprint(), units=units, left_out=left_out)


def _notes(episodes: Sequence[LogEpisode], left_out: Counter[str]) -> list[str]:
    drivers = {(episode.source, agent) for episode in episodes for agent in episode.stints["agent"].tolist()}
    resampled, units = resampled_units(episodes)
    notes = [
        f"{len(episodes)} episodes seat {len(units)} cars, in the places of {len(drivers)} human drivers. "
        f"Intervals resample the {resampled}."
    ]
    if not episodes[0].newcomers:
        notes.append("Nobody enters after an episode has begun, and a car leaves when its human's log ends.")
    if left_out["overlap"] or left_out["off_road"] or left_out["brief"]:
        notes.append(
            f"Left out: {left_out['overlap']} starts whose human overlaps another in the log itself, "
            f"{left_out['off_road']} whose human leaves the road, and those of {left_out['brief']} drivers "
            "who are seen well too briefly."
        )
    return notes
