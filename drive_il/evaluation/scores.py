"""Scores: the CARLA Leaderboards' and NoCrash's, with 95% intervals."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from drive_il.evaluation.rules import DEFAULT_RULES, KINDS_2, NOCRASH_SPEED, RULES, SLOW, rules_named
from drive_il.world.referee import Infraction

ENOUGH_PROGRESS = 0.8  # of the human's, for a success in a log
_RESAMPLES, _AT_ONCE = 2000, 50

Scores = dict[str, Any]


@dataclass(frozen=True)
class Trip:
    """The referee's verdict on one drive, as a scene's `info["trips"]` holds it."""

    KINDS: ClassVar[tuple[str, ...]] = tuple(
        kind.name.lower() for kind in Infraction if kind <= Infraction.ROUTE_TIMEOUT
    )

    ending: str  # the name of an Ending, in lower case
    duration_s: float
    standing_s: float
    stalled_s: float  # standing while the expert would have moved off
    turns: int
    route_length_m: float
    progress_m: float
    to_goal_m: float
    driven_m: float
    outside_m: float  # of the progress, made outside the lanes
    counts: Mapping[str, int]  # by the name of an Infraction, in lower case
    events: Sequence[Mapping[str, Any]]  # kind, step, x and y
    paces: Sequence[float] = ()  # its speed as a share of the traffic's, on parts of the route
    rules: str = DEFAULT_RULES

    @property
    def route_completion(self) -> float:
        """The share of the route driven; all of it if that is over 99% and within 10 m of the goal."""
        share = self.progress_m / self.route_length_m
        return 1.0 if self.ending == "arrived" or (share > 0.99 and self.to_goal_m < 10) else share

    @property
    def penalty(self) -> float:
        """A factor for each infraction, times the share of the progress that was made within the lanes."""
        within = 1 - self.outside_m / self.progress_m if self.progress_m else 1.0
        return max(within, 0.0) * rules_named(self.rules).penalty(self.counts, self.paces)

    @property
    def driving_score(self) -> float:
        return 100 * self.route_completion * self.penalty

    @property
    def collisions(self) -> int:
        return sum(count for kind, count in self.counts.items() if kind.startswith("collision"))

    @property
    def success(self) -> bool:
        """Within 2 m of the goal in time, with no collision; unless the rules ask for a flawless drive."""
        if RULES[self.rules].flawless_success:
            return self.route_completion == 1 and sum(self.counts.values()) == self.counts.get(SLOW, 0)
        in_time = self.duration_s <= self.route_length_m / NOCRASH_SPEED + 20
        return self.ending == "arrived" and in_time and not self.collisions


class LogTrip(Trip):
    """A drive in a log. Its route is the human's track, and lasts as long as the human took."""

    KINDS = (
        "collisions_pedestrian",
        "collisions_vehicle",
        "collisions_not_at_fault",
        "off_road",
        "red_light",
    )

    @property
    def route_completion(self) -> float:
        return 1.0 if self.progress_m >= self.route_length_m else self.progress_m / self.route_length_m

    @property
    def at_fault(self) -> bool:
        return self.collisions > self.counts["collisions_not_at_fault"]

    @property
    def failed(self) -> bool:
        return bool(self.collisions or self.counts["off_road"])

    @property
    def success(self) -> bool:
        return not self.failed and self.route_completion >= ENOUGH_PROGRESS


def trips_of(infos: Iterable[Mapping[str, Any]]) -> list[Trip]:
    """From the `info` of scenes, or of a store's entries."""
    return [_trip(info, verdict) for info in infos for verdict in info["trips"]]


def _trip(info: Mapping[str, Any], verdict: Mapping[str, Any]) -> Trip:
    if "paces" in verdict:
        slow = sum(pace < 1 for pace in verdict["paces"])
        verdict = {**verdict, "counts": {**verdict["counts"], SLOW: slow}}
    return (LogTrip if "log" in info else Trip)(**verdict, rules=info.get("rules", DEFAULT_RULES))


def mean_interval(values: Sequence[float], units: np.ndarray | None = None) -> tuple[float, float]:
    """The percentile bootstrap's, over episodes; or over the (values,) `units` that they belong to."""
    rng, (sums, counts) = np.random.default_rng(0), _by_unit(values, units)
    draws = (rng.integers(len(sums), size=(_AT_ONCE, len(sums))) for _ in range(_RESAMPLES // _AT_ONCE))
    means = [sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1) for drawn in draws]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def share_interval(successes: float, count: float) -> tuple[float, float]:
    """Wilson's, which stays honest at none and at all."""
    z_squared = 1.959964**2
    middle = (successes + z_squared / 2) / (count + z_squared)
    half = math.sqrt(z_squared * (successes * (count - successes) / count + z_squared / 4)) / (
        count + z_squared
    )
    return max(middle - half, 0.0), min(middle + half, 1.0)


def grouped_share_interval(successes: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """Wilson's, from the (units,) successes and trials of groups whose trials may be alike.

    They count as so many independent trials as would vary as much: from one a unit to all of them.
    """
    share = successes.sum() / counts.sum()
    variance = np.square(successes - share * counts).sum() / counts.sum() ** 2
    worth = float(np.clip(share * (1 - share) / max(variance, 1e-30), len(counts), counts.sum()))
    return share_interval(float(share) * worth, worth)


def rate_interval(flags: Sequence[float], units: np.ndarray | None = None) -> tuple[float, float]:
    """Of the share of `flags` that are set."""
    if units is None:
        return share_interval(sum(flags), len(flags))
    return grouped_share_interval(*_by_unit(flags, units))


def _by_unit(values: Sequence[float], units: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    number = np.arange(len(values)) if units is None else np.unique(units, return_inverse=True)[1]
    return np.bincount(number, np.asarray(values, float)), np.bincount(number)


def score(trips: Sequence[Trip], units: np.ndarray | None = None) -> dict[str, Any]:
    """Each score is the plain mean over the trips. Intervals resample those, or their (trips,) `units`."""
    driving, completion = [trip.driving_score for trip in trips], [trip.route_completion for trip in trips]
    successes, duration = (
        [trip.success for trip in trips],
        sum(trip.duration_s for trip in trips) or math.inf,
    )
    kinds = [*trips[0].KINDS, *(kind for kind in KINDS_2 if kind in trips[0].counts)]
    return {
        "episodes": len(trips),
        "driving_score": float(np.mean(driving)),
        "success_rate": sum(successes) / len(trips),
        "route_completion": float(np.mean(completion)),
        "intervals": {
            "driving_score": mean_interval(driving, units),
            "success_rate": rate_interval(successes, units),
            "route_completion": mean_interval(completion, units),
        },
        "infractions": {kind: sum(trip.counts[kind] for trip in trips) for kind in kinds},
        "driven_km": sum(trip.driven_m for trip in trips) / 1000,
        "standing_share": sum(trip.standing_s for trip in trips) / duration,
        "stalled_share": sum(trip.stalled_s for trip in trips) / duration,
    }
