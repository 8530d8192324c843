"""The nearest road users, lane points, stop lines and road edges, as rows of numbers in the car's frame."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import cKDTree

from drive_il.compute.kernel import inline, kernel
from drive_il.compute.table import Array, Record
from drive_il.registry import register
from drive_il.scene.roadmap import Light, MarkingKind, RoadMap, SignalKind
from drive_il.scene.scene import AgentKind
from drive_il.sensors.atlas import (
    Stage,
    Tables,
    atlas,
    gridded,
    is_placed,
    is_sensed,
    lane_point_tables,
    on_level,
    stage_of,
    stop_line_table,
)
from drive_il.sensors.raster import Real
from drive_il.sensors.sensor import number, whole_number
from drive_il.world.grid import items_near, rows_near
from drive_il.world.scenery import Ruler, is_logged, offset_xy, seen_from
from drive_il.world.state import SENSOR_RANGE_M, World

f32 = np.float32

# Every row begins alike: 1, then the place (x forward, y left) and the heading, relative to the car's.
_POSE = ("present", "x", "y", "cos", "sin")
COLUMNS = {
    "agents": (*_POSE, "speed", "length", "width", "is_pedestrian", "braking"),
    "lane_points": (*_POSE, "width", "speed_limit"),
    "stop_lines": (*_POSE, "green", "yellow", "red", "stop_sign", "yield_sign"),
    "road_edges": _POSE,
}
MAX_ROWS = 1024
EDGE_SPACING_M = 2.0


class Points(NamedTuple):
    """The maps' LANE_POINTs."""

    bounds: Array
    points: Array
    point_grid: Array
    point_starts: Array


class Stops(NamedTuple):
    bounds: Array
    stop_lines: Array


def _edge_tables(road_map: RoadMap) -> Tables:
    """Points on the kerbs, each with the road on its left."""
    markings, lanes = road_map.markings, lane_point_tables(road_map)["points"]
    edges = Ruler(markings.lines).every(EDGE_SPACING_M, markings.kind == MarkingKind.KERB)
    if not is_logged(road_map) and len(lanes):  # A town's kerbs run either way.
        nearest = lanes[cKDTree(offset_xy(lanes, 0, 0)).query(offset_xy(edges, 0, 0))[1]]
        votes = np.bincount(edges["lane"], np.sign(seen_from(edges, nearest)[1]))
        for name in ("cos", "sin"):
            edges[name][votes[edges["lane"]] < 0] *= -1
    return gridded("point", edges, 8.0)


_lanes_of, _edges_of = atlas(Points, lane_point_tables), atlas(Points, _edge_tables)
_stops_of = atlas(Stops, lambda road_map: {"stop_lines": stop_line_table(road_map)})


@register("sensor", "vectors")
class Vectors:
    """One flat vector: the rows of each of COLUMNS in turn, nearest first and padded with zeros.

    Lane points lie up to 4 m apart on driving lanes, and road edges up to 2 m apart on kerbs, both within
    `lane_range` metres. Stop lines are those ahead whose traffic heads within 60° of the car's way.
    """

    privileged = True

    def __init__(
        self, agents: int = 16, lane_points: int = 48, stop_lines: int = 4, lane_range: float = 30,
        road_edges: int = 0,
    ) -> None:  # fmt: skip
        counts = zip(COLUMNS, (agents, lane_points, stop_lines, road_edges), strict=True)
        self.rows = {name: whole_number("vectors", name, count, 0, MAX_ROWS) for name, count in counts}
        self.lane_range = f32(number("vectors", "lane_range", lane_range, 1, 500))
        self.shape = (sum(count * len(COLUMNS[name]) for name, count in self.rows.items()),)

    def split(self, observation: torch.Tensor) -> dict[str, torch.Tensor]:
        """Views of (seats, values) as (seats, rows, columns), under the names of COLUMNS."""
        parts = observation.split([count * len(COLUMNS[name]) for name, count in self.rows.items()], dim=-1)
        return {
            name: part.unflatten(-1, (count, len(COLUMNS[name])))
            for (name, count), part in zip(self.rows.items(), parts, strict=True)
        }

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        # Each is one longer than needed, because CUDA has no empty arrays.
        values = torch.zeros((len(seats), self.shape[0] + 1), dtype=torch.float32, device=world.device)
        ranks = torch.empty((len(seats), max(self.rows.values()) + 1), dtype=torch.int64, device=world.device)
        rows, lanes = tuple(self.rows.values()), _lanes_of(world)
        maps = lanes, _stops_of(world), _edges_of(world) if self.rows["road_edges"] else lanes
        describe(len(seats), world.device, stage_of(world), maps, seats, rows, self.lane_range, ranks, values)
        return values[:, :-1].contiguous()


_AGENT, _POINT, _LINE, _EDGE = map(len, COLUMNS.values())
_INDEX_MASK = 2**32 - 1


@inline
def _distance_squared(ego: Record, other: Record) -> Real:
    dx, dy = other.x - ego.x, other.y - ego.y
    return dx * dx + dy * dy


@inline
def _rank(ranks: Array, found: int, wanted: int, distance_squared: Real, index: int) -> int:
    """Insert into the `wanted` nearest, of which `found` are there. Returns how many are there then."""
    rank, place = np.int64(f32(distance_squared).view(np.int32)) << 32 | index, found
    while place > 0 and ranks[place - 1] > rank:
        ranks[place] = ranks[place - 1]  # what drops out lands in the spare place
        place -= 1
    ranks[place] = rank
    return min(found + 1, wanted)


@inline
def _write_pose(row: Array, ego: Record, other: Record) -> None:
    dx, dy = other.x - ego.x, other.y - ego.y
    row[0], row[1], row[2] = 1, dx * ego.cos + dy * ego.sin, dy * ego.cos - dx * ego.sin
    row[3], row[4] = other.cos * ego.cos + other.sin * ego.sin, other.sin * ego.cos - other.cos * ego.sin


@inline
def _agents(values: Array, ranks: Array, wanted: int, stage: Stage, seat: Record) -> None:
    bodies, found = stage.bodies[seat.world], 0
    ego = bodies[seat.agent]
    for agent in range(min(stage.settings[seat.world].agents, len(bodies))):
        body = bodies[agent]
        if agent != seat.agent and is_sensed(body, ego) and on_level(ego, body.x, body.y, body.z):
            found = _rank(ranks, found, wanted, _distance_squared(ego, body), agent)
    for place in range(found):
        body, row = bodies[ranks[place] & _INDEX_MASK], values[place * _AGENT :]
        _write_pose(row, ego, body)
        row[5], row[6], row[7] = body.speed, body.length, body.width
        row[8], row[9] = body.kind == AgentKind.PEDESTRIAN, body.braking != 0


@inline
def _points(
    values: Array, ranks: Array, wanted: int, columns: int, stage: Stage, maps: Points, seat: Record,
    reach: Real,
) -> None:  # fmt: skip
    if wanted == 0:
        return
    map_index, ego = stage.settings[seat.world].map, stage.bodies[seat.world, seat.agent]
    base, grid, found = maps.bounds[map_index], maps.point_grid[map_index], 0
    first_row, end_row = rows_near(grid, ego.y, reach)
    for grid_row in range(first_row, end_row):
        first, end = items_near(grid, maps.point_starts[base.point_starts :], grid_row, ego.x, reach)
        for index in range(base.points + first, base.points + end):
            point = maps.points[index]
            if _distance_squared(ego, point) <= reach * reach and on_level(ego, point.x, point.y, point.z):
                found = _rank(ranks, found, wanted, _distance_squared(ego, point), index)
    for place in range(found):
        point, row = maps.points[ranks[place] & _INDEX_MASK], values[place * columns :]
        _write_pose(row, ego, point)
        if columns == _POINT:
            row[5], row[6] = point.width, point.speed_limit


@inline
def _stop_lines(values: Array, ranks: Array, wanted: int, stage: Stage, maps: Stops, seat: Record) -> None:
    map_index, ego = stage.settings[seat.world].map, stage.bodies[seat.world, seat.agent]
    found = 0
    for index in range(maps.bounds[map_index].stop_lines, maps.bounds[map_index + 1].stop_lines):
        line = maps.stop_lines[index]
        if (
            _distance_squared(ego, line) <= f32(SENSOR_RANGE_M**2)
            and (line.x - ego.x) * ego.cos + (line.y - ego.y) * ego.sin >= 0
            and line.cos * ego.cos + line.sin * ego.sin > f32(math.cos(math.pi / 3))
            and on_level(ego, line.x, line.y, line.z)
        ):
            found = _rank(ranks, found, wanted, _distance_squared(ego, line), index)
    for place in range(found):
        line, row = maps.stop_lines[ranks[place] & _INDEX_MASK], values[place * _LINE :]
        _write_pose(row, ego, line)
        light = stage.lights[seat.world, line.signal]
        row[5], row[6], row[7] = light == Light.GREEN, light == Light.YELLOW, light == Light.RED
        row[8], row[9] = line.kind == SignalKind.STOP, line.kind == SignalKind.YIELD


@kernel(item_us=3)
def describe(
    item: int, stage: Stage, maps: tuple[Points, Stops, Points], seats: Array,
    rows: tuple[int, int, int, int], reach: Real, ranks: Array, values: Array,
) -> None:  # fmt: skip
    seat, (agents, points, lines, edges) = stage.seats[seats[item]], rows
    if is_placed(stage.bodies[seat.world, seat.agent]):
        _agents(values[item], ranks[item], agents, stage, seat)
        rest = values[item][agents * _AGENT :]
        _points(rest, ranks[item], points, _POINT, stage, maps[0], seat, reach)
        _stop_lines(rest[points * _POINT :], ranks[item], lines, stage, maps[1], seat)
        _points(
            rest[points * _POINT + lines * _LINE :], ranks[item], edges, _EDGE, stage, maps[2], seat, reach
        )
