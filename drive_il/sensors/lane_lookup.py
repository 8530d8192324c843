"""Which driving lane a pose is on, how it lies in that lane, and which lanes run beside it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record, record
from drive_il.scene.roadmap import LaneKind, Lanes, RoadMap
from drive_il.sensors.atlas import Tables, atlas, is_placed, on_level
from drive_il.world.boxes import to_local
from drive_il.world.grid import items_near, rows_near, sort_into_grid
from drive_il.world.scenery import Ruler, offset_xy, seen_from

f32, i32 = np.float32, np.int32

SPACING_M = 3.0
NEAR_M, FURTHEST_M = 2.5, 14.0  # a lane is looked for within the first, and failing that the second
HEADING_WEIGHT_M = 4.0  # a lane that points a radian away counts as this far off
LANE_END_CAP_M = 150.0
GOES_ON_M = 15.0  # a lane ends, and not the map, if its neighbour is this much longer
NARROWEST_M, MOST_LANES = 2.0, 12
LEFT, RIGHT = 0, 1

# A point on a driving lane's centre. Links count from the map's first node, and are -1 where there is none.
NODE = record(
    x=f32, y=f32, z=f32, cos=f32, sin=f32, curvature=f32, width=f32, speed_limit=f32,
    to_end=f32,  # metres to where the lane ends while one beside it goes on; else far beyond the cap
    edge=(f32, 2),  # metres to the left and right edge of the lanes that run side by side this way
    after=i32, before=i32,  # at a fork, the straightest
    beside=(i32, 2),  # on the lanes to the left and right
    may_change=(np.int8, 2),  # into those
)  # fmt: skip


class LaneNodes(NamedTuple):
    """The tables of all maps in a World."""

    bounds: Array
    nodes: Array
    grid: Array
    starts: Array


class Place(NamedTuple):
    """Where on a lane something is: `share` of the way from one node to the next."""

    first: int
    second: int  # the same as `first` beyond the lane's ends
    share: float
    along: float  # metres past `first`
    offset: float  # metres to the left of the centre
    cos: float  # the lane's direction there
    sin: float


def _tables(road_map: RoadMap) -> Tables:
    lanes = road_map.lanes
    points = Ruler(lanes).every(SPACING_M, lanes.kind == LaneKind.DRIVING)
    nodes = np.zeros(len(points), NODE)
    for name in ("x", "y", "z", "cos", "sin", "width", "speed_limit"):
        nodes[name] = points[name]
    if len(nodes):
        _link(nodes, points["lane"], lanes)
        _bend(nodes)
        _find_neighbours(nodes)
        _find_ends(nodes)
        allowed = np.column_stack([lanes.left, lanes.right])[points["lane"]] >= 0
        nodes["may_change"] = allowed & (nodes["beside"] >= 0)
    grid, order, starts = sort_into_grid(offset_xy(nodes, 0, 0), 4.0)
    moved_to = np.append(np.argsort(order), -1)
    for name in ("after", "before", "beside"):
        nodes[name] = moved_to[nodes[name]]
    return {"nodes": nodes.take(order), "grid": grid, "starts": starts}


lane_nodes_of = atlas(LaneNodes, _tables)


def _link(nodes: np.ndarray, lane: np.ndarray, lanes: Lanes) -> None:
    index = np.arange(len(nodes))
    nodes["after"] = np.where(np.diff(lane, append=-1) == 0, index + 1, -1)
    nodes["before"] = np.where(np.diff(lane, prepend=-1) == 0, index - 1, -1)
    first, end = (np.searchsorted(lane, np.arange(len(lanes)), side) for side in ("left", "right"))
    source, target = lanes.links[(end > first)[lanes.links].all(axis=1)].T
    way = nodes["cos"] + 1j * nodes["sin"]
    for name, own, joined, far in (
        ("after", end[source] - 1, first[target], end[target] - 1),
        ("before", first[target], end[source] - 1, first[source]),
    ):
        straightest_last = np.argsort((way[own] * way[far].conj()).real, kind="stable")
        nodes[name][own[straightest_last]] = joined[straightest_last]


def _or_self(links: np.ndarray) -> np.ndarray:
    return np.where(links >= 0, links, np.arange(len(links)))


def _bend(nodes: np.ndarray) -> None:
    """Directions and curvatures over several metres, since a map's lines have corners."""
    after, before = _or_self(nodes["after"]), _or_self(nodes["before"])
    place = nodes["x"].astype(np.float64) + 1j * nodes["y"]
    chord = place[after] - place[before]
    inner = (nodes["after"] >= 0) & (nodes["before"] >= 0) & (np.abs(chord) > 0.5)
    way = np.where(inner, chord / np.abs(chord).clip(min=0.5), nodes["cos"] + 1j * nodes["sin"])
    length = np.abs(place[after] - place) + np.abs(place - place[before])
    curvature = np.angle(way[after] * way[before].conj()) / length.clip(min=1.0)
    nodes["cos"], nodes["sin"] = way.real, way.imag
    nodes["curvature"] = (curvature[before] + 2 * curvature + curvature[after]) / 4


def _find_neighbours(nodes: np.ndarray) -> None:
    """By where the lanes lie: a map names neighbours only for whole lanes, and none across a solid line."""
    level_and_way = np.column_stack([nodes["z"], 5 * nodes["cos"], 5 * nodes["sin"]])
    tree = cKDTree(np.column_stack([offset_xy(nodes, 0, 0), level_and_way]), balanced_tree=False)
    for side, sign in ((LEFT, 1), (RIGHT, -1)):
        expected = np.column_stack([offset_xy(nodes, 0, sign * nodes["width"].clip(min=3)), level_and_way])
        distance, other = tree.query(expected, distance_upper_bound=2.2)
        other = np.where(np.isfinite(distance), other, np.arange(len(nodes)))
        theirs = nodes.take(other)
        apart = sign * (seen_from(nodes, theirs)[1] - seen_from(theirs, nodes)[1]) / 2
        found, edge = apart > NARROWEST_M, nodes["width"] / 2
        for _ in range(MOST_LANES):
            edge = np.where(found, apart + edge[other], edge)
        nodes["beside"][:, side], nodes["edge"][:, side] = np.where(found, other, -1), edge


def _find_ends(nodes: np.ndarray) -> None:
    last = _or_self(nodes["after"])
    distance = np.hypot(nodes["x"][last] - nodes["x"], nodes["y"][last] - nodes["y"])
    for _ in range(8):  # each round doubles how many nodes ahead `last` is
        distance, last = distance + distance[last], last[last]
    goes_on = (np.append(distance, 0)[nodes["beside"]] > GOES_ON_M).any(axis=1)
    ends = (nodes["after"] < 0) & goes_on
    nodes["to_end"] = np.where(ends[last], distance + SPACING_M / 2, 10 * LANE_END_CAP_M)


@helper
def nearest_node(lanes: LaneNodes, map_index: int, body: Record) -> int:
    """Among the map's own nodes, on the nearest lane that heads within 90° of the body's way; else -1."""
    if not is_placed(body):
        return -1
    nodes, grid = lanes.nodes[lanes.bounds[map_index].nodes :], lanes.grid[map_index]
    starts, nearest = lanes.starts[lanes.bounds[map_index].starts :], -1
    for within in (f32(NEAR_M), f32(FURTHEST_M)):
        least, reach = within * within, float(within + f32(SPACING_M / 2))
        for row in range(*rows_near(grid, body.y, reach)):
            for index in range(*items_near(grid, starts, row, body.x, reach)):
                node = nodes[index]
                along, left = to_local(body.x - node.x, body.y - node.y, node.cos, node.sin)
                beyond = max(abs(along) - f32(SPACING_M / 2), f32(0))
                alike = node.cos * body.cos + node.sin * body.sin
                cost = left * left + beyond * beyond + f32(2 * HEADING_WEIGHT_M**2) * (f32(1) - alike)
                if cost < least and alike > 0 and on_level(body, node.x, node.y, node.z):
                    least, nearest = cost, index
        if nearest >= 0:
            break
    return nearest


@helper
def place_by(nodes: Array, start: int, x: float, y: float) -> Place:
    """The Place of a point on the lane of the node `start`, which is at most a few nodes away from it."""
    first = second = start
    for _ in range(4):
        if _past(nodes[first], x, y) < 0 and nodes[first].before >= 0:
            first, second = nodes[first].before, first
        elif _past(nodes[second], x, y) >= 0 and nodes[second].after >= 0:
            first, second = second, nodes[second].after
        else:
            break
    if _past(nodes[first], x, y) < 0:
        second = first
    elif _past(nodes[second], x, y) >= 0:
        first = second
    one, two = nodes[first], nodes[second]
    along, left = to_local(x - one.x, y - one.y, one.cos, one.sin)
    short, left_there = to_local(x - two.x, y - two.y, two.cos, two.sin)
    share = along / (along - short) if first != second else 0.0
    # Tangents lie outside a bend, by this much on average.
    bulge = 0.5 * share * (1 - share) * (along - short) * (one.cos * two.sin - one.sin * two.cos)
    cos, sin = blend(one.cos, two.cos, share), blend(one.sin, two.sin, share)
    scale = 1 / max(math.sqrt(cos * cos + sin * sin), 1e-6)
    return Place(
        first, second, share, along, blend(left, left_there, share) - bulge, cos * scale, sin * scale
    )


@inline
def _past(node: Record, x: float, y: float) -> float:
    return (x - node.x) * node.cos + (y - node.y) * node.sin


@inline
def blend(one: float, two: float, share: float) -> float:
    return one + (two - one) * share


@inline
def to_lane_end(nodes: Array, place: Place) -> float:
    """Metres, from 0 to LANE_END_CAP_M."""
    one, two = nodes[place.first].to_end, nodes[place.second].to_end
    distance = one - place.along if place.first == place.second else blend(one, two, place.share)
    return min(max(distance, 0.0), LANE_END_CAP_M)
