"""Open-loop errors: what a policy would have done in a log's moments, against what the driver did."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from drive_il.scene.scene import Command
from drive_il.world.dynamics import MAX_CURVATURE, REAR_AXLE_M

HORIZON_S = 3.0
FUTURE_TIMES_S = np.arange(1, 13) * HORIZON_S / 12  # the first of those in `Footage.future`
# The least errors that a policy's are divided by, for logs in which the driver never steers or never brakes.
LEAST_CURVATURE_RMSE, LEAST_ACCELERATION_RMSE = 1e-4, 0.02
_RESAMPLES = 2000


def held_path(
    speed: np.ndarray, action: np.ndarray, times: np.ndarray, ahead_of_axle: float | np.ndarray = REAR_AXLE_M
) -> np.ndarray:
    """(rows, times, 2) metres, x forward and y left: where a car goes if it holds its action. It never
    reverses.

    `speed` is (rows,) m/s, `action` (rows, 2) m/s² and 1/m, and `times` (times,) seconds from now. The point
    followed is the middle of the box, unless it lies another distance ahead of the rear axle.
    """
    speed, acceleration = np.maximum(speed, 0.0)[:, None], action[:, :1].astype(float)
    curvature = action[:, 1:].astype(float).clip(-MAX_CURVATURE, MAX_CURVATURE)
    until_rest = np.divide(speed, -acceleration, np.full(speed.shape, np.inf), where=acceleration < 0)
    moving = np.minimum(times, until_rest)
    distance = speed * moving + acceleration * moving**2 / 2
    half_turn, slip = curvature * distance / 2, np.arcsin(np.reshape(ahead_of_axle, (-1, 1)) * curvature)
    chord, bearing = distance * np.sinc(half_turn / np.pi), half_turn + slip
    return np.stack([chord * np.cos(bearing), chord * np.sin(bearing)], axis=2)


class Logged(NamedTuple):
    """What the driver did, with a row for each frame. What a source does not log is NaN."""

    stretch: np.ndarray  # the block or scene that the frame is in: intervals resample these
    speed: np.ndarray  # m/s
    command: np.ndarray
    action: np.ndarray  # (frames, 2) m/s², and 1/m to the left
    steering: np.ndarray  # in the log's own units
    wheelbase: np.ndarray  # m; 0 if it is not known
    future: np.ndarray  # (frames, 12, 2) m, at FUTURE_TIMES_S
    ahead_of_axle: np.ndarray  # m, of the point that `future` follows

    @classmethod
    def joined(cls, parts: Sequence["Logged"]) -> "Logged":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, rows: np.ndarray) -> "Logged":
        return Logged(*(column[rows] for column in self))


class Baselines:
    """Drivers without a camera, fitted to the frames that a policy learns from."""

    def __init__(self, training: Logged) -> None:
        self._mean = training.action.mean(axis=0, dtype=float)
        self._speeds = training.speed.min(), training.speed.max()
        terms = self._terms(training)
        # The ridge leaves a command that is rare or unseen near the mean.
        ridged = terms.T @ terms + np.eye(terms.shape[1])
        self._weights = np.linalg.solve(ridged, terms.T @ (training.action - self._mean))

    def _terms(self, logged: Logged) -> np.ndarray:
        """A quadratic in speed for each command, level beyond the speeds that it was fitted to."""
        low, high = self._speeds
        speed = (2 * logged.speed.clip(low, high) - low - high) / max(high - low, 1.0)
        terms = np.eye(len(Command))[logged.command][:, :, None] * np.vander(speed, 3)[:, None]
        return terms.reshape(len(speed), -1)

    def mean(self, logged: Logged) -> np.ndarray:
        return np.broadcast_to(self._mean, logged.action.shape)

    def speed_and_command(self, logged: Logged) -> np.ndarray:
        return self._mean + self._terms(logged) @ self._weights


def in_log_units(curvature: np.ndarray, logged: Logged) -> np.ndarray:
    """(frames,) the steering that would have been logged, which is in proportion to the wheels' angle."""

    def angle(values: np.ndarray) -> np.ndarray:
        return np.where(logged.wheelbase > 0, np.arctan(values * logged.wheelbase), values)

    known = np.isfinite(logged.steering)
    angles = angle(logged.action[:, 1])[known]
    gain = angles @ logged.steering[known] / (angles @ angles) if angles.any() else np.nan
    return np.where(known, gain * angle(curvature), np.nan)


def open_loop_scores(action: np.ndarray, logged: Logged, baselines: Baselines) -> dict[str, Any]:
    """The errors of (frames, 2) actions, with 95% intervals. One that no frame can measure is left out.

    `curvature_ratio` and `acceleration_ratio` are RMSEs over those of predicting the mean, and `error` is the
    mean of the two. ADE and FDE are the mean and the last distance from the logged path, for a held action.
    """
    average = _resampled_mean(logged.stretch)
    misses = dict(zip(("acceleration", "curvature"), (action - logged.action).T, strict=True))
    misses["steering"] = in_log_units(action[:, 1], logged) - logged.steering
    draws = {}
    for name, miss in misses.items():
        draws[f"{name}_rmse"], draws[f"{name}_mae"] = np.sqrt(average(miss**2)), average(np.abs(miss))
    mean_misses = (baselines.mean(logged) - logged.action).T
    for name, miss, least in zip(
        misses, mean_misses, (LEAST_ACCELERATION_RMSE, LEAST_CURVATURE_RMSE), strict=False
    ):
        draws[f"{name}_ratio"] = draws[f"{name}_rmse"] / np.sqrt(average(miss**2)).clip(min=least)
    draws["error"] = (draws["curvature_ratio"] + draws["acceleration_ratio"]) / 2
    path = held_path(logged.speed, action, FUTURE_TIMES_S, logged.ahead_of_axle)
    distance = np.linalg.norm(path - logged.future, axis=2)
    draws["ade"], draws["fde"] = average(distance.mean(axis=1)), average(distance[:, -1])
    measured = {name: values for name, values in draws.items() if np.isfinite(values[0])}
    return {
        "frames": len(action),
        "stretches": len(np.unique(logged.stretch)),
        **{name: float(values[0]) for name, values in measured.items()},
        "intervals": {
            name: np.nanpercentile(values[1:], [2.5, 97.5]).tolist() for name, values in measured.items()
        },
    }


def _resampled_mean(stretch: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from (frames,) values to their mean, then its bootstrap over stretches. NaNs do not count.

    Neighbouring frames err alike, so resampling frames would give intervals that are far too narrow.
    """
    _, group = np.unique(stretch, return_inverse=True)
    count = group.max() + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    times = np.vstack([np.ones(count), drawn])

    def average(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        total, frames = (times @ np.bincount(group, part) for part in (np.where(known, values, 0), known))
        return np.divide(total, frames, np.full(len(total), np.nan), where=frames > 0)

    return average
