"""How well a driver's doubt tells a shift, and how well its alarm foretells collisions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from drive_il.evaluation.calibration import LEVELS, calibration_scores, errors_in
from drive_il.evaluation.scores import share_interval, trips_of
from drive_il.evaluation.shift import is_shifted, shifted_steps
from drive_il.models.alarm import SLOW, STOP
from drive_il.models.uncertainty import SIGNALS
from drive_il.scene.scene import STEP_S, Scene

FRAMES = 50  # of each episode, so that one that stands for minutes weighs no more
WARNING_S = (1.0, 3.0)  # a collision is foretold if the alarm sounded between these times before it
JUDGED = ("doubt", *SIGNALS)


def auroc(positive: np.ndarray, negative: np.ndarray) -> float:
    """The chance that one of the first is above one of the second. Ties count half."""
    ranks = rankdata(np.concatenate([positive, negative]))[: len(positive)]
    return float((ranks.mean() - (len(positive) + 1) / 2) / len(negative))


def doubt_scores(scenes: Iterable[Scene], tails: np.ndarray, preference: float) -> dict[str, Any]:
    """Of the drives of a Watchful. Outside suite=shift, all episodes count as unshifted."""
    errors: dict[str | None, list[Any]] = defaultdict(list)
    frames, alarms = defaultdict(list), defaultdict(list)
    foretold: dict[str | None, list[bool]] = defaultdict(list)
    unshifted_km = 0.0
    for scene in (scene for scene in scenes if scene.drives):
        kind = scene.info["condition"] if is_shifted(scene) else None
        errors[kind] += errors_in(scene, preference)
        for seat, trip in enumerate(trips_of([scene.info])):
            sounding = scene.gauge("alarm", seat) >= SLOW
            steps = np.flatnonzero(shifted_steps(scene)) if kind else np.arange(len(sounding))
            alarms[kind].append(sounding[steps])
            unshifted_km += trip.driven_m / 1000 * (kind is None)
            foretold[kind] += [_foretold(sounding, one["step"]) for one in trip.events if _is_collision(one)]
            if len(steps):
                some = steps[np.linspace(0, len(steps) - 1, FRAMES).round().astype(int)]
                frames[kind].append(np.stack([scene.gauge(name, seat)[some] for name in JUDGED], axis=1))
    scores: dict[str, Any] = {"levels": LEVELS, "tails": tails.tolist()}
    if None in errors:
        raised = sum(int((np.diff(one.astype(int), prepend=0) > 0).sum()) for one in alarms[None])
        scores["unshifted"] = {
            **_of_kind(errors[None], tails, alarms[None], foretold[None]),
            "alarms_per_km": raised / unshifted_km if unshifted_km else None,
        }
    if kinds := [kind for kind in errors if kind]:
        by_kind = {kind: _of_kind(errors[kind], tails, alarms[kind], foretold[kind]) for kind in kinds}
        every: list[Any] = [[one for kind in kinds for one in of[kind]] for of in (errors, alarms, foretold)]
        scores |= {"shifts": by_kind, "shifted": _of_kind(every[0], tails, *every[1:])}
        if seen := [kind for kind in kinds if frames[kind] and frames[None]]:
            for kind in seen:
                by_kind[kind]["auroc"] = _aurocs(frames[kind], frames[None])
            means = {name: float(np.mean([by_kind[kind]["auroc"][name] for kind in seen])) for name in JUDGED}
            scores["shifted"]["auroc"] = means
    return scores


def fallback_scores(scenes: Iterable[Scene]) -> dict[str, float]:
    """The shares of the time in which the alarm held the car back."""
    level = np.concatenate(
        [scene.gauge("alarm", seat) for scene in scenes for seat in range(len(scene.drives))]
    )
    return {"slowed_share": float((level == SLOW).mean()), "stopped_share": float((level == STOP).mean())}


def _is_collision(event: Mapping[str, Any]) -> bool:
    return event["kind"].startswith("collision")


def _foretold(sounding: np.ndarray, step: int) -> bool:
    latest, earliest = (step - round(seconds / STEP_S) for seconds in WARNING_S)
    return bool(sounding[max(earliest, 0) : max(latest + 1, 0)].any())


def _of_kind(
    errors: Sequence[Any], tails: np.ndarray, alarms: list[np.ndarray], foretold: list[bool]
) -> dict[str, Any]:
    sounding = np.concatenate(alarms)
    return {
        **calibration_scores(errors, tails),
        "alarm_share": float(sounding.mean()) if len(sounding) else None,
        "collisions": len(foretold),
        "foretold": sum(foretold),
        "foretold_interval": share_interval(sum(foretold), len(foretold)) if foretold else None,
    }


def _aurocs(shifted: list[np.ndarray], familiar: list[np.ndarray]) -> dict[str, float]:
    return dict(zip(JUDGED, map(auroc, np.concatenate(shifted).T, np.concatenate(familiar).T), strict=True))
