"""The nearest road user in each upright strip of a camera's picture: what perception should find."""

import math

import torch

from drive_il.compute.kernel import inline, kernel
from drive_il.compute.table import Array, Record
from drive_il.registry import register
from drive_il.scene.scene import AgentKind
from drive_il.sensors.atlas import Stage, is_sensed, on_level, stage_of
from drive_il.sensors.sensor import number, whole_number
from drive_il.world.boxes import to_local
from drive_il.world.state import SENSOR_RANGE_M, World

COLUMNS = ("range", "vx", "vy", "is_pedestrian")
NEAREST_M = 0.3  # ahead of the eye; a box is cut off there


@register("sensor", "scan")
class Scan:
    """(rays, COLUMNS), from left to right, of a level camera with this `fov` that is mounted `x` m forward.

    A range is in metres from the camera, and SENSOR_RANGE_M where a strip shows no one. Velocities are over
    the ground, x forward and y left. It sees through buildings.
    """

    privileged = True

    def __init__(self, rays: int = 40, fov: float = 100, x: float = 0.5) -> None:
        self.shape = (whole_number("scan", "rays", rays, 1, 4096), len(COLUMNS))
        self.half_width = math.tan(math.radians(number("scan", "fov", fov, 1, 170)) / 2)
        self.x = number("scan", "x", x, -200, 200)

    def bearings(self) -> torch.Tensor:
        """(rays,) radians to the left, of each strip's middle."""
        return (self.half_width * (1 - (2 * torch.arange(self.shape[0]) + 1) / self.shape[0])).atan()

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        values = torch.zeros((len(seats), *self.shape), device=world.device)
        values[..., 0] = SENSOR_RANGE_M
        _sweep(len(seats), world.device, stage_of(world), seats, self.half_width, self.x, values)
        return values


@inline
def _corner(body: Record, ego: Record, mount: float, corner: int) -> tuple[float, float]:
    along, across = body.length * ((corner >> 1 & 1) - 0.5), body.width * ((corner + 1 >> 1 & 1) - 0.5)
    dx, dy = to_local(along, across, body.cos, -body.sin)
    x, y = to_local(body.x + dx - ego.x, body.y + dy - ego.y, ego.cos, ego.sin)
    return x - mount, y


@inline
def _note_side(
    rays: Array, half_width: float, one: tuple[float, float], other: tuple[float, float], body: Record,
    ego: Record,
) -> None:  # fmt: skip
    """A side is straight, so the inverse of its depth changes evenly across the picture."""
    (far_x, far_y), (x, y) = (one, other) if one[0] > other[0] else (other, one)
    if not far_x > NEAREST_M:
        return
    if x < NEAREST_M:
        x, y = NEAREST_M, y + (far_y - y) * (NEAREST_M - x) / (far_x - x)
    count = len(rays)
    start, end = 0.5 * count * (1 - y / x / half_width), 0.5 * count * (1 - far_y / far_x / half_width)
    low, high = min(start, end), max(start, end)
    for ray in range(int(max(low, 0.0)), int(min(high + 1, count))):
        place = min(max(ray + 0.5, low), high)
        depth = 1 / (1 / x + (1 / far_x - 1 / x) * (place - start) / (end - start)) if high > low else x
        distance, row = depth * math.hypot(1.0, half_width * (1 - 2 * place / count)), rays[ray]
        if distance < row[0]:
            cos, sin = to_local(body.cos, body.sin, ego.cos, ego.sin)
            row[0], row[1], row[2] = distance, body.speed * cos, body.speed * sin
            row[3] = body.kind == AgentKind.PEDESTRIAN


@kernel(item_us=2)
def _sweep(item: int, stage: Stage, seats: Array, half_width: float, mount: float, values: Array) -> None:
    seat = stage.seats[seats[item]]
    bodies = stage.bodies[seat.world]
    ego = bodies[seat.agent]
    for agent in range(min(stage.settings[seat.world].agents, len(bodies))):
        body = bodies[agent]
        if agent != seat.agent and is_sensed(body, ego) and on_level(ego, body.x, body.y, body.z):
            for side in range(4):
                ends = _corner(body, ego, mount, side), _corner(body, ego, mount, side + 1)
                _note_side(values[item], half_width, ends[0], ends[1], body, ego)
