"""A road map: polylines and polygons with heights, and a lane graph.

Lengths are metres and angles radians, in a right-handed frame about the map's origin.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np


class LaneKind(IntEnum):
    DRIVING = 0
    PARKING = 1
    SHOULDER = 2  # any other paved strip at road level
    SIDEWALK = 3
    MEDIAN = 4


class MarkingKind(IntEnum):
    SOLID = 0
    BROKEN = 1
    KERB = 2


class SignalKind(IntEnum):
    LIGHT = 0
    STOP = 1
    YIELD = 2
    SPEED = 3


class Light(IntEnum):
    OFF = 0  # unknown, or the signal is a sign
    GREEN = 1
    YELLOW = 2
    RED = 3


def check_rows(count: int, **columns: np.ndarray | Sequence[str]) -> None:
    """Every column has `count` rows, and holds no NaN or infinity."""
    for name, column in columns.items():
        if len(column) != count:
            raise ValueError(f"{name} has {len(column)} rows, not {count}")
        if isinstance(column, np.ndarray) and not np.isfinite(column).all():
            raise ValueError(f"{name} holds a value that is not finite")


def check_range(low: int, count: int, **columns: np.ndarray) -> None:
    """Every value is in [low, count). Kernels do not check bounds, so indices are checked here."""
    for name, column in columns.items():
        if column.size and not (low <= column.min() and column.max() < count):
            raise ValueError(f"{name} holds a value outside {low}..{count - 1}")


@dataclass(frozen=True, eq=False)
class Polylines:
    """Lines of different lengths in one array. Each has at least two points."""

    points: np.ndarray  # (points, 3) float32
    offsets: np.ndarray  # (lines + 1,) int32: line i is points[offsets[i]:offsets[i + 1]]

    def __post_init__(self) -> None:
        if self.points.shape[1:] != (3,) or self.offsets[0] != 0 or (np.diff(self.offsets) < 2).any():
            raise ValueError("a polyline needs two or more points of x, y and z")
        check_rows(self.offsets[-1], points=self.points)

    @classmethod
    def of(cls, lines: Sequence[np.ndarray]) -> "Polylines":
        points = np.concatenate([np.empty((0, 3)), *lines]).astype(np.float32)
        return cls(points, np.cumsum([0, *map(len, lines)], dtype=np.int32))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, line: int) -> np.ndarray:
        return self.points[self.offsets[line] : self.offsets[line + 1]]

    def owners(self) -> np.ndarray:
        """(points,) the line that each point belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def distances(self) -> np.ndarray:
        """(points,) float64: each point's distance along its line, seen from above."""
        steps = np.linalg.norm(np.diff(self.points[:, :2].astype(np.float64), axis=0), axis=1)
        total = np.concatenate([[0.0], np.cumsum(steps)])[: len(self.points)]
        return total - total[self.offsets[:-1]][self.owners()]

    def lengths(self) -> np.ndarray:
        """(lines,) seen from above."""
        return self.distances()[self.offsets[1:] - 1]


@dataclass(frozen=True, eq=False)
class Lanes:
    """Every strip of the road's surface. Left and right are as its traffic sees them."""

    ids: tuple[str, ...]  # the source's own
    centres: Polylines  # in the direction of travel
    width: np.ndarray  # (points,) float32
    speed_limit: np.ndarray  # (points,) float32, m/s; 0 where a log does not give it
    kind: np.ndarray  # (lanes,) int8, LaneKind
    junction: np.ndarray  # (lanes,) int32: the same number for the lanes of one junction, else -1
    left: np.ndarray  # (lanes,) int32: the driving lane alongside that one may change into, else -1
    right: np.ndarray  # (lanes,) int32
    links: np.ndarray  # (links, 2) int32: a driving lane, and one that follows it

    def __post_init__(self) -> None:
        check_rows(len(self.centres.points), width=self.width, speed_limit=self.speed_limit)
        check_rows(
            len(self), ids=self.ids, kind=self.kind, junction=self.junction, left=self.left, right=self.right
        )
        check_range(0, len(LaneKind), kind=self.kind)
        check_range(-1, len(self), left=self.left, right=self.right)
        check_range(0, len(self), links=self.links)
        joined = np.concatenate([self.links.ravel(), self.left[self.left >= 0], self.right[self.right >= 0]])
        if (self.kind[joined] != LaneKind.DRIVING).any():
            raise ValueError("only driving lanes can be linked, or changed into")

    def __len__(self) -> int:
        return len(self.centres)


@dataclass(frozen=True, eq=False)
class Markings:
    """Painted lines and kerbs. A double line is two markings."""

    lines: Polylines
    kind: np.ndarray  # (lines,) int8, MarkingKind
    yellow: np.ndarray  # (lines,) bool, else white
    width: np.ndarray  # (lines,) float32

    def __post_init__(self) -> None:
        check_rows(len(self.lines), kind=self.kind, yellow=self.yellow, width=self.width)
        check_range(0, len(MarkingKind), kind=self.kind)


@dataclass(frozen=True, eq=False)
class Signals:
    """Lights and signs. The lights of one group take turns, in the order of their phases."""

    kind: np.ndarray  # (signals,) int8, SignalKind
    position: np.ndarray  # (signals, 3) float32: the foot of the pole, or the middle of the paint
    heading: np.ndarray  # (signals,) float32, of the traffic that it addresses
    painted: np.ndarray  # (signals,) bool: it is paint on the road, with no pole
    speed: np.ndarray  # (signals,) float32, m/s on a speed sign, else 0
    group: np.ndarray  # (signals,) int32 for lights, else -1
    phase: np.ndarray  # (signals,) int32, counted from 0 without gaps within a group, else -1

    def __post_init__(self) -> None:
        check_rows(len(self), **vars(self))
        check_range(0, len(SignalKind), kind=self.kind)
        check_range(-1, len(self), group=self.group, phase=self.phase)

    def __len__(self) -> int:
        return len(self.kind)


@dataclass(frozen=True, eq=False)
class StopLines:
    """Where a light, stop sign or yield sign holds a lane's traffic."""

    lane: np.ndarray  # (lines,) int32
    distance: np.ndarray  # (lines,) float32, along the lane
    signal: np.ndarray  # (lines,) int32

    def __post_init__(self) -> None:
        check_rows(len(self.lane), **vars(self))


@dataclass(frozen=True, eq=False)
class RoadMap:
    name: str
    origin: np.ndarray  # (3,) float64: add it to a position to get the source's own
    lanes: Lanes
    markings: Markings
    crossings: Polylines  # outlines of pedestrian crossings, the first point not repeated
    signals: Signals
    stop_lines: StopLines
    left_hand_traffic: bool
    # In a log's map: whether the road is all that lies within the kerbs, or just the lanes. None in a town.
    kerbs_bound_road: bool | None = None

    def __post_init__(self) -> None:
        check_rows(3, origin=self.origin)
        check_range(0, len(self.lanes), stop_line_lane=self.stop_lines.lane)
        check_range(0, len(self.signals), stop_line_signal=self.stop_lines.signal)

    @classmethod
    def blank(cls, name: str) -> "RoadMap":
        """For a source without a map. `dataclasses.replace` fills in the parts that another has."""
        lines, real, whole = Polylines.of([]), np.zeros(0, np.float32), np.zeros(0, np.int32)
        kind, flag = np.zeros(0, np.int8), np.zeros(0, bool)
        return cls(
            name,
            np.zeros(3),
            Lanes((), lines, real, real, kind, whole, whole, whole, whole.reshape(0, 2)),
            Markings(lines, kind, flag, real),
            lines,
            Signals(kind, real.reshape(0, 3), real, flag, real, whole, whole),
            StopLines(whole, real, whole),
            left_hand_traffic=False,
        )

    @property
    def driving_length(self) -> float:
        """Metres of driving lane, junctions included."""
        return float(self.lanes.centres.lengths()[self.lanes.kind == LaneKind.DRIVING].sum())


Derived = TypeVar("Derived")


def once_per_map(derive: Callable[[RoadMap], Derived]) -> Callable[[RoadMap], Derived]:
    """Keep each result for as long as its map lives. A result must not refer to the map."""
    results: WeakKeyDictionary[RoadMap, Derived] = WeakKeyDictionary()

    @functools.wraps(derive)
    def cached(road_map: RoadMap) -> Derived:
        if road_map not in results:
            results[road_map] = derive(road_map)
        return results[road_map]

    return cached
