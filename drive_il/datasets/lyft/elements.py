"""The elements of semantic_map.pb that a RoadMap needs, with their shapes in the logs' world frame.

Numbers in calls are those of the fields in l5kit's road_network.proto.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from drive_il.datasets.lyft.motion import plausible
from drive_il.datasets.wire import Message, signed_integers
from drive_il.scene.geometry import count_off

SEGMENT, LANE, CONTROL, JUNCTION = 1, 3, 4, 5
BACKWARD, ONLY_BIKE, THROUGH = 3, 4, 1
EQUATOR_M, ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84


class Boundary(NamedTuple):
    shape: int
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
    kinds: set[int]  # the fields present: one of them tells what it is
    shape: int | None
    members: list[str]  # a light's faces, or the controls that a stop line serves


@dataclass
class Elements:
    lanes: list[Lane] = field(default_factory=list)
    controls: dict[str, Control] = field(default_factory=dict)
    speed_limits: dict[str, tuple[float, float]] = field(
        default_factory=dict
    )  # by segment: forward, backward
    junctions: dict[str, bool] = field(default_factory=dict)  # whether roads really meet there
    shapes: list[np.ndarray] = field(default_factory=list)  # each (points, 3) float64


class _Shapes:
    """Collects shapes as they are stored, to decode them all at once."""

    def __init__(self) -> None:
        self.places: list[tuple[float, float]] = []
        self.deltas: list[list[bytes]] = []

    def add(self, frame: Message, deltas: list[bytes]) -> int:
        origin = frame.message(1)
        self.places.append((origin.fixed32(1, "i"), origin.fixed32(2, "i")))
        self.deltas.append(deltas)
        return len(self.places) - 1

    def decode(self, world_to_ecef: np.ndarray) -> list[np.ndarray]:
        values, counts = zip(
            *(signed_integers([d[axis] for d in self.deltas]) for axis in range(3)), strict=True
        )
        if (np.ptp(counts, axis=0) > 0).any():
            raise ValueError("a shape has different numbers of x, y and z")
        shape, rank = count_off(counts[0])
        sums = np.cumsum(np.vstack([[0, 0, 0], np.column_stack(values)]), axis=0)
        local = (sums[1:] - sums[np.arange(len(shape)) - rank]) / 100
        origins, axes = _geo_frames(np.radians(np.reshape(self.places, (-1, 2)) / 1e7))
        ecef = origins[shape] + np.einsum("pi,pij->pj", local, axes[shape])
        to_world = np.linalg.inv(world_to_ecef)
        world = ecef @ to_world[:3, :3].T + to_world[:3, 3]
        if not plausible(world).all():
            raise ValueError("a shape lies over 1,000 km from the origin in meta.json")
        return np.split(world, np.cumsum(counts[0])[:-1])


def _geo_frames(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (n, 2) latitudes and longitudes, in ECEF: the (n, 3) origins, and (n, 3, 3) east, north and up.

    As in l5kit, an origin is on the ellipsoid, and a frame's altitude and bearing are not used.
    """
    (sin_lat, sin_lon), (cos_lat, cos_lon) = np.sin(places.T), np.cos(places.T)
    up = np.column_stack([cos_lat * cos_lon, cos_lat * sin_lon, sin_lat])
    east = np.column_stack([-sin_lon, cos_lon, np.zeros(len(places))])
    radius = EQUATOR_M / np.sqrt(1 - ECCENTRICITY_SQUARED * sin_lat**2)
    origins = radius[:, None] * up * [1, 1, 1 - ECCENTRICITY_SQUARED]
    return origins, np.stack([east, np.cross(up, east), up], axis=1)


def read_elements(content: bytes, world_to_ecef: np.ndarray) -> Elements:
    """Raises ValueError if `content` is not a MapFragment."""
    elements, shapes = Elements(), _Shapes()
    for number, element in enumerate(Message(content).blobs(2)):
        try:
            _add(Message(element), elements, shapes)
        except ValueError as error:
            raise ValueError(f"in element {number}, {error}") from error
    elements.shapes = shapes.decode(world_to_ecef)
    return elements


def _add(element: Message, elements: Elements, shapes: _Shapes) -> None:
    name, body = _id(element.blob(1)), element.message(2)
    kinds = body.numbers()
    if LANE in kinds:
        elements.lanes.append(_lane(name, body.message(LANE), shapes))
    elif CONTROL in kinds:
        elements.controls[name] = _control(body.message(CONTROL), shapes)
    elif SEGMENT in kinds:
        segment = body.message(SEGMENT)
        forward, backward = segment.fixed32(9, "f"), segment.fixed32(10, "f")
        elements.speed_limits[name] = forward, backward or forward
    elif JUNCTION in kinds:
        elements.junctions[name] = bool(body.message(JUNCTION).integer(4))


def _id(global_id: bytes) -> str:
    return Message(global_id).blob(1).decode()


def _lane(name: str, lane: Message, shapes: _Shapes) -> Lane:
    frame = lane.message(2)
    left, right = (
        Boundary(
            shapes.add(frame, [side.blob(axis) for axis in (1, 2, 3)]), side.integers(4), side.integers(5)
        )
        for side in (lane.message(3), lane.message(4))
    )
    return Lane(
        id=name,
        parent=_id(lane.blob(1)),
        left=left,
        right=right,
        ahead=[_id(after) for after in lane.blobs(5)],
        changes=(_id(lane.blob(6)), _id(lane.blob(7))),
        controls=[_id(control) for control in lane.blobs(8)],
        backward=lane.integer(12) == BACKWARD,
        turns=lane.integer(13) > THROUGH,
        bikes_only=lane.message(11).integer(1) == ONLY_BIKE,
    )


def _control(control: Message, shapes: _Shapes) -> Control:
    deltas = [
        control.blob(axis) or b"\0" for axis in (3, 4, 5)
    ]  # without points, it is at its frame's origin
    shape = shapes.add(control.message(2), deltas) if control.blob(2) else None
    members = control.message(29).blobs(3) + control.message(47).blobs(1)
    return Control(control.numbers(), shape, [_id(member) for member in members])
