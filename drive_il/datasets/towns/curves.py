"""Curves made of lines and arcs. A point is x + iy in metres, and a direction a complex number of size 1."""

import cmath
import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

MAX_RADIUS = 200.0  # CARLA evaluates arcs in float32, so a far-off centre costs it millimetres
NEGLIGIBLE = 1e-6  # m


class Pose(NamedTuple):
    point: complex
    direction: complex

    def moved(self, ahead: float = 0.0, right: float = 0.0) -> "Pose":
        return Pose(self.point + self.direction * complex(ahead, -right), self.direction)

    def reversed(self) -> "Pose":
        return Pose(self.point, -self.direction)


class Piece(NamedTuple):
    length: float
    curvature: float  # 1/m, positive to the left, 0 on a line


class Curve(NamedTuple):
    start: Pose
    end: Pose
    pieces: tuple[Piece, ...]

    @property
    def length(self) -> float:
        return sum(piece.length for piece in self.pieces)


def rounded(points: Sequence[complex], radius: Callable[[float], float], lead: float = 0.0) -> Curve:
    """The polyline with an arc at each corner, and straight for `lead` metres at both ends.

    `radius` maps the size of a corner's turn to its arc's radius, which shrinks where it does not fit.
    """
    legs = [after - before for before, after in pairwise(points)]
    room = [abs(legs[0]) - lead, *(abs(leg) / 2 for leg in legs[1:-1]), abs(legs[-1]) - lead]
    pieces = []
    straight = abs(legs[0])
    for corner, (before, after) in enumerate(pairwise(legs)):
        turn = cmath.phase(after / before)
        slope = math.tan(abs(turn) / 2)
        cut = min(radius(abs(turn)) * slope, room[corner], room[corner + 1])
        if cut > NEGLIGIBLE:
            pieces.append(Piece(straight - cut, 0.0))
            pieces.append(Piece(abs(turn) * cut / slope, math.copysign(slope / cut, turn)))
            straight = -cut
        straight += abs(after)
    pieces.append(Piece(straight, 0.0))
    return Curve(
        Pose(points[0], legs[0] / abs(legs[0])),
        Pose(points[-1], legs[-1] / abs(legs[-1])),
        tuple(piece for piece in pieces if piece.length > NEGLIGIBLE),
    )


def join(start: Pose, end: Pose, radius: float = MAX_RADIUS) -> Curve:
    """One arc, as wide as fits up to `radius`, between poses that turn; an S between parallel ones."""
    sine = (end.direction / start.direction).imag
    if abs(sine) < NEGLIGIBLE:
        quarter = abs(end.point - start.point) / 4
        corners = [start.moved(quarter).point, end.moved(-quarter).point]
    else:
        corners = [start.moved(((start.point - end.point) / end.direction).imag / sine).point]
    return rounded([start.point, *corners, end.point], lambda _: radius)
