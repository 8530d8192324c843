"""A route as the planner reads it: a line with a point at every metre, and the gates along it."""

import numpy as np

from drive_il.compute.kernel import inline
from drive_il.compute.table import Array, record
from drive_il.scene.roadmap import RoadMap, SignalKind
from drive_il.world.boxes import to_local
from drive_il.world.network import EASING, network_of
from drive_il.world.roads import FAR, SHORTEST_REFUGE_M, positions
from drive_il.world.routes import CHANGE_M, Route

f32, i32 = np.float32, np.int32

WAYPOINT = record(x=f32, y=f32, z=f32, cos=f32, sin=f32, speed=f32)
# `at` and `clear` are distances along the line. Gates with no room to wait between them form a passage.
GATE = record(
    lane=i32,
    at=f32,
    clear=f32,
    passage=i32,  # how many gates the passage has, on its first; else 0
)

RUN_OUT_M = 50  # the line goes on past the goal, so that no plan ends there
CHANGE_SPEED = 11.0  # m/s: a route changes lanes within CHANGE_M


def waypoints_of(route: Route, road_map: RoadMap, top_speed: float) -> np.ndarray:
    """(metres,) WAYPOINT, from the route's start."""
    network = network_of(road_map)
    distance = np.arange(int(route.length) + RUN_OUT_M, dtype=float)
    legs = route.legs[np.searchsorted(route.legs["start"], distance, side="right") - 1]
    lanes = network["lanes"][legs["lane"]]
    on_lane = distance - legs["start"]
    segment = np.minimum(on_lane // lanes["spacing"], lanes["segments"] - 1).astype(int)
    points = network["points"][lanes["first_point"] + segment]

    given = np.linspace(0, route.length, len(route.line))
    line = np.stack([np.interp(distance, given, column) for column in route.line.T], axis=1)
    direction = np.stack([points["cos"], points["sin"], np.zeros(len(points))], axis=1)
    run_out = positions(points) + (on_lane - segment * lanes["spacing"])[:, None] * direction
    line = np.where((distance > route.length)[:, None], run_out, line)
    heading = np.arctan2(np.gradient(line[:, 1]), np.gradient(line[:, 0]))

    changing = np.minimum(on_lane, distance) < CHANGE_M * np.abs(legs["changes"])
    limit = np.minimum(points["speed"], np.where(changing, min(CHANGE_SPEED, top_speed), top_speed))
    credit = 2 * EASING * distance
    waypoints = np.zeros(len(distance), WAYPOINT)
    waypoints["x"], waypoints["y"], waypoints["z"] = line.T
    waypoints["cos"], waypoints["sin"] = np.cos(heading), np.sin(heading)
    waypoints["speed"] = np.sqrt(np.minimum.accumulate((limit**2 + credit)[::-1])[::-1] - credit)
    return waypoints


def gates_of(route: Route, road_map: RoadMap) -> np.ndarray:
    """(gates,) GATE, in the order in which they are met."""
    lanes = network_of(road_map)["lanes"][route.legs["lane"]]
    legs, lanes = route.legs[lanes["gate"] < FAR], lanes[lanes["gate"] < FAR]
    gates = np.zeros(len(legs), GATE)
    gates["lane"], gates["at"] = legs["lane"], legs["start"] + lanes["gate"]
    gates["clear"] = legs["start"] + lanes["clear"]
    refuge = gates["at"] - np.append(-FAR, gates["clear"])[:-1] > SHORTEST_REFUGE_M
    first = np.flatnonzero(refuge | np.isin(lanes["signal_kind"], (SignalKind.LIGHT, SignalKind.STOP)))
    gates["passage"][first] = np.diff(first, append=len(gates))
    return gates


@inline
def index_at(line: Array, distance: float) -> int:
    return min(max(int(distance + 0.5), 0), len(line) - 1)


@inline
def speed_at(line: Array, distance: float) -> float:
    index = min(max(int(distance), 0), len(line) - 2)
    share = min(max(distance - index, 0.0), 1.0)
    return line[index].speed + share * (line[index + 1].speed - line[index].speed)


@inline
def project(line: Array, guess: float, x: float, y: float) -> tuple[float, float]:
    """How far a place is along the line and to the left of it, given a close `guess` of the first."""
    index = index_at(line, guess)
    point = line[index]
    along, left = to_local(x - point.x, y - point.y, point.cos, point.sin)
    return index + 1.0 * along, 1.0 * left


@inline
def settle(line: Array, guess: float, x: float, y: float) -> tuple[float, float]:
    """As `project`, from a rough guess: it slides along the line while that brings it nearer."""
    index = index_at(line, guess)
    least = (line[index].x - x) ** 2 + (line[index].y - y) ** 2
    for way in (1, -1):
        while 0 <= index + way < len(line):
            squared = (line[index + way].x - x) ** 2 + (line[index + way].y - y) ** 2
            if squared >= least:
                break
            index, least = index + way, squared
    return project(line, index, x, y)


@inline
def place_on(line: Array, distance: float, left: float) -> tuple[float, float]:
    """The inverse of `project`. Beyond its ends the line is straight."""
    index = index_at(line, distance)
    point, along = line[index], distance - index
    return point.x + along * point.cos - left * point.sin, point.y + along * point.sin + left * point.cos
