"""95% intervals that count both the seeds and the episodes as samples. docs/dashboard.md explains them.

Seeds drive the same episodes, so their scores are not independent draws. The two sources of noise are
estimated apart, each gets Student's t for its own number of samples, and they add in quadrature.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from drive_il.evaluation.scores import share_interval

# Five episodes that all favour one driver come about by chance once in 16 times.
FEWEST_DIFFERING = 6


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Gap(NamedTuple):
    estimate: Estimate
    episodes: int  # that both drove
    verdict: str  # better, worse, within noise, or too few differ


class _Parts(NamedTuple):
    """Of a mean over seeds and episodes."""

    mean: float
    seeds: int
    seed_variance: float  # of the mean, from the spread of the seeds' means
    by_episode: np.ndarray  # (episodes,) or (units,): what each adds to the mean's error
    counted: float  # the part of the episodes' variance that `seed_variance` holds already


def _parts(scores: np.ndarray, units: np.ndarray | None = None) -> _Parts:
    driven = np.isfinite(scores)
    scores, driven = scores[driven.any(axis=1)], driven[driven.any(axis=1)]
    seeds, counts = len(scores), driven.sum(axis=1, keepdims=True)
    means = np.where(driven, scores, 0).sum(axis=1, keepdims=True) / counts
    errors = np.where(driven, scores - means, 0) / (seeds * counts)
    if units is not None and len(set(units)) > 1:
        index = np.unique(units, return_inverse=True)[1]
        errors = np.array([np.bincount(index, own) for own in errors])
    if seeds == 1:
        return _Parts(means.item(), 1, 0.0, errors[0], 0.0)
    variance = float(means.var(ddof=1)) / seeds
    return _Parts(float(means.mean()), seeds, variance, errors.sum(axis=0), float((errors**2).sum()))


@functools.lru_cache(1024)
def _t(freedom: float) -> float:
    return float(stdtrit(freedom, 0.975))


def _half_width(by_episode: np.ndarray, *groups: _Parts) -> float:
    """Welch's interval over the seeds, widened by what the choice of episodes does to all seeds alike."""
    squared, count = 0.0, len(by_episode)
    if variance := sum(group.seed_variance for group in groups):
        shares = [(group.seed_variance / variance, group.seeds) for group in groups if group.seeds > 1]
        squared = _t(1 / sum(share**2 / (seeds - 1) for share, seeds in shares)) ** 2 * variance
    if count > 1:
        shared = by_episode @ by_episode - sum(group.counted for group in groups)
        squared += _t(count - 1) ** 2 * max(shared, 0.0) * count / (count - 1)
    return math.sqrt(squared)


def _among(units: np.ndarray | None, episodes: np.ndarray) -> np.ndarray | None:
    return None if units is None else units[episodes]


def mean_of(scores: np.ndarray, top: float, units: np.ndarray | None = None) -> Estimate:
    """`scores` is (seeds, episodes), from 0 to `top`, and NaN where a seed did not drive an episode.

    Episodes with the same number in `units`, such as those of one logged driver, count as one sample.
    """
    driven = np.isfinite(scores).any(axis=0)
    parts = _parts(scores[:, driven], _among(units, driven))
    half = _half_width(parts.by_episode, parts)
    return Estimate(parts.mean, max(parts.mean - half, 0.0), min(parts.mean + half, top))


def share_of(passed: np.ndarray, units: np.ndarray | None = None) -> Estimate:
    """Likewise, of ones and zeros: Wilson's, for as many independent drives as would be this noisy."""
    driven = np.isfinite(passed).any(axis=0)
    passed, units = passed[:, driven], _among(units, driven)
    parts = _parts(passed, units)
    half, share = _half_width(parts.by_episode, parts), parts.mean
    drives: float = len(parts.by_episode)
    if half and (parts.seeds > 1 or drives < passed.shape[1]):
        drives = min(share * (1 - share) * (_t(math.inf) / half) ** 2, np.isfinite(passed).sum())
    return Estimate(share, *share_interval(share * drives, drives))


def mean_of_summaries(seeds: Sequence[Estimate]) -> Estimate:
    """Where the episodes are not at hand: the seeds' own intervals, widened by their spread."""
    value, low, high = np.mean(seeds, axis=0).tolist()
    spread = _half_width(np.zeros(1), _parts(np.array(seeds)[:, :1]))
    return Estimate(value, value - math.hypot(value - low, spread), value + math.hypot(high - value, spread))


def gap_between(
    scores: np.ndarray, baseline: np.ndarray, top: float, units: np.ndarray | None = None
) -> Gap | None:
    """Both are (seeds, episodes), with the same columns. Only the episodes that both drove count."""
    both = np.isfinite(scores).any(axis=0) & np.isfinite(baseline).any(axis=0)
    if not both.any():
        return None
    ours, theirs = (_parts(one[:, both], _among(units, both)) for one in (scores, baseline))
    gap, by_episode = ours.mean - theirs.mean, ours.by_episode - theirs.by_episode
    half = _half_width(by_episode, ours, theirs)
    verdict = "within noise"
    if abs(gap) > half + 1e-9:
        apart = np.abs(np.nanmean(scores[:, both], axis=0) - np.nanmean(baseline[:, both], axis=0))
        enough = (apart > 1e-9).sum() >= FEWEST_DIFFERING
        verdict = ("better" if gap > 0 else "worse") if enough else "too few differ"
    return Gap(Estimate(gap, max(gap - half, -top), min(gap + half, top)), int(both.sum()), verdict)
