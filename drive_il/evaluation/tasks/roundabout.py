"""Join a busy roundabout, and leave it."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra

from drive_il.errors import UserError
from drive_il.evaluation.suites import Purpose, Suite
from drive_il.evaluation.tasks.staging import generators, in_turn, laid_out, within
from drive_il.registry import register
from drive_il.scene.roadmap import RoadMap, SignalKind, once_per_map
from drive_il.sim.layout import START, Layout
from drive_il.world.roads import positions
from drive_il.world.routes import Route, planner_of

APPROACH_M, EXIT_M, LONGEST_M = 30.0, 15.0, 200.0
# Other cars start between these distances from the entry, and from the seat's car.
NEAR_M, CLEAR_M = (70.0, 8.0)
ALLOWED_S = 75


@register("suite", "roundabout")
def roundabout(road_maps: Sequence[RoadMap], episodes: int, seed: int, purpose: Purpose, cars: int) -> Suite:
    """Among up to so many `cars`, which keep the rules."""
    hosts, made = [road_map for road_map in road_maps if _routes(road_map)], []
    if not hosts:
        raise UserError(f"There is no roundabout in {', '.join(road_map.name for road_map in road_maps)}.")
    for index, rng in enumerate(generators(purpose, seed, episodes)):
        road_map = in_turn(hosts, index)
        planner, route = planner_of(road_map), in_turn(_routes(road_map), int(rng.integers(2**31)))
        lanes = planner.lanes[planner.place_lane]
        places = positions(
            planner.points[lanes["first_point"] + (planner.place_distance / lanes["spacing"]).astype(int)]
        )
        to_start, to_entry = (np.linalg.norm(places - route.line[at], axis=1) for at in (0, int(APPROACH_M)))
        others = rng.permutation(np.flatnonzero((to_entry < NEAR_M) & (to_start > CLEAR_M)))[:cars]
        starts = np.zeros(1 + len(others), START)
        starts["lane"] = [route.legs["lane"][0], *planner.place_lane[others]]
        starts["distance"] = [-route.legs["start"][0], *planner.place_distance[others]]
        made.append(
            laid_out(road_map, rng, Layout(starts, (route,), within(ALLOWED_S)), condition=road_map.name)
        )
    return Suite(f"Roundabouts of {', '.join(road_map.name for road_map in hosts)}", made)


@once_per_map
def _routes(road_map: RoadMap) -> list[Route]:
    """From each lane that leads to a yield sign and a short loop, to each street that leaves that loop."""
    planner, routes = planner_of(road_map), []
    lanes, yielding = (
        planner.lanes,
        (planner.lanes["signal"] >= 0) & (planner.lanes["signal_kind"] == SignalKind.YIELD),
    )
    streets = (lanes["in_junction"] == 0) & (lanes["length"] > APPROACH_M + 5)
    for before, entry in planner.exits:
        if not (streets[before] and (yielding[entry] or yielding[before])):
            continue
        costs, came_from = dijkstra(planner.graph, indices=entry, return_predecessors=True, limit=LONGEST_M)
        reached = np.isfinite(costs) & ~streets
        if connected_components(planner.graph[reached][:, reached], connection="strong")[0] == reached.sum():
            continue  # there is no loop
        for goal in np.flatnonzero(np.isfinite(costs) & streets).tolist():
            path = [goal]
            while path[-1] != entry:
                path.append(int(came_from[path[-1]]))
            if streets[path].sum() == 1:
                routes.append(
                    planner.route_along([before, *path[::-1]], lanes["length"][before] - APPROACH_M, EXIT_M)
                )
    return routes
