"""A route as a line of points about a metre apart, and a car's place along it."""

import math

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array


@helper
def place_on(line: Array, place: float, x: float, y: float) -> float:
    """Where a car is on a (points, 2) line, counted in points, given where it was a step ago."""
    index = min(max(int(place), 0), len(line) - 2)
    while True:
        dx, dy = line[index + 1, 0] - line[index, 0], line[index + 1, 1] - line[index, 1]
        share = ((x - line[index, 0]) * dx + (y - line[index, 1]) * dy) / max(dx * dx + dy * dy, 1e-6)
        if not share > 1 or index == len(line) - 2:
            return index + (share if math.isfinite(share) else 0.0)
        index += 1


@helper
def point_on(line: Array, place: float) -> tuple[float, float]:
    """Beyond its ends, the line goes straight on."""
    index = min(max(int(place), 0), len(line) - 2)
    share = place - index
    x = line[index, 0] + share * (line[index + 1, 0] - line[index, 0])
    return x, line[index, 1] + share * (line[index + 1, 1] - line[index, 1])
