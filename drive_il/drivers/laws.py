"""The control laws of rule drivers: the Intelligent Driver Model, and pursuit of a point on the lane."""

import math

from drive_il.compute.kernel import helper
from drive_il.world.dynamics import MAX_BRAKING

ACCELERATION = 2.5  # m/s²
COMFORTABLE_BRAKING = 2.5
JAM_GAP_M = 2.5
_CLOSING = 1 / (2 * math.sqrt(ACCELERATION * COMFORTABLE_BRAKING))


@helper
def crowding(speed: float, headway: float, room: float, leader_speed: float) -> float:
    """IDM's braking term, in m/s². `room` is how far the car may go before it is at its standing gap."""
    wanted = JAM_GAP_M + max(speed * (headway + (speed - leader_speed) * _CLOSING), 0.0)
    return ACCELERATION * (wanted / max(room + JAM_GAP_M, 0.1)) ** 2


@helper
def idm(speed: float, free_speed: float, headway: float, room: float, leader_speed: float) -> float:
    """The Intelligent Driver Model's acceleration, with a firm stop in place of its endless creep.

    The lesser of its two terms counts, not their sum (IDM+), or queues would crawl through every bend.
    """
    free = max(ACCELERATION * (1 - (speed / free_speed) ** 4), -1.5 * COMFORTABLE_BRAKING)
    acceleration = min(free, ACCELERATION - crowding(speed, headway, room, leader_speed))
    if room < 0.6 and leader_speed < 0.3:
        acceleration = min(acceleration, -1.0)
    return max(acceleration, -MAX_BRAKING)


@helper
def pursuit_distance(speed: float, offset: float) -> float:
    """How far along its lane a driver looks: further when it is fast, or has a lane's width to cross."""
    return max(2.5 + 0.4 * speed, min(abs(offset), 3.5) * (1.5 + 0.3 * speed))
