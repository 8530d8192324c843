"""A pedestrian steps out. What could be avoided is found by trying, whoever is to be tested."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from drive_il.evaluation.suites import Purpose, Suite
from drive_il.evaluation.tasks import staging
from drive_il.evaluation.tasks.staging import LANE_M, START_M, generators, lane_y, on_track, replayed, within
from drive_il.registry import register
from drive_il.scene.scene import STEP_S, AgentKind
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.protocol import Episode
from drive_il.world.dynamics import MAX_BRAKING

STAYING = "stays on the kerb"
# The second have a car alongside, so that a swerve is not always right.
STAYING_SHARE, BESIDE_SHARE = (0.25, 0.5)
TIMES_TO_COLLISION_S, SPEEDS_KMH = (0.6, 3.0), (40, 60)
BEYOND_M, WAITING_S, ALLOWED_S = 40.0, 2.5, 16
# The m/s² of braking and to the left that are tried, after a step to react. A swerve turns back halfway.
ESCAPES = ((MAX_BRAKING, 0.0), (7.0, 3.5), (5.5, 5.5), (0.0, 7.0))
SWERVE_STEPS, TRIED_STEPS = 8, 35


@register("suite", "emergency")
def emergency(episodes: int, seed: int, purpose: Purpose) -> Suite:
    """The time to collision is at the start. For one who stays on the kerb, there is no time to slow down."""
    drawn = [_drawn(rng) for rng in generators(purpose, seed, episodes)]
    if purpose not in (Purpose.TEST, Purpose.VALIDATION):
        return Suite("Emergency", drawn)
    kept = [
        one
        if one.condition == STAYING
        else replace(one, condition="braking suffices" if escapes[0] else "needs a swerve")
        for one, escapes in zip(drawn, _escapes(drawn), strict=True)
        if escapes.any()
    ]
    note = (
        f"Left out: {episodes - len(kept)} of {episodes} cases, which neither braking nor swerving can avoid."
    )
    if not kept:
        note = "Neither braking nor swerving can avoid any of these cases. Ask for more episodes."
    return Suite("Emergency: a pedestrian steps out", kept or drawn, [note] * (len(kept) < episodes))


def _drawn(rng: np.random.Generator) -> Episode:
    speed, seconds = rng.uniform(*SPEEDS_KMH) / 3.6, np.exp(rng.uniform(*np.log(TIMES_TO_COLLISION_S)))
    kerb, ahead, time = (
        lane_y(1) - LANE_M / 2 - 0.6,
        2.45 + 0.3 + speed * seconds,
        np.arange(0, ALLOWED_S + 2, STEP_S),
    )
    if rng.random() < STAYING_SHARE:
        places, condition = 1j * kerb + rng.uniform(-1.4, 1.4) * time, STAYING
        allowed = 2 + 1.1 * (ahead + BEYOND_M) / speed
    else:
        out = lane_y(1) - rng.uniform(0, 0.6) - kerb
        there = out / rng.uniform(2, 3.5)
        times = np.cumsum([0, there, seconds + WAITING_S, out / 1.4])
        places, condition, allowed = (
            1j * (kerb + np.interp(time, times, [0, out, out, 0])),
            "steps out",
            ALLOWED_S,
        )
    beside = [START_M + rng.uniform(-4, 4) + 1j * lane_y(0) + speed * time] * (rng.random() < BESIDE_SHARE)
    kinds = [AgentKind.PEDESTRIAN, AgentKind.CAR][: 1 + len(beside)]
    others, road_map = (
        replayed(np.stack([START_M + ahead + places, *beside]), kinds),
        staging.straight(400, 2, 60),
    )
    return on_track(
        road_map, rng, 1, speed, ahead + BEYOND_M, within(allowed), log=others, condition=condition
    )


def _escapes(episodes: Sequence[Episode]) -> np.ndarray:
    """(episodes, ESCAPES) bool: it gets by without an infraction."""
    simulator, clear = EmbeddedSimulator(episodes), []
    for braking, swerve in ESCAPES:
        simulator.reset(episodes)
        for step in range(TRIED_STEPS):
            half, speed = (step - 1) // SWERVE_STEPS, simulator.world.bodies["speed"][:, 0]
            curvature = swerve * {0: 1, 1: -1}.get(half, 0) / speed.clamp(min=5).square()
            acceleration = 0.0 if step == 0 else -braking if half < 2 else -MAX_BRAKING
            simulator.step(torch.stack([acceleration + 0 * speed, curvature], dim=1))
        clear.append(~simulator.verdicts()[0]["counts"].any(axis=1))
    return np.stack(clear, axis=1)
