"""The elements of semantic_map.pb that a RoadMap needs, with their shapes in the logs' world frame.

Numbers in calls are those of the fields in l5kit's road_network.proto.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drive_il.datasets.lyft.motion import plausible
from drive_il.datasets.peek import FLOAT
from drive_il.datasets.wire import Messages
from drive_il.scene.geometry import count_off

SEGMENT, LANE, CONTROL, JUNCTION = 1, 3, 4, 5
CROSSWALK, LIGHT, STOP_LINE = 16, 29, 47
CONTROL_KINDS = range(7, 48)
BACKWARD, ONLY_BIKE, THROUGH = 3, 4, 1
EQUATOR_M, ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84


class Boundary(NamedTuple):
    points: np.ndarray  # (points, 3) float64
    dividers: list[int]
    changes_cm: list[int]  # where along it one divider gives way to the next


class Lane(NamedTuple):
    id: str
    parent: str  # a segment or a junction
    left: Boundary
    right: Boundary
    ahead: list[str]
    changes: tuple[str, str]  # the lanes to change into on the left and right, or ""
    controls: list[str]
    backward: bool  # against its segment
    turns: bool
    bikes_only: bool


class Control(NamedTuple):
    kind: int  # the number of the field that tells it
    points: np.ndarray  # (points, 3) float64; there may be none
    members: list[str]  # a light's faces, or the controls that a stop line serves


@dataclass(frozen=True)
class Elements:
    lanes: list[Lane]
    controls: dict[str, Control]
    speed_limits: dict[str, tuple[float, float]]  # by segment: forward and backward
    junctions: dict[str, bool]  # whether roads really meet there


def read_elements(content: bytes, world_to_ecef: np.ndarray) -> Elements:
    """Raises ValueError if `content` is not a MapFragment."""
    elements, to_world = Messages.of(content).each(2), np.linalg.inv(world_to_ecef)
    ids, bodies = _ids(elements.one(1)), elements.one(2)

    def of_kind(number: int) -> tuple[list[str], Messages]:
        found = bodies.each(number)
        return [ids[row] for row in found.owners], found

    segment_ids, segments = of_kind(SEGMENT)
    limits = segments.table((9, FLOAT), (10, FLOAT)).tolist()
    junction_ids, junctions = of_kind(JUNCTION)
    return Elements(
        _lanes(*of_kind(LANE), to_world),
        _controls(*of_kind(CONTROL), to_world),
        {name: (ahead, back or ahead) for name, (ahead, back) in zip(segment_ids, limits, strict=True)},
        dict(zip(junction_ids, (junctions.integer(4) != 0).tolist(), strict=True)),
    )


def _lanes(ids: list[str], lanes: Messages, to_world: np.ndarray) -> list[Lane]:
    left, right = (_boundaries(lanes.one(side), lanes.one(2), to_world) for side in (3, 4))
    columns: dict[str, Iterable] = {
        "id": ids,
        "parent": _ids(lanes.one(1)),
        "left": left,
        "right": right,
        "ahead": _id_lists(lanes, 5),
        "changes": zip(_ids(lanes.one(6)), _ids(lanes.one(7)), strict=True),
        "controls": _id_lists(lanes, 8),
        "backward": (lanes.integer(12) == BACKWARD).tolist(),
        "turns": (lanes.integer(13) > THROUGH).tolist(),
        "bikes_only": (lanes.one(11).integer(1) == ONLY_BIKE).tolist(),
    }
    return list(map(Lane, *(columns[name] for name in Lane._fields)))


def _boundaries(sides: Messages, frames: Messages, to_world: np.ndarray) -> list[Boundary]:
    lists = (sides.integers_and_owners(number) for number in (4, 5))
    dividers, changes = (_by_owner(values.tolist(), owners, len(sides)) for values, owners in lists)
    return list(map(Boundary, _shapes(sides, 1, frames, to_world), dividers, changes))


def _controls(ids: list[str], controls: Messages, to_world: np.ndarray) -> dict[str, Control]:
    kinds = np.zeros(len(controls), int)
    for kind in CONTROL_KINDS:  # most are empty messages, so what counts is that one is there
        kinds[controls.each(kind).owners] = kind
    members = map(list.__add__, _id_lists(controls.one(LIGHT), 3), _id_lists(controls.one(STOP_LINE), 1))
    shapes = _shapes(controls, 3, controls.one(2), to_world)
    return dict(zip(ids, map(Control, kinds.tolist(), shapes, members), strict=True))


def _ids(global_ids: Messages) -> list[str]:
    return global_ids.one(1).texts()


def _id_lists(messages: Messages, number: int) -> list[list[str]]:
    found = messages.each(number)
    return _by_owner(_ids(found), found.owners, len(messages))


def _by_owner(values: list | np.ndarray, owners: np.ndarray, count: int) -> list:
    return [
        values[start:stop] for start, stop in pairwise(np.searchsorted(owners, range(count + 1)).tolist())
    ]


def _shapes(messages: Messages, first: int, frames: Messages, to_world: np.ndarray) -> list[np.ndarray]:
    """Each one's (points, 3), from the three fields from `first` on: steps east, north and up, in cm."""
    values, owners = zip(*(messages.integers_and_owners(first + axis) for axis in range(3)), strict=True)
    if not all(np.array_equal(owners[0], other) for other in owners[1:]):
        raise ValueError("a shape has different numbers of x, y and z")
    zigzag = np.column_stack(values)
    sums = np.cumsum(np.vstack([[0, 0, 0], (zigzag >> 1) ^ -(zigzag & 1)]), axis=0)
    shape, rank = count_off(np.bincount(owners[0]))
    local = (sums[1:] - sums[np.arange(len(shape)) - rank]) / 100
    origins, axes = _geo_frames(frames.one(1))
    ecef = origins[shape] + np.einsum("pi,pij->pj", local, axes[shape])
    world = ecef @ to_world[:3, :3].T + to_world[:3, 3]
    if not plausible(world).all():
        raise ValueError("a shape lies over 1,000 km from the origin in meta.json")
    return _by_owner(world, shape, len(messages))


def _geo_frames(places: Messages) -> tuple[np.ndarray, np.ndarray]:
    """For n GeoLocations, in ECEF: the (n, 3) origins, and the (n, 3, 3) axes east, north and up.

    As in l5kit, an origin is on the ellipsoid, and a frame's altitude and bearing are not used.
    """
    angles = np.zeros((2, len(places)))
    for number, angle in enumerate(angles, 1):
        found = places.each(number, FLOAT)  # an sfixed32 has a float's wire type
        angle[found.owners] = np.radians(np.frombuffer(b"".join(found.contents()), "<i4") / 1e7)
    (sin_lat, sin_lon), (cos_lat, cos_lon) = np.sin(angles), np.cos(angles)
    up = np.column_stack([cos_lat * cos_lon, cos_lat * sin_lon, sin_lat])
    east = np.column_stack([-sin_lon, cos_lon, np.zeros(len(places))])
    radius = EQUATOR_M / np.sqrt(1 - ECCENTRICITY_SQUARED * sin_lat**2)
    origins = radius[:, None] * up * [1, 1, 1 - ECCENTRICITY_SQUARED]
    return origins, np.stack([east, np.cross(up, east), up], axis=1)
