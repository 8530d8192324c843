"""What both of Lyft's data sets do to turn boxes into tracks.

Rows are sorted by agent and then by time. A run is an agent's rows without a gap, and `starts` is
(rows,) bool, true in the first row of each run.
"""

import re

import numpy as np

from drive_il.errors import UserError
from drive_il.scene.scene import STEP_S

EGO = "ego"
EGO_SIZE_M = (4.87, 1.85, 1.8)
MAX_STEPS = 36_000  # an hour; a scene lasts 25 s
FARTHEST_M = 1e6
FORWARD_ABOVE_M_S = 2.0  # nothing reverses faster
SPLITS = {"train": "train", "validate": "validation", "validation": "validation", "test": "test"}


def split_named(name: str) -> str | None:
    """The split in a folder's name, such as train_full.zarr or v1.01-test."""
    return next(
        (SPLITS[word] for word in reversed(re.split("[^a-z]+", name.lower())) if word in SPLITS), None
    )


def steps_at(time: np.ndarray, where: str) -> np.ndarray:
    """(frames,) the step of each time in seconds. A dropped frame leaves a gap, and clock drift does not."""
    if not len(time) or not (np.diff(time) > 0).all():
        raise UserError(f"{where}: there are no frames, or their times do not rise.")
    steps = np.cumsum(np.r_[0, np.maximum(np.rint(np.diff(time) / STEP_S), 1)])
    if steps[-1] >= MAX_STEPS:
        raise UserError(f"{where}: the frames span more than an hour.")
    return steps.astype(np.int64)


def plausible(*columns: np.ndarray) -> np.ndarray:
    """(rows,) bool: no column has NaN, or a number too large for a place or a size, in that row."""
    return (np.abs(np.column_stack(columns)) < FARTHEST_M).all(axis=1)


def wrapped(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def yaws(rotations: np.ndarray) -> np.ndarray:
    """(n,) of (n, 3, 3) matrices."""
    return np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0])


def run_starts(agent: np.ndarray, step: np.ndarray, longest_step: int) -> np.ndarray:
    return (np.diff(agent, prepend=-1) != 0) | (np.diff(step, prepend=0) > longest_step)


def run_bounds(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two of (rows,): the first and the last row of each row's run."""
    first, run = np.flatnonzero(starts), np.cumsum(starts) - 1
    return first[run], np.append(first[1:], len(starts))[run] - 1


def velocities(xy: np.ndarray, time: np.ndarray, starts: np.ndarray, reach: int = 1) -> np.ndarray:
    """(rows, 2) m/s, from the positions `reach` rows before and after, within the run. A lone row has 0."""
    row, (first, last) = np.arange(len(xy)), run_bounds(starts)
    before, after = np.maximum(row - reach, first), np.minimum(row + reach, last)
    return (xy[after] - xy[before]) / np.maximum(time[after] - time[before], STEP_S / 2)[:, None]


def unflipped(yaw: np.ndarray, velocity: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(rows,) the yaws of boxes whose front and back are sometimes swapped, each turned by 0 or by π.

    Along a stretch in which a box keeps its axis, it points the way that it drives, or else the way
    that most rows say.
    """
    turn = np.cos(np.diff(yaw, prepend=yaw[:1]))
    stretch = np.cumsum(starts | (np.abs(turn) < np.cos(np.pi / 4))) - 1
    sign = 1 - 2 * (np.cumsum(turn < 0) % 2)
    ahead = velocity[:, 0] * np.cos(yaw) + velocity[:, 1] * np.sin(yaw)
    votes = np.bincount(stretch, sign * (1 + ahead * (np.abs(ahead) > FORWARD_ABOVE_M_S)))
    return wrapped(yaw + np.pi * ((sign < 0) != (votes[stretch] < 0)))


def typical_sizes(agent: np.ndarray, size: np.ndarray, quantile: float) -> np.ndarray:
    """(agents, 3): a quantile of each agent's (rows, 3) sizes. Every agent has rows."""
    counts = np.bincount(agent)
    rank = np.cumsum(counts) - counts + np.rint(quantile * (counts - 1)).astype(int)
    return np.column_stack([column[np.lexsort((column, agent))[rank]] for column in size.T])
