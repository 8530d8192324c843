"""The rules of driving in a log, checked for one seat after each step. Nothing but time ends an episode."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record, record
from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import LaneKind, Light, MarkingKind, Polylines, RoadMap, SignalKind, once_per_map
from drive_il.scene.scene import STEP_S, AgentKind
from drive_il.world.boxes import STOREY_M, to_local, touches
from drive_il.world.grid import items_near, rows_near, sort_into_grid
from drive_il.world.pool import join_tables
from drive_il.world.referee import STANDING_SPEED, Infraction, note, tail_is_on
from drive_il.world.roads import STOP_LINE
from drive_il.world.scenery import lane_points_at

f32 = np.float32

LANE_MARGIN_M = 1.3  # as in towns
OFF_TRACK_M = 5.0  # progress counts within this distance of the human's track
LONGEST_PIECE_M = 2.0
MAX_CONTACTS = 16  # agents that a seat remembers having touched

# A piece of kerb, or of lane on a map whose kerbs do not bound the road.
PIECE = record(x=f32, y=f32, z=f32, cos=f32, sin=f32, length=f32, width=f32, height=f32)
LAND = record(kerbed=np.int8, widest=f32)


class Borders(NamedTuple):
    """The tables of all maps in a World, joined by `join_tables`."""

    bounds: Array
    land: Array
    pieces: Array
    grid: Array
    starts: Array
    stop_lines: Array  # of lights


def borders_of(road_maps: Sequence[RoadMap], device: torch.device) -> Borders:
    return Borders(**join_tables([_map_tables(road_map) for road_map in road_maps], device))


@once_per_map
def _map_tables(road_map: RoadMap) -> dict[str, np.ndarray]:
    lanes, markings, stops = road_map.lanes, road_map.markings, road_map.stop_lines
    if road_map.kerbs_bound_road:
        pieces = _cut(markings.lines, markings.kind == MarkingKind.KERB, np.zeros(len(markings.lines.points)))
    else:
        paved = np.isin(lanes.kind, (LaneKind.DRIVING, LaneKind.PARKING, LaneKind.SHOULDER))
        pieces = _cut(lanes.centres, paved, lanes.width + 2 * LANE_MARGIN_M)
    grid, order, starts = sort_into_grid(np.stack([pieces["x"], pieces["y"]], axis=1), 8.0)
    lit = road_map.signals.kind[stops.signal] == SignalKind.LIGHT
    points = lane_points_at(lanes, stops.lane[lit], stops.distance[lit])
    stop_lines = np.zeros(len(points), STOP_LINE)
    for name in ("x", "y", "z", "cos", "sin"):
        stop_lines[name] = points[name]
    stop_lines["half_width"], stop_lines["signal"] = points["width"] / 2, stops.signal[lit]
    land = np.array([(bool(road_map.kerbs_bound_road), pieces["width"].max(initial=0))], LAND)
    return {"land": land, "pieces": pieces[order], "grid": grid, "starts": starts, "stop_lines": stop_lines}


def _cut(lines: Polylines, wanted: np.ndarray, width: np.ndarray) -> np.ndarray:
    """PIECEs along the wanted lines, given their (points,) widths."""
    owners = lines.owners()
    first = np.flatnonzero(wanted[owners] & (np.diff(owners, append=-1) == 0))
    step = lines.points[first + 1] - lines.points[first]
    length = np.hypot(step[:, 0], step[:, 1])
    counts = np.ceil(length / LONGEST_PIECE_M).astype(int)
    segment, rank = count_off(counts)
    pieces = np.zeros(len(segment), PIECE)
    middles = lines.points[first[segment]] + ((rank + 0.5) / counts[segment])[:, None] * step[segment]
    pieces["x"], pieces["y"], pieces["z"] = middles.T
    pieces["cos"], pieces["sin"] = step[segment, :2].T / length[segment]
    pieces["length"], pieces["width"] = length[segment] / counts[segment], width[first[segment]]
    return pieces


@inline
def judge_motion(
    trip: Record, events: Array, body: Record, lights: Array, borders: Borders, map_index: int,
    progress: float, off_track: float,
) -> None:  # fmt: skip
    """Score a step of a car now `progress` metres along the human's track, and `off_track` from it."""
    trip.steps += 1
    trip.driven += body.speed * STEP_S
    trip.stood_steps += body.speed < STANDING_SPEED
    trip.to_goal = math.hypot(trip.goal[0] - body.x, trip.goal[1] - body.y)
    if abs(off_track) < OFF_TRACK_M:
        trip.progress = max(trip.progress, min(progress, trip.route_length))
    if trip.counts[Infraction.OFF_ROAD.value] == 0 and _is_off_road(body, borders, map_index):
        note(trip, events, body, Infraction.OFF_ROAD.value)
    first, end = borders.bounds[map_index], borders.bounds[map_index + 1]
    _check_lights(trip, events, body, borders.stop_lines[first.stop_lines : end.stop_lines], lights)


@helper
def _check_lights(trip: Record, events: Array, body: Record, lines: Array, lights: Array) -> None:
    """Lanes that fork share a stop line, with a light each. It is run only if all of those are red."""
    crossed = red = 0
    for index in range(len(lines)):
        line = lines[index]
        if abs(line.x - body.x) < 20 and tail_is_on(body, line):
            crossed, red = crossed + 1, red + (lights[line.signal] == Light.RED)
    if crossed:
        is_new = trip.last_light == 0 or trip.driven - trip.last_light > body.length
        trip.last_light = math.ceil(trip.driven) + 1  # here it is the metres driven by the last stop line
        if is_new and red == crossed:
            note(trip, events, body, Infraction.RED_LIGHT.value)


@inline
def _is_off_road(body: Record, borders: Borders, map_index: int) -> bool:
    """Its box is on a kerb; or, where kerbs do not bound the road, its middle is beyond every lane."""
    base, grid, land = borders.bounds[map_index], borders.grid[map_index], borders.land[map_index]
    reach = 0.5 * (body.length + body.width + LONGEST_PIECE_M + land.widest)
    for row in range(*rows_near(grid, body.y, reach)):
        for item in range(*items_near(grid, borders.starts[base.starts :], row, body.x, reach)):
            piece = borders.pieces[base.pieces + item]
            if land.kerbed:
                if touches(body.x, body.y, body.cos, body.sin, body, piece):
                    return True
            elif abs(piece.z - body.z) < STOREY_M:
                along, left = to_local(body.x - piece.x, body.y - piece.y, piece.cos, piece.sin)
                if math.hypot(max(abs(along) - 0.5 * piece.length, 0.0), left) < 0.5 * piece.width:
                    return False
    return not land.kerbed and borders.bounds[map_index + 1].pieces > base.pieces


@helper
def judge_contact(
    trip: Record, events: Array, contacts: Array, body: Record, agent: int, other: Record, appeared: bool
) -> None:
    """Each agent counts once, and the first touch decides the fault. `contacts` holds agents plus one."""
    if other.kind == 0 or abs(other.x - body.x) > body.length + other.length:
        return
    if not touches(body.x, body.y, body.cos, body.sin, body, other):
        return
    for index in range(MAX_CONTACTS):
        if contacts[index] == agent + 1:
            return
        if contacts[index] == 0:
            contacts[index] = agent + 1
            ahead, _ = to_local(other.x - body.x, other.y - body.y, body.cos, body.sin)
            closing = other.speed * (other.cos * body.cos + other.sin * body.sin) > body.speed
            if appeared or body.speed < STANDING_SPEED or (closing and ahead < -0.5 * body.length):
                note(trip, events, body, Infraction.COLLISIONS_NOT_AT_FAULT.value)
            elif other.kind == AgentKind.PEDESTRIAN:
                note(trip, events, body, Infraction.COLLISIONS_PEDESTRIAN.value)
            else:
                note(trip, events, body, Infraction.COLLISIONS_VEHICLE.value)
            return
