"""Waymo's map features and light states as arrays, whichever format held them."""

from dataclasses import dataclass, field

import numpy as np

from drive_il.datasets.waymo.agents import check_numbers
from drive_il.datasets.wire import compiled
from drive_il.scene.roadmap import Polylines

# Types are numbered as in tf.Example, where lanes, lines and edges add their sub-type.
LANE, BIKE_LANE, LINE, EDGE, STOP_SIGN, CROSSWALK = 0, 3, 5, 14, 17, 18
MOST_FEATURES = 10_000


@dataclass(frozen=True)
class Features:
    ids: np.ndarray  # (features,) int64
    types: np.ndarray  # (features,) int64
    counts: np.ndarray  # (features,) int64: of its points
    points: np.ndarray  # (points, 3) float64 in the world frame, feature after feature
    speed_limit: np.ndarray  # (features,) m/s, or 0
    # Pairs of ids: a lane and one that follows it, and a stop sign and a lane that it governs.
    exits: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    governed: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    # A lane's id, its neighbour's, how many of its points lie beside that, and 0 for left or 1 for right.
    neighbours: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.int64))
    whole: bool = True  # no part of the map was dropped for want of room

    def __post_init__(self) -> None:
        if len(self.ids) > MOST_FEATURES:
            raise ValueError(f"its map has {len(self.ids)} features, and the limit is {MOST_FEATURES}")
        check_numbers(self.points, "the map")
        check_numbers(self.speed_limit, "the map")

    @classmethod
    def none(cls) -> "Features":
        whole = np.zeros(0, np.int64)
        return cls(whole, whole, whole, np.zeros((0, 3)), np.zeros(0))

    def lines(self, rows: np.ndarray, origin: np.ndarray) -> Polylines:
        """Of the features in `rows`, which have points, about `origin`. A lone point is doubled."""
        starts = self.counts.cumsum() - self.counts
        return Polylines(*_gather(self.points, starts[rows], self.counts[rows], origin))


@compiled
def _gather(
    points: np.ndarray, starts: np.ndarray, counts: np.ndarray, origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(starts) + 1, np.int32)
    for line in range(len(starts)):
        offsets[line + 1] = offsets[line] + max(counts[line], 2)
    gathered = np.empty((offsets[-1], 3), np.float32)
    for line in range(len(starts)):
        for rank in range(max(counts[line], 2)):
            row = starts[line] + min(rank, counts[line] - 1)
            for axis in range(3):
                gathered[offsets[line] + rank, axis] = points[row, axis] - origin[axis]
    return gathered, offsets


@dataclass(frozen=True)
class LightStates:
    """Every sighting of a lane's light."""

    step: np.ndarray  # (rows,) int64
    lane: np.ndarray  # (rows,) int64: a feature's id
    state: np.ndarray  # (rows,) int64, as Waymo numbers them
    stop_point: np.ndarray  # (rows, 3) float64, in the world frame

    def __post_init__(self) -> None:
        check_numbers(self.stop_point, "a light's stop point")


def rows_of(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The row in `ids` of each of `wanted`, or -1."""
    if not len(ids):
        return np.full(wanted.shape, -1)
    order = np.argsort(ids)
    rows = order[np.minimum(np.searchsorted(ids[order], wanted), len(ids) - 1)]
    return np.where(ids[rows] == wanted, rows, -1)
