"""The tasks of an open road: following, keeping the lane and overtaking."""

import functools

import numpy as np

from drive_il.datasets.towns.curves import Piece
from drive_il.evaluation.suites import Purpose, Suite
from drive_il.evaluation.tasks import staging
from drive_il.evaluation.tasks.staging import START_M, generators, in_turn, lane_y, on_track, replayed, within
from drive_il.registry import register
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S

ROADS = {"dry": "ClearNoon", "wet": "HardRainNoon"}
FOLLOWED_S, GRACE_S = 40, 5  # it must reach where the leader was after the first, by the second later
WINDING_M, WINDING_TRACKS = 500.0, 4
ON_THE_LINE_M = -1.05  # the middle of the car this far within the lane's edge has a wheel on it
PASSING_M, PASSING_S = 800.0, 40


@register("suite", "cruise")
def cruise(episodes: int, seed: int, purpose: Purpose) -> Suite:
    """Behind a leader who changes speed, and once brakes hard to a stop. Only the test has a wet road."""
    road_map, made = staging.straight(1400, 1, 100), []
    for index, rng in enumerate(generators(purpose, seed, episodes)):
        road = in_turn(list(ROADS), index * (purpose == Purpose.TEST))
        speeds = _leader_speeds(rng)
        driven, ahead = np.cumsum(speeds) * STEP_S, START_M + 4.7 + 3 + speeds[0] * rng.uniform(1.0, 2.2)
        leader = replayed((ahead + driven + 1j * lane_y(0))[None])
        length, limits = ahead - START_M + driven[round(FOLLOWED_S / STEP_S)], within(FOLLOWED_S + GRACE_S)
        made.append(
            on_track(
                road_map, rng, 0, speeds[0], length, limits, log=leader, weather=ROADS[road], condition=road
            )
        )
    return Suite("Cruise control", made)


def _leader_speeds(rng: np.random.Generator) -> np.ndarray:
    times, speeds, stop = [0.0], [rng.uniform(8, 22)], rng.uniform(2, 18)
    while times[-1] < FOLLOWED_S + GRACE_S + 2:
        wanted = rng.uniform(10, 24)
        rate = rng.uniform(1.0, 1.8) if wanted > speeds[-1] else rng.uniform(1, 3)
        if times[-1] > stop:
            wanted, rate, stop = 0.0, rng.uniform(4, 5.5), np.inf
        reached = times[-1] + abs(wanted - speeds[-1]) / rate
        times += [reached, reached + rng.uniform(1, 3)]
        speeds += [wanted, wanted]
    return np.interp(np.arange(0, FOLLOWED_S + GRACE_S + 2, STEP_S), times, speeds)


@register("suite", "lane_keeping")
def lane_keeping(episodes: int, seed: int, purpose: Purpose) -> Suite:
    """Winding roads at up to 70 km/h, which no other purpose has. A wheel on the line is a failure."""
    limits = within(50, lane_margin_m=ON_THE_LINE_M)
    count = WINDING_TRACKS * (1 if purpose in (Purpose.TEST, Purpose.VALIDATION) else 3)
    return Suite(
        "Lane keeping",
        [
            on_track(
                _winding(purpose, index % count),
                rng,
                0,
                rng.uniform(5, 18),
                WINDING_M,
                limits,
                condition="bends",
            )
            for index, rng in enumerate(generators(purpose, seed, episodes))
        ],
    )


@functools.cache
def _winding(purpose: Purpose, number: int) -> RoadMap:
    """Its heading stays within a quarter turn of the first, so it never crosses itself."""
    rng, pieces, heading = np.random.default_rng([purpose, number, 10]), [Piece(START_M + 20, 0.0)], 0.0
    while sum(piece.length for piece in pieces) < START_M + WINDING_M + 100:
        turn, radius = rng.uniform(-1, 1) - heading, np.exp(rng.uniform(np.log(90), np.log(250)))
        length = min(abs(turn) * radius, 90) + 1
        pieces += [Piece(length, np.sign(turn) / radius), Piece(rng.uniform(1, 30), 0.0)]
        heading += np.sign(turn) * length / radius
    return staging.track(f"Winding{purpose:d}-{number}", (tuple(pieces),), 1, 70)


@register("suite", "overtaking")
def overtaking(episodes: int, seed: int, purpose: Purpose) -> Suite:
    """Slow cars in both lanes of a highway. Behind any of them, the time runs out."""
    road_map, seconds, made = staging.straight(1500, 2, 90), np.arange(0, PASSING_S + 2, STEP_S), []
    for rng in generators(purpose, seed, episodes):
        lanes = (rng.integers(2) + np.cumsum([0, *(rng.random(6) < 0.75)])) % 2
        ahead = START_M - 20 + np.cumsum(rng.uniform(70, 100, len(lanes)))
        slow = replayed((ahead + 1j * lane_y(lanes))[:, None] + rng.uniform(12, 16) * seconds)
        speed, limits = rng.uniform(16, 22), within(PASSING_S)
        made.append(
            on_track(road_map, rng, lanes[0], speed, PASSING_M, limits, log=slow, condition="slow cars")
        )
    return Suite("Overtaking", made)
