"""Episodes that begin at random moments of logs, with one seat or a platoon of them."""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drive_il.datasets.splits import Portion
from drive_il.evaluation.logs import HISTORY_STEPS, SHORTEST_STEPS, cleanly_logged, nothing_to_drive
from drive_il.scene.scene import STEP_S
from drive_il.scene.store import SceneStore
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.log import Log, guides_along
from drive_il.sim.logs.reel import Reel
from drive_il.sim.logs.routes import Guide
from drive_il.world.boxes import STOREY_M, boxes_overlap, to_local

BRIEFEST_SEAT_STEPS = 10  # a neighbour whose log ends sooner keeps to it
TRIES = 5  # rounds of drawing, each for what the logs' own faults took from the one before
ROUTE_M_PER_S, ROUTE_BEYOND_M = 45, 100  # more of a route than any seat can use


class _Moment(NamedTuple):
    log: Log
    seats: np.ndarray  # (seats,) STINT, from the moment on
    whole: np.ndarray  # (seats,) STINT: the tracks that those are cut from


def snapshots(
    store: SceneStore, portions: Sequence[Portion], count: int, seed: int, seconds: float, seats: int = 1,
    reacting: bool = False, newcomers: bool | None = None, left_out: Counter[str] | None = None,
    apart_s: float = 0.0,
) -> list[LogEpisode]:  # fmt: skip
    """Up to `count` episodes, spread evenly over the portions, and then over their drivers.

    Each begins at a random moment of one driver, who has its first seat. Up to `seats` - 1 of the nearest
    other drivers of the same portion join it. None of them overlaps anyone then, and a lone seat's human
    does not fail in the log. Unless `newcomers` says otherwise, only lone seats meet vehicles that enter
    later. `left_out` counts the moments that their logs' faults ruled out. Given `apart_s`, a driver who has
    a seat begins no other episode in the same stretch of that length. Only scenes that are drawn are read.
    """
    rng, left_out = np.random.default_rng([seed, 5]), Counter() if left_out is None else left_out
    steps, points = max(round(seconds / STEP_S), 1), round(ROUTE_M_PER_S * seconds) + ROUTE_BEYOND_M
    open_to_all = seats == 1 if newcomers is None else newcomers
    logs: dict[int, Log] = {}

    @functools.cache
    def drivers_of(portion: Portion) -> _Drivers | None:
        if (log := logs.get(portion.scene)) is None:
            if (scene := store.scene(portion.scene, cameras=())).tracks is None:
                left_out["scenes_without_tracks"] += 1
                return None
            log = Log(scene)
        drivers = _Drivers(log, log.stints_between(portion.start, portion.end), steps, seats, rng)
        left_out["brief"] += drivers.brief
        if not len(drivers.leads):
            return None
        logs[portion.scene] = log
        return drivers

    episodes: list[LogEpisode] = []
    drawn, taken = 0, set[tuple[Log, int, int]]()
    for _ in range(TRIES):
        wanted = math.ceil((count - len(episodes)) * min((drawn + 1) / (len(episodes) + 1), 4))
        moments: list[_Moment] = []
        for done, index in enumerate(rng.permutation(len(portions))):
            if wanted > 0 and (drivers := drivers_of(portions[index])):
                share = math.ceil(wanted / (len(portions) - done))
                moments += drivers.draw(share, left_out)
                wanted, drawn = wanted - share, drawn + share
        if apart_s:
            moments = [moment for moment in moments if _claim(moment, round(apart_s / STEP_S), taken)]
        found = [
            LogEpisode.guided(log, own, guides, reacting=reacting, newcomers=open_to_all)
            for (log, own, _), guides in zip(moments, _routes(moments, points), strict=True)
        ]
        episodes += cleanly_logged(found, left_out) if seats == 1 and found else found
        if len(episodes) >= count:
            break
    if not episodes:
        raise nothing_to_drive(store, portions, left_out)
    reel = Reel(episode.source for episode in episodes[:count])
    return [replace(episodes[index], reel=reel) for index in rng.permutation(min(count, len(episodes)))]


def _claim(moment: _Moment, stretch: int, taken: set[tuple[Log, int, int]]) -> bool:
    """Whether its first driver is still free in that stretch of steps. If so, all its drivers are taken."""
    when = int(moment.seats["first_step"][0]) // stretch
    keys = [(moment.log, agent, when) for agent in moment.seats["agent"].tolist()]
    if free := keys[0] not in taken:
        taken.update(keys)
    return free


class _Drivers:
    """Those of one portion. `leads` are the stints in which an episode may begin, in the order of turns."""

    def __init__(
        self, log: Log, stints: np.ndarray, steps: int, seats: int, rng: np.random.Generator
    ) -> None:
        self.log, self.stints, self.steps, self.seats, self.rng = log, stints, steps, seats, rng
        self.leads = rng.permutation(np.flatnonzero(stints["steps"] >= HISTORY_STEPS + SHORTEST_STEPS))
        self.brief = len(set(stints["agent"].tolist()) - set(stints["agent"][self.leads].tolist()))
        self.whole, self._first_rows = stints.copy(), log.motion.first_rows
        if seats > 1:  # a car must not vanish from a platoon over a flaw in its log
            self.whole["first_step"], self.whole["steps"] = log.motion.spans[stints["span"], 1:].T
            self.whole["first_row"] = self._first_rows[stints["span"]]

    def draw(self, count: int, left_out: Counter[str]) -> list[_Moment]:
        leads, self.leads = np.resize(self.leads, count), np.roll(self.leads, -count)
        steps = self.stints["steps"][leads]
        # It lasts all the time that was asked for, or else two thirds of the stint.
        least = np.minimum(np.maximum(2 * steps // 3, SHORTEST_STEPS), self.steps + 1)
        times = self.stints["first_step"][leads] + self.rng.integers(HISTORY_STEPS, steps - least + 1)
        free = ~self._overlaps(self.stints["span"][leads], times)
        left_out["overlap"] += count - int(free.sum())
        leads, times = leads[free], times[free]
        if self.seats == 1:
            seats, whole = self._from(leads, times), self.whole[leads]
            return [_Moment(self.log, seats[at : at + 1], whole[at : at + 1]) for at in range(len(leads))]
        platoons = map(self._platoon, leads, times)
        return [
            _Moment(self.log, self._from(own, time), self.whole[own])
            for own, time in zip(platoons, times, strict=True)
        ]

    def _from(self, chosen: np.ndarray, time: np.ndarray) -> np.ndarray:
        seats = self.whole[chosen]
        gone = time - seats["first_step"]
        seats["first_step"], seats["first_row"] = time, seats["first_row"] + gone
        seats["steps"] = np.minimum(seats["steps"] - gone, self.steps + 1)
        return seats

    def _platoon(self, lead: int, time: int) -> np.ndarray:
        """The lead's stint, and then those of the nearest others who can be seated."""
        gone, left = time - self.stints["first_step"], self.whole["first_step"] + self.whole["steps"] - time
        there = np.flatnonzero((gone >= 0) & (gone < self.stints["steps"]) & (left > BRIEFEST_SEAT_STEPS))
        there = there[there != lead]
        there = np.append(lead, there[~self._overlaps(self.stints["span"][there], np.array([time]))])
        rows = self.stints["first_row"][there] + gone[there]
        x, y = (self.log.motion.rows[axis][rows] for axis in "xy")
        return there[np.argsort(np.hypot(x - x[0], y - y[0]), kind="stable")[: self.seats]]

    def _overlaps(self, spans: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(spans,) whether each one's box meets another, at its own time or at the only one."""
        (agent, first, count), rows = self.log.motion.spans.T, self.log.motion.rows
        there = (first <= times[:, None]) & (times[:, None] < first + count)
        asked, others = np.nonzero(np.broadcast_to(there, (len(spans), len(first))))
        pair, time = np.stack([spans[asked], others]), np.broadcast_to(times, len(spans))[asked]
        at = self._first_rows[pair] + time - first[pair]
        x, y, z, heading = (rows[name][at] for name in ("x", "y", "z", "heading"))
        size, turn = self.log.tracks.size[agent[pair]], heading[1] - heading[0]
        ahead, left = to_local(x[1] - x[0], y[1] - y[0], np.cos(heading[0]), np.sin(heading[0]))
        meet = boxes_overlap(ahead, left, np.cos(turn), np.sin(turn), size[0].T, size[1].T)
        meet &= (pair[0] != pair[1]) & (np.abs(z[1] - z[0]) < STOREY_M)
        return np.bincount(asked[meet], minlength=len(spans)) > 0


def _routes(moments: Sequence[_Moment], points: int) -> list[tuple[Guide, ...]]:
    """For each seat of each moment, so many points of its whole track's route, from where it begins."""
    tracks = [
        (log, row, steps)
        for log, _, whole in moments
        for row, steps in whole[["first_row", "steps"]].tolist()
    ]
    guides, routes = iter(guides_along(tracks)), []
    for log, seats, whole in moments:
        distance = log.motion.rows["distance"]
        starts = (distance[seats["first_row"]] - distance[whole["first_row"]]).astype(int).tolist()
        routes.append(tuple(Guide(*(part[at : at + points] for part in next(guides))) for at in starts))
    return routes
