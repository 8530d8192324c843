"""What the report and the terminal call open-loop errors."""

from collections.abc import Mapping
from typing import Any

NAMES = {
    "steering_rmse": "Steering RMSE, log's units",
    "steering_mae": "Steering MAE, log's units",
    "curvature_rmse": "Curvature RMSE, 1/m",
    "curvature_mae": "Curvature MAE, 1/m",
    "curvature_ratio": "Curvature RMSE / mean's",
    "acceleration_rmse": "Acceleration RMSE, m/s²",
    "acceleration_mae": "Acceleration MAE, m/s²",
    "ade": "ADE over 3 s, m",
    "fde": "FDE at 3 s, m",
}
BASELINES = {"mean": "Predicting the mean", "speed_and_command": "Speed and command"}


def number(value: float) -> str:
    """With three figures, as far as four decimals hold them."""
    decimals = sum(abs(value) < limit for limit in (100, 10, 1, 0.1))
    return f"{value:.{decimals}f}"


def extent(summary: Mapping[str, Any]) -> str:
    frames, stretches = summary["frames"], summary["stretches"]
    return f"{frames:,} frame{'s' * (frames != 1)} in {stretches:,} stretch{'es' * (stretches != 1)}"
