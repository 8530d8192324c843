"""A kinematic bicycle with lagging actuators and limited grip.

An action is acceleration (m/s²) and curvature (1/m, positive to the left) of the middle of the box.
"""

import math

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record
from drive_il.scene.scene import STEP_S

REAR_AXLE_M = 1.42  # behind the middle
MAX_ACCELERATION = 3.5
MAX_BRAKING = 8.0
MAX_CURVATURE = 0.25
ENGINE_LAG_S = 0.2
STEERING_LAG_S = 0.1
_ENGINE_GAIN = 1 - math.exp(-STEP_S / ENGINE_LAG_S)
_STEERING_GAIN = 1 - math.exp(-STEP_S / STEERING_LAG_S)


@helper
def shows_brake_lights(speed_before: float, speed: float) -> bool:
    return speed < 0.01 or speed - speed_before < -0.5 * STEP_S


@helper
def advance(body: Record, acceleration: float, curvature: float, grip: float) -> None:
    """Move a vehicle by one step. There is no reverse gear; an action that is NaN is a full brake."""
    if math.isnan(acceleration) or math.isnan(curvature):
        acceleration, curvature = -MAX_BRAKING, 0.0
    acceleration = min(max(acceleration, -MAX_BRAKING), MAX_ACCELERATION)
    curvature = min(max(curvature, -MAX_CURVATURE), MAX_CURVATURE)
    body.acceleration += (acceleration - body.acceleration) * _ENGINE_GAIN
    body.curvature += (curvature - body.curvature) * _STEERING_GAIN

    before = body.speed
    demand = body.acceleration**2 + (body.curvature * before * before) ** 2
    share = grip / math.sqrt(demand) if demand > grip * grip else 1.0
    body.speed = max(before + share * body.acceleration * STEP_S, 0.0)
    body.braking = shows_brake_lights(before, body.speed)
    if body.speed == 0:
        body.acceleration = 0.0
    if before + body.speed > 0:
        roll(body, 0.5 * (before + body.speed) * STEP_S, share * body.curvature)


def invert_lags(delivered: Array, wanted: Array) -> Array:
    """The (..., 2) actions that take the actuators from what they `delivered` to what is `wanted` next."""
    return delivered + (wanted - delivered) / (_ENGINE_GAIN, _STEERING_GAIN)


@helper
def roll(body: Record, distance: float, curvature: float) -> None:
    heading = body.heading + curvature * distance
    if abs(heading) > math.pi:
        heading -= math.copysign(2 * math.pi, heading)
    body.heading = heading
    cos, sin = math.cos(body.heading), math.sin(body.heading)
    mean_cos, mean_sin = 0.5 * (body.cos + cos), 0.5 * (body.sin + sin)
    # The rear axle follows the heading, so the middle slips towards the inside of a bend.
    slip_sin = REAR_AXLE_M * curvature
    slip_cos = math.sqrt(1 - slip_sin * slip_sin)
    body.x += distance * (mean_cos * slip_cos - mean_sin * slip_sin)
    body.y += distance * (mean_sin * slip_cos + mean_cos * slip_sin)
    body.cos, body.sin = cos, sin


@helper
def curvature_through(ahead: float, left: float) -> float:
    """The curvature that carries the middle of the box through a point in its own frame."""
    if ahead <= 0:
        return MAX_CURVATURE if left >= 0 else -MAX_CURVATURE
    curvature = left / (0.5 * (ahead * ahead + left * left) + REAR_AXLE_M * ahead)
    return min(max(curvature, -MAX_CURVATURE), MAX_CURVATURE)


@helper
def place(body: Record, x: float, y: float, z: float, heading: float) -> None:
    body.x, body.y, body.z, body.heading = x, y, z, heading
    body.cos, body.sin = math.cos(body.heading), math.sin(body.heading)
