"""What the tasks measure besides success: smoothness, precision, and the ring's waves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from drive_il.drivers.expert import HEADWAY_S
from drive_il.evaluation.conduct import conduct_in
from drive_il.scene.scene import STEP_S, Scene
from drive_il.world.state import SENSOR_RANGE_M

CELLS, CELL_STEPS = 6, 200  # round the ring, and in time


def task_scores(
    scenes: Iterable[Scene], task: str, ring: Mapping[str, Any] | None
) -> dict[str, dict[str, float]]:
    """Means over the episodes: of each condition in `cruise`, and else of all."""
    found: dict[str, list[dict[str, float]]] = defaultdict(list)
    for scene in scenes:
        if ring and scene.steps * STEP_S <= ring["measured_from_s"]:
            continue  # it failed before the waves had settled
        own = _of_ring(scene, ring["measured_from_s"]) if ring else _of_drive(scene, task)
        found[scene.info["condition"] if task == "cruise" else "all"].append(own)
    return {
        group: {key: float(np.mean([one[key] for one in own])) for key in own[0]}
        for group, own in found.items()
    }


def _size(values: np.ndarray) -> float:
    """The root mean square."""
    return float(np.sqrt(np.square(values).sum() / max(len(values), 1)))


def _of_drive(scene: Scene, task: str) -> dict[str, float]:
    """The gap is meant to be the expert's: 3 m, and HEADWAY_S of the speed."""
    conduct, own, drive = conduct_in(scene)[0], scene.own_states(0), scene.drives[0]
    if task == "lane_keeping":
        sideways = np.diff(np.unwrap(own[:, 3])) / STEP_S * own[1:, 4]
        return {
            "lane_offset_m": _size(conduct.lane_offset),
            "lateral_jerk": _size(np.diff(sideways) / STEP_S),
        }
    gap_error = drive.pace[:, 1].clip(max=SENSOR_RANGE_M) - HEADWAY_S * own[:, 4]
    return {
        "jerk": _size(conduct.series["jerk"]),
        **({"gap_error_m": _size(gap_error)} if task == "cruise" else {}),
    }


def _of_ring(scene: Scene, from_s: float) -> dict[str, float]:
    speeds = around_ring(scene)[1]
    settled = speeds[:, int(from_s / STEP_S) :]
    return {"mean_speed": float(settled.mean()), "speed_spread": float(settled.std())}


def around_ring(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """(cars, steps): the share of a turn that each has come round, and its speed."""
    assert scene.tracks is not None
    states = np.zeros((len(scene.tracks.ids), scene.steps, 5), np.float32)
    states[scene.tracks.rows()] = scene.tracks.states
    middle = scene.road_map.lanes.centres.points[:, :2].mean(axis=0)
    return np.arctan2(states[..., 0] - middle[0], middle[1] - states[..., 1]) / (2 * np.pi) % 1, states[
        ..., 4
    ]


def flow_and_density(turns: np.ndarray, speeds: np.ndarray, length: float) -> tuple[np.ndarray, np.ndarray]:
    """(cells,) cars an hour and cars a kilometre, as Edie has them: distance and time over a cell's area."""
    steps = min(CELL_STEPS, turns.shape[1])
    whole = turns.shape[1] // steps * steps
    cell = ((turns[:, :whole] * CELLS).astype(int) % CELLS + CELLS * (np.arange(whole) // steps)).ravel()
    area = length / CELLS * steps
    return 3600 * np.bincount(cell, speeds[:, :whole].ravel()) / area, 1000 * np.bincount(cell) / area
