"""Fit a law by simulated spacing (Kesting and Treiber, 2008): each follower drives behind its logged leader.

A point is a law's parameters on a scale without bounds: the logit of their place between the logarithms of
their least and greatest values. Levenberg-Marquardt steps move all drivers' points at once.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from drive_il.calibration.pairs import Pairs
from drive_il.compute.device import CPU
from drive_il.compute.kernel import kernel
from drive_il.compute.table import Array
from drive_il.drivers.following import FITTED, LAWS, NO_ONE_M, Situation, by_law, within_reason
from drive_il.scene.scene import STEP_S

NUDGE, LONGEST_STEP, FURTHEST = 1e-3, 1.5, 7.0  # of a point
STEPS, SETTLED = 30, 1e-4  # a fit ends when a step gains less than this share of its loss
STARTS, GUESSES, GUESSING_PAIRS = 2, 48, 40  # the best of so many guesses, on so many pairs, are fitted too
# m² of squared error for each squared unit from the pooled fit.
PULLS = (1e-4, 0.03, 0.3, 1.0, 3.0, 10.0, 30.0)
CHOOSING_PAIRS = 200
LEAST_ERROR_M = 0.01


class Simulated(NamedTuple):
    squares: np.ndarray  # (pairs, variants, variants) the mean products of the gap's error and of its changes
    collided: np.ndarray  # (pairs,) bool


class Fitter:
    def __init__(self, law: str) -> None:
        self.number, self.names = FITTED.index(law), list(LAWS[law].parameters)
        usual, self._low, high = np.log(list(LAWS[law].parameters.values())).T
        self._range = high - self._low
        self.usual = logit((usual - self._low) / self._range)

    def values(self, points: np.ndarray) -> np.ndarray:
        """(…, parameters) in their own units."""
        return np.exp(self._low + self._range * expit(points))

    def simulate(self, pairs: Pairs, points: np.ndarray, nudged: bool = False) -> Simulated:
        """With one point for all, or one for each. Its variants are each parameter `nudged`."""
        size = len(self.names)
        nudges = NUDGE * np.eye(size + 1, size, -1)[: size + 1 if nudged else 1]
        values = self.values(np.broadcast_to(points, (len(pairs), size))[:, None] + nudges)
        cars, squares = np.zeros((*values.shape[:2], 4)), np.zeros((len(pairs), len(nudges), len(nudges)))
        collided, spans = np.zeros(len(pairs), np.int8), np.ascontiguousarray(pairs.spans)
        _follow(len(pairs), CPU, self.number, pairs.rows, spans, values, cars, squares, collided)
        squares = squares + np.tril(squares, -1).transpose(0, 2, 1)
        return Simulated(squares / spans[:, 1, None, None], collided > 0)

    def errors(self, pairs: Pairs, points: np.ndarray) -> np.ndarray:
        """(pairs,) root mean square errors of the gap, in metres."""
        return np.sqrt(self.simulate(pairs, points).squares[:, 0, 0])

    def pooled(self, pairs: Pairs) -> np.ndarray:
        """The point with the least mean of `errors`."""
        rng = np.random.default_rng(0)
        guesses, some = self.usual + rng.normal(size=(GUESSES, len(self.usual))), _some(pairs, GUESSING_PAIRS)
        best = np.argsort([self.errors(some, guess).mean() for guess in guesses])[:STARTS]
        few, starts = _some(pairs, CHOOSING_PAIRS), [self.usual, *guesses[best]]
        if self.names[0] == "desired_speed":  # above all speeds driven, it has no gradient to come down by
            share = (np.log(np.quantile(pairs.rows[:, 2], 0.99) + 0.1) - self._low[0]) / self._range[0]
            starts[-1] = np.append(logit(np.clip(share, 0.01, 0.99)), self.usual[1:])
        fits = [self._descend(few, start[None], pull=0, together=True)[0] for start in starts]
        start = min(fits, key=lambda point: self.errors(pairs, point).mean())
        return self._descend(pairs, start[None], pull=0, together=True)[0]

    def each(self, pairs: Pairs, pooled: np.ndarray, pull: float) -> np.ndarray:
        """(pairs, parameters) points, drawn towards the pooled one."""
        return self._descend(pairs, np.tile(pooled, (len(pairs), 1)), pull, together=False)

    def best_pull(self, pairs: Pairs, pooled: np.ndarray) -> float:
        """Of PULLS: that with which fits to the earlier halves of the drives best foretell the later."""
        earlier, later = _some(pairs, CHOOSING_PAIRS).halves()
        return min(PULLS, key=lambda pull: self.errors(later, self.each(earlier, pooled, pull)).mean())

    def _descend(self, pairs: Pairs, start: np.ndarray, pull: float, together: bool) -> np.ndarray:
        def measured(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
            """(rows, 1 + parameters, 1 + parameters): the loss, half its gradient and half its Hessian."""
            squares = self.simulate(pairs if together else pairs[rows], points, nudged=True).squares
            if together:  # weights that make a sum of squares act as a sum of their roots
                squares = (squares / np.sqrt(squares[:, :1, :1] + LEAST_ERROR_M**2)).mean(
                    axis=0, keepdims=True
                )
            squares[:, 1:] /= NUDGE
            squares[:, :, 1:] /= NUDGE
            away = np.concatenate(
                [(points - start[rows])[..., None], np.broadcast_to(eye, (len(rows), *eye.shape))], 2
            )
            return squares + pull * away.transpose(0, 2, 1) @ away

        points, eye, rows = start.copy(), np.eye(start.shape[1]), np.arange(len(start))
        known, damping = measured(rows, points), np.full(len(start), 0.01)
        for _ in range(STEPS):
            loss, gradient, hessian = known[rows, 0, 0], known[rows, 1:, :1], known[rows, 1:, 1:]
            stiffness = (damping[rows] * (loss + 1e-6))[:, None, None] * eye
            step = np.linalg.solve(hessian + stiffness, -gradient)[..., 0]
            step /= np.abs(step / LONGEST_STEP).max(axis=1, keepdims=True).clip(min=1)
            tried = (points[rows] + step).clip(-FURTHEST, FURTHEST)
            now = measured(rows, tried)
            gain = loss - now[:, 0, 0]
            better = gain > 0
            points[rows[better]], known[rows[better]] = tried[better], now[better]
            damping[rows] *= np.where(better, 0.3, 8)
            rows = rows[~(np.abs(gain) < SETTLED * loss + 1e-9) & (damping[rows] < 1e4)]
            if not len(rows):
                break
        return points


def _some(pairs: Pairs, count: int) -> Pairs:
    return pairs[np.random.default_rng(0).permutation(len(pairs))[:count]]


@kernel(item_us=60)
def _follow(
    pair: int,
    law: int,
    rows: Array,
    spans: Array,
    values: Array,
    all_cars: Array,
    squares: Array,
    collided: Array,
) -> None:
    """The variants drive side by side, which hides the latency of each one's divisions."""
    first, cars, sums = spans[pair, 0], all_cars[pair], squares[pair]
    for variant in range(len(cars)):
        cars[variant, 0], cars[variant, 1] = rows[first, 1], rows[first, 2]
    for step in range(first, first + spans[pair, 1]):
        row = rows[step]
        for variant in range(len(cars)):
            car = cars[variant]  # its place, speed, last command, and error or that less the first variant's
            car[3] = row[1] - car[0] if variant == 0 else row[1] - car[0] - cars[0, 3]
            for other in range(variant + 1):
                sums[variant, other] += car[3] * cars[other, 3]
            now = Situation(car[1], row[0] + row[1] - car[0], row[3], row[4], car[2], NO_ONE_M)
            if variant == 0 and now.gap < 0:
                collided[pair] = 1
            car[2] = within_reason(by_law(law, now, values[pair, variant]))
            speed = max(car[1] + car[2] * STEP_S, 0.0)
            car[0], car[1] = car[0] + 0.5 * (car[1] + speed) * STEP_S, speed
