"""What the expert adds to a background driver: a route to keep, care when astray, and labels."""

import math

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record, record
from drive_il.drivers.car import Obstacle, more_pressing
from drive_il.drivers.laws import idm, pursuit_distance
from drive_il.drivers.mind import is_astray, point_ahead
from drive_il.scene.scene import PATH_DISTANCES_M, Command
from drive_il.world.boxes import to_local, touches
from drive_il.world.dynamics import MAX_ACCELERATION, MAX_BRAKING, REAR_AXLE_M, curvature_through
from drive_il.world.network import EASING
from drive_il.world.roads import FAR, Roads
from drive_il.world.routes import CHANGE_M

HEADWAY_S = 1.1
STANDOFF_M = 3.0
COMMAND_LEAD_M = 20.0  # a junction's command is given this far before it
RECOVERY_SPEED = 3.5  # m/s, when it is off its lane or across it
GOING_ACCELERATION = 0.5  # m/s²: above this, the expert means to go faster
SPEED_GAIN, GAP_GAIN = 1.2, 0.4  # 1/s and 1/s²: how firmly a car makes for a logged speed and place
PATH_POINTS = len(PATH_DISTANCES_M)

# As in a Drive: see there.
LABEL = record(action=(np.float32, 2), path=(np.float32, (PATH_POINTS, 2)), pace=(np.float32, 3))


@inline
def advise(
    label: Record, roads: Roads, legs: Array, bodies: Array, agent: int, mind: Record, free_speed: float,
    obstacle: Obstacle,
) -> tuple[float, Obstacle]:  # fmt: skip
    """Refine a rule driver's free speed and obstacle for a seat, and write its path into the label."""
    body = bodies[agent]
    if is_astray(mind) or mind.detour != 0:
        obstacle = more_pressing(body, mind, obstacle, _first_in_the_way(bodies, agent, mind))
        if abs(mind.offset) > 2.8 + abs(mind.detour) or mind.alignment < 0.7:
            free_speed = min(free_speed, RECOVERY_SPEED)
    progress = route_progress(roads, legs, mind)
    for leg in range(mind.leg + 1, min(mind.leg + mind.known, len(legs))):
        if legs[leg].changes != 0:
            room = legs[leg].start - progress + legs[leg].length - CHANGE_M * abs(legs[leg].changes) - 9
            free_speed = min(free_speed, math.sqrt(2 * EASING * max(room, 5.0)))
    for index in range(PATH_POINTS):
        label.path[index, 0], label.path[index, 1] = point_ahead(mind, body, roads, PATH_DISTANCES_M[index])
    label.pace[0], label.pace[1], label.pace[2] = free_speed, obstacle[0], obstacle[1]
    return free_speed, obstacle


@helper
def _first_in_the_way(bodies: Array, agent: int, mind: Record) -> Obstacle:
    """Off its lane the index cannot tell what the car would hit, so sweep its box along the arc it steers."""
    body = bodies[agent]
    reach = 3 + body.speed * (0.4 + body.speed / 10)
    nearest, speed = FAR, 0.0
    for index in range(len(bodies)):
        other = bodies[index]
        ahead, left = to_local(other.x - body.x, other.y - body.y, body.cos, body.sin)
        near = 0.5 * (body.length + other.length) + 1 + reach
        if ahead <= 0 or ahead > near or abs(left) > near or other.kind == 0 or index == agent:
            continue
        x, y, heading, driven = 1.0 * body.x, 1.0 * body.y, 1.0 * body.heading, 0.0
        while driven < min(reach, nearest):
            # It straightens out once it has turned towards its lane.
            curvature = mind.curvature if driven < 0.6 * pursuit_distance(body.speed, mind.offset) else 0.0
            course = heading + curvature * (REAR_AXLE_M + 0.25)
            x, y = x + 0.5 * math.cos(course), y + 0.5 * math.sin(course)
            heading, driven = heading + 0.5 * curvature, driven + 0.5
            if touches(x, y, math.cos(heading), math.sin(heading), body, other):
                nearest, speed = driven, other.speed * max(other.cos * body.cos + other.sin * body.sin, 0.0)
    return nearest - 1.0, speed


@inline
def route_progress(roads: Roads, legs: Array, mind: Record) -> float:
    """Metres along the route; FAR once it is behind."""
    if mind.leg >= len(legs) or legs[mind.leg].lane < 0:
        return FAR
    leg = legs[mind.leg]
    return leg.start + mind.distance * leg.length / roads.lanes[mind.path[0]].length


@helper
def route_command(legs: Array, mind: Record, progress: float) -> int:
    """What a satnav would say: it depends on where the car is, and on nothing that the expert decides."""
    if mind.owed != 0:
        return Command.CHANGE_LEFT.value if mind.owed > 0 else Command.CHANGE_RIGHT.value
    for index in range(mind.leg, len(legs)):
        leg = legs[index]
        if leg.lane < 0 or leg.start > progress + COMMAND_LEAD_M:
            break
        if leg.command != Command.FOLLOW:
            return 1 * leg.command
    return Command.FOLLOW.value


@helper
def pursue_path(path: Array, speed: float) -> float:
    """The curvature that steers for a label's path."""
    return curvature_through(*point_along(path, pursuit_distance(speed, math.hypot(path[0, 0], path[0, 1]))))


@helper
def point_along(path: Array, reach: float) -> tuple[float, float]:
    """The point of a label's path at a distance along it."""
    index = 1
    while index < PATH_POINTS - 1 and PATH_DISTANCES_M[index] < reach:
        index += 1
    share = (PATH_DISTANCES_M[index] - reach) / (PATH_DISTANCES_M[index] - PATH_DISTANCES_M[index - 1])
    ahead = path[index, 0] + share * (path[index - 1, 0] - path[index, 0])
    return ahead, path[index, 1] + share * (path[index - 1, 1] - path[index, 1])


@helper
def shift_label(
    label: Record, left: float, turn: float, speed: float, faster: float = 0.0, ahead: float = 0.0
) -> None:
    """Make a label fit the same moment with the car moved `left`, turned by `turn`, and at another `speed`.

    With a pace, the rules give the new action. Without one, as in a log, the old action is corrected
    towards where and how fast the car really was: it is now `faster` than that, and `ahead` of it.
    """
    cos, sin = math.cos(turn), math.sin(turn)
    path = label.path
    unshifted = pursue_path(path, speed - faster)
    for index in range(PATH_POINTS):
        path[index, 0], path[index, 1] = to_local(path[index, 0], path[index, 1] - left, cos, sin)
    if label.pace[0] > 0:
        label.action[0] = idm(speed, label.pace[0], HEADWAY_S, label.pace[1], label.pace[2])
        label.action[1] = pursue_path(path, speed)
    else:
        acceleration = label.action[0] - SPEED_GAIN * faster - GAP_GAIN * ahead
        label.action[0] = min(max(acceleration, -MAX_BRAKING), MAX_ACCELERATION)
        label.action[1] += pursue_path(path, speed) - unshifted
