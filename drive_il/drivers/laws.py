"""The control laws of rule drivers: the Intelligent Driver Model, and pursuit of a point on the lane.

Those that take a Value work on tensors too.
"""

import math

from drive_il.compute.elementwise import Value, greater, lesser, sqrt, where
from drive_il.compute.kernel import helper
from drive_il.world.dynamics import MAX_BRAKING

ACCELERATION = 2.5  # m/s²
COMFORTABLE_BRAKING = 2.5
JAM_GAP_M = 2.5
_CLOSING = 1 / (2 * math.sqrt(ACCELERATION * COMFORTABLE_BRAKING))
_STOPPING_ROOM_M, _AT_REST, _FIRM_STOP = 0.6, 0.3, -1.0


@helper
def _wanted_gap(speed: Value, headway: Value, leader_speed: Value) -> Value:
    return JAM_GAP_M + greater(speed * (headway + (speed - leader_speed) * _CLOSING), 0.0)


@helper
def crowding(speed: Value, headway: Value, room: Value, leader_speed: Value) -> Value:
    """IDM's braking term, in m/s². `room` is how far the car may go before it is at its standing gap."""
    return ACCELERATION * (_wanted_gap(speed, headway, leader_speed) / greater(room + JAM_GAP_M, 0.1)) ** 2


@helper
def on_a_free_road(speed: Value, free_speed: Value) -> Value:
    return greater(ACCELERATION * (1 - (speed / free_speed) ** 4), -1.5 * COMFORTABLE_BRAKING)


@helper
def idm(speed: Value, free_speed: Value, headway: Value, room: Value, leader_speed: Value) -> Value:
    """The Intelligent Driver Model's acceleration, with a firm stop in place of its endless creep.

    The lesser of its two terms counts, not their sum (IDM+), or queues would crawl through every bend.
    """
    held_up = ACCELERATION - crowding(speed, headway, room, leader_speed)
    acceleration = lesser(on_a_free_road(speed, free_speed), held_up)
    stopping = (room < _STOPPING_ROOM_M) & (leader_speed < _AT_REST)
    return greater(where(stopping, lesser(acceleration, _FIRM_STOP), acceleration), -MAX_BRAKING)


def room_for(acceleration: Value, speed: Value, headway: Value, leader_speed: Value) -> Value:
    """The inverse of `idm`: the least room in which it allows an acceleration, below ACCELERATION."""
    room = _wanted_gap(speed, headway, leader_speed) * sqrt(ACCELERATION / (ACCELERATION - acceleration))
    stopping = (acceleration > _FIRM_STOP) & (leader_speed < _AT_REST)
    return where(stopping, greater(room - JAM_GAP_M, _STOPPING_ROOM_M), room - JAM_GAP_M)


@helper
def pursuit_distance(speed: Value, offset: Value) -> Value:
    """How far along its lane a driver looks: further when it is fast, or has a lane's width to cross."""
    return greater(2.5 + 0.4 * speed, lesser(abs(offset), 3.5) * (1.5 + 0.3 * speed))
