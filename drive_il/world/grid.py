"""A uniform grid over a map, to find what lies near a point."""

import math

import numpy as np

from drive_il.compute.kernel import inline
from drive_il.compute.table import Array, Record, record

GRID = record(x=np.float32, y=np.float32, per_metre=np.float32, columns=np.int32, rows=np.int32)
MAX_CELLS = 2**20


def sort_into_grid(xy: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort points (n, 2) by cell.

    Returns the (1,) GRID, the (n,) order of the points, and the (cells + 1,) start of each cell in that
    order. The cells of a row are adjacent, so a query reads one range per row.
    """
    low, high = (xy.min(axis=0), xy.max(axis=0)) if len(xy) else (np.zeros(2), np.zeros(2))
    cell_m = max(cell_m, math.sqrt(float(np.prod(high - low)) / MAX_CELLS))
    columns, rows = ((high - low) / cell_m).astype(int) + 1
    column, row = ((xy - low) / cell_m).astype(np.int64).T
    cell = row * columns + column
    starts = np.concatenate([[0], np.cumsum(np.bincount(cell, minlength=rows * columns))])
    grid = np.array([(*low, 1 / cell_m, columns, rows)], GRID)
    return grid, np.argsort(cell, kind="stable").astype(np.int32), starts.astype(np.int32)


@inline
def rows_near(grid: Record, y: float, reach: float) -> tuple[int, int]:
    """The range of rows within `reach` of y."""
    first = int((y - reach - grid.y) * grid.per_metre)
    last = int((y + reach - grid.y) * grid.per_metre)
    return max(first, 0), min(last + 1, grid.rows)


@inline
def items_near(grid: Record, starts: Array, row: int, x: float, reach: float) -> tuple[int, int]:
    """The range, in the grid's order, of a row's items that may be within `reach` of x."""
    first = min(max(int((x - reach - grid.x) * grid.per_metre), 0), grid.columns)
    end = max(min(int((x + reach - grid.x) * grid.per_metre) + 1, grid.columns), first)
    return starts[row * grid.columns + first], starts[row * grid.columns + end]
