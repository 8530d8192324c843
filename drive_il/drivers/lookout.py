"""Giving way to those who keep no rules, judged only by where they are and how they move.

Rule drivers and pedestrians announce themselves through the lane index. The `unruly`, who are the last
agents of a world, do not, so each is expected to go straight on at its speed.
"""

import math

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record
from drive_il.drivers.car import Obstacle, more_pressing
from drive_il.drivers.mind import path_at
from drive_il.scene.scene import AgentKind
from drive_il.world.boxes import STOREY_M, to_local
from drive_il.world.roads import FAR, Roads

SIGHT_M = 80.0
GIVING_WAY_S = 7.0  # how far ahead a driver thinks who turns or merges
ALARM_S = 2.5  # and any other: until then, someone who comes from the side may yet stop
SAFE_GAP_S = 1.2
MARGIN_M = 0.3
WAITING_GAP_M = 4.0
FIRM_BRAKING = 5.0  # m/s²
EXPECTED_ACCELERATION = 1.8


@helper
def look_out(
    roads: Roads, bodies: Array, unruly: int, agent: int, mind: Record, free_speed: float
) -> Obstacle:
    """The most pressing place at which one of them will be in the way."""
    body, obstacle = bodies[agent], (FAR, 0.0)
    for index in range(len(bodies) - unruly, len(bodies)):
        other = bodies[index]
        near = math.hypot(other.x - body.x, other.y - body.y) < SIGHT_M
        if other.kind != 0 and other.speed > 0.2 and near and not _is_hidden(bodies, unruly, body, other):
            obstacle = more_pressing(body, mind, obstacle, _conflict(roads, body, mind, other, free_speed))
    return obstacle


@helper
def _is_hidden(bodies: Array, unruly: int, body: Record, other: Record) -> bool:
    """Whether it is a pedestrian behind something taller."""
    if other.kind != AgentKind.PEDESTRIAN:
        return False
    for index in range(len(bodies) - unruly, len(bodies)):
        screen = bodies[index]
        if screen.kind != 0 and screen.height > other.height:
            x, y = to_local(body.x - screen.x, body.y - screen.y, screen.cos, screen.sin)
            dx, dy = to_local(other.x - body.x, other.y - body.y, screen.cos, screen.sin)
            first_x, last_x = _shares_within(x, dx, 0.5 * screen.length)
            first_y, last_y = _shares_within(y, dy, 0.5 * screen.width)
            if max(first_x, first_y, 0.0) < min(last_x, last_y, 1.0):
                return True
    return False


@helper
def _shares_within(start: float, change: float, half: float) -> tuple[float, float]:
    one, other = (-half - start) / change, (half - start) / change
    return min(one, other), max(one, other)


@helper
def _conflict(roads: Roads, body: Record, mind: Record, other: Record, free_speed: float) -> Obstacle:
    first, last, arrives = _shared_stretch(roads, body, mind, other)
    if first <= 0 or first == FAR:
        return FAR, 0.0  # a car that is in its way already does best to get out of it
    point = roads.points[path_at(mind, roads, first)[0]]
    before = roads.points[path_at(mind, roads, first - 8)[0]]
    after = roads.points[path_at(mind, roads, first + 8)[0]]
    alike = point.cos * other.cos + point.sin * other.sin
    lane = roads.lanes[point.lane]
    at_junction = lane.gate < FAR or lane.in_junction != 0
    turning = at_junction and before.cos * after.cos + before.sin * after.sin < 0.9
    if arrives > (GIVING_WAY_S if turning or (at_junction and alike > 0.7) else ALARM_S):
        return FAR, 0.0
    if alike < -0.9 and not turning:
        return FAR, 0.0  # oncoming in a bend
    can_stop = body.speed * (0.2 + body.speed / (2 * FIRM_BRAKING)) < first
    if _seconds_to(last, body.speed, free_speed) + SAFE_GAP_S * can_stop < arrives:
        return FAR, 0.0
    room = first - other.speed * arrives
    if alike > 0.8 and room > 0:
        return room - WAITING_GAP_M, other.speed * alike  # it is drawing in ahead
    return first - WAITING_GAP_M, 0.0


@helper
def _shared_stretch(roads: Roads, body: Record, mind: Record, other: Record) -> tuple[float, float, float]:
    """Between which distances along its path the car is in the other's way, and when that one gets there."""
    first, last, arrives = FAR, 0.0, FAR
    ahead, reach = 0.0, min(25 + body.speed * (1 + body.speed / 6), SIGHT_M)
    while ahead < reach:
        number, x, y = path_at(mind, roads, ahead)
        point = roads.points[number]
        along, left = to_local(x - other.x, y - other.y, other.cos, other.sin)
        cos, sin = to_local(point.cos, point.sin, other.cos, other.sin)
        across = 0.5 * (other.width + body.length * abs(sin) + body.width * abs(cos)) + MARGIN_M
        lengthwise = 0.5 * (other.length + body.length * abs(cos) + body.width * abs(sin))
        if (
            abs(left) < across
            and along > -lengthwise
            and abs(point.z - other.z) < STOREY_M + 0.1 * abs(along)
        ):
            first, last = min(first, ahead), ahead
            arrives = min(arrives, max(along - lengthwise, 0.0) / other.speed)
        elif first < FAR:
            break
        ahead += 0.5
    return first, last, arrives


@helper
def _seconds_to(distance: float, speed: float, free_speed: float) -> float:
    speed = min(speed, free_speed)
    reached = min(math.sqrt(speed * speed + 2 * EXPECTED_ACCELERATION * distance), free_speed)
    gaining = (reached - speed) / EXPECTED_ACCELERATION
    return gaining + (distance - 0.5 * (speed + reached) * gaining) / max(reached, 0.1)
