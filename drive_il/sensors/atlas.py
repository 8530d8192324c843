"""What sensors know of the maps: prepared once for each map, and joined once for each World."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record, record
from drive_il.scene.roadmap import LaneKind, RoadMap, SignalKind, once_per_map
from drive_il.sensors.faces import THING, join_faces
from drive_il.sensors.ground import PAINT_LIFT_M, ground_faces
from drive_il.sensors.raster import Real
from drive_il.sensors.shapes import HEAD_HEIGHT_M, Shape, build_shapes
from drive_il.sensors.stencils import SPEEDS_KMH
from drive_il.world.grid import items_near, rows_near, sort_into_grid
from drive_il.world.pool import join_tables
from drive_il.world.scenery import (
    ACROSS_FROM_M,
    POLE_M,
    PropKind,
    lane_points_at,
    offset_xy,
    place_props,
    sample_lanes,
    seen_from,
    shape_terrain,
)
from drive_il.world.state import SENSOR_RANGE_M, World

f32 = np.float32

PATCH_M = 20.0
LANE_POINT_SPACING_M = 4.0
POST_HEAD_M = 2.5  # up to the middle of a head or sign
MAST_HEAD_M = 5.2
LONGEST_ARM_M = 12.0
STEEPEST_GRADE = 0.12
GRADE_REACH_M: Real = f32(6)

STOP_LINE = record(x=f32, y=f32, z=f32, cos=f32, sin=f32, width=f32, signal=np.int32, kind=np.int8)
LAND = record(floor=f32, widest=f32, hilly=np.int8)  # `widest` is the largest radius of a thing


class Atlas(NamedTuple):
    """The maps' tables, as `join_tables` joins them. Each map's faces begin with those of the shapes."""

    bounds: Array
    land: Array
    faces: Array
    things: Array
    thing_grid: Array
    thing_starts: Array
    points: Array  # LANE_POINTs of the driving lanes
    point_grid: Array
    point_starts: Array
    stop_lines: Array


class Stage(NamedTuple):
    """A World and its maps, as kernels see them."""

    settings: Array
    bodies: Array
    seats: Array
    lights: Array
    atlas: Atlas


_atlases: WeakKeyDictionary[World, tuple[tuple[RoadMap, ...], Atlas]] = WeakKeyDictionary()


def stage_of(world: World) -> Stage:
    if world not in _atlases or _atlases[world][0] is not world.road_maps:
        tables = join_tables([_map_tables(road_map) for road_map in world.road_maps], world.device)
        _atlases[world] = world.road_maps, Atlas(**tables)
    return Stage(world.settings, world.bodies, world.seats, world.lights, _atlases[world][1])


@once_per_map
def _map_tables(road_map: RoadMap) -> dict[str, np.ndarray]:
    lanes, shape_faces = road_map.lanes, build_shapes()[0]
    faces, patches = _patches(ground_faces(road_map), len(shape_faces))
    stop_lines, props = _stop_lines(road_map), place_props(road_map)
    scenery = props[props["kind"] != PropKind.SIGNAL_POLE]
    poles = props[props["kind"] == PropKind.SIGNAL_POLE]
    parts = [
        patches,
        _scenery(scenery),
        *_signals(road_map, poles, stop_lines),
        _painted_stops(road_map, stop_lines),
    ]
    things = np.concatenate(parts, dtype=THING)
    thing_grid, thing_order, thing_starts = sort_into_grid(offset_xy(things, 0, 0), PATCH_M)

    driven = lanes.kind == LaneKind.DRIVING
    points = sample_lanes(lanes, np.ceil(lanes.centres.lengths() / LANE_POINT_SPACING_M) * driven)
    point_grid, point_order, point_starts = sort_into_grid(offset_xy(points, 0, 0), 8.0)
    land = (shape_terrain(road_map).floor, things["radius"].max(initial=0), points["grade"].any())
    return {
        "land": np.array([land], LAND),
        "faces": join_faces(shape_faces, faces),
        "things": things[thing_order],
        "thing_grid": thing_grid,
        "thing_starts": thing_starts,
        "points": points[point_order],
        "point_grid": point_grid,
        "point_starts": point_starts,
        "stop_lines": stop_lines,
    }


def _patches(faces: np.ndarray, first_face: int) -> tuple[np.ndarray, np.ndarray]:
    """Group the ground's faces into THINGs, so that one test can cull many. Returns them reordered too."""
    xy = faces["corners"][..., :2]
    cells = (xy.mean(axis=1) // PATCH_M).astype(np.int64) @ (1, 2**24)
    order = np.lexsort((-faces["reach"], cells))
    faces, xy = faces[order], xy[order]
    _, first, patch, count = np.unique(
        cells[order], return_index=True, return_inverse=True, return_counts=True
    )
    middle = (np.minimum.reduceat(xy.min(axis=1), first) + np.maximum.reduceat(xy.max(axis=1), first)) / 2
    faces["corners"][..., :2] -= middle[patch, None]
    faces["offset"] -= (faces["normal"][:, :2] * middle[patch]).sum(axis=1)
    things = np.zeros(len(first), THING)
    things["x"], things["y"] = middle.T
    things["radius"] = np.maximum.reduceat(
        np.linalg.norm(faces["corners"][..., :2], axis=2).max(axis=1), first
    )
    things["cos"] = things["length"] = things["width"] = things["height"] = 1
    things["first"], things["count"], things["signal"] = first + first_face, count, -1
    things["reach"], things["is_ground"] = faces["reach"][first], 1
    return faces, things


def _things(
    poses: np.ndarray, shape: Any, size: tuple[Any, Any, Any] = (1, 1, 1), rise: Any = 0
) -> np.ndarray:
    """THINGs of (n,) shapes at (n,) records that have x, y, z, cos and sin."""
    faces, starts = build_shapes()
    things = np.zeros(len(poses), THING)
    for name in ("x", "y", "z", "cos", "sin"):
        things[name] = poses[name]
    things["z"] += rise
    things["length"], things["width"], things["height"] = size
    things["radius"] = np.maximum(np.hypot(things["length"], things["width"]) / 2, 2.5)
    things["first"], things["count"], things["signal"] = starts[shape], np.diff(starts)[shape], -1
    things["reach"] = faces["reach"][things["first"]]
    return things


def _scenery(props: np.ndarray) -> np.ndarray:
    shape = np.array([Shape.BUILDING, Shape.TREE, Shape.LAMP_POST])[props["kind"]]
    things = _things(props, shape, (props["length"], props["width"], props["height"]))
    things["look"] = np.random.default_rng(0).integers(2**16, size=len(things))
    return things


def _stop_lines(road_map: RoadMap) -> np.ndarray:
    source = road_map.stop_lines
    points = lane_points_at(road_map.lanes, source.lane, source.distance)
    lines = np.zeros(len(points), STOP_LINE)
    for name in ("x", "y", "z", "cos", "sin", "width"):
        lines[name] = points[name]
    lines["signal"], lines["kind"] = source.signal, road_map.signals.kind[source.signal]
    return lines


def _middle_of_lines(poses: np.ndarray, signal: np.ndarray, stop_lines: np.ndarray) -> np.ndarray:
    """(2, n): how far forward and left of each pose the stop lines of its signal are on average, else 0."""
    governs = signal[:, None] == stop_lines["signal"]
    return (np.array(seen_from(poses[:, None], stop_lines)) * governs).sum(axis=2) / np.maximum(
        governs.sum(axis=1), 1
    )


def _signals(road_map: RoadMap, poles: np.ndarray, stop_lines: np.ndarray) -> list[np.ndarray]:
    """Poles, each with its sign or head. Across a junction, the head hangs over the road from an arm."""
    signal = poles["signal"]
    kind = road_map.signals.kind[signal]
    speed = np.abs(road_map.signals.speed[signal, None] * 3.6 - np.array(SPEEDS_KMH)).argmin(axis=1)
    signs = np.select(
        [kind == SignalKind.STOP, kind == SignalKind.YIELD], [Shape.STOP, Shape.YIELD], Shape.SPEED + speed
    )
    is_light = kind == SignalKind.LIGHT
    heads = _things(poles, np.where(is_light, Shape.LIGHT, signs), rise=POST_HEAD_M)
    heads["signal"] = np.where(is_light, signal, -1)

    forward, left = _middle_of_lines(poles, signal, stop_lines)
    is_mast = is_light & (forward < -ACROSS_FROM_M)
    masts, span = poles[is_mast], np.clip(left[is_mast], -LONGEST_ARM_M, LONGEST_ARM_M)
    arm_z = MAST_HEAD_M + HEAD_HEIGHT_M / 2
    arms = _things(masts, Shape.ARM, (np.abs(span) + POLE_M, POLE_M, POLE_M), arm_z)
    arms["x"], arms["y"] = offset_xy(masts, 0, span / 2).T
    arms["cos"], arms["sin"] = -masts["sin"], masts["cos"]
    hanging = _things(masts, Shape.LIGHT, rise=MAST_HEAD_M)
    hanging["x"], hanging["y"] = offset_xy(masts, 0, span).T
    hanging["signal"] = masts["signal"]
    posts = _things(poles, Shape.POLE, (POLE_M, POLE_M, np.where(is_mast, arm_z + POLE_M, POST_HEAD_M)))
    return [posts, heads[~is_mast], arms, hanging]


def _painted_stops(road_map: RoadMap, stop_lines: np.ndarray) -> np.ndarray:
    signals = road_map.signals
    painted = signals.painted & (signals.kind == SignalKind.STOP)
    heading = signals.heading[painted]
    poses = np.zeros(len(heading), THING)
    poses["x"], poses["y"], poses["z"] = signals.position[painted].T
    poses["cos"], poses["sin"] = np.cos(heading), np.sin(heading)
    # Maps put the word on its stop line. It is legible only short of it.
    forward, left = seen_from(poses[:, None], stop_lines)
    overlap = (2.0 - forward) * ((np.abs(forward) < 2.0) & (np.abs(left) < 2.0))
    poses["x"], poses["y"] = offset_xy(poses, -overlap.max(axis=1, initial=0), 0).T
    return _things(poses, Shape.PAINTED_STOP, (2.6, 2.6, 1), 1.5 * PAINT_LIFT_M)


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


@helper
def grade_under(atlas: Atlas, map_index: int, body: Record) -> Real:
    """The ground's rise per metre along a body's heading, fitted to the lanes around it."""
    if not (atlas.land[map_index].hilly and is_placed(body)):
        return f32(0)
    base, grid, reach = atlas.bounds[map_index], atlas.point_grid[map_index], GRADE_REACH_M
    starts, rise, run = atlas.point_starts[base.point_starts :], f32(0), f32(1)
    first_row, end_row = rows_near(grid, body.y, reach)
    for row in range(first_row, end_row):
        first, end = items_near(grid, starts, row, body.x, reach)
        for index in range(base.points + first, base.points + end):
            point = atlas.points[index]
            dx, dy = point.x - body.x, point.y - body.y
            closeness = reach * reach - dx * dx - dy * dy
            if closeness > 0 and abs(point.z - body.z) < 2:
                alignment = point.cos * body.cos + point.sin * body.sin
                rise += closeness * closeness * alignment * point.grade
                run += closeness * closeness * (alignment * alignment * f32(0.99) + f32(0.01))
    return rise / run
