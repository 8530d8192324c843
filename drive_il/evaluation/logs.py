"""`suite=logs`: take a logged vehicle's seat, and be scored beside the human who had it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from drive_il.datasets.splits import Portion
from drive_il.errors import UserError
from drive_il.evaluation.suites import Suite
from drive_il.scene.scene import STEP_S
from drive_il.scene.store import SceneStore
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.log import LEAST_DISTANCE_M, Log
from drive_il.sim.logs.reel import Reel
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.world.referee import Infraction

HISTORY_STEPS = 10  # of a track go by before its seat is taken, as in Waymo's own benchmarks
SHORTEST_STEPS = 40
JUDGED_AT_ONCE = 512
_FAULTS = [kind for kind in Infraction if kind.name.startswith("COLLISIONS")]


class NothingToDriveError(UserError):
    pass


@dataclass(frozen=True)
class LogSuite(Suite):
    episodes: Sequence[LogEpisode]
    # Moving vehicles that were looked at and not driven, by cause: `brief`, `overlap` or `off_road`.
    left_out: Counter[str] = field(default_factory=Counter)


def log_suite(
    store: SceneStore, portions: Sequence[Portion], count: int, seed: int, seconds: float, reacting: bool
) -> LogSuite:
    """Up to `count` episodes, spread over as many scenes as can be. Each has one seat."""
    rng, left_out = np.random.default_rng([seed, 4]), Counter[str]()
    episodes: list[LogEpisode] = []
    for done, index in enumerate(rng.permutation(len(portions))):
        if len(episodes) == count:
            break
        portion, wanted = (
            portions[index],
            len(episodes) + math.ceil((count - len(episodes)) / (len(portions) - done)),
        )
        if (scene := store.scene(portion.scene, cameras=())).tracks is None:
            left_out["scenes_without_tracks"] += 1
            continue
        log = Log(scene)
        stints = log.stints_between(portion.start, portion.end)
        waiting = rng.permutation(_excerpts(log, stints, round(seconds / STEP_S)))
        left_out["brief"] += (
            log.moving_vehicles if portion.is_whole else len(np.unique(stints["agent"]))
        ) - len(waiting)
        while len(waiting) and (room := wanted - len(episodes)):
            candidates = [LogEpisode.of(log, stint[None], reacting) for stint in waiting[:room]]
            episodes += cleanly_logged(candidates, left_out)
            waiting = waiting[room:]
    if not episodes:
        raise nothing_to_drive(store, portions, left_out)
    sources = ", ".join(dict.fromkeys(episode.condition for episode in episodes))
    title = f"Logs of {sources}, others {'reacting' if reacting else 'replayed'}"
    return LogSuite(title, episodes, _caveats(episodes, left_out), store.fingerprint(), left_out=left_out)


def nothing_to_drive(store: SceneStore, portions: Sequence[Portion], left_out: Counter[str]) -> UserError:
    causes = ", ".join(f"{cause.replace('_', ' ')} {number}" for cause, number in (+left_out).items())
    return NothingToDriveError(
        f"Of {len(store)} scenes, the {len(portions)} in the split to be driven have no vehicle that is "
        f"seen well for {(HISTORY_STEPS + SHORTEST_STEPS) * STEP_S:g} s, moves, and neither overlaps "
        f"another nor leaves the road. Left out: {causes or 'none'}."
    )


def _excerpts(log: Log, stints: np.ndarray, most_steps: int) -> np.ndarray:
    """For each driver, the start of its longest stint, if that is long enough and moves."""
    stints = stints[np.argsort(-stints["steps"], kind="stable")]
    stints = stints[np.unique(stints["agent"], return_index=True)[1]]
    stints = stints[stints["steps"] >= HISTORY_STEPS + SHORTEST_STEPS]
    for name in ("first_step", "first_row"):
        stints[name] += HISTORY_STEPS
    stints["steps"] = np.minimum(stints["steps"] - HISTORY_STEPS, most_steps + 1)
    distance = log.motion.rows["distance"]
    driven = distance[stints["first_row"] + stints["steps"] - 1] - distance[stints["first_row"]]
    return stints[driven >= LEAST_DISTANCE_M]


def pinned(episodes: Sequence[LogEpisode]) -> list[LogEpisode]:
    """The episodes just as they were logged, whatever the driver does."""
    return [replace(episode, pinned=True, reacting=False) for episode in episodes]


def cleanly_logged(episodes: list[LogEpisode], left_out: Counter[str]) -> list[LogEpisode]:
    """Those in which the logged track itself would not fail. Each has one seat."""
    counts, reel = [], Reel(episode.source for episode in episodes)
    along = [replace(episode, pinned=True, reacting=False, reel=reel) for episode in episodes]
    for first in range(0, len(along), JUDGED_AT_ONCE):
        batch = along[first : first + JUDGED_AT_ONCE]
        simulator, idle = LogSimulator(batch), torch.zeros((len(batch), 2))
        simulator.reset(batch)
        while simulator.world.seats["active"].any():
            simulator.step(idle)
        counts.append(simulator.verdicts()[0]["counts"])
    faults = np.concatenate(counts)
    overlap, off_road = faults[:, _FAULTS].any(axis=1), faults[:, Infraction.OFF_ROAD] > 0
    left_out.update(overlap=int(overlap.sum()), off_road=int((off_road & ~overlap).sum()))
    return [episode for episode, faulty in zip(episodes, overlap | off_road, strict=True) if not faulty]


def _caveats(episodes: Sequence[LogEpisode], left_out: Counter[str]) -> list[str]:
    return [
        f"Left out: {left_out['overlap']} tracks that overlap another in the log itself, "
        f"{left_out['off_road']} that leave the road in it, and {left_out['brief']} that are seen well, "
        "or move, too briefly.",
        *unmapped_notes(episodes, left_out),
    ]


def unmapped_notes(episodes: Sequence[LogEpisode], left_out: Counter[str]) -> list[str]:
    maps, notes = {episode.road_map for episode in episodes}, []
    if untracked := left_out["scenes_without_tracks"]:
        notes.append(f"{untracked} scenes have no tracks, so they were not driven.")
    if blank := sum(not len(road_map.lanes) for road_map in maps):
        notes.append(f"{blank} of {len(maps)} maps have no lanes, so nothing counts as off the road there.")
    return notes
