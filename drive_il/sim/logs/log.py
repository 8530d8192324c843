"""A logged scene made ready to learn from and to drive in: smooth motion, and who is fit to be the ego."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from drive_il.compute.table import record
from drive_il.errors import UserError
from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import AgentKind, Scene
from drive_il.sim.logs.open_ends import with_open_ends
from drive_il.sim.logs.routes import Guide, guides_of
from drive_il.world.motion import motion_of

i32 = np.int32

SHORTEST_STINT_STEPS = 20
LEAST_DISTANCE_M = 5.0  # a vehicle that goes less far may be parked, and shows no route
_VEHICLES = (AgentKind.CAR, AgentKind.TRUCK)

# A stretch of a vehicle's span in which all of its rows are sound.
STINT = record(agent=i32, span=i32, first_step=i32, steps=i32, first_row=i32)


class Log:
    def __init__(self, scene: Scene) -> None:
        assert scene.tracks is not None
        self.scene, self.tracks = replace(scene, road_map=with_open_ends(scene.road_map)), scene.tracks
        self.drivers = self._find_drivers()
        self.motion = motion_of(scene.tracks, scene.smoothing_s)
        self.stints = self._find_stints()
        self.guides: dict[tuple[int, int], Guide] = {}  # those made so far, by first row and steps

    @property
    def moving_vehicles(self) -> int:
        """How many drivers end a span far from where they began it, however poorly they were seen."""
        (agent, _, count), first, rows = self.motion.spans.T, self.motion.first_rows, self.motion.rows
        moved = (
            np.hypot(*(rows[axis][first + count - 1] - rows[axis][first] for axis in "xy"))
            >= LEAST_DISTANCE_M
        )
        return len(np.union1d(agent[moved & self.drivers[agent]], self.stints["agent"]))

    def rows_of(self, stint: np.void) -> np.ndarray:
        return self.motion.rows[stint["first_row"] : stint["first_row"] + stint["steps"]]

    def stints_between(self, start: float, end: float) -> np.ndarray:
        """Those of the drivers between two shares of all, in their order of entry."""
        stints = self.stints[np.argsort(self.stints["first_step"], kind="stable")]
        drivers = list(dict.fromkeys(stints["agent"].tolist()))
        return stints[
            np.isin(stints["agent"], drivers[round(start * len(drivers)) : round(end * len(drivers))])
        ]

    def _find_drivers(self) -> np.ndarray:
        """(agents,) bool: cars and trucks, and of those only the ones that `info["drivers"]` may name."""
        named = self.scene.info.get("drivers", self.tracks.ids)
        if not (isinstance(named, list | tuple) and set(map(repr, named)) <= set(map(repr, self.tracks.ids))):
            raise UserError(f"The scene {self.scene.id}: info['drivers'] is not a list of its tracks' ids.")
        allowed = set(named)
        return np.isin(self.tracks.kind, _VEHICLES) & np.array(
            [id in allowed for id in self.tracks.ids], bool
        )

    def _find_stints(self) -> np.ndarray:
        spans, rows = self.motion.spans, self.motion.rows
        span, rank = count_off(spans[:, 2])
        fit = (rows["sound"] > 0) & self.drivers[spans[span, 0]]
        first = np.flatnonzero((rank == 0) | (fit != np.roll(fit, 1)))
        steps = np.diff(first, append=len(rows))
        distance = rows["distance"][first + steps - 1] - rows["distance"][first]
        kept = fit[first] & (steps >= SHORTEST_STINT_STEPS) & (distance >= LEAST_DISTANCE_M)
        stints, first = np.zeros(kept.sum(), STINT), first[kept]
        stints["span"], stints["first_row"], stints["steps"] = span[first], first, steps[kept]
        stints["agent"], stints["first_step"] = spans[span[first], 0], spans[span[first], 1] + rank[first]
        return stints


def guides_along(tracks: Sequence[tuple[Log, int, int]]) -> list[Guide]:
    """For each log, first row and steps. Each is made once, and those on one map together."""
    lacking: dict[RoadMap, list[tuple[Log, int, int]]] = defaultdict(list)
    for log, first, steps in dict.fromkeys(tracks):
        if (first, steps) not in log.guides:
            lacking[log.scene.road_map].append((log, first, steps))
    for road_map, own in lacking.items():
        made = guides_of(road_map, [log.motion.rows[first : first + steps] for log, first, steps in own])
        for (log, first, steps), guide in zip(own, made, strict=True):
            log.guides[first, steps] = guide
    return [log.guides[first, steps] for log, first, steps in tracks]
