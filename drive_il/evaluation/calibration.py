"""Whether a driver's spreads mean what they say. Errors over their spreads should follow a Student's t."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import stats

from drive_il.drivers.manner import Manner
from drive_il.evaluation.scores import mean_interval
from drive_il.models.watchful import PARTS
from drive_il.scene.scene import Scene
from drive_il.sim.driver import feasible

MAIN_LEVEL = 0.9
LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, MAIN_LEVEL, 0.95, 0.99)
TAILS = (1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 30.0)


class Errors(NamedTuple):
    """Of one drive. Each is (steps, 2): acceleration in m/s², and curvature in 1/m."""

    error: np.ndarray  # the expert's action less the driver's
    aleatoric: np.ndarray
    epistemic: np.ndarray


def errors_in(scene: Scene, preference: float = 0.0) -> Iterable[Errors]:
    for seat, drive in enumerate(scene.drives):
        own, aleatoric, epistemic = (
            np.stack([scene.gauge(f"{name}_{part}", seat) for part in PARTS], axis=1)
            for name in ("own", "aleatoric", "epistemic")
        )
        label = feasible(torch.tensor(drive.label)).numpy()
        if preference and (drive.pace[:, 0] > 0).all():
            label[:, 0] = Manner.of(preference).accelerations(scene.own_states(seat)[:, 4], drive.pace)
        yield Errors(label - own, aleatoric, epistemic)


def _joined(drives: Sequence[Errors]) -> tuple[Errors, np.ndarray]:
    """With the total spreads."""
    joined = Errors(*(np.concatenate(part).astype(float) for part in zip(*drives, strict=True)))
    return joined, np.hypot(joined.aleatoric, joined.epistemic)


def _half_width(level: Any, tails: Any) -> np.ndarray:
    return stats.t.ppf((1 + np.asarray(level)) / 2, tails)


def fit_tails(drives: Sequence[Errors]) -> tuple[np.ndarray, np.ndarray]:
    """(2,) factors on the spreads that make MAIN_LEVEL right, and the likeliest (2,) degrees of freedom."""
    joined, spread = _joined(drives)
    ratios, tails = joined.error / spread, np.array(TAILS)[:, None]
    factors = np.quantile(np.abs(ratios), MAIN_LEVEL, axis=0).clip(min=1e-6) / _half_width(MAIN_LEVEL, tails)
    best = stats.t.logpdf(ratios[:, None], tails, scale=factors).sum(axis=0).argmax(axis=0)
    return factors[best, [0, 1]], tails[best, 0]


def calibration_scores(drives: Sequence[Errors], tails: np.ndarray) -> dict[str, Any]:
    """For each of PARTS. The calibration error is the mean gap between LEVELS and the shares they cover."""
    joined, spread = _joined(drives)
    inside = np.abs(joined.error) <= _half_width(np.array(LEVELS)[:, None], tails)[:, None] * spread
    coverage, main = inside.mean(axis=1), LEVELS.index(MAIN_LEVEL)
    drive = np.repeat(np.arange(len(drives)), [len(one.error) for one in drives])
    likelihood = stats.t.logpdf(joined.error, tails, scale=spread).mean(axis=0)
    return {
        part: {
            "aleatoric": float(joined.aleatoric[:, at].mean()),
            "epistemic": float(joined.epistemic[:, at].mean()),
            "negative_log_likelihood": -float(likelihood[at]),
            "calibration_error": float(np.abs(coverage[:, at] - LEVELS).mean()),
            "coverage_90": float(coverage[main, at]),
            "coverage_90_interval": mean_interval(inside[main, :, at], drive),
            "width_90": float(2 * _half_width(MAIN_LEVEL, tails[at]) * spread[:, at].mean()),
            "coverage": coverage[:, at].tolist(),
        }
        for at, part in enumerate(PARTS)
    }
