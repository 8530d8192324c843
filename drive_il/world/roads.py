"""A map as the traffic and the referee read it: the tables, and how to look things up in them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record, record

f32, i32, i8 = np.float32, np.int32, np.int8

FAR = 1e6  # metres: stands for "nothing there"
SHORTEST_REFUGE_M = 11.0  # a car cannot wait between gates that are closer together than this
CELL_M = 8.0  # lanes are cut into cells of this length, to find who is on them


class Ring(IntEnum):
    """A lane's part in a roundabout that has nowhere to wait between its junctions."""

    NONE = 0
    PART = 1
    SEAM = 2  # it leads out of the ring's lowest-numbered junction


# Evenly spaced along each lane, with both its ends.
POINT = record(
    x=f32,
    y=f32,
    z=f32,
    cos=f32,  # of the direction to the next point
    sin=f32,
    half_width=f32,
    speed=f32,  # the limit, or less where a bend or a lower limit is coming
    lane=i32,
    site=i32,  # on a sidewalk: the crossing that starts here, else -1
)

LANE = record(
    first_point=i32,
    segments=i32,
    length=f32,
    spacing=f32,
    entry_speed=f32,
    first_cell=i32,
    # Between `gate` and `clear` a car needs the right of way. Both are distances along the lane.
    gate=f32,  # FAR if the lane is free throughout
    clear=f32,
    signal=i32,  # that holds traffic at the gate, else -1
    signal_kind=i8,  # SignalKind, else -1
    in_junction=i8,
    lasting=i8,  # one can drive on from here, and not into a dead end
    in_ring=i8,  # Ring
    walkable=i8,
    left=i32,  # the lane that one may change into, else -1
    right=i32,
    successors=(i32, 2),  # a range of `links`
    predecessors=(i32, 2),
    conflicts=(i32, 2),  # a range of `overlaps`: lanes that cross or join this one
    forks=(i32, 2),  # a range of `overlaps`: lanes that part from it
    joins=(i32, 2),  # a sidewalk's start and end meet this point of another, else -1
)

# A car on one lane can touch a car on the `other` until they are this far along each.
OVERLAP = record(other=i32, end=f32, other_end=f32)

# A straight walk across the road, from the sidewalk point that names it.
SITE = record(
    goal=i32,  # a point of the far sidewalk
    kerb=f32,  # how far along one waits for a gap
    marked=i8,
    crossed=(i32, 2),  # a range of `crossed`
)
CROSSED = record(lane=i32, distance=f32, half_length=f32, left_behind=f32)  # the last is along the walk

SIGNAL = record(group=i32, phase=i32, phases=i32)  # phases is 0 for a sign
STOP_LINE = record(x=f32, y=f32, z=f32, cos=f32, sin=f32, half_width=f32, signal=i32, signal_kind=i8)


class Roads(NamedTuple):
    """One map's lane graph."""

    lanes: Array
    points: Array
    links: Array
    overlaps: Array


class Nearby(NamedTuple):
    """One map's items in a grid: `order` lists rows of their table, cell after cell."""

    grid: Array  # its first row; Numba cannot return a record in a tuple
    starts: Array
    order: Array


class MapPool(NamedTuple):
    """The tables of all maps in a World, joined by `join_tables`."""

    bounds: Array
    lanes: Array
    points: Array
    links: Array
    overlaps: Array
    sources: Array  # lanes on which cars that drove off the map come back
    sites: Array
    crossed: Array
    signals: Array
    stop_lines: Array
    point_grid: Array  # of driving and parking lanes
    point_starts: Array
    point_order: Array
    props: Array  # the solid ones
    prop_grid: Array
    prop_starts: Array
    prop_order: Array


@inline
def roads_of(pool: MapPool, index: int) -> Roads:
    first = pool.bounds[index]
    return Roads(
        pool.lanes[first.lanes :],
        pool.points[first.points :],
        pool.links[first.links :],
        pool.overlaps[first.overlaps :],
    )


@inline
def lane_points_of(pool: MapPool, index: int) -> Nearby:
    first = pool.bounds[index]
    starts, order = pool.point_starts[first.point_starts :], pool.point_order[first.point_order :]
    return Nearby(pool.point_grid[index:], starts, order)


@helper
def segment_at(lane: Record, distance: float) -> int:
    """The number, within the lane, of the segment at a distance along it."""
    return min(max(int(distance / lane.spacing), 0), lane.segments - 1)


@helper
def cell_at(lane: Record, distance: float) -> int:
    return lane.first_cell + int(min(max(distance, 0.0), lane.length) * (1 / CELL_M))


@helper
def neighbour(lane: Record, side: int) -> int:
    """The lane that one may change into on the left (side 1) or the right (-1), else -1."""
    return lane.left if side > 0 else lane.right


def ranges(owners: np.ndarray, count: int) -> np.ndarray:
    """(count, 2): where each owner's rows start and end, given the sorted owner of each row."""
    edges = np.searchsorted(owners, np.arange(count + 1))
    return np.stack([edges[:-1], edges[1:]], axis=1)


def distances_along(lanes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(points,) each point's distance along its lane."""
    owner = points["lane"]
    return (np.arange(len(points)) - lanes["first_point"][owner]) * lanes["spacing"][owner]


def positions(points: np.ndarray) -> np.ndarray:
    """(points, 3) x, y and z."""
    return np.stack([points["x"], points["y"], points["z"]], axis=-1).astype(np.float64)


def extremes(groups: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value in each of `count` groups: FAR and -FAR in an empty one."""
    least, greatest = np.full(count, FAR), np.full(count, -FAR)
    np.minimum.at(least, groups, values.astype(np.float64))
    np.maximum.at(greatest, groups, values.astype(np.float64))
    return least, greatest
