"""How a driver in logs compares with the humans: failures, comfort, distances, and open-loop errors."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from drive_il.evaluation.open_loop import FUTURE_TIMES_S, HORIZON_S, held_path
from drive_il.evaluation.scores import LogTrip, mean_interval, rate_interval, trips_of
from drive_il.scene.geometry import wrap
from drive_il.scene.scene import STEP_S, Scene
from drive_il.sim.logs.demonstrations import future_of
from drive_il.sim.logs.episode import LogEpisode
from drive_il.world.dynamics import MAX_ACCELERATION, MAX_BRAKING, MAX_CURVATURE

COMFORT_STEPS = 5  # rates are taken over this many
COMFORTABLE = {"acceleration": (-4.0, 2.5), "sideways": (-4.0, 4.0), "jerk": (-4.0, 4.0)}  # m/s² and m/s³
_SHARES = ("failure_rate", "at_fault_rate", "off_road_rate", "comfort_rate")


def closed_loop_likeness(
    episodes: Sequence[LogEpisode], scenes: Iterable[Scene], units: np.ndarray | None = None
) -> dict[str, Any]:
    """Means over the episodes' seats, given their recordings, and the 95% `intervals` of those."""
    rows = []
    for human, scene, seat, trip in _drives(episodes, scenes):
        states = scene.own_states(seat)
        track = np.stack([human["x"], human["y"]], axis=1)
        apart = np.linalg.norm(states[:, :2] - track[: len(states)], axis=1)
        rows.append(
            {
                "failure_rate": trip.failed,
                "at_fault_rate": trip.at_fault,
                "off_road_rate": trip.counts["off_road"] > 0,
                "comfort_rate": _is_comfortable(states),
                "distance_from_human_m": apart.mean(),
                "distance_from_path_m": _distances_from(track, states[:, :2]).mean(),
            }
        )
    return _means(rows, units)


def open_loop_errors(
    episodes: Sequence[LogEpisode], scenes: Iterable[Scene], units: np.ndarray | None = None
) -> dict[str, Any]:
    """Likewise, from recordings of episodes pinned to their logs. ADE and FDE hold each action for 3 s."""
    rows, horizon = [], round(HORIZON_S / STEP_S)
    limits = (-MAX_BRAKING, -MAX_CURVATURE), (MAX_ACCELERATION, MAX_CURVATURE)
    for human, scene, seat, _ in _drives(episodes, scenes):
        action = scene.drives[seat].action.clip(*limits)
        now = np.arange(max(min(len(human) - horizon, len(action)), 1))
        path = held_path(human["speed"][now], action[now], FUTURE_TIMES_S)
        missed = np.linalg.norm(path - future_of(human, now, FUTURE_TIMES_S), axis=2)
        logged, standing = scene.drives[seat].label, human["speed"][: len(action)] == 0
        error = np.abs(action - logged)
        # At rest, all brakes are the same and the wheel does nothing.
        error[standing] = np.abs(action.clip(min=0) - logged.clip(min=0))[standing] * (1, 0)
        acceleration, curvature = error.mean(axis=0)
        rows.append(
            {
                "ade_m": missed.mean(),
                "fde_m": missed[:, -1].mean(),
                "acceleration_mae": acceleration,
                "curvature_mae": curvature,
            }
        )
    return _means(rows, units)


def _drives(
    episodes: Sequence[LogEpisode], scenes: Iterable[Scene]
) -> Iterator[tuple[np.ndarray, Scene, int, LogTrip]]:
    """For each seat: its human's rows, the recording, its number there, and its verdict."""
    for episode, scene in zip(episodes, scenes, strict=True):
        for seat, (stint, trip) in enumerate(zip(episode.stints, trips_of([scene.info]), strict=True)):
            assert isinstance(trip, LogTrip)
            yield episode.source.rows_of(stint), scene, seat, trip


def _means(rows: list[dict[str, Any]], units: np.ndarray | None) -> dict[str, Any]:
    columns = {name: [float(row[name]) for row in rows] for name in rows[0]}
    intervals = {
        name: (rate_interval if name in _SHARES else mean_interval)(values, units)
        for name, values in columns.items()
    }
    return {**{name: float(np.mean(values)) for name, values in columns.items()}, "intervals": intervals}


def _is_comfortable(states: np.ndarray) -> bool:
    def rate(values: np.ndarray) -> np.ndarray:
        return (values[COMFORT_STEPS:] - values[:-COMFORT_STEPS]) / (COMFORT_STEPS * STEP_S)

    speed, heading = states[:, 4], np.cumsum(wrap(np.diff(states[:, 3], prepend=0)))
    felt = {
        "acceleration": rate(speed),
        "sideways": rate(heading) * speed[COMFORT_STEPS:],
        "jerk": rate(rate(speed)),
    }
    return all(
        ((low <= felt[name]) & (felt[name] <= high)).all() for name, (low, high) in COMFORTABLE.items()
    )


def _distances_from(line: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(places,) from a (points, 2) line."""
    step, offset = np.diff(line, axis=0), places[:, None] - line[:-1]
    share = ((offset * step).sum(axis=2) / np.maximum((step * step).sum(axis=1), 1e-9)).clip(0, 1)
    return np.linalg.norm(offset - share[..., None] * step, axis=2).min(axis=1)
