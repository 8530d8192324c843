"""Tracks from Waymo's boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drive_il.scene.scene import AgentKind, Tracks

VEHICLE, PEDESTRIAN, CYCLIST = 1, 2, 3  # as Motion numbers them
AXLE_TO_CENTRE_M = 1.4  # the recording car's poses are those of its rear axle
TRUCK_FROM_M = 7.0
NARROW_M = 1.2  # an object of no type is a cyclist if narrower, and a pedestrian if also shorter
DEFAULT_SIZE_M = np.array([[0, 0, 0], [4.6, 2.0, 1.6], [9.0, 2.6, 3.2], [1.8, 0.8, 1.8], [0.9, 0.9, 1.75]])
LARGEST_SIZE_M = 100.0
FARTHEST_M = 1e8
MOST_STEPS = 10_000


@dataclass(frozen=True)
class Boxes:
    """Every sighting of every agent, sorted by agent and then step."""

    ids: Sequence[str]
    types: np.ndarray  # (agents,) as Motion numbers them
    ego: int | None
    agent: np.ndarray  # (rows,) int64
    step: np.ndarray  # (rows,) int64
    values: np.ndarray  # (rows, 9) float64: the centre's x, y, z; length, width, height; heading; vx, vy

    def __post_init__(self) -> None:
        check_numbers(self.values, "a box")
        if self.ego is not None and not 0 <= self.ego < len(self.ids):
            raise ValueError(f"the ego is track {self.ego} of {len(self.ids)}")

    def origin(self) -> np.ndarray:
        """(3,) whole metres near where the ego is first seen."""
        return (
            np.round(self.values[np.argmax(self.agent == self.ego), :3]) if len(self.agent) else np.zeros(3)
        )


def check_numbers(values: np.ndarray, what: str) -> None:
    if values.size and not -FARTHEST_M < values.min() <= values.max() < FARTHEST_M:
        raise ValueError(f"{what} holds a number that is not finite, or far too large")


def check_steps(steps: int) -> None:
    if not 0 < steps <= MOST_STEPS:
        raise ValueError(f"it has {steps} steps, not 1 to {MOST_STEPS}")


def tracks_of(boxes: Boxes, origin: np.ndarray) -> tuple[Tracks, int | None]:
    """The agents that are ever seen, and which of them is the ego."""
    counts = np.bincount(boxes.agent, minlength=len(boxes.ids))
    seen, renumbered = np.flatnonzero(counts), np.cumsum(counts > 0) - 1
    agent = renumbered[boxes.agent]
    x, y, z, _, _, height, heading, vx, vy = boxes.values.T
    states = np.empty((len(agent), 5), np.float32)
    states[:, 0], states[:, 1], states[:, 2] = x - origin[0], y - origin[1], z - height / 2 - origin[2]
    states[:, 3] = heading - 2 * np.pi * np.round(heading / (2 * np.pi))
    states[:, 4] = np.sqrt(vx * vx + vy * vy)
    size = _medians(boxes.values[:, 3:6], agent, counts[seen])
    kind = _kinds(boxes.types[seen], size)
    size = np.where(size > 0.01, size, DEFAULT_SIZE_M[kind])
    tracks = Tracks.of_rows([boxes.ids[row] for row in seen.tolist()], kind, size, agent, boxes.step, states)
    return tracks, int(renumbered[boxes.ego]) if boxes.ego is not None and counts[boxes.ego] else None


def _medians(sizes: np.ndarray, agent: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(agents, 3). Each agent's sizes are lifted above those before it, so that one sort orders all."""
    lift = 2 * LARGEST_SIZE_M
    ordered = np.sort(np.ascontiguousarray(sizes.T).clip(0, LARGEST_SIZE_M) + lift * agent)
    return (ordered[:, np.cumsum(counts) - (counts + 1) // 2] - lift * np.arange(len(counts))).T


def _kinds(types: np.ndarray, size: np.ndarray) -> np.ndarray:
    length, width, _ = size.T
    narrow = ((types < VEHICLE) | (types > CYCLIST)) & (width < NARROW_M)
    kind = np.where(length < TRUCK_FROM_M, AgentKind.CAR, AgentKind.TRUCK)
    kind[(types == CYCLIST) | narrow] = AgentKind.CYCLIST
    kind[(types == PEDESTRIAN) | (narrow & (length < NARROW_M))] = AgentKind.PEDESTRIAN
    return kind
