"""Waymo's map features and light states as arrays, whichever format held them."""

from dataclasses import dataclass, field

import numpy as np

from drive_il.datasets.waymo.agents import check_numbers
from drive_il.datasets.waymo.peek import DOUBLE, VARINT
from drive_il.datasets.waymo.wire import Messages
from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import Polylines

# Types are numbered as in tf.Example, where lanes, lines and edges add their sub-type.
LANE, BIKE_LANE, LINE, EDGE, STOP_SIGN, CROSSWALK, SPEED_BUMP, DRIVEWAY = 0, 3, 5, 14, 17, 18, 19, 20
# Each type's field in a MapFeature, the field of its points, and that of its sub-type with their count.
LAYOUT = {
    LANE: (3, 8, 2, 4),
    LINE: (4, 2, 1, 9),
    EDGE: (5, 2, 1, 3),
    STOP_SIGN: (7, 2, 0, 0),
    CROSSWALK: (8, 1, 0, 0),
}
XYZ = ((1, DOUBLE), (2, DOUBLE), (3, DOUBLE))
MPH = 0.44704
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
        """Of the features in `rows`, about `origin`. A lone point is doubled."""
        counts, starts = self.counts[rows], (np.cumsum(self.counts) - self.counts)[rows]
        owner, rank = count_off(np.maximum(counts, 2))
        points = self.points.take(np.minimum(starts[owner] + rank, (starts + counts - 1)[owner]), axis=0)
        offsets = np.concatenate([[0], np.cumsum(np.maximum(counts, 2))]).astype(np.int32)
        return Polylines((points - origin).astype(np.float32), offsets)


@dataclass(frozen=True)
class LightStates:
    """Every sighting of a lane's light."""

    step: np.ndarray  # (rows,) int64
    lane: np.ndarray  # (rows,) int64: a feature's id
    state: np.ndarray  # (rows,) int64, as Waymo numbers them
    stop_point: np.ndarray  # (rows, 3) float64, in the world frame

    def __post_init__(self) -> None:
        check_numbers(self.stop_point, "a light's stop point")


def decode_features(features: Messages) -> Features:
    """From MapFeature messages. Speed bumps and driveways have no place in a RoadMap."""
    all_ids = features.integer(1)
    bodies = {kind: features.each(layout[0]) for kind, layout in LAYOUT.items()}
    types, counts, spans = [], [], []
    for kind, (_, points_field, type_field, sub_types) in LAYOUT.items():
        points = bodies[kind].each(points_field)
        spans.append(points.spans)
        counts.append(np.bincount(points.owners, minlength=len(bodies[kind])))
        sub_type = (
            bodies[kind].table((type_field, VARINT))[:, 0] if sub_types else np.zeros(len(bodies[kind]))
        )
        types.append(kind + np.where((sub_type >= 0) & (sub_type < sub_types), sub_type, 0).astype(np.int64))
    ids = {kind: all_ids[body.owners] for kind, body in bodies.items()}
    speed_limit = np.zeros(sum(map(len, types)))
    speed_limit[: len(bodies[LANE])] = bodies[LANE].table((1, DOUBLE))[:, 0] * MPH
    return Features(
        ids=np.concatenate(list(ids.values())),
        types=np.concatenate(types),
        counts=np.concatenate(counts),
        points=Messages(features.data, np.concatenate(spans)).table(*XYZ),
        speed_limit=speed_limit,
        exits=_pairs(bodies[LANE], ids[LANE], 10),
        governed=_pairs(bodies[STOP_SIGN], ids[STOP_SIGN], 1),
        neighbours=np.concatenate([_neighbours(bodies[LANE], ids[LANE], side) for side in (0, 1)]),
    )


def _pairs(bodies: Messages, ids: np.ndarray, number: int) -> np.ndarray:
    others, owners = bodies.integers(number)
    return np.column_stack([ids[owners], others])


def _neighbours(lanes: Messages, ids: np.ndarray, side: int) -> np.ndarray:
    beside = lanes.each(11 + side)
    points = beside.integer(3) - beside.integer(2) + 1
    return np.column_stack([ids[beside.owners], beside.integer(1), points, np.full(len(beside), side)])


def rows_of(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The row in `ids` of each of `wanted`, or -1."""
    if not len(ids):
        return np.full(wanted.shape, -1)
    order = np.argsort(ids)
    rows = order[np.minimum(np.searchsorted(ids[order], wanted), len(ids) - 1)]
    return np.where(ids[rows] == wanted, rows, -1)
