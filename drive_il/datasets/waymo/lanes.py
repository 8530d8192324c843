"""Lanes from Waymo's centre lines: their links, their neighbours, and the junctions that they form."""

import numpy as np

from drive_il.datasets.waymo.features import BIKE_LANE, LANE, Features, rows_of
from drive_il.datasets.waymo.nearness import OTHER_LEVEL_M, groups_of, headings, nearest_alike
from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import LaneKind, Lanes, Polylines

LANE_WIDTH_M, BIKE_LANE_WIDTH_M = 3.6, 1.5
LINK_GAP_M = 1.2  # tf.Example keeps a point a metre, and may lose a lane's last
SAME_POINT_M = 0.05
MOST_BRANCHES = 8
STUB_M = 0.005  # the length given to a lane of one point
CELL_M = 1.5  # lanes that cross share a cell, and those side by side do not
END_M = 2.5  # so near its ends, a lane crosses nothing
LONGEST_IN_JUNCTION_M = 70.0  # from end to end
CROSSING_COSINE, TURN_COSINE = 0.8, 0.6


def lanes_of(features: Features, origin: np.ndarray) -> tuple[Lanes, np.ndarray, np.ndarray]:
    """The lanes, their (lanes,) int64 ids, and (points, 2) unit vectors along them."""
    rows = np.flatnonzero((features.types >= LANE) & (features.types <= BIKE_LANE) & (features.counts > 0))
    ids, driving, centres = (
        features.ids[rows],
        features.types[rows] != BIKE_LANE,
        features.lines(rows, origin),
    )
    units, counts = headings(centres.points, centres.offsets), np.diff(centres.offsets)
    if len(features.exits):
        links = rows_of(ids, features.exits)
        links = links[(links >= 0).all(axis=1)]
        ends, starts = centres.offsets[links[:, 0] + 1] - 1, centres.offsets[links[:, 1]]
        # A lane that leaves the mapped area is cut short, and no longer meets the one that follows it.
        meet = np.linalg.norm(centres.points[ends] - centres.points[starts], axis=1) < LINK_GAP_M
        links = links[meet & driving[links].all(axis=1)]
    else:
        links = _links_by_touch(centres, units, np.flatnonzero(driving))
    _point_stubs(centres, units, links, features.counts[rows] == 1)
    junction = _junctions(centres, units, links, driving)
    left, right = _neighbours(features.neighbours, ids, counts, driving & (junction < 0))
    lanes = Lanes(
        ids=tuple(map(str, ids.tolist())),
        centres=centres,
        width=np.repeat(np.where(driving, LANE_WIDTH_M, BIKE_LANE_WIDTH_M).astype(np.float32), counts),
        speed_limit=np.repeat(np.maximum(features.speed_limit[rows], 0).astype(np.float32), counts),
        kind=np.where(driving, LaneKind.DRIVING, LaneKind.SHOULDER).astype(np.int8),
        junction=junction,
        left=left,
        right=right,
        links=links.astype(np.int32),
    )
    return lanes, ids, units


def _links_by_touch(centres: Polylines, units: np.ndarray, lanes: np.ndarray) -> np.ndarray:
    """(links, 2): each of `lanes` leads to those that start where it ends."""
    first, last = centres.offsets[lanes], centres.offsets[lanes + 1] - 1
    starts, ends = centres.points[first], centres.points[last]
    nearest = nearest_alike(starts, units[first], ends, units[last], LINK_GAP_M, 0.0, False)
    # Lanes that fork share their first point, and so are neighbours in this order.
    spot = _cells(starts, SAME_POINT_M)
    order = np.argsort(spot, kind="stable")
    before = np.flatnonzero((nearest >= 0) & (spot[nearest] != spot))  # a short lane ends near its own start
    low, high = (np.searchsorted(spot[order], spot[nearest[before]], side) for side in ("left", "right"))
    owner, rank = count_off(np.minimum(high - low, MOST_BRANCHES))
    return lanes[np.column_stack([before[owner], order[low[owner] + rank]])]


def _cells(points: np.ndarray, size: float) -> np.ndarray:
    x, y = (np.floor(points[:, axis] / size).astype(np.int64) for axis in (0, 1))
    return (x << 24) + y


def _point_stubs(centres: Polylines, units: np.ndarray, links: np.ndarray, stub: np.ndarray) -> None:
    """In place: a lane of one point gets the direction of one that it joins."""
    first, last = centres.offsets[:-1], centres.offsets[1:] - 1
    along = np.tile(np.array([1, 0], np.float32), (len(stub), 1))
    fed, feeding = links[~stub[links[:, 0]]], links[~stub[links[:, 1]]]
    along[fed[:, 1]], along[feeding[:, 0]] = units[last[fed[:, 0]]], units[first[feeding[:, 1]]]
    units[first[stub]] = units[last[stub]] = along[stub]
    centres.points[last[stub], :2] += STUB_M * along[stub]


def _neighbours(
    neighbours: np.ndarray, ids: np.ndarray, counts: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """(2, lanes) int32, left and right: the lane that runs beside at least half of each."""
    pairs, (points, side) = rows_of(ids, neighbours[:, :2]), neighbours[:, 2:].T
    known = np.flatnonzero((pairs >= 0).all(axis=1))
    known = known[usable[pairs[known]].all(axis=1) & (2 * points[known] >= counts[pairs[known, 0]])]
    known = known[np.argsort(points[known], kind="stable")]
    beside = np.full((2, len(ids)), -1, np.int32)
    beside[side[known], pairs[known, 0]] = pairs[known, 1]
    return beside


def _junctions(centres: Polylines, units: np.ndarray, links: np.ndarray, driving: np.ndarray) -> np.ndarray:
    """(lanes,) int32. A junction is lanes that cross or turn off, with those that fork from or join them."""
    first, last = centres.offsets[:-1], centres.offsets[1:] - 1
    reach = np.linalg.norm(centres.points[last] - centres.points[first], axis=1)
    short = driving & (reach < LONGEST_IN_JUNCTION_M)
    crossing = _crossing_pairs(centres, units, short)
    siblings = np.concatenate([_siblings(links), _siblings(links[:, ::-1])])
    siblings = siblings[short[siblings].all(axis=1)]
    busy = np.zeros(len(driving), bool)
    busy[siblings] = True
    busy &= (units[first] * units[last]).sum(axis=1) < TURN_COSINE
    busy[crossing] = True
    group = groups_of(len(driving), np.concatenate([crossing, siblings]))
    is_junction = np.zeros(len(driving), bool)
    is_junction[group[busy]] = True
    return np.where(is_junction[group], np.cumsum(is_junction)[group] - 1, -1).astype(np.int32)


def _siblings(links: np.ndarray) -> np.ndarray:
    """(pairs, 2) lanes that follow the same lane."""
    before, after = links[np.argsort(links[:, 0], kind="stable")].T
    return np.column_stack([after[:-1], after[1:]])[before[:-1] == before[1:]]


def _crossing_pairs(centres: Polylines, units: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """(pairs, 2) lanes that pass through one cell at an angle."""
    points, lane = centres.points, centres.owners()
    rows = np.flatnonzero(usable[lane])
    cells = _cells(points.take(rows, axis=0), CELL_M)
    order = np.argsort(cells, kind="stable")
    rows, cells = rows[order], cells[order]
    met = np.flatnonzero((cells[:-1] == cells[1:]) & (lane[rows[:-1]] != lane[rows[1:]]))
    pairs = np.column_stack([rows[met], rows[met + 1]])
    pairs = pairs[(units[pairs[:, 0]] * units[pairs[:, 1]]).sum(axis=1) < CROSSING_COSINE]
    pairs = pairs[np.abs(points[pairs[:, 0], 2] - points[pairs[:, 1], 2]) < OTHER_LEVEL_M]
    for end in (centres.offsets[:-1], centres.offsets[1:] - 1):
        pairs = pairs[(np.linalg.norm(points[pairs] - points[end[lane[pairs]]], axis=2) > END_M).all(axis=1)]
    return lane[pairs]
