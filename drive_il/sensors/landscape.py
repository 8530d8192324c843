"""What the camera knows of the maps: ground, scenery and signals as THINGs, and the road's slope."""

from typing import Any, NamedTuple

import numpy as np

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record, record
from drive_il.scene.roadmap import RoadMap, SignalKind
from drive_il.sensors.atlas import Tables, atlas, gridded, is_placed, lane_point_tables, stop_line_table
from drive_il.sensors.faces import PATCH_M, THING, group_into_patches, join_faces
from drive_il.sensors.ground import ground_faces
from drive_il.sensors.paint import PAINT_LIFT_M
from drive_il.sensors.raster import Real
from drive_il.sensors.roadside import Roadside
from drive_il.sensors.shapes import HEAD_HEIGHT_M, Shape, build_shapes
from drive_il.sensors.stencils import SPEEDS_KMH
from drive_il.world.grid import items_near, rows_near
from drive_il.world.scenery import (
    ACROSS_FROM_M,
    POLE_M,
    PropKind,
    is_logged,
    offset_xy,
    place_props,
    seen_from,
    shape_terrain,
)

f32 = np.float32

POST_HEAD_M = 2.5  # up to the middle of a head or sign
MAST_HEAD_M = 5.2
LONGEST_ARM_M = 12.0
GRADE_REACH_M: Real = f32(6)

LAND = record(
    floor=f32,
    widest=f32,  # the largest radius of a thing
    hilly=np.int8,
    logged=np.int8,
    blank=np.int8,  # it has no lanes, so nothing is known of the ground
)


class Landscape(NamedTuple):
    """Each map's faces begin with those of the shapes."""

    bounds: Array
    land: Array
    faces: Array
    things: Array
    thing_grid: Array
    thing_starts: Array
    points: Array
    point_grid: Array
    point_starts: Array


def _tables(road_map: RoadMap) -> Tables:
    if is_logged(road_map):
        roadside = Roadside(road_map)
        ground, terrain, scenery = roadside.ground_faces(), roadside.terrain, roadside.scenery()
        poles, forward, left = roadside.signal_poles(LONGEST_ARM_M)
    else:
        ground, terrain, props = ground_faces(road_map), shape_terrain(road_map), place_props(road_map)
        is_pole = props["kind"] == PropKind.SIGNAL_POLE
        scenery, poles = props[~is_pole], props[is_pole]
        forward, left = _middle_of_lines(poles, poles["signal"], stop_line_table(road_map))
    shape_faces, (faces, patches) = build_shapes()[0], group_into_patches(ground)
    patches["first"] += len(shape_faces)
    parts = [patches, _scenery(scenery), *_signals(road_map, poles, forward, left), _painted_stops(road_map)]
    things, points = np.concatenate(parts, dtype=THING), lane_point_tables(road_map)
    hilly, blank = points["points"]["grade"].any(), not len(road_map.lanes)
    land = terrain.floor, things["radius"].max(initial=0), hilly, is_logged(road_map), blank
    return {
        "land": np.array([land], LAND),
        "faces": join_faces(shape_faces, faces),
        **gridded("thing", things, PATCH_M),
        **points,
    }


landscape_of = atlas(Landscape, _tables)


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


def _middle_of_lines(poses: np.ndarray, signal: np.ndarray, stop_lines: np.ndarray) -> np.ndarray:
    """(2, n): how far forward and left of each pose the stop lines of its signal are on average, else 0."""
    governs = signal[:, None] == stop_lines["signal"]
    return (np.array(seen_from(poses[:, None], stop_lines)) * governs).sum(axis=2) / np.maximum(
        governs.sum(axis=1), 1
    )


def _signals(road_map: RoadMap, poles: np.ndarray, forward: np.ndarray, left: np.ndarray) -> list[np.ndarray]:
    """Poles, each with its sign or head. Across a junction, the head hangs over the road from an arm.

    `forward` and `left` lead from each pole to its stop lines. A pole of no height leaves its head on a wire.
    """
    signal = poles["signal"]
    kind = road_map.signals.kind[signal]
    speed = np.abs(road_map.signals.speed[signal, None] * 3.6 - np.array(SPEEDS_KMH)).argmin(axis=1)
    signs = np.select(
        [kind == SignalKind.STOP, kind == SignalKind.YIELD], [Shape.STOP, Shape.YIELD], Shape.SPEED + speed
    )
    is_light = kind == SignalKind.LIGHT
    heads = _things(poles, np.where(is_light, Shape.LIGHT, signs), rise=POST_HEAD_M)
    heads["signal"] = np.where(is_light, signal, -1)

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
    return [posts[poles["height"] > 0], heads[~is_mast], arms, hanging]


def _painted_stops(road_map: RoadMap) -> np.ndarray:
    signals = road_map.signals
    painted = signals.painted & (signals.kind == SignalKind.STOP)
    heading = signals.heading[painted]
    poses = np.zeros(len(heading), THING)
    poses["x"], poses["y"], poses["z"] = signals.position[painted].T
    poses["cos"], poses["sin"] = np.cos(heading), np.sin(heading)
    # Maps put the word on its stop line. It is legible only short of it.
    forward, left = seen_from(poses[:, None], stop_line_table(road_map))
    overlap = (2.0 - forward) * ((np.abs(forward) < 2.0) & (np.abs(left) < 2.0))
    poses["x"], poses["y"] = offset_xy(poses, -overlap.max(axis=1, initial=0), 0).T
    return _things(poses, Shape.PAINTED_STOP, (2.6, 2.6, 1), 1.5 * PAINT_LIFT_M)


@helper
def grade_under(maps: Landscape, map_index: int, body: Record) -> Real:
    """The ground's rise per metre along a body's heading, fitted to the lanes around it."""
    if not (maps.land[map_index].hilly and is_placed(body)):
        return f32(0)
    base, grid, reach = maps.bounds[map_index], maps.point_grid[map_index], GRADE_REACH_M
    starts, rise, run = maps.point_starts[base.point_starts :], f32(0), f32(1)
    first_row, end_row = rows_near(grid, body.y, reach)
    for row in range(first_row, end_row):
        first, end = items_near(grid, starts, row, body.x, reach)
        for index in range(base.points + first, base.points + end):
            point = maps.points[index]
            dx, dy = point.x - body.x, point.y - body.y
            closeness = reach * reach - dx * dx - dy * dy
            if closeness > 0 and abs(point.z - body.z) < 2:
                alignment = point.cos * body.cos + point.sin * body.sin
                rise += closeness * closeness * alignment * point.grade
                run += closeness * closeness * (alignment * alignment * f32(0.99) + f32(0.01))
    return rise / run
