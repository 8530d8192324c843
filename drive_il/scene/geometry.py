"""Shapes made from polylines, seen from above."""

import numpy as np

from drive_il.scene.roadmap import Polylines


def directions(lines: Polylines) -> np.ndarray:
    """(points, 2) unit vectors along each line; at a bend, between those of the two segments."""
    index, owners = np.arange(len(lines.points)), lines.owners()
    before = np.maximum(index - 1, lines.offsets[owners])
    after = np.minimum(index + 1, lines.offsets[owners + 1] - 1)
    here, ahead, behind = (lines.points[points, :2] for points in (index, after, before))
    return _unit(_unit(ahead - here) + _unit(here - behind))


def ribbons(lines: Polylines, width: np.ndarray) -> list[np.ndarray]:
    """The (corners, 2) outline of each line, given its (points,) width."""
    aside = directions(lines)[:, ::-1] * [-0.5, 0.5] * width[:, None]
    left, right = lines.points[:, :2] + aside, lines.points[:, :2] - aside
    spans = map(slice, lines.offsets[:-1], lines.offsets[1:])
    return [np.concatenate([left[span], right[span][::-1]]) for span in spans]


def points_along(lines: Polylines, line: np.ndarray, distance: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(n, columns): the (points, columns) values, interpolated at each of n distances along a line."""
    if not len(line):
        return values[:0]
    lengths = lines.lengths()
    starts = np.cumsum(lengths + 1) - lengths - 1  # all lines on one axis, a metre apart
    axis = starts[lines.owners()] + lines.distances()
    wanted = starts[line] + np.clip(distance, 0, lengths[line])
    return np.column_stack([np.interp(wanted, axis, column) for column in values.T])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def count_off(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For counts of (2, 3): the owners (0, 0, 1, 1, 1) and the ranks (0, 1, 0, 1, 2)."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def wrap(angles: np.ndarray) -> np.ndarray:
    """Into [-π, π)."""
    return (angles + np.pi) % (2 * np.pi) - np.pi
