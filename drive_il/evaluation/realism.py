"""How like the humans a driver drives: errors by horizon, divergences, and rates of events."""

from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from drive_il.evaluation.conduct import Conduct, conduct_in
from drive_il.evaluation.logs import pinned
from drive_il.evaluation.scores import LogTrip, grouped_share_interval, trips_of
from drive_il.scene.scene import STEP_S, Scene
from drive_il.sim.driver import ConstantVelocity
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.play import batches, play

HORIZONS_S = (1, 2, 5, 10, 20)
ERRORS = ("position", "lane_offset", "speed")
# The middle of the first bin, the bins' width, and their number. The outer two take all that lies beyond.
BINS = {
    "speed": (0.0, 0.5, 81),
    "acceleration": (-5.0, 0.1, 101),
    "jerk": (-15.0, 0.1, 301),
    "turn_rate": (-0.24, 0.002, 241),
    "headway": (0.0, 0.1, 101),
    "inverse_ttc": (0.0, 0.01, 101),
}
PSEUDO_COUNT = 0.5
HARD_BRAKING = -3.0  # m/s²
ENOUGH_SCENES = 20  # to resample; of fewer, the drivers are resampled
MOST_UNITS = 2000  # more are pooled, which bounds the memory
RESAMPLES = 400
_SHARES = ("collision_rate", "at_fault_rate", "off_road_rate", "failure_rate")
_STEPS_A_SECOND = round(1 / STEP_S)

Car = tuple[Conduct, LogTrip]
Sums = dict[str, np.ndarray]  # the first axis is the unit's, or the resample's

_humans: WeakKeyDictionary[LogEpisode, list[Car]] = WeakKeyDictionary()


def rwse(squares: np.ndarray, cars: np.ndarray) -> np.ndarray:
    """The root of the mean squared difference from the human, over the cars whose logs last that long."""
    return np.sqrt(squares / cars)


def histogram(name: str, values: np.ndarray) -> np.ndarray:
    first, width, count = BINS[name]
    return np.bincount(np.rint((values - first) / width).clip(0, count - 1).astype(int), minlength=count)


def kl_divergence(humans: np.ndarray, driver: np.ndarray) -> np.ndarray:
    """Σ p log(p / q) in nats, over the last axis: p from the humans' counts and q from the driver's, with
    PSEUDO_COUNT added to each bin. It is large where the driver fails to do what humans do."""
    p, q = ((one + PSEUDO_COUNT) / (one + PSEUDO_COUNT).sum(-1, keepdims=True) for one in (humans, driver))
    return np.where(humans.any(-1) & driver.any(-1), (p * np.log(p / q)).sum(-1), np.nan)


def realism_scores(episodes: Sequence[LogEpisode], scenes: Iterable[Scene]) -> dict[str, Any]:
    """From the episodes' recordings: a number for each metric that is defined, their 95% `intervals`, the
    errors at every second under `horizons`, and the `histograms`. The humans are measured only once."""
    return _scores(episodes, map(_cars_in, scenes))


def human_scores(episodes: Sequence[LogEpisode]) -> dict[str, Any]:
    """The same of the logs themselves."""
    return _scores(episodes, _humans_in(episodes))


def resampled_units(episodes: Sequence[LogEpisode]) -> tuple[str, np.ndarray]:
    """What intervals resample, `scenes` or `drivers`, and (cars,) the number of each car's."""
    by_scene = len({episode.source for episode in episodes}) >= ENOUGH_SCENES
    numbers: dict[Any, int] = {}
    units = [
        numbers.setdefault((episode.source, by_scene or agent), len(numbers))
        for episode in episodes
        for agent in episode.stints["agent"].tolist()
    ]
    return "scenes" if by_scene else "drivers", np.array(units) % MOST_UNITS


def _cars_in(scene: Scene) -> list[Car]:
    trips = [trip for trip in trips_of([scene.info]) if isinstance(trip, LogTrip)]
    return list(zip(conduct_in(scene), trips, strict=True))


def _humans_in(episodes: Sequence[LogEpisode]) -> list[list[Car]]:
    if new := [episode for episode in episodes if episode not in _humans]:
        for batch in batches(new):
            scenes = play(LogSimulator, ConstantVelocity(), pinned(batch))  # type: ignore[arg-type]
            _humans.update(zip(batch, map(_cars_in, scenes), strict=True))
    return [_humans[episode] for episode in episodes]


def _scores(episodes: Sequence[LogEpisode], driven: Iterable[list[Car]]) -> dict[str, Any]:
    humans, (_, units) = [car for cars in _humans_in(episodes) for car in cars], resampled_units(episodes)
    seconds, count = max(len(human.place) - 1 for human, _ in humans) // _STEPS_A_SECOND, units.max() + 1
    by_unit: Sums = {}
    for unit, car, (human, _) in zip(units, (car for cars in driven for car in cars), humans, strict=True):
        for name, value in _tally(*car, human, seconds).items():
            if name not in by_unit:
                by_unit[name] = np.zeros((count, *np.shape(value)))
            by_unit[name][unit] += value
    # The first row of weights is the sample itself.
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), draws])
    sums = {name: np.tensordot(weights, values, 1) for name, values in by_unit.items()}
    with np.errstate(divide="ignore", invalid="ignore"):
        metrics = {name: values for name, values in _metrics(sums).items() if np.isfinite(values[0])}
        curves = {name: rwse(*sums[f"{name}_error"][0]) for name in ERRORS}
    intervals = {name: _interval(name, values) for name, values in metrics.items()}
    return {
        "cars": len(units),
        **{name: float(values[0]) for name, values in metrics.items()},
        "intervals": intervals
        | {name: grouped_share_interval(by_unit[name], by_unit["cars"]) for name in _SHARES},
        "horizons": {
            "cars": sums["position_error"][0, 1].astype(int).tolist(),
            **{name: curve.tolist() for name, curve in curves.items() if np.isfinite(curve).all()},
        },
        "histograms": {name: sums[f"{name}_counts"][0].astype(int).tolist() for name in BINS},
    }


def _tally(own: Conduct, trip: LogTrip, human: Conduct, seconds: int) -> dict[str, Any]:
    """What one car adds to the sums."""
    tally: dict[str, Any] = {
        "cars": 1,
        "collision_rate": trip.collisions > 0,
        "at_fault_rate": trip.at_fault,
        "off_road_rate": trip.counts["off_road"] > 0,
        "failure_rate": trip.failed,
        "route_completion": trip.route_completion,
        "lane_change_rate": own.lane_changes,
        "hard_braking": np.count_nonzero(own.series["acceleration"] < HARD_BRAKING),
        "human_speed": human.series["speed"].sum(),
    }
    at = slice(_STEPS_A_SECOND, None, _STEPS_A_SECOND)
    errors = {
        "position": np.hypot(*(own.place[at] - human.place[at]).T),
        "lane_offset": own.lane_offset[at] - human.lane_offset[at],
        "speed": own.series["speed"][at] - human.series["speed"][at],
    }
    for name, error in errors.items():
        tally[f"{name}_error"] = squares_and_cars = np.zeros((2, seconds))
        known = np.isfinite(error)
        squares_and_cars[:, : len(error)] = np.where(known, error**2, 0), known
    for name, values in own.series.items():
        tally[f"{name}_moments"] = len(values), values.sum(), values @ values
        tally[f"{name}_counts"] = histogram(name, values)
        tally[f"{name}_human_counts"] = histogram(name, human.series[name])
    return tally


def _metrics(sums: Sums) -> Sums:
    metrics = {name: sums[name] / sums["cars"] for name in (*_SHARES, "route_completion", "lane_change_rate")}
    metrics["hard_braking_rate"] = sums["hard_braking"] / sums["acceleration_moments"][:, 0]
    metrics["speed_ratio"] = sums["speed_moments"][:, 1] / sums["human_speed"]
    for name in ERRORS:
        squares, cars = sums[f"{name}_error"].swapaxes(0, 1)
        metrics[f"{name}_rwse"] = rwse(squares.sum(axis=1), cars.sum(axis=1))
        for horizon in (horizon for horizon in HORIZONS_S if horizon <= cars.shape[1]):
            metrics[f"{name}_rwse_{horizon}s"] = rwse(squares[:, horizon - 1], cars[:, horizon - 1])
    for name in BINS:
        count, total, squares = sums[f"{name}_moments"].T
        metrics[f"{name}_kl"] = kl_divergence(sums[f"{name}_human_counts"], sums[f"{name}_counts"])
        metrics[f"{name}_mean"] = mean = total / count
        metrics[f"{name}_spread"] = np.sqrt(np.maximum(squares / count - mean**2, 0))
    return metrics


def _interval(name: str, values: np.ndarray) -> tuple[float, float]:
    """`values` are the sample's, and then the resamples'. Resampling inflates a divergence, so the
    percentiles of one are moved to lie about its value."""
    low, middle, high = np.percentile(values[np.isfinite(values)], [2.5, 50, 97.5])
    if name.endswith("_kl"):
        low, high = max(low - middle + values[0], 0), high - middle + values[0]
    return float(low), float(high)
