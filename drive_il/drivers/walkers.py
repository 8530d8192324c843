"""Add a crossing pedestrian to a stored moment, and tell its label of them."""

import math

from drive_il.compute.kernel import helper
from drive_il.compute.table import Record
from drive_il.drivers.expert import HEADWAY_S, STANDOFF_M, point_along
from drive_il.drivers.laws import crowding
from drive_il.scene.scene import AgentKind
from drive_il.world.dynamics import place

WALKING_SPEED = 1.35
SWEPT_M = 0.5  # along the lane, each way from where they cross


@helper
def add_walker(
    body: Record, label: Record, car: Record, speed: float, along: float, left: float, look: int
) -> None:
    """Put them in `body`, `along` the label's path and `left` of it, walking towards it.

    They become the label's obstacle if they press harder on a car at `speed` than the one that it has.
    """
    x, y = point_along(label.path, along)
    next_x, next_y = point_along(label.path, along + 1)
    course = math.atan2(next_y - y, next_x - x)
    x, y = x - left * math.sin(course), y + left * math.cos(course)
    heading = car.heading + course - math.copysign(math.pi / 2, left)
    place(body, car.x + x * car.cos - y * car.sin, car.y + x * car.sin + y * car.cos, car.z, heading)
    body.kind, body.look, body.speed, body.braking = AgentKind.PEDESTRIAN.value, look, WALKING_SPEED, 0
    body.length, body.width, body.height = 0.4, 0.55, 1.55 + 0.35 * (look % 64) / 64
    room = along - 0.5 * car.length - SWEPT_M - STANDOFF_M
    if crowding(speed, HEADWAY_S, room, 0.0) > crowding(speed, HEADWAY_S, label.pace[1], label.pace[2]):
        label.pace[1], label.pace[2] = room, 0.0
