"""Stretches of a log in which one driver follows one leader."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drive_il.calibration.neighbourhood import AHEAD, OWN, neighbours_of
from drive_il.scene.geometry import count_off
from drive_il.scene.scene import STEP_S, AgentKind
from drive_il.sim.logs.log import LEAST_DISTANCE_M, Log

# m along the follower's track; m/s.
COLUMNS = ("gap", "place", "speed", "leader_speed", "leader_acceleration")
FURTHEST_M = 60.0  # a leader who is further off for most of the time leads no one


@dataclass(frozen=True)
class Pairs:
    rows: np.ndarray  # (rows, COLUMNS) float64
    spans: np.ndarray  # (pairs, 2) int64: the first row, and the number of steps
    drivers: np.ndarray  # (pairs,) text: the scene, and the follower's id

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Pairs":
        return Pairs(self.rows, self.spans[chosen], self.drivers[chosen])

    def halves(self) -> tuple["Pairs", "Pairs"]:
        """The earlier of each drive, and the later."""
        first, steps = self.spans.T
        earlier, later = (first, steps // 2), (first + steps // 2, steps - steps // 2)
        return Pairs(self.rows, np.stack(earlier, 1), self.drivers), Pairs(
            self.rows, np.stack(later, 1), self.drivers
        )

    @classmethod
    def of(cls, drives: Sequence[np.ndarray], drivers: Sequence[str]) -> "Pairs":
        """From the (steps, COLUMNS) of each."""
        steps = np.array([len(drive) for drive in drives], np.int64)
        rows = np.concatenate([np.zeros((0, len(COLUMNS))), *drives])
        return cls(rows, np.stack([np.cumsum(steps) - steps, steps], axis=1), np.array(drivers, str))


def drives_in(log: Log, least_seconds: float) -> list[tuple[int, np.ndarray]]:
    """Each follower's agent, and the (steps, COLUMNS) of a drive behind one leader, never overlapped."""
    rows, spans, tracks = log.motion.rows, log.motion.spans, log.tracks
    span, rank = count_off(spans[:, 2])
    agent, poses = spans[span, 0], np.stack([rows[name] for name in ("x", "y", "z", "heading")], axis=1)
    found, gaps = neighbours_of(poses, tracks.size[agent, 0], spans[span, 1] + rank)
    leader, gap = found[:, OWN, AHEAD], gaps[:, OWN, AHEAD]
    led = (
        (leader >= 0) & (gap > 0) & log.drivers[agent] & (tracks.kind[agent[leader]] != AgentKind.PEDESTRIAN)
    )
    whom = np.where(led, span[leader], -1)
    firsts = np.flatnonzero((rank == 0) | (np.diff(whom, prepend=-2) != 0))
    drives = []
    for first, steps in zip(firsts.tolist(), np.diff(firsts, append=len(rows)).tolist(), strict=True):
        if led[first] and steps * STEP_S >= least_seconds:
            own, ahead = rows[first : first + steps], rows[leader[first : first + steps]]
            along = np.append(0, np.hypot(np.diff(own["x"]), np.diff(own["y"])).cumsum(dtype=float))
            columns = [
                gap[first : first + steps],
                along,
                own["speed"],
                ahead["speed"],
                ahead["delivered"][:, 0],
            ]
            if along[-1] >= LEAST_DISTANCE_M and np.median(columns[0]) < FURTHEST_M:
                drives.append((int(agent[first]), np.stack(columns, axis=1, dtype=float)))
    return drives
