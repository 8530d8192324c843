"""Range beams all round the car, as in Kuefler et al. (2017)."""

import math

import numpy as np
import torch

from drive_il.compute.kernel import inline, kernel
from drive_il.compute.table import Array, Record
from drive_il.registry import register
from drive_il.sensors.atlas import Stage, is_sensed, on_level, stage_of
from drive_il.sensors.raster import Real
from drive_il.sensors.sensor import whole_number
from drive_il.world.boxes import to_local
from drive_il.world.state import SENSOR_RANGE_M, World

f32 = np.float32

BEARING_ERROR = f32(0.005)  # radians, of `_bearing`
HALF, TINY = f32(0.5), f32(1e-12)


@register("sensor", "beams")
class Beams:
    """`count` ranges in metres, counter-clockwise from straight ahead, and then their rates in m/s.

    A range runs from the car's own box to the first road user's. Its rate is that one's relative velocity
    along the beam, so it is negative when they close. A beam that meets no one gives SENSOR_RANGE_M and 0.
    """

    privileged = True

    def __init__(self, count: int = 20) -> None:
        self.count = whole_number("beams", "count", count, 1, 1024)
        self.shape = (2 * self.count,)
        angles = torch.arange(self.count, dtype=torch.float64) * math.tau / self.count
        self.directions = torch.stack([angles.cos(), angles.sin()], dim=1).float()

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, 2 × count) float32."""
        values = torch.empty((len(seats), *self.shape), device=world.device)
        self.directions = self.directions.to(world.device)
        _scan(len(seats), world.device, stage_of(world), seats, self.directions, values)
        return values


@inline
def _bearing(x: Real, y: Real) -> Real:
    """A quick atan2, for culling."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), TINY)
    angle = ratio * (f32(math.pi / 4) + f32(0.273) * (f32(1) - ratio))
    angle = f32(math.pi / 2) - angle if abs(y) > abs(x) else angle
    return math.copysign(f32(math.pi) - angle if x < 0 else angle, y)


@inline
def _beams_towards(x: Real, y: Real, body: Record, count: int) -> tuple[int, int]:
    """The range of beams that may meet the circle around a box at (x, y). It starts at -count or above."""
    radius_squared = f32(0.25) * (body.length * body.length + body.width * body.width)
    tangent_squared = x * x + y * y - radius_squared
    if not tangent_squared > f32(0.5) * radius_squared:
        return 0, count
    bearing, spread = _bearing(x, y), math.sqrt(radius_squared / tangent_squared) + BEARING_ERROR
    per_radian, turn = f32(count) * f32(1 / math.tau), f32(math.tau)
    first, last = int((bearing + turn - spread) * per_radian), int((bearing + turn + spread) * per_radian)
    return first + 1 - count, last + 1 - count


@inline
def _between(middle: Real, half: Real, rate: Real) -> tuple[Real, Real]:
    """The stretch of a beam that is within `half` of `middle`, on an axis along which it gains `rate`."""
    scale = f32(1) / math.copysign(max(abs(rate), TINY), rate)
    return (middle - math.copysign(half, rate)) * scale, (middle + math.copysign(half, rate)) * scale


@kernel(item_us=1)
def _scan(item: int, stage: Stage, seats: Array, directions: Array, values: Array) -> None:
    seat, row, count = stage.seats[seats[item]], values[item], len(directions)
    bodies = stage.bodies[seat.world]
    ego = bodies[seat.agent]
    for beam in range(count):
        row[beam], row[count + beam] = math.inf, 0
    for agent in range(min(stage.settings[seat.world].agents, len(bodies))):
        body = bodies[agent]
        if agent == seat.agent or not is_sensed(body, ego) or not on_level(ego, body.x, body.y, body.z):
            continue
        x, y = to_local(body.x - ego.x, body.y - ego.y, ego.cos, ego.sin)
        cos, sin = to_local(body.cos, body.sin, ego.cos, ego.sin)
        along, across = to_local(x, y, cos, sin)
        for index in range(*_beams_towards(x, y, body, count)):
            beam = index + count if index < 0 else index
            dx, dy = directions[beam, 0], directions[beam, 1]
            forward, left = to_local(dx, dy, cos, sin)
            enter, leave = _between(along, HALF * body.length, forward)
            enter_across, leave_across = _between(across, HALF * body.width, left)
            enter = max(enter, enter_across, f32(0))
            if enter <= min(leave, leave_across) and enter < row[beam]:
                row[beam], row[count + beam] = enter, body.speed * forward - ego.speed * dx
    for beam in range(count):
        dx, dy = max(abs(directions[beam, 0]), TINY), max(abs(directions[beam, 1]), TINY)
        own = HALF * min(ego.length / dx, ego.width / dy)
        row[beam] = min(max(row[beam] - own, f32(0)), f32(SENSOR_RANGE_M))
