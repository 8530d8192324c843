"""Open-loop errors: what a policy would have done in a log's moments, against what the driver did."""

import numpy as np

from drive_il.world.dynamics import MAX_CURVATURE, REAR_AXLE_M

HORIZON_S = 3.0


def held_path(
    speed: np.ndarray, action: np.ndarray, times: np.ndarray, ahead_of_axle: float = REAR_AXLE_M
) -> np.ndarray:
    """(rows, times, 2) metres, x forward and y left: where a car is that holds its action, and never reverses.

    `speed` is (rows,) m/s, `action` (rows, 2) m/s² and 1/m, and `times` (times,) seconds from now. The point
    followed is the middle of the box, unless it lies another distance ahead of the rear axle.
    """
    speed, acceleration = np.maximum(speed, 0.0)[:, None], action[:, :1].astype(float)
    curvature = action[:, 1:].astype(float).clip(-MAX_CURVATURE, MAX_CURVATURE)
    until_rest = np.divide(speed, -acceleration, np.full(speed.shape, np.inf), where=acceleration < 0)
    moving = np.minimum(times, until_rest)
    distance = speed * moving + acceleration * moving**2 / 2
    half_turn = curvature * distance / 2
    chord, bearing = distance * np.sinc(half_turn / np.pi), half_turn + np.arcsin(ahead_of_axle * curvature)
    return np.stack([chord * np.cos(bearing), chord * np.sin(bearing)], axis=2)
