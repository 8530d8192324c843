"""Lines and outlines as few and long quadrilaterals, in the map's frame."""

import numba
import numpy as np

from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import Polylines

UP = np.array([0, 0, 1], np.float32)
TOLERANCE_M = np.array([0.05, 0.05, 0.01], np.float32)  # of a simplified edge
LONGEST_M = 40.0  # of a face, so that the grid can find it


@numba.njit(cache=True, nogil=True)
def _straying(values: np.ndarray, along: np.ndarray, runs: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """(runs,) bool: a point between the run's first and last is too far from their chord."""
    strays = np.zeros(runs.shape[1], np.bool_)
    for run in range(len(strays)):
        first, last = runs[0, run], runs[1, run]
        length, point = max(along[last] - along[first], np.float32(1e-6)), first + 1
        while point < last and not strays[run]:
            share = (along[point] - along[first]) / length
            for column in range(len(tolerance)):
                chord = values[first, column] + share * (values[last, column] - values[first, column])
                strays[run] |= abs(chord - values[point, column]) > tolerance[column]
            point += 1
    return strays


def _straight_runs(
    values: np.ndarray, along: np.ndarray, runs: np.ndarray, tolerance: np.ndarray
) -> np.ndarray:
    """Halve (2, n) runs of points until the (points, columns) values are linear along each."""
    values, done = np.ascontiguousarray(values, np.float32), [runs[:, :0]]
    while runs.size:
        strays = _straying(values, along, runs, tolerance)
        done.append(runs[:, ~strays])
        first, last = runs[:, strays]
        middle = (first + last) // 2
        runs = np.concatenate([first, middle, middle, last]).reshape(2, -1)
    return np.concatenate(done, axis=1)


def _whole(lines: Polylines) -> np.ndarray:
    return np.array([lines.offsets[:-1], lines.offsets[1:] - 1], np.int64)


def essential(lines: Polylines, values: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """(points,) bool: enough to give the (points, columns) values to within their (columns,) tolerance."""
    kept = np.zeros(len(lines.points), bool)
    kept[_straight_runs(values, lines.distances().astype(np.float32), _whole(lines), tolerance)] = True
    return kept


def only(lines: Polylines, kept: np.ndarray) -> Polylines:
    """With the (points,) kept ones alone. A line that keeps none is dropped."""
    offsets = np.unique(np.concatenate([[0], np.cumsum(kept)])[lines.offsets])
    return Polylines(lines.points.compress(kept, axis=0), offsets.astype(np.int32))


def sides_of(lines: Polylines, width: np.ndarray) -> np.ndarray:
    """(points, 2, 3): the right and the left edge of strips about the lines."""
    steps = np.zeros((len(lines.points) + 1, 3), lines.points.dtype)
    steps[1:-1] = level_unit(np.diff(lines.points, axis=0))
    steps[lines.offsets] = 0
    left = np.cross(UP, level_unit(steps[1:] + steps[:-1])) * width[:, None] / 2
    return np.stack([lines.points - left, lines.points + left], axis=1)


def level_unit(steps: np.ndarray) -> np.ndarray:
    return steps * (1 - UP) / np.maximum(np.hypot(steps[:, 0], steps[:, 1]), 1e-6)[:, None]


def strips(lines: Polylines, width: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 4, 3) quads that cover the wanted lines, the right edge first, and the (n,) line of each."""
    sides, along = sides_of(lines, width), lines.distances().astype(np.float32)
    runs = _whole(lines).compress(wanted, axis=1)
    first, last = _straight_runs(sides.reshape(-1, 6), along, runs, np.tile(TOLERANCE_M, 2))
    pieces = np.ceil((along[last] - along[first]) / LONGEST_M).astype(np.int64)
    run, rank = count_off(pieces)
    start, step = sides[first[run]], (sides[last] - sides[first])[run] / pieces[run, None, None]
    near = start + rank[:, None, None] * step
    return between(near, near + step), lines.owners()[first[run]]


def between(near: np.ndarray, far: np.ndarray) -> np.ndarray:
    return np.stack([near[:, 0], far[:, 0], far[:, 1], near[:, 1]], axis=1)


def skirts(quads: np.ndarray, drop_m: float) -> np.ndarray:
    """The walls that hang from the right and left edges, facing outward, the upper edge first."""
    tops = np.concatenate([quads[:, [1, 0]], quads[:, [3, 2]]])
    return np.concatenate([tops, tops[:, ::-1] - drop_m * UP], axis=1)


def fans(outlines: Polylines) -> np.ndarray:
    """(n, 4, 3) that fill convex outlines."""
    outline, rank = count_off((np.diff(outlines.offsets) - 1) // 2)
    first, last = outlines.offsets[outline], outlines.offsets[outline + 1] - 1
    second = first + 2 * rank + 1
    return outlines.points[np.stack([first, second, second + 1, np.minimum(second + 2, last)], axis=1)]
