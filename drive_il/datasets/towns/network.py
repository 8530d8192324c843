"""A planned town: roads, junctions and the lanes through them. Lengths are metres."""

from dataclasses import dataclass
from enum import Enum, auto

from drive_il.datasets.towns.curves import Curve, Pose

SHOULDER_WIDTH = 0.3
CROSSWALK_SPAN = (0.5, 3.5)  # its near and far edge, from a junction's entry inwards


class Control(Enum):
    LIGHT = auto()
    STOP = auto()
    YIELD = auto()


@dataclass(frozen=True)
class Widths:
    """The same throughout a town."""

    lane: float
    sidewalk: float

    def to_kerb(self, lanes: int) -> float:
        """From the centre line of a road with that many lanes each way."""
        return lanes * self.lane + SHOULDER_WIDTH


@dataclass(frozen=True, eq=False)
class Road:
    """A road between two junctions. Traffic on the right of its curve follows the curve."""

    curve: Curve
    lanes: int  # each way
    speed_kmh: int
    ring: bool = False  # a one-way piece of a roundabout, with the island on its left
    solid_centre: bool = False
    speed_signs: bool = False


@dataclass(frozen=True)
class Port:
    """The end of a road, at a junction. Lanes are counted from 0, from the centre line outwards."""

    road: Road
    at_start: bool

    @property
    def inward(self) -> Pose:
        """On the centre line, facing the junction."""
        return self.road.curve.start.reversed() if self.at_start else self.road.curve.end


@dataclass(frozen=True, eq=False)
class Connector:
    """One lane through a junction. Its curve is the lane's left edge."""

    curve: Curve
    source: Port
    source_lane: int
    target: Port
    target_lane: int
    sidewalk: bool  # it runs along the kerb, and carries the sidewalk round the corner


@dataclass(frozen=True, eq=False)
class Junction:
    connectors: list[Connector]
    control: Control
    controlled: list[Port]  # the approaches that get a light or a sign; lights take turns in this order
    crosswalks: list[Port]


@dataclass(frozen=True)
class Town:
    widths: Widths
    roads: list[Road]
    junctions: list[Junction]
