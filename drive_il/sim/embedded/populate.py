"""The first state of an episode: who is where, and what they are like.

Agents are in this order: those with seats, other vehicles, pedestrians, logged agents, scripted actors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from drive_il.drivers.expert import HEADWAY_S, STANDOFF_M
from drive_il.drivers.mind import MIND, PATH_LANES
from drive_il.scene.scene import AgentKind, Control, Tracks
from drive_il.sim.hazards.director import first_bodies
from drive_il.sim.hazards.script import BEFORE_MARK, Script
from drive_il.sim.protocol import Episode
from drive_il.world.roads import FAR, positions
from drive_il.world.routes import PLACE_EVERY_M, Planner, Route
from drive_il.world.state import BODY

SEAT_CAR_SIZE = (4.9, 2.1, 1.5)  # CARLA's Lincoln MKZ
TEXTBOOK_SIZE = (5.0, 1.9, 1.5)
CAR_SIZES = ((3.7, 1.7, 1.35), (5.0, 2.05, 1.7))  # least and greatest length, width and height
VAN_SIZES = ((5.0, 2.0, 2.0), (5.5, 2.1, 2.6))
VAN_SHARE = 0.12
STAGE_CLEAR_M = 2.5  # no other car starts this near to a hazard's ways
PEDESTRIAN_SIZES = ((0.35, 0.5, 1.55), (0.45, 0.6, 1.9))


@dataclass(frozen=True)
class Population:
    bodies: np.ndarray  # (agents,) BODY
    minds: np.ndarray  # (agents,) MIND
    routes: list[Route]


def populate(episode: Episode, planner: Planner, control: Control, top_speed: float) -> Population:
    """Routes have random numbers of their own, so a seed gives the same ones in any traffic."""
    route_rng, rng = (np.random.default_rng([episode.seed, stream]) for stream in range(2))
    cars, layout = episode.seats + episode.vehicles, episode.layout
    bodies, minds = np.zeros(episode.agents, BODY), np.zeros(episode.agents, MIND)
    bodies["look"], minds["key"] = rng.integers(2**31, size=(2, episode.agents))
    minds["seat"] = minds["previous"] = minds["halted_at"] = minds["starved"] = -1
    if layout:
        lanes, distances, routes = layout.starts["lane"], layout.starts["distance"], list(layout.routes)
    else:
        lanes, distances, routes = _draw_starts(episode, planner, route_rng, rng)
    _park_cars(bodies[: len(lanes)], minds[: len(lanes)], planner, lanes, distances, rng)
    for agent, route in enumerate(routes):
        _seat(bodies[agent : agent + 1], minds[agent : agent + 1], route, control, top_speed)
    if layout:
        bodies["speed"][:cars], minds["noise"][:cars] = layout.starts["speed"], layout.noise
        minds["handover"][: episode.seats] = layout.handover
        if layout.noise:
            bodies["kind"][:cars] = AgentKind.CAR
            _set_size(bodies[:cars], np.array([TEXTBOOK_SIZE]))
    walking = slice(cars, cars + episode.pedestrians)
    _scatter_pedestrians(bodies[walking], minds[walking], planner, rng)
    logged = slice(walking.stop, episode.agents - episode.actors)
    if episode.log is not None:
        _cast_log(bodies[logged], minds[logged], episode.log)
    if episode.script:
        actors = first_bodies(episode.script)
        looks = bodies["look"][logged.stop :]
        actors["look"], actors["control"] = (
            np.where(episode.script.actors["obstacle"], ~looks, looks),
            Control.LOG,
        )
        bodies[logged.stop :] = actors
    bodies["cos"], bodies["sin"] = np.cos(bodies["heading"]), np.sin(bodies["heading"])
    bodies["braking"] = bodies["speed"] == 0
    return Population(bodies, minds, routes)


def _draw_starts(
    episode: Episode, planner: Planner, route_rng: np.random.Generator, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list[Route]]:
    """(cars,) lanes and distances along them, and the seats' routes."""
    planner.check_room(episode.seats + episode.vehicles)
    free, places, routes = route_rng.permutation(len(planner.place_lane)), [], []
    if episode.script:
        free = free[_off_stage(planner, free, episode.script)]
    if episode.itinerary:
        free = free[_clear_of(planner, free, episode.itinerary.route.line[0])]
    for _ in range(episode.seats - bool(episode.fixed_route)):
        start, route = planner.random_route(route_rng, free, episode.route_length, episode.route_turns)
        free = free[free != start]
        places.append(start)
        routes.append(route)
    chosen = np.array([*places, *rng.permutation(free)[: episode.vehicles]], int)
    lanes, distances = planner.place_lane[chosen], planner.place_distance[chosen]
    if episode.fixed_route:
        routes.insert(0, episode.fixed_route)
        leg = episode.fixed_route.legs[0]
        lanes, distances = np.insert(lanes, 0, leg["lane"]), np.insert(distances, 0, -leg["start"])
    return lanes, distances, routes


def _points_at(planner: Planner, lanes: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The last POINT before each distance along each lane, and its own distance."""
    rows = planner.lanes[lanes]
    segment = (distances / rows["spacing"]).astype(int)
    return planner.points[rows["first_point"] + segment], segment * rows["spacing"]


def _off_stage(planner: Planner, places: np.ndarray, script: Script) -> np.ndarray:
    """(places,) bool: on no one's way, from just behind them to a little beyond the mark."""
    starts = (BEFORE_MARK + np.append(-script.plot["approach"], script.actors["along"])).astype(int)
    stretches = [
        way[max(start - 10, 0) : max(start, BEFORE_MARK) + 30]
        for way, start in zip(script.ways, starts, strict=True)
    ]
    points, _ = _points_at(planner, planner.place_lane[places], planner.place_distance[places])
    apart = KDTree(positions(np.concatenate(stretches))).query(positions(points))[0]
    return apart > STAGE_CLEAR_M + np.abs(script.actors["left"]).max(initial=0)


def _clear_of(planner: Planner, places: np.ndarray, start: np.ndarray) -> np.ndarray:
    """(places,) bool: far enough from a car at the (3,) `start`."""
    points, _ = _points_at(planner, planner.place_lane[places], planner.place_distance[places])
    return np.linalg.norm(positions(points) - start, axis=1) > PLACE_EVERY_M


def _set_size(bodies: np.ndarray, sizes: np.ndarray) -> None:
    bodies["length"], bodies["width"], bodies["height"] = sizes.T


def _stand_at(bodies: np.ndarray, points: np.ndarray) -> None:
    for axis in "xyz":
        bodies[axis] = points[axis]
    bodies["heading"] = np.arctan2(points["sin"], points["cos"])


def _park_cars(
    bodies: np.ndarray, minds: np.ndarray, planner: Planner, lanes: np.ndarray, distances: np.ndarray,
    rng: np.random.Generator,
) -> None:  # fmt: skip
    count = len(lanes)
    points, minds["distance"] = _points_at(planner, lanes, distances)
    _stand_at(bodies, points)
    van = rng.random(count) < VAN_SHARE
    bodies["kind"] = np.where(van, AgentKind.TRUCK, AgentKind.CAR)
    _set_size(
        bodies,
        np.where(van[:, None], rng.uniform(*VAN_SIZES, (count, 3)), rng.uniform(*CAR_SIZES, (count, 3))),
    )
    minds["path"][:, 0], minds["known"] = lanes, 1
    minds["alignment"], minds["top_speed"] = 1, FAR
    minds["eagerness"] = rng.uniform(0.8, 1.0, count)
    minds["headway"] = rng.uniform(0.8, 1.1, count)  # a queue then leaves at about 1,800 cars an hour
    minds["standoff"] = rng.uniform(1.8, 2.5, count)


def _seat(body: np.ndarray, mind: np.ndarray, route: Route, control: Control, top_speed: float) -> None:
    body["kind"], body["control"] = AgentKind.CAR, control
    _set_size(body, np.array([SEAT_CAR_SIZE]))
    path = route.legs["lane"][:PATH_LANES]
    mind["path"][0, : len(path)], mind["known"], mind["owed"] = path, len(path), route.legs["changes"][0]
    mind["eagerness"], mind["top_speed"], mind["headway"], mind["standoff"] = (
        1,
        top_speed,
        HEADWAY_S,
        STANDOFF_M,
    )


def _scatter_pedestrians(
    bodies: np.ndarray, minds: np.ndarray, planner: Planner, rng: np.random.Generator
) -> None:
    """On a map without sidewalks their slots stay empty."""
    walkable, count = np.flatnonzero(planner.lanes["walkable"][planner.points["lane"]]), len(bodies)
    if len(walkable):
        minds["point"] = rng.choice(walkable, count)
        _stand_at(bodies, planner.points[minds["point"]])
        _set_size(bodies, rng.uniform(*PEDESTRIAN_SIZES, (count, 3)))
        bodies["kind"] = AgentKind.PEDESTRIAN
        minds["direction"], minds["offset"] = rng.choice([-1, 1], count), rng.uniform(-1, 1, count)
        minds["top_speed"] = rng.uniform(1.0, 1.7, count)


def _cast_log(bodies: np.ndarray, minds: np.ndarray, log: Tracks) -> None:
    _set_size(bodies, log.size)
    bodies["control"], bodies["look"] = Control.LOG, log.look
    minds["kind"], minds["point"] = log.kind, np.arange(len(bodies))
    agent, step = log.rows()
    present = agent[step == 0]
    bodies["kind"][present] = log.kind[present]
    for column, name in enumerate(("x", "y", "z", "heading", "speed")):
        bodies[name][present] = log.states[step == 0, column]
