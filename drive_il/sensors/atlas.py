"""What all sensors know of a World and its maps.

Each sensor prepares only the tables that it reads, once for each map, and joins them once for each World.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from drive_il.compute.kernel import Viewed, inline
from drive_il.compute.table import Array, Record, record
from drive_il.scene.roadmap import LaneKind, RoadMap, once_per_map
from drive_il.sensors.raster import Real
from drive_il.world.grid import sort_into_grid
from drive_il.world.pool import join_tables
from drive_il.world.scenery import Ruler, lane_points_at
from drive_il.world.state import SENSOR_RANGE_M, World

f32 = np.float32
Tables = Mapping[str, np.ndarray]

LANE_POINT_SPACING_M = 4.0
STEEPEST_GRADE = 0.12

STOP_LINE = record(x=f32, y=f32, z=f32, cos=f32, sin=f32, width=f32, signal=np.int32, kind=np.int8)


class Stage(NamedTuple):
    """A World, as kernels see it."""

    settings: Array
    bodies: Array
    seats: Array
    lights: Array


_stages: WeakKeyDictionary[World, Viewed] = WeakKeyDictionary()


def stage_of(world: World) -> Viewed:
    """Its Stage."""
    if world not in _stages:
        _stages[world] = Viewed(Stage(world.settings, world.bodies, world.seats, world.lights), world.device)
    return _stages[world]


def atlas(kind: Callable[..., tuple], prepare: Callable[[RoadMap], Tables]) -> Callable[[World], Viewed]:
    """A function from a World to a `kind` of its maps' prepared tables, as `join_tables` joins them."""
    tables_of = once_per_map(prepare)
    joined: WeakKeyDictionary[World, tuple[tuple[RoadMap, ...], Viewed]] = WeakKeyDictionary()

    def of_world(world: World) -> Viewed:
        if world not in joined or joined[world][0] is not world.road_maps:
            tables = join_tables([tables_of(road_map) for road_map in world.road_maps], world.device)
            joined[world] = world.road_maps, Viewed(kind(**tables), world.device)
        return joined[world][1]

    return of_world


def gridded(name: str, records: np.ndarray, cell_m: float) -> Tables:
    """Records that have x and y, sorted into a grid: the tables NAMEs, NAME_grid and NAME_starts."""
    grid, order, starts = sort_into_grid(np.array([records["x"], records["y"]]).T, cell_m)
    return {f"{name}s": records.take(order), f"{name}_grid": grid, f"{name}_starts": starts}


@once_per_map
def lane_point_tables(road_map: RoadMap) -> Tables:
    """LANE_POINTs of the driving lanes."""
    lanes = road_map.lanes
    return gridded("point", Ruler(lanes).every(LANE_POINT_SPACING_M, lanes.kind == LaneKind.DRIVING), 8.0)


@once_per_map
def stop_line_table(road_map: RoadMap) -> np.ndarray:
    source = road_map.stop_lines
    points = lane_points_at(road_map.lanes, source.lane, source.distance)
    lines = np.zeros(len(points), STOP_LINE)
    for name in ("x", "y", "z", "cos", "sin", "width"):
        lines[name] = points[name]
    lines["signal"], lines["kind"] = source.signal, road_map.signals.kind[source.signal]
    return lines


@inline
def is_placed(body: Record) -> bool:
    """Whether a body's position is fit to index a grid with: not NaN, and not absurdly far."""
    return abs(body.x) < 1e7 and abs(body.y) < 1e7


@inline
def is_sensed(body: Record, ego: Record) -> bool:
    dx, dy = body.x - ego.x, body.y - ego.y
    return body.kind != 0 and dx * dx + dy * dy <= f32(SENSOR_RANGE_M**2)


@inline
def on_level(ego: Record, x: Real, y: Real, z: Real) -> bool:
    """Whether a road could lead from the car to a place, which is then not on a deck above or below."""
    dx, dy, excess = x - ego.x, y - ego.y, abs(z - ego.z) - f32(2.5)
    return excess < 0 or excess * excess < f32(STEEPEST_GRADE**2) * (dx * dx + dy * dy)
