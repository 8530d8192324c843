"""Will a driver keep its lane, or cross into the left or the right one within HORIZON_S?

It reads positions as they were logged, and none from the future: smoothed ones would give the answer away.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.signal import lfilter
from torch import nn
from torch.nn import functional

from drive_il.calibration.neighbourhood import LANE_M, neighbours_of
from drive_il.evaluation.conduct import SETTLED_M
from drive_il.models.layers import dense_layers
from drive_il.scene.scene import STEP_S, Scene
from drive_il.sim.logs.routes import LANE_STEP_M, centres_of
from drive_il.world.boxes import to_local

CLASSES = ("keep", "left", "right")
HORIZON_S = 3.0
LAGS = (2, 5, 10, 15, 20, 30)  # steps back, to where it was across the road
FEATURES = len(LAGS) + 10  # and its offset, its speed, whether each side has a lane, and six gaps
STEPS, BATCH, SMOOTHING = 1500, 512, 0.5
_AHEAD = round(HORIZON_S / STEP_S)


class Track(NamedTuple):
    """From the step at which the longest of LAGS is known."""

    features: np.ndarray  # (steps, FEATURES) float32
    labels: np.ndarray  # (steps,) of CLASSES
    changes: list[tuple[int, int]]  # the step at which it crosses the marking, and the class


def tracks_in(scene: Scene) -> list[tuple[int, Track]]:
    """With the agent of each. There are none on a map without lanes, and none that enter a junction."""
    tracks = scene.tracks
    if tracks is None or not len(scene.road_map.lanes):
        return []
    (agent, step), states, centres = tracks.rows(), tracks.states.astype(float), centres_of(scene.road_map)
    lane, found, in_junction = centres.nearest(states[:, :4], np.inf)
    cos, sin = np.cos(lane[:, 3]), np.sin(lane[:, 3])
    offset = to_local(states[:, 0] - lane[:, 0], states[:, 1] - lane[:, 1], cos, sin)[1]
    aside = LANE_M * np.column_stack([-sin, cos, 0 * cos, 0 * cos])
    beside = [centres.nearest(lane + side * aside, LANE_M / 2)[1] for side in (1, -1)]
    gaps = neighbours_of(np.column_stack([states[:, :3], lane[:, 3]]), tracks.size[agent, 0], step)[1]
    around = np.column_stack([*beside, np.log1p(gaps.reshape(len(gaps), -1).clip(min=0))])
    ends = np.cumsum(tracks.spans[:, 2])
    return [
        (int(agent[rows.start]), _track(offset[rows], states[rows, :2], around[rows]))
        for rows in map(slice, ends - tracks.spans[:, 2], ends)
        if rows.stop - rows.start > LAGS[-1] + _AHEAD and found[rows].all() and not in_junction[rows].any()
    ]


def _track(offset: np.ndarray, places: np.ndarray, around: np.ndarray) -> Track:
    """The offset from the nearest lane's centre jumps where it crosses. Only a completed change counts."""
    jump = np.diff(offset, prepend=offset[0])
    jump *= np.abs(jump) > LANE_STEP_M
    across, lane, first = offset - np.cumsum(jump), -np.cumsum(np.sign(jump)), LAGS[-1]
    settled, labels, changes = np.flatnonzero(np.abs(offset) < SETTLED_M), np.zeros(len(offset), np.int64), []
    for before, after in ((settled[at], settled[at + 1]) for at in np.flatnonzero(np.diff(lane[settled]))):
        crossing = int(before + np.argmax(lane[before : after + 1] != lane[before]))
        labels[max(crossing - _AHEAD, 0) : crossing] = side = 1 if lane[after] > lane[before] else 2
        changes += [(crossing - first, side)] * (crossing > first)
    now = np.arange(first, len(offset))
    speed = np.linalg.norm(places[now] - places[now - 10], axis=1) / (10 * STEP_S)
    drifts = [across[now] - across[now - lag] for lag in LAGS]
    return Track(
        np.column_stack([*drifts, offset[now], speed, around[now]]).astype(np.float32), labels[now], changes
    )


class Intent(nn.Module):
    boldness: torch.Tensor  # added to the log-chance of either change before a class is chosen

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.BatchNorm1d(FEATURES, eps=1e-3, affine=False),
            dense_layers([FEATURES, 64, 64], 0.1),
            nn.Linear(64, 3),
        )
        self.register_buffer("boldness", torch.zeros(()))

    @torch.no_grad()
    def forward(self, track: Track) -> np.ndarray:
        """(steps, CLASSES) chances, each smoothed with those before it."""
        chances = self.layers(torch.from_numpy(track.features)).softmax(dim=1).numpy()
        return lfilter([SMOOTHING], [1, SMOOTHING - 1], chances, axis=0, zi=(1 - SMOOTHING) * chances[:1])[0]


def _chosen(chances: np.ndarray, boldness: float) -> np.ndarray:
    return (chances * np.exp([0, boldness, boldness])).argmax(axis=1)


def fit_intent(training: Sequence[Track], validation: Sequence[Track], seed: int) -> Intent:
    features, labels = (
        torch.from_numpy(np.concatenate(part)) for part in list(zip(*training, strict=True))[:2]
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Intent()
        optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
        for step in range(STEPS):
            optimizer.param_groups[0]["lr"], rows = (
                3e-3 * (1 - step / STEPS),
                torch.randint(len(labels), (BATCH,)),
            )
            functional.cross_entropy(model.layers(features[rows]), labels[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
    chances, truth = np.concatenate(list(map(model.eval(), validation))), [one.labels for one in validation]
    tried = np.linspace(-2, 3, 21)
    model.boldness.fill_(max(tried, key=lambda one: macro_f1(_chosen(chances, one), np.concatenate(truth))))
    return model


def macro_f1(guesses: np.ndarray, truth: np.ndarray) -> float:
    counts = np.bincount(3 * truth + guesses, minlength=9).reshape(3, 3)
    return float(np.mean(2 * counts.diagonal() / (counts.sum(axis=0) + counts.sum(axis=1)).clip(min=1)))


def intent_scores(model: Intent, test: Sequence[Track]) -> dict[str, Any]:
    """Beside the guess that a car keeps the sideways speed of its last second."""

    def extrapolated(track: Track) -> np.ndarray:
        reached = track.features[:, len(LAGS)] + HORIZON_S * track.features[:, LAGS.index(10)]
        return np.select([reached > LANE_M / 2, reached < -LANE_M / 2], [1, 2])

    return {
        "changes": sum(len(track.changes) for track in test),
        "classifier": _scores([_chosen(model(track), float(model.boldness)) for track in test], test),
        "extrapolation": _scores(list(map(extrapolated, test)), test),
    }


def _scores(guesses: Sequence[np.ndarray], tracks: Sequence[Track]) -> dict[str, float | None]:
    """An alarm is a run of one class. A change's lead is how long the alarm had been on without a break."""
    leads, false_alarms = [], 0
    for guess, track in zip(guesses, tracks, strict=True):
        firsts = np.flatnonzero(np.diff(guess, prepend=-1))
        right = np.logical_or.reduceat(guess == track.labels, firsts)
        false_alarms += int((~right & (guess[firsts] > 0)).sum())
        for crossing, side in track.changes:
            leads.append(STEP_S * (crossing - firsts[firsts < crossing][-1]) * (guess[crossing - 1] == side))
    truth, caught = np.concatenate([track.labels for track in tracks]), [lead for lead in leads if lead]
    return {
        "macro_f1": macro_f1(np.concatenate(guesses), truth),
        "caught": len(caught) / len(leads) if leads else None,
        "lead_s": float(np.median(caught)) if caught else None,
        "false_alarms_per_hour": false_alarms / (len(truth) * STEP_S / 3600),
    }
