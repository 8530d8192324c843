"""One lane of one lane section as a polyline, in the direction of travel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drive_il.datasets.opendrive.document import MapError, number, speed
from drive_il.datasets.opendrive.markings import may_change
from drive_il.datasets.opendrive.roads import LANE_STRIDE, Road, Section
from drive_il.datasets.opendrive.sampling import fill_gaps, thin
from drive_il.scene.roadmap import LaneKind

DRIVING_TYPES = (
    "driving", "entry", "exit", "onramp", "offramp", "connectingramp", "mwyentry", "mwyexit", "sliplane",
)  # fmt: skip
KINDS = {
    **dict.fromkeys(DRIVING_TYPES, LaneKind.DRIVING),
    "parking": LaneKind.PARKING,
    "sidewalk": LaneKind.SIDEWALK,
    "walking": LaneKind.SIDEWALK,
    "median": LaneKind.MEDIAN,
}
MAX_GAP_M = 0.995  # still under a metre once rounded to float32
MIN_WIDTH_M = 0.01
MAX_STRETCH, SLACK_M = 4.0, 200.0  # the outside of a bend is longer than the reference line


class LaneKey(NamedTuple):
    road: str
    section: int
    lane: int


@dataclass(frozen=True, eq=False)
class Strip:
    key: LaneKey
    road: Road
    kind: LaneKind
    forward: bool  # its traffic runs with s
    points: np.ndarray  # (n, 3) float64
    s: np.ndarray  # (n,)
    width: np.ndarray  # (n,)
    recorded_speed: np.ndarray  # (n,) m/s, NaN where the file has no record
    left: LaneKey | None  # the lane that the marks let it change into
    right: LaneKey | None

    @cached_property
    def distances(self) -> np.ndarray:
        """(n,) along the lane, seen from above."""
        return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(self.points[:, :2], axis=0).T))])

    @cached_property
    def headings(self) -> np.ndarray:
        """(n,) of the segment that leaves each point."""
        dx, dy = np.diff(self.points[:, :2], axis=0).T
        headings = np.arctan2(dy, dx)
        return np.append(headings, headings[-1])

    @property
    def length(self) -> float:
        return float(self.distances[-1])

    def distance_at(self, s: float) -> float:
        sign = 1 if self.forward else -1
        return float(np.interp(sign * s, sign * self.s, self.distances))

    def point_index(self, distance: float) -> int:
        """The point that starts the segment at this distance."""
        return max(int(np.searchsorted(self.distances, distance, side="right")) - 1, 0)


def section_strips(section: Section) -> Iterator[Strip]:
    for lane_id in sorted(section.lanes, reverse=True):
        inner, outer = section.edges[lane_id]
        kind, width = _kind(section, lane_id), np.abs(outer - inner)
        if lane_id == 0 or (kind != LaneKind.DRIVING and width.max() < MIN_WIDTH_M):
            continue
        centre = section.points((inner + outer) / 2)
        kept = thin(centre, LANE_STRIDE, MAX_GAP_M)
        if np.hypot(*np.diff(centre[kept, :2], axis=0).T).sum() > MAX_STRETCH * np.ptp(section.s) + SLACK_M:
            raise MapError(f"lane {lane_id} is far longer than the road: its geometry jumps or coils")
        rows = fill_gaps(np.column_stack([centre[kept], section.s[kept], width[kept]]), MAX_GAP_M)
        forward = (lane_id < 0) != section.road.left_hand
        step = 1 if forward else -1
        rows = rows[::step]
        yield Strip(
            key=LaneKey(section.road.id, section.index, lane_id),
            road=section.road,
            kind=kind,
            forward=forward,
            points=rows[:, :3],
            s=rows[:, 3],
            width=rows[:, 4],
            recorded_speed=_recorded_speed(section, lane_id, rows[:, 3]),
            left=_neighbour(section, lane_id, lane_id + step),
            right=_neighbour(section, lane_id, lane_id - step),
        )


def _kind(section: Section, lane_id: int) -> LaneKind:
    return KINDS.get(section.lanes[lane_id].get("type", "").lower(), LaneKind.SHOULDER)


def _neighbour(section: Section, lane_id: int, other_id: int) -> LaneKey | None:
    if other_id == 0 or other_id not in section.lanes:
        return None
    drivable = _kind(section, lane_id) == _kind(section, other_id) == LaneKind.DRIVING
    if not (drivable and may_change(section, lane_id, other_id)):
        return None
    return LaneKey(section.road.id, section.index, other_id)


def _recorded_speed(section: Section, lane_id: int, s: np.ndarray) -> np.ndarray:
    """The lane's own records where it has any, else the road's."""
    of_road = [(number(kind, "s"), kind.find("speed")) for kind in section.road.element.iterfind("type")]
    of_lane = [
        (section.s[0] + number(record, "sOffset", 0.0), record)
        for record in section.lanes[lane_id].iterfind("speed")
    ]
    limits = np.full(len(s), np.nan)
    for records in (of_road, of_lane):
        for start, record in sorted(records, key=lambda pair: pair[0]):
            if start < section.s[-1]:
                limits[s >= start - 1e-6] = np.nan if record is None else speed(record, "max", "m/s")
    return limits
