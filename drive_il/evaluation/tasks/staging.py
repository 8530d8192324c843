"""What the tasks' episodes are made of."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from drive_il.datasets.towns.curves import Piece
from drive_il.evaluation.suites import Purpose
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S, AgentKind, Tracks
from drive_il.sim.layout import START, Layout
from drive_il.sim.protocol import Episode
from drive_il.world.limits import Limits
from drive_il.world.routes import planner_of

START_M = 20.0  # along a track
LANE_M = 3.5
SIZES = {AgentKind.CAR: (4.5, 1.9, 1.5), AgentKind.PEDESTRIAN: (0.4, 0.55, 1.75)}


@functools.lru_cache(maxsize=32)
def track(name: str, roads: tuple[tuple[Piece, ...], ...], lanes: int, speed_kmh: int) -> RoadMap:
    from drive_il.datasets.towns import tracks  # its writer takes a second to import

    return tracks.track(name, roads, lanes, speed_kmh)


def straight(length: float, lanes: int, speed_kmh: int) -> RoadMap:
    """Lane n, counted from the left, has its centre at y = `lane_y(n)`."""
    return track(f"Straight{lanes}", ((Piece(length, 0.0),),), lanes, speed_kmh)


def lane_y(lane: Any) -> Any:
    return -(lane + 0.5) * LANE_M


def generators(purpose: Purpose, seed: int, count: int) -> Iterator[np.random.Generator]:
    """One for each episode, so that more of them only adds to the end."""
    return (np.random.default_rng([purpose, seed, index, 9]) for index in range(count))


def replayed(places: np.ndarray, kinds: Sequence[AgentKind] = ()) -> Tracks:
    """Of those who move through (agents, steps) complex places, and heed no one. By default they are cars."""
    (count, steps), velocity = places.shape, np.gradient(places, STEP_S, axis=1)
    # One who stands keeps facing the way that they last went.
    last = np.maximum.accumulate(np.where(np.abs(velocity) > 1e-3, np.arange(steps), 0), axis=1)
    heading = np.angle(np.take_along_axis(velocity, last, axis=1))
    states = np.stack([places.real, places.imag, 0 * heading, heading, np.abs(velocity)], axis=2).reshape(
        -1, 5
    )
    agent, step = np.divmod(np.arange(count * steps), steps)
    kinds = kinds or [AgentKind.CAR] * count
    sizes = np.array([SIZES[kind] for kind in kinds])
    return Tracks.of_rows(list(map(str, range(count))), np.array(kinds), sizes, agent, step, states)


def on_track(
    road_map: RoadMap, rng: np.random.Generator, lane: int, speed: float, length: float, limits: Limits,
    **details: Any,
) -> Episode:  # fmt: skip
    """One seat, in a lane counted from the left, with a route of `length` metres along it."""
    planner = planner_of(road_map)
    driving = np.unique(planner.place_lane)
    own = int(driving[np.argsort(-planner.points["y"][planner.lanes["first_point"][driving]])[lane]])
    route = planner.route_along([own], START_M, START_M + length)
    return laid_out(
        road_map, rng, Layout(np.array([(own, START_M, speed)], START), (route,), limits), **details
    )


def laid_out(road_map: RoadMap, rng: np.random.Generator, layout: Layout, **details: Any) -> Episode:
    seats, limits = len(layout.routes), layout.limits
    steps = round((max(limits.base_s, limits.lasts_s) + 1) / STEP_S)  # the referee's ending comes first
    return Episode(
        road_map, int(rng.integers(2**52)), len(layout.starts) - seats, seats=seats, layout=layout,
        route_length=0.0, route_turns=0, step_limit=steps, **details,
    )  # fmt: skip


def within(seconds: float, **more: Any) -> Limits:
    return Limits(base_s=seconds, seconds_per_metre=0.0, **more)


def in_turn(choices: Sequence[Any], index: int) -> Any:
    return choices[index % len(choices)]
