"""The ring road of Sugiyama et al. (2008), on which stop-and-go waves arise with no bottleneck."""

import functools
import math

import numpy as np

from drive_il.datasets.towns.curves import Piece
from drive_il.errors import UserError
from drive_il.evaluation.suites import Purpose, Suite
from drive_il.evaluation.tasks import staging
from drive_il.evaluation.tasks.staging import LANE_M, generators, laid_out, within
from drive_il.registry import register
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S
from drive_il.sim.layout import START, Layout
from drive_il.world.routes import Route, planner_of

QUARTERS = 4
NOISE = 0.2  # m/s² over a second, as in Flow (Wu et al., 2017)
LEAST_SPACING_M = 7.0  # from front to front
FASTEST = 12.0  # m/s: a route is long enough for this
PRACTICE_S, BLOCKED_S = 150.0, 60.0


@register("suite", "ring")
def ring(
    episodes: int, seed: int, purpose: Purpose, length: float, cars: int, automated: int, seconds: float,
    handover: float,
) -> Suite:  # fmt: skip
    """All start evenly spaced and at rest, as humans. After `handover` seconds the driver has its cars.

    Practice and validation skip that wait: they start from a jam, and are short.
    """
    if not (
        1 <= automated <= cars <= length / LEAST_SPACING_M
        and 100 <= length <= 260
        and 0 <= handover < seconds
    ):
        raise UserError(
            f"suite=ring needs a length of 100 to 260 m, {LEAST_SPACING_M:g} m for each car, from 1 to all "
            "of them automated, and a handover before its seconds are over."
        )
    radius, testing, made = length / math.tau - LANE_M / 2, purpose == Purpose.TEST, []
    road_map = staging.track(
        f"Ring{length:g}", ((Piece(radius * math.pi / 2, 1 / radius),),) * QUARTERS, 1, 50
    )
    lanes, seconds = _lanes(road_map), seconds if testing else PRACTICE_S
    quarter, seated = length / QUARTERS, np.arange(automated) * cars // automated
    order = [*seated, *np.setdiff1d(np.arange(cars), seated)]
    for rng in generators(purpose, seed, episodes):
        spare = (
            np.ones(cars)
            if testing
            else np.roll(np.arange(cars) < rng.integers(3, cars + 1), rng.integers(cars))
        )
        places = np.cumsum(LEAST_SPACING_M + (length - cars * LEAST_SPACING_M) * spare / spare.sum())
        number, distance = np.divmod((places - places[0])[order], quarter)
        starts = np.zeros(cars, START)
        starts["lane"], starts["distance"] = np.take(lanes, number.astype(int)), distance
        routes = tuple(
            _laps(road_map, int(lane), int(along), seconds) for lane, along, _ in starts[:automated].tolist()
        )
        limits = within(seconds + 1, lasts_s=seconds, blocked_s=BLOCKED_S)
        layout = Layout(starts, routes, limits, round(handover / STEP_S) * testing, NOISE)
        made.append(laid_out(road_map, rng, layout, condition="ring"))
    facts = {
        "length_m": length,
        "handover_s": handover,
        "measured_from_s": seconds - (seconds - handover) / 3,
    }
    return Suite(
        f"A ring of {length:g} m with {cars} cars, {automated} automated", made, sections={"ring": facts}
    )


def _lanes(road_map: RoadMap) -> list[int]:
    """In the order in which they are driven."""
    following = dict(planner_of(road_map).exits.keys())
    lanes = [min(following)]
    while len(lanes) < QUARTERS:
        lanes.append(following[lanes[-1]])
    return lanes


@functools.lru_cache(maxsize=256)
def _laps(road_map: RoadMap, lane: int, distance: int, seconds: float) -> Route:
    planner, lanes = planner_of(road_map), _lanes(road_map)
    count = math.ceil(FASTEST * seconds / planner.lanes["length"][lane]) + 1
    return planner.route_along(
        [lanes[(lanes.index(lane) + at) % QUARTERS] for at in range(count)], distance, 1.0
    )
