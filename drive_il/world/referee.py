"""The rules of the CARLA Leaderboards, checked for one seat after each step."""

import math
from enum import IntEnum

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record, record
from drive_il.scene.roadmap import Light, SignalKind
from drive_il.scene.scene import STEP_S, AgentKind
from drive_il.world.boxes import STOREY_M, to_local, touches
from drive_il.world.grid import items_near, rows_near
from drive_il.world.roads import FAR, MapPool, lane_points_of, roads_of

f32, i32, i8 = np.float32, np.int32, np.int8


class Infraction(IntEnum):
    COLLISIONS_PEDESTRIAN = 0
    COLLISIONS_VEHICLE = 1
    COLLISIONS_LAYOUT = 2
    RED_LIGHT = 3
    STOP_INFRACTION = 4
    OUTSIDE_ROUTE_LANES = 5  # noted once, where it first happens; the penalty goes by distance
    ROUTE_DEV = 6
    VEHICLE_BLOCKED = 7
    ROUTE_TIMEOUT = 8
    COLLISIONS_NOT_AT_FAULT = 9  # this and the next are called only in logs
    OFF_ROAD = 10


class Ending(IntEnum):
    DRIVING = 0
    ARRIVED = 1  # within 2 m of the goal
    PASSED = 2  # drew level with the goal, further from it than that
    DEVIATED = 3
    BLOCKED = 4
    TIMED_OUT = 5
    CUT_SHORT = 6  # by the episode's own limit of steps
    LOG_ENDED = 7


DEADLINES = 33  # evenly spaced along the route
PACE_PARTS = 4  # of the route, on each of which speed is compared with the traffic's

TRIP = record(
    route_length=f32,
    goal=(f32, 2),
    step_limit=i32,
    # From here to `compares_speed`, the benchmark's Limits.
    deadlines=(f32, DEADLINES),
    lasts=i32,
    blocked_steps=i32,
    lane_margin=f32,
    stop_zone=f32,
    hit_radius=f32,
    excuses_standing=i8,
    compares_speed=i8,
    ending=i8,
    pinned=i8,  # it is up against something solid
    steps=i32,
    progress=f32,  # the furthest that it has come along the route
    to_goal=f32,
    driven=f32,
    outside=f32,  # progress made outside the lanes
    far_off=f32,  # progress made 15 m or more from the route
    standing_steps=i32,  # on end
    stood_steps=i32,  # in all
    counts=(i32, len(Infraction)),
    events=i32,
    hit=i32,  # the last agent collided with, plus one
    hit_step=i32,
    hit_spot=(f32, 2),
    hit_spot_holds=i8,
    last_light=i32,  # plus one
    stop_sign=i32,  # being approached, plus one
    stopped=i8,
    own_speeds=(f32, PACE_PARTS),  # summed over the steps with traffic near
    traffic_speeds=(f32, PACE_PARTS),
)
EVENT = record(kind=i32, step=i32, x=f32, y=f32)
MAX_EVENTS = 64  # more are counted, but not placed

STANDING_SPEED = 0.1
TRAFFIC_REACH_M = 100.0  # the Leaderboard 2.x has traffic only around the car
GOAL_RADIUS_M = 2.0
_PROP_REACH_M = 22.0  # half the diagonals of the largest prop and of a car


def paces_of(trip: np.void) -> list[float]:
    """The car's mean speed as a share of the traffic's, on each part of the route that it has finished."""
    share = trip["progress"] / trip["route_length"]
    parts = PACE_PARTS if share > 0.95 else int(share * PACE_PARTS)
    speeds = zip(trip["own_speeds"][:parts].tolist(), trip["traffic_speeds"][:parts].tolist(), strict=True)
    return [round(own / traffic, 4) for own, traffic in speeds if traffic > 0]


@inline
def judge(
    trip: Record, events: Array, agent: int, bodies: Array, lights: Array, pool: MapPool, setting: Record,
    progress: float, off_route: float,
) -> None:  # fmt: skip
    """Score a step of `bodies[agent]`, now `progress` metres along its route and `off_route` from it."""
    body = bodies[agent]
    trip.steps += 1
    trip.driven += body.speed * STEP_S
    standing = body.speed < STANDING_SPEED
    trip.standing_steps = trip.standing_steps + 1 if standing else 0
    trip.stood_steps += standing
    gained = max(min(progress, trip.route_length) - trip.progress, 0.0)
    trip.progress += gained
    if off_route >= 15:
        trip.far_off += gained
    if gained > 0 and _outside_lanes(body, pool, setting.map, trip.lane_margin):
        if trip.outside == 0:
            note(trip, events, body, Infraction.OUTSIDE_ROUTE_LANES.value)
        trip.outside += gained
    _check_collisions(trip, events, agent, bodies[: setting.agents], pool, setting.map)
    if trip.compares_speed:
        _compare_speed(trip, agent, bodies[: setting.agents])
    lines = pool.stop_lines[pool.bounds[setting.map].stop_lines : pool.bounds[setting.map + 1].stop_lines]
    _check_signals(trip, events, body, lines, lights)
    _check_ending(trip, events, body, progress, off_route)


@helper
def note(trip: Record, events: Array, body: Record, kind: int) -> None:
    trip.counts[kind] += 1
    if trip.events < MAX_EVENTS:
        event = events[trip.events]
        event.kind, event.step, event.x, event.y = kind, trip.steps, body.x, body.y
        trip.events += 1


@helper
def _check_ending(trip: Record, events: Array, body: Record, progress: float, off_route: float) -> None:
    trip.to_goal = math.hypot(trip.goal[0] - body.x, trip.goal[1] - body.y)
    if (trip.to_goal < GOAL_RADIUS_M and progress > trip.route_length - 10) or trip.steps == trip.lasts:
        trip.ending = Ending.ARRIVED
    elif off_route >= 30 or trip.far_off > 0.3 * trip.route_length:
        trip.ending = Ending.DEVIATED
        note(trip, events, body, Infraction.ROUTE_DEV.value)
    elif progress >= trip.route_length:
        trip.ending = Ending.PASSED
    elif trip.standing_steps > trip.blocked_steps:
        trip.ending = Ending.BLOCKED
        note(trip, events, body, Infraction.VEHICLE_BLOCKED.value)
    elif trip.steps * STEP_S > _deadline(trip):
        trip.ending = Ending.TIMED_OUT
        note(trip, events, body, Infraction.ROUTE_TIMEOUT.value)
    elif trip.steps >= trip.step_limit:
        trip.ending = Ending.CUT_SHORT


@helper
def _deadline(trip: Record) -> float:
    place = (DEADLINES - 1) * trip.progress / trip.route_length
    index = min(max(int(place), 0), DEADLINES - 2)
    return trip.deadlines[index] + (place - index) * (trip.deadlines[index + 1] - trip.deadlines[index])


@helper
def _compare_speed(trip: Record, agent: int, bodies: Array) -> None:
    body, total, count = bodies[agent], 0.0, 0
    for index in range(len(bodies)):
        other = bodies[index]
        is_vehicle = other.kind != 0 and other.kind != AgentKind.PEDESTRIAN and index != agent
        if is_vehicle and math.hypot(other.x - body.x, other.y - body.y) < TRAFFIC_REACH_M:
            total, count = total + other.speed, count + 1
    if count > 0:
        part = min(max(int(PACE_PARTS * trip.progress / trip.route_length), 0), PACE_PARTS - 1)
        trip.own_speeds[part] += body.speed
        trip.traffic_speeds[part] += total / count


@inline
def _outside_lanes(body: Record, pool: MapPool, map_index: int, margin: float) -> bool:
    """Over `margin` beyond the nearest lane's edge, or against its traffic outside a junction."""
    roads, near = roads_of(pool, map_index), lane_points_of(pool, map_index)
    least, outside = FAR, True
    for row in range(*rows_near(near.grid[0], body.y, 5.0)):
        for item in range(*items_near(near.grid[0], near.starts, row, body.x, 5.0)):
            point = roads.points[near.order[item]]
            along, left = to_local(body.x - point.x, body.y - point.y, point.cos, point.sin)
            squared = max(abs(along) - 0.5, 0.0) ** 2 + left * left
            if squared < least and abs(point.z - body.z) < STOREY_M:
                least = squared
                oncoming = point.cos * body.cos + point.sin * body.sin < -0.5
                outside = squared > (point.half_width + margin) ** 2 or (
                    oncoming and roads.lanes[point.lane].in_junction == 0
                )
    return outside


@inline
def _check_collisions(
    trip: Record, events: Array, agent: int, bodies: Array, pool: MapPool, map_index: int
) -> None:
    body = bodies[agent]
    trip.pinned = 0
    if math.hypot(body.x - trip.hit_spot[0], body.y - trip.hit_spot[1]) > 5:
        trip.hit_spot_holds = 0
    for index in range(len(bodies)):
        other = bodies[index]
        if abs(other.x - body.x) > body.length + other.length or index == agent or other.kind == 0:
            continue
        if touches(body.x, body.y, body.cos, body.sin, body, other):
            if other.kind == AgentKind.PEDESTRIAN:
                collide(trip, events, body, index + 1, Infraction.COLLISIONS_PEDESTRIAN.value)
            else:
                kind = Infraction.COLLISIONS_LAYOUT if other.look < 0 else Infraction.COLLISIONS_VEHICLE
                collide(trip, events, body, index + 1, kind.value)
                trip.pinned |= _is_ahead(body, other)
    first, grid = pool.bounds[map_index], pool.prop_grid[map_index]
    for row in range(*rows_near(grid, body.y, _PROP_REACH_M)):
        for item in range(
            *items_near(grid, pool.prop_starts[first.prop_starts :], row, body.x, _PROP_REACH_M)
        ):
            prop = pool.props[first.props + pool.prop_order[first.prop_order + item]]
            if touches(body.x, body.y, body.cos, body.sin, body, prop):
                collide(trip, events, body, 0, Infraction.COLLISIONS_LAYOUT.value)
                trip.pinned = 1


@helper
def _is_ahead(body: Record, other: Record) -> bool:
    return to_local(other.x - body.x, other.y - body.y, body.cos, body.sin)[0] > 0


@helper
def collide(trip: Record, events: Array, body: Record, actor: int, kind: int) -> None:
    """The same actor counts once in 5 s, and nothing counts near the last collision."""
    same_actor = actor > 0 and actor == trip.hit and (trip.steps - trip.hit_step) * STEP_S < 5
    same_spot = (
        trip.hit_spot_holds != 0
        and math.hypot(body.x - trip.hit_spot[0], body.y - trip.hit_spot[1]) <= trip.hit_radius
    )
    excused = trip.excuses_standing != 0 and body.speed < STANDING_SPEED
    if not (same_actor or same_spot or excused):
        trip.hit, trip.hit_step, trip.hit_spot_holds = actor, trip.steps, 1
        trip.hit_spot[0], trip.hit_spot[1] = body.x, body.y
        note(trip, events, body, kind)


@helper
def _check_signals(trip: Record, events: Array, body: Record, lines: Array, lights: Array) -> None:
    for index in range(len(lines)):
        line = lines[index]
        along, left = to_local(body.x - line.x, body.y - line.y, line.cos, line.sin)
        if abs(along) > 20 or abs(left) > 10 or abs(body.z - line.z) > STOREY_M:
            continue
        if body.cos * line.cos + body.sin * line.sin <= 0:
            continue
        if line.signal_kind == SignalKind.STOP:
            _check_stop_sign(trip, events, body, line, along, left)
        elif (
            lights[line.signal] == Light.RED and trip.last_light != line.signal + 1 and tail_is_on(body, line)
        ):
            trip.last_light = line.signal + 1
            note(trip, events, body, Infraction.RED_LIGHT.value)


@helper
def tail_is_on(body: Record, line: Record) -> bool:
    """The tail runs from 0.8 half-lengths behind the middle to 1 m behind the bumper."""
    along, left = to_local(body.x - line.x, body.y - line.y, line.cos, line.sin)
    cos, sin = to_local(body.cos, body.sin, line.cos, line.sin)
    if cos <= 0 or abs(body.z - line.z) > STOREY_M:
        return False
    back, furthest = along / cos, max(0.5 * body.length + 1, 0.4 * body.length + body.speed * STEP_S)
    return 0.4 * body.length <= back <= furthest and abs(left - back * sin) <= 0.8 * line.half_width


@helper
def _check_stop_sign(
    trip: Record, events: Array, body: Record, line: Record, along: float, left: float
) -> None:
    """A car must come to rest within the zone before the line."""
    if along < 0 and abs(left) < line.half_width + 0.5:
        if trip.stop_sign != line.signal + 1:
            trip.stop_sign, trip.stopped = line.signal + 1, 0
        if body.speed < STANDING_SPEED and along >= -trip.stop_zone:
            trip.stopped = 1
    elif along > 1 and trip.stop_sign == line.signal + 1:
        trip.stop_sign = 0
        if trip.stopped == 0:
            note(trip, events, body, Infraction.STOP_INFRACTION.value)
