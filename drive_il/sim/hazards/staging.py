"""From a hazard's description and a seed to a Script: pick a site, a route through it, and every value."""

from typing import NamedTuple

import numpy as np

from drive_il.scene.roadmap import Light, RoadMap, SignalKind
from drive_il.scene.scene import AgentKind
from drive_il.sim.hazards import sites
from drive_il.sim.hazards.script import (
    ACTOR,
    AFTER_MARK,
    BEFORE_MARK,
    HELD_LIGHT,
    LEEWAY,
    MAX_STEPS,
    PLOT,
    STEP,
    Gait,
    Script,
)
from drive_il.sim.hazards.sites import OPEN_ROAD_M, Site
from drive_il.sim.hazards.vocabulary import Actor, Push, Step, Variant, When
from drive_il.sim.hazards.ways import GIVING_WAY, Streets, Way, streets_of
from drive_il.world.roads import FAR, positions
from drive_il.world.routes import Route, planner_of

KMH = 1 / 3.6
APPROACH_M, RUN_ON_M = (70, 95), (40, 55)  # of the route, before and after the mark
MOST_SITES_TRIED = 4000
PARKED_CLEAR_M = 1.7  # from the lane's centre to the side of a car at the kerb
QUEUE_GAP_M = (4.0, 8.0)
LIGHT_HELD_M = 30.0  # beyond its line
LANE_MARGIN_M = 1.3  # the referee's
# The kind, and the least and greatest length, width and height.
BUILDS = {
    "car": (AgentKind.CAR, (3.7, 1.7, 1.35), (5.0, 2.05, 1.7)),
    "van": (AgentKind.TRUCK, (5.0, 2.0, 2.2), (5.5, 2.1, 2.6)),
    "cyclist": (AgentKind.CYCLIST, (1.6, 0.6, 1.6), (1.9, 0.7, 1.9)),
    "pedestrian": (AgentKind.PEDESTRIAN, (0.35, 0.5, 1.55), (0.45, 0.6, 1.9)),
    "obstacle": (AgentKind.CAR, (0.8, 1.5, 0.8), (1.4, 2.2, 1.5)),
}


class _Role(NamedTuple):
    actor: np.ndarray  # (1,) ACTOR
    steps: np.ndarray  # (MAX_STEPS,) STEP
    way: Way


class _Unfit(Exception):
    """The site lacks something that the hazard needs."""


def stage(road_map: RoadMap, variant: Variant, rng: np.random.Generator) -> Script | None:
    """At the first site, in a random order, that has what the variant needs; None if none has."""
    streets = streets_of(road_map)
    choices = sites.candidates(streets, variant.site)
    for lane, detail in choices[rng.permutation(len(choices))[:MOST_SITES_TRIED]].tolist():
        site = sites.site_at(streets, variant.site, lane, detail)
        if site is not None:
            try:
                return _stage_at(road_map, site, variant, rng)
            except _Unfit:
                continue
    return None


def _need(condition: object) -> None:
    if not condition:
        raise _Unfit


def _stage_at(road_map: RoadMap, site: Site, variant: Variant, rng: np.random.Generator) -> Script:
    streets, own = streets_of(road_map), site.own
    has_light = streets.has_signal(own.between(site.entry - 5, 0), (SignalKind.LIGHT,))
    _need(variant.signal == "any" or has_light == (variant.signal == "light"))
    start, goal = _route_ends(streets, site, rng)
    plot = np.zeros(1, PLOT)
    if variant.push:
        _plan_push(plot, streets, own, variant.push, rng)
    roles = [role for actor in variant.actors for role in _cast(streets, site, actor, start, rng)]
    _check_apart(own, start, roles)
    plot["actors"], plot["approach"] = len(roles), -start
    leeway, lights = (
        _leeway(streets, own, start, variant),
        _lights(streets, site, start, goal, roles, variant),
    )
    return Script(
        _route(road_map, own, start, goal),
        plot,
        np.concatenate([np.zeros(0, ACTOR), *(role.actor for role in roles)], dtype=ACTOR),
        np.array([role.steps for role in roles], STEP).reshape(-1, MAX_STEPS),
        np.stack([way.waypoints() for way in (own, *(role.way for role in roles))]),
        lights,
        leeway,
    )


def _route_ends(streets: Streets, site: Site, rng: np.random.Generator) -> tuple[int, int]:
    """On open road, with no sign to stop at before the site."""
    own = site.own
    room = np.convolve(streets.open[own.spots["lane"]], np.ones(13), "same") > 12.5
    spots = np.flatnonzero(room) - own.mark
    starts = spots[(spots >= -APPROACH_M[1]) & (spots <= -APPROACH_M[0])]
    goals = spots[(spots >= RUN_ON_M[0]) & (spots <= RUN_ON_M[1])]
    _need(len(starts) and len(goals))
    start, goal = int(rng.choice(starts)), int(rng.choice(goals))
    _need(not streets.has_signal(own.between(start, site.entry - 1), GIVING_WAY))
    driven = own.between(start, goal)
    _need(streets.lanes["lasting"][driven["lane"]].all() and driven["half_width"].min() > 1)
    return start, goal


def _route(road_map: RoadMap, own: Way, start: int, goal: int) -> Route:
    (first,), (last,) = own.at(start), own.at(goal)
    lanes = own.lanes[own.lanes.index(first["lane"]) : own.lanes.index(last["lane"]) + 1]
    return planner_of(road_map).route_along(list(lanes), first["distance"], last["distance"])


def _set_trigger(row: np.ndarray, when: When, rng: np.random.Generator) -> None:
    near = when.metres or when.seconds or when.braking
    row["metres"] = when.metres.draw(rng) if when.metres else 0 if near else FAR
    row["seconds"] = when.seconds.draw(rng) if when.seconds else 0
    row["squared"] = 0.5 / when.braking.draw(rng) if when.braking else 0
    row["after"], row["reached"] = when.after.draw(rng), when.reached.draw(rng)


def _plan_push(plot: np.ndarray, streets: Streets, own: Way, push: Push, rng: np.random.Generator) -> None:
    _set_trigger(plot, push.when, rng)
    left, drift = streets.kerb * push.aside.draw(rng), streets.kerb * push.drift.draw(rng)
    plot["push"], plot["drift"] = left, drift
    swing = left + 0.5 * drift + np.sign(left + drift) * 1.4  # of the car's outer corner
    _need(streets.is_free(own.between(-5, OPEN_ROAD_M + 5), swing / 2, abs(swing)))


def _steps(steps: tuple[Step, ...], rng: np.random.Generator) -> np.ndarray:
    rows = np.zeros(MAX_STEPS, STEP)
    for index, step in enumerate(steps):
        row = rows[index : index + 1]
        _set_trigger(row, step.when, rng)
        row["rate"], row["join"] = step.rate.draw(rng), step.join.draw(rng)
        if step.lead:
            row["gait"], row["gap"] = Gait.LEAD, (step.lead.metres.draw(rng), step.lead.seconds.draw(rng))
        elif step.meet:
            row["gait"], row["speed"] = Gait.MEET, step.meet.draw(rng) * KMH
        elif step.speed:
            row["speed"] = FAR if step.speed.low == FAR else step.speed.draw(rng) * KMH
    return rows


def _cast(
    streets: Streets, site: Site, actor: Actor, ego_start: int, rng: np.random.Generator
) -> list[_Role]:
    """The actor and its copies, which queue up behind it."""
    kind, least, greatest = BUILDS[actor.kind]
    rows = np.zeros(rng.integers(int(actor.count.low), int(actor.count.high) + 1), ACTOR)
    steps = _steps(actor.steps, rng)
    rows["kind"], rows["obstacle"], rows["steps"] = kind, actor.kind == "obstacle", len(actor.steps)
    rows["size"] = rng.uniform(least, greatest, (len(rows), 3))
    length, width, _ = rows["size"].T
    first = actor.start.draw(rng) if actor.start else ego_start + 6 + max(steps["gap"][0, 0], 2)
    spans = length + rng.uniform(*QUEUE_GAP_M, len(rows)) * (0.2 if kind == AgentKind.PEDESTRIAN else 1)
    rows["along"] = first - (np.cumsum(spans) - spans)
    last = float(rows["along"][-1])
    way, left = _lane_for(streets, site, actor.lane, (last, first), float(width.max()), rng)
    _need(way.covers(last, first) and last > -BEFORE_MARK)
    rows["left"] = left + streets.kerb * actor.aside.draw(rng)
    rows["askew"] = streets.kerb * np.radians(actor.askew.draw(rng))
    rows["end"] = min(len(way.spots) - 1 - way.mark, AFTER_MARK)
    return [_Role(rows[index : index + 1], steps, way) for index in range(len(rows))]


def _lane_for(
    streets: Streets,
    site: Site,
    lane: str,
    stretch: tuple[float, float],
    width: float,
    rng: np.random.Generator,
) -> tuple[Way, float]:
    """The way for actors who start within a stretch, and how far to its left they stand."""
    own, (last, first) = site.own, stretch
    if lane == "own":
        return own, 0.0
    if site.other is not None:
        return site.other, 0.0
    if lane == "oncoming":
        return _oncoming(streets, own), 0.0
    if lane == "across":
        _need(sites.has_kerb(streets, own.at(0)))
        _need(streets.is_free(own.at(0), streets.kerb * -last / 2, abs(last) + 1))
        return sites.way_across(streets, own), 0.0
    _need(own.covers(last - 4, first + 8))
    if lane == "kerb":
        left, spots = streets.kerb * (PARKED_CLEAR_M + width / 2), own.between(last - 3, first + 6)
        _need(sites.has_kerb(streets, spots) and streets.is_free(spots, left, width + 0.2))
        return own, left
    spots = own.between(min(last, 0), max(first, OPEN_ROAD_M))
    found = [sites.lane_beside(streets, spots, side, 1) for side in (1, -1)]
    lefts = [left for left in found if left is not None]
    _need(lefts)
    return own, float(rng.choice(lefts))


def _oncoming(streets: Streets, own: Way) -> Way:
    way = sites.oncoming_way(streets, own)
    if way is None:
        raise _Unfit
    return way


def _check_apart(own: Way, start: int, roles: list[_Role]) -> None:
    """No actor starts on top of the ego, nor waits on its route for a meeting elsewhere."""
    route = positions(own.between(start, RUN_ON_M[1]))
    for actor, _, way in roles:
        along, left = actor["along"][0], actor["left"][0]
        if way is own:
            _need(abs(along - start) > 6 or abs(left) > 2.5)
        elif way.lanes:
            _need(np.linalg.norm(route - positions(way.at(along)), axis=1).min() > 2.5)


def _leeway(streets: Streets, own: Way, start: int, variant: Variant) -> np.ndarray:
    leeway = np.zeros(1, LEEWAY)
    if variant.two_way:
        width = 2 * _oncoming(streets, own).at(0)["half_width"][0] + own.at(0)["half_width"][0]
        leeway["along"] = -start - OPEN_ROAD_M, -start + OPEN_ROAD_M
        leeway["left"] = sorted([0, -streets.kerb * (width + LANE_MARGIN_M)])
    return leeway


def _lights(
    streets: Streets, site: Site, start: int, goal: int, roles: list[_Role], variant: Variant
) -> np.ndarray:
    """Each junction on the route is held until the ego is through it."""

    def signals_on(spots: np.ndarray) -> np.ndarray:
        lanes = streets.lanes[spots["lane"]]
        return np.where(lanes["signal_kind"] == SignalKind.LIGHT, lanes["signal"], -1)

    lights, ours = np.zeros(len(streets.groups), HELD_LIGHT), signals_on(site.own.between(start, goal))
    lights["light"] = Light.RED
    for distance in np.flatnonzero(ours >= 0):
        lights["until"][streets.groups == streets.groups[ours[distance]]] = distance + LIGHT_HELD_M
    others = [role.way.between(role.actor["along"][0], -start) for role in roles if role.way.lanes]
    green = np.concatenate([ours, *(map(signals_on, others) if variant.lights == "both" else ())])
    lights["light"][green[green >= 0]] = Light.GREEN
    if variant.lights == "dark":
        here = signals_on(site.own.between(site.entry - 5, 0))
        lights["light"][np.isin(streets.groups, streets.groups[here[here >= 0]])] = Light.OFF
    return lights
