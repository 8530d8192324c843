"""Drivers in a log: the expert, who keeps to a human's track, and traffic that brakes for what is in its way.

`rows` is the ROWs of one span, and `near` the one that a car is at or has last passed.
"""

import math

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record
from drive_il.drivers.expert import GAP_GAIN, PATH_POINTS, SPEED_GAIN, pursue_path
from drive_il.drivers.laws import idm
from drive_il.scene.scene import PATH_DISTANCES_M
from drive_il.world.boxes import STOREY_M, to_local
from drive_il.world.dynamics import MAX_ACCELERATION, MAX_BRAKING
from drive_il.world.roads import FAR

REACTING_HEADWAY_S = 0.5  # short, so that one who follows as closely as the log does is left alone
REACTING_STANDOFF_M = 0.5


@helper
def locate(rows: Array, near: int, x: float, y: float) -> tuple[int, float, float]:
    """A car's new `near`, its distance along the track, and how far it is to the left of it."""
    while True:
        row = rows[near]
        along, left = to_local(x - row.x, y - row.y, math.cos(row.heading), math.sin(row.heading))
        if near + 1 == len(rows) or not along >= rows[near + 1].distance - row.distance:
            return near, row.distance + along, left
        near += 1


@helper
def pose_at(rows: Array, near: int, distance: float) -> tuple[int, float, float, float]:
    """The `near`, x, y and heading at a distance along the track, which goes straight on beyond its ends."""
    while near + 1 < len(rows) and rows[near + 1].distance <= distance:
        near += 1
    row, after = rows[near], rows[min(near + 1, len(rows) - 1)]
    beyond, length = distance - row.distance, after.distance - row.distance
    if beyond < 0 or length == 0:
        x, y = row.x + beyond * math.cos(row.heading), row.y + beyond * math.sin(row.heading)
        return near, x, y, 1.0 * row.heading
    share, turn = beyond / length, math.sin(after.heading - row.heading)
    return (
        near,
        row.x + share * (after.x - row.x),
        row.y + share * (after.y - row.y),
        row.heading + share * turn,
    )


@helper
def trace_path(
    path: Array, rows: Array, near: int, distance: float, x: float, y: float, heading: float
) -> None:
    """Write the track from `distance` on into a label's path, as seen from a pose."""
    cos, sin = math.cos(heading), math.sin(heading)
    for index in range(PATH_POINTS):
        near, path_x, path_y, _ = pose_at(rows, near, distance + PATH_DISTANCES_M[index])
        path[index, 0], path[index, 1] = to_local(path_x - x, path_y - y, cos, sin)


@helper
def logged_curvature(path: Array, row: Record) -> float:
    """The human's own. A car that hardly moves shows nothing of its steering, but its path ahead does."""
    share = 1 / (1 + (row.speed / 2) ** 4)
    return row.action[1] + share * (pursue_path(path, row.speed) - row.action[1])


@helper
def follow_human(label: Record, rows: Array, near: int, now: int, distance: float, body: Record) -> None:
    """Label a car that is `distance` along the track, while the human is at the row `now`."""
    human = rows[now]
    trace_path(label.path, rows, near, distance, body.x, body.y, body.heading)
    behind = min(max(human.distance - distance, -8.0), 8.0)
    acceleration = human.action[0] + SPEED_GAIN * (human.speed - body.speed) + GAP_GAIN * behind
    label.action[0] = min(max(acceleration, -MAX_BRAKING), MAX_ACCELERATION)
    label.action[1] = pursue_path(label.path, body.speed)


@helper
def room_before(rows: Array, near: int, distance: float, body: Record, other: Record) -> float:
    """How far a car can go along its track before it is at its standing gap from `other`, else FAR."""
    reach = 6 + body.speed * (1 + body.speed / 5)
    apart = math.hypot(other.x - body.x, other.y - body.y)
    ahead, _ = to_local(other.x - body.x, other.y - body.y, body.cos, body.sin)
    if (
        ahead <= 0
        or apart > reach + 0.5 * (body.length + other.length)
        or abs(other.z - body.z) > 2 * STOREY_M
    ):
        return FAR
    near, x, y, heading = pose_at(rows, near, distance + apart)
    cos, sin = math.cos(heading), math.sin(heading)
    along, left = to_local(other.x - x, other.y - y, cos, sin)
    turn_cos, turn_sin = to_local(other.cos, other.sin, cos, sin)
    half_width = 0.5 * (other.length * abs(turn_sin) + other.width * abs(turn_cos))
    if abs(left) > 0.5 * body.width + half_width + 0.1 or abs(other.z - rows[near].z) > STOREY_M:
        return FAR
    half_length = 0.5 * (other.length * abs(turn_cos) + other.width * abs(turn_sin))
    return apart + along - half_length - 0.5 * body.length - REACTING_STANDOFF_M


@helper
def reacting_acceleration(body: Record, human_speed: float, room: float, leader_speed: float) -> float:
    """It may go a little faster than the human did here, to catch up with its log."""
    return idm(body.speed, 1.1 * human_speed + 1.5, REACTING_HEADWAY_S, room, leader_speed)
