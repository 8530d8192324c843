"""The inside of intersections and roundabouts.

Arms are keyed by their side of the grid cell, 0 to 3 counter-clockwise.
"""

import cmath
import math
from dataclasses import dataclass

from drive_il.datasets.towns.curves import MAX_RADIUS, Pose, join
from drive_il.datasets.towns.grid import Site
from drive_il.datasets.towns.network import CROSSWALK_SPAN, Connector, Control, Junction, Port, Road, Widths

RIGHT, STRAIGHT, LEFT = 1, 2, 3  # sides counted from the arm that a car comes from
ENTRY_RADIUS = 9.0  # m, of the lane centres into and out of a ring
RING_SPEED_KMH = 30


@dataclass(frozen=True)
class Intersection:
    site: Site
    widths: Widths
    lanes: dict[int, int]  # each way, by arm
    kerb_radius: float
    control: Control
    controlled: list[int]  # arms
    crosswalks: bool

    def setback(self, side: int) -> float:
        """Metres from the centre to where this arm's road ends, just before its kerbs start to curve."""
        own = self.widths.to_kerb(self.lanes[side]) + self.kerb_radius
        reaches = []
        for neighbour in self.lanes.keys() & {(side + RIGHT) % 4, (side + LEFT) % 4}:
            other = self.widths.to_kerb(self.lanes[neighbour]) + self.kerb_radius
            angle = self.site.direction(neighbour) / self.site.direction(side)
            reaches.append((other + own * angle.real) / abs(angle.imag))
        return max(reaches) + CROSSWALK_SPAN[1 if self.crosswalks else 0]

    def build(self, arms: dict[int, Port]) -> tuple[list[Road], list[Junction]]:
        connectors = [connector for side in sorted(arms) for connector in self._connectors_from(side, arms)]
        controlled = [arms[side] for side in self.controlled]
        crosswalks = list(arms.values()) if self.crosswalks else []
        return [], [Junction(connectors, self.control, controlled, crosswalks)]

    def _connectors_from(self, side: int, arms: dict[int, Port]) -> list[Connector]:
        exits = {
            turn: arms[(side + turn) % 4] for turn in (RIGHT, STRAIGHT, LEFT) if (side + turn) % 4 in arms
        }
        source = arms[side]
        connectors = []
        for turn, target in exits.items():
            outermost = (source.road.lanes - 1, target.road.lanes - 1)
            radius = self.kerb_radius + self.widths.to_kerb(1) if turn == RIGHT else MAX_RADIUS
            along_kerb = turn == min(exits)
            for lanes in _lane_pairs(turn, outermost, along_kerb):
                sidewalk = along_kerb and lanes == outermost
                connectors.append(_connect(self.widths, source, target, lanes, radius, sidewalk))
        return connectors


@dataclass(frozen=True)
class Roundabout:
    """One small junction for each arm, joined by one-way pieces of ring."""

    site: Site
    widths: Widths
    radius: float  # of the ring lane's centre

    @property
    def _mouth(self) -> float:
        """The angle, seen from the centre, between an arm's axis and where its lanes touch the ring."""
        return math.asin((ENTRY_RADIUS + self.widths.lane / 2) / (ENTRY_RADIUS + self.radius))

    def setback(self, side: int) -> float:
        """Metres from the centre to where an arm's road ends."""
        return (ENTRY_RADIUS + self.radius) * math.cos(self._mouth)

    def build(self, arms: dict[int, Port]) -> tuple[list[Road], list[Junction]]:
        sides = sorted(arms)
        ring = []
        for side, following in zip(sides, sides[1:] + sides[:1], strict=True):
            curve = join(self._on_island(side, self._mouth), self._on_island(following, -self._mouth))
            ring.append(Road(curve, lanes=1, speed_kmh=RING_SPEED_KMH, ring=True))
        return ring, [
            self._junction(
                arms[side], Port(ring[index - 1], at_start=False), Port(ring[index], at_start=True)
            )
            for index, side in enumerate(sides)
        ]

    def _on_island(self, side: int, angle: float) -> Pose:
        """On the ring's inner edge, `angle` past an arm."""
        outward = self.site.direction(side) * cmath.rect(1, angle)
        return Pose(self.site.point + outward * (self.radius - self.widths.lane / 2), outward * 1j)

    def _junction(self, arm: Port, upstream: Port, downstream: Port) -> Junction:
        connectors = [
            _connect(self.widths, source, target, (0, 0), MAX_RADIUS, sidewalk=arm in (source, target))
            for source, target in ((upstream, arm), (upstream, downstream), (arm, downstream))
        ]
        return Junction(connectors, Control.YIELD, controlled=[arm], crosswalks=[])


def _lane_pairs(turn: int, outermost: tuple[int, int], along_kerb: bool) -> list[tuple[int, int]]:
    """Which lane leads to which. Lanes of one approach never merge, since they get green together."""
    if turn == STRAIGHT and outermost == (1, 1):
        return [(0, 0), (1, 1)]
    # Where an avenue starts or ends, a lane shifts sideways only with the kerb: else it would clip a corner.
    return [outermost if along_kerb else (0, 0)]


def _connect(
    widths: Widths, source: Port, target: Port, lanes: tuple[int, int], radius: float, sidewalk: bool
) -> Connector:
    start = source.inward.moved(right=lanes[0] * widths.lane)
    end = target.inward.reversed().moved(right=lanes[1] * widths.lane)
    return Connector(join(start, end, radius), source, lanes[0], target, lanes[1], sidewalk)
