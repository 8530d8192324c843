"""Compiled searches among a map's points, for what Waymo's maps leave unsaid."""

import math

import numpy as np

from drive_il.datasets.wire import compiled

OTHER_LEVEL_M = 2.5  # above or below: an overpass


@compiled
def headings(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(points, 2) float32 unit vectors along each line; zero where it has no length."""
    units = np.zeros((len(points), 2), np.float32)
    for line in range(len(offsets) - 1):
        for at in range(offsets[line], offsets[line + 1]):
            before, after = max(at - 1, offsets[line]), min(at + 1, offsets[line + 1] - 1)
            x, y = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
            length = max(math.sqrt(x * x + y * y), 1e-9)
            units[at, 0], units[at, 1] = x / length, y / length
    return units


@compiled
def nearest_alike(
    points: np.ndarray,
    units: np.ndarray,
    places: np.ndarray,
    facing: np.ndarray,
    reach: float,
    cosine: float,
    on_right: bool,
) -> np.ndarray:
    """For each place, the nearest point within reach that is on its level and heads its way; or -1."""
    nearest = np.full(len(places), -1)
    for place in range(len(places)):
        best = reach * reach
        for at in range(len(points)):
            x, y = points[at, 0] - places[place, 0], points[at, 1] - places[place, 1]
            if x * x + y * y < best and abs(points[at, 2] - places[place, 2]) < OTHER_LEVEL_M:
                alike = units[at, 0] * facing[place, 0] + units[at, 1] * facing[place, 1]
                if alike >= cosine and not (on_right and x * facing[place, 1] < y * facing[place, 0]):
                    best, nearest[place] = x * x + y * y, at
    return nearest


@compiled
def distances_along(
    points: np.ndarray, offsets: np.ndarray, lines: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """How far along each of `lines` it comes nearest to its place."""
    distances = np.zeros(len(lines), np.float32)
    for place, line in enumerate(lines):
        best, gone = np.inf, 0.0
        for at in range(offsets[line], offsets[line + 1] - 1):
            dx, dy = points[at + 1, 0] - points[at, 0], points[at + 1, 1] - points[at, 1]
            x, y = places[place, 0] - points[at, 0], places[place, 1] - points[at, 1]
            length = math.sqrt(dx * dx + dy * dy)
            share = min(max((x * dx + y * dy) / max(length * length, 1e-12), 0.0), 1.0)
            miss = (x - share * dx) ** 2 + (y - share * dy) ** 2
            if miss < best:
                best, distances[place] = miss, gone + share * length
            gone += length
    return distances


@compiled
def groups_of(count: int, pairs: np.ndarray) -> np.ndarray:
    """(count,) the lowest number among those that (pairs, 2) join each to."""
    group = np.arange(count)
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        while group[one] != group[other]:
            if group[one] < group[other]:
                one, other = other, one
            above = group[one]
            group[one] = group[other]
            one = above
    for member in range(count):
        group[member] = group[group[member]]
    return group
