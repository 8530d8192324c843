"""Curves as polylines: sampled finely, then thinned wherever they are straight enough."""

import math

import numpy as np

FINE_STEP_M = 0.12
TOLERANCE_M = 0.01


def fine_grid(start: float, end: float, stride: int) -> np.ndarray:
    """Evenly spaced values, with a multiple of `stride` steps between them."""
    return np.linspace(start, end, stride * max(1, math.ceil((end - start) / (stride * FINE_STEP_M))) + 1)


def thin(points: np.ndarray, stride: int, max_gap: float) -> np.ndarray:
    """Indices of the (n, 3) points on a `fine_grid` to keep. `stride` is a power of two.

    Every stride-th point stays. A span is halved for as long as it bulges or is longer than `max_gap`.
    """
    keep = np.zeros(len(points), bool)
    keep[::stride] = True
    starts = np.arange(0, len(points) - 1, stride)
    while stride > 1 and len(starts):
        first = points[starts]
        chords = points[starts + stride] - first
        squares = np.einsum("ij,ij->i", chords, chords)
        inner = points[starts[:, None] + np.arange(1, stride)] - first[:, None]
        share = np.einsum("ikj,ij->ik", inner, chords) / np.maximum(squares, 1e-12)[:, None]
        aside = inner - share.clip(0, 1)[..., None] * chords[:, None]
        bulges = np.einsum("ikj,ikj->ik", aside, aside).max(axis=1) > TOLERANCE_M**2
        starts = starts[bulges | (squares > max_gap**2)]
        stride //= 2
        keep[starts + stride] = True
        starts = np.concatenate([starts, starts + stride])
    return np.flatnonzero(keep)


def fill_gaps(rows: np.ndarray, max_gap: float) -> np.ndarray:
    """Interpolates more rows where x and y, the first columns, jump: beside a kink in the reference line."""
    pieces = np.ceil(np.hypot(*np.diff(rows[:, :2], axis=0).T) / max_gap)
    if (pieces <= 1).all():
        return rows
    ends = np.concatenate([[0], np.cumsum(np.maximum(pieces, 1))])
    return np.column_stack([np.interp(np.arange(ends[-1] + 1), ends, column) for column in rows.T])
