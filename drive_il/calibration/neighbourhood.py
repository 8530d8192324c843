"""Who drives ahead of and behind each row of a log, in its lane and those beside it. It needs no map."""

import math

import numpy as np

from drive_il.compute.device import CPU
from drive_il.compute.kernel import kernel
from drive_il.compute.table import Array
from drive_il.world.boxes import STOREY_M, to_local
from drive_il.world.state import SENSOR_RANGE_M

LEFT, OWN, RIGHT = range(3)
AHEAD, BEHIND = range(2)
LANE_M, IN_LANE_M = 3.6, 1.6  # from a lane's middle to the next one's; and at most to a car in it
ALIKE = math.cos(math.pi / 4)


def neighbours_of(poses: np.ndarray, lengths: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, 3 lanes, 2 ways) rows, or -1; and the gaps between bumpers to those.

    `poses` is (rows, 4) x, y, z and heading, and `lengths` and `steps` are (rows,).
    """
    order = np.argsort(steps, kind="stable")
    table = np.column_stack([poses[:, :3], np.cos(poses[:, 3]), np.sin(poses[:, 3]), lengths])[order]
    edges = np.flatnonzero(np.diff(steps[order], prepend=-1, append=-1))
    found, gaps = (
        np.full((len(order), 3, 2), -1, np.int32),
        np.full((len(order), 3, 2), SENSOR_RANGE_M, np.float32),
    )
    _look_around(max(len(edges) - 1, 0), CPU, edges, table.astype(np.float32), found, gaps)
    back = np.argsort(order)
    return np.where(found < 0, -1, order[found])[back], gaps[back]


@kernel(item_us=50)
def _look_around(frame: int, edges: Array, table: Array, found: Array, gaps: Array) -> None:
    """Seen along the mean of two cars' headings, a leader on a bend is straight ahead too."""
    for own in range(edges[frame], edges[frame + 1]):
        car = table[own]
        for row in range(edges[frame], edges[frame + 1]):
            other = table[row]
            dx, dy = other[0] - car[0], other[1] - car[1]
            away = math.sqrt(dx * dx + dy * dy)
            gap, alike = away - 0.5 * (car[5] + other[5]), car[3] * other[3] + car[4] * other[4]
            if (
                row == own
                or gap >= SENSOR_RANGE_M
                or alike < ALIKE
                or abs(other[2] - car[2]) > STOREY_M + 0.1 * away
            ):
                continue
            scale = 1 / math.sqrt(2 + 2 * alike)
            along, left = to_local(dx, dy, scale * (car[3] + other[3]), scale * (car[4] + other[4]))
            lane = OWN if abs(left) < IN_LANE_M else LEFT if left > 0 else RIGHT
            way, gap = AHEAD if along > 0 else BEHIND, abs(along) - 0.5 * (car[5] + other[5])
            if abs(left - (OWN - lane) * LANE_M) < IN_LANE_M and gap < gaps[own, lane, way]:
                found[own, lane, way], gaps[own, lane, way] = row, gap
