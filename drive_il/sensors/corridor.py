"""The line that a car is driving along, as a frame to place others in: metres along it, and to its left.

A corridor is (POINTS, 5): x, y, the cosine and sine towards the next point, and the distance along. The point
BEHIND is about abreast of the car.
"""

import math
from typing import NamedTuple

import numpy as np
import torch

from drive_il.compute.kernel import helper, inline, kernel
from drive_il.compute.table import Array, Record
from drive_il.sensors.atlas import Stage, atlas, is_placed, stage_of
from drive_il.sensors.lane_lookup import SPACING_M, LaneNodes, lane_nodes_of, nearest_node
from drive_il.world.boxes import to_local
from drive_il.world.guidance import place_on, point_on
from drive_il.world.state import World

BEHIND, POINTS = 28, 96
ROUTE_SPACING_M = 2.0
X, Y, COS, SIN, ALONG = range(5)


class Corridors(NamedTuple):
    lines: Array  # (seats, POINTS, 5)
    nodes: Array  # (seats,) the nearest lane node, else -1
    on_route: Array  # (seats,) 1 where the line is the route, and not a lane


class _Junctions(NamedTuple):
    bounds: Array
    present: Array


_junctions_of = atlas(
    _Junctions, lambda road_map: {"present": np.array([(road_map.lanes.junction >= 0).any()], np.int8)}
)


def corridors_of(world: World, seats: torch.Tensor) -> Corridors:
    """Along each car's nearest lane; but along its route on a map with junctions, or far from any lane."""
    lines = torch.empty((len(seats), POINTS, 5), device=world.device)
    corridors = Corridors(lines, torch.empty_like(seats), torch.empty_like(seats))
    maps = lane_nodes_of(world), _junctions_of(world)
    _trace(len(seats), world.device, stage_of(world), *maps, world.routes, seats, corridors)
    return corridors


@inline
def _along_lane(line: Array, nodes: Array, start: int, way: int) -> None:
    """Forward from BEHIND if `way` is 1, and back if it is -1. Beyond the lane's end it goes straight on."""
    node, beyond = nodes[start], 0.0
    for index in range(BEHIND, POINTS if way > 0 else -1, way):
        line[index, X], line[index, Y] = node.x + beyond * node.cos, node.y + beyond * node.sin
        link = node.after if way > 0 else node.before
        if link >= 0:
            node = nodes[link]
        else:
            beyond += way * SPACING_M


@kernel(item_us=1)
def _trace(
    item: int,
    stage: Stage,
    lanes: LaneNodes,
    junctions: _Junctions,
    routes: Array,
    seats: Array,
    out: Corridors,
) -> None:
    seat, line = stage.seats[seats[item]], out.lines[item]
    map_index, car = stage.settings[seat.world].map, stage.bodies[seat.world, seat.agent]
    route, nearest = routes[seat.route[0] : seat.route[1]], nearest_node(lanes, map_index, car)
    on_route = len(route) > 1 and is_placed(car) and (nearest < 0 or junctions.present[map_index] != 0)
    out.nodes[item], out.on_route[item] = nearest, on_route
    if on_route:
        seat.place = place_on(route, seat.place, car.x, car.y)  # a town's simulator does not keep it
        for index in range(POINTS):
            line[index, X], line[index, Y] = point_on(route, seat.place + (index - BEHIND) * ROUTE_SPACING_M)
    elif nearest >= 0:
        for way in (1, -1):
            _along_lane(line, lanes.nodes[lanes.bounds[map_index].nodes :], nearest, way)
    else:
        for index in range(POINTS):
            ahead = (index - BEHIND) * SPACING_M
            line[index, X], line[index, Y] = car.x + ahead * car.cos, car.y + ahead * car.sin
    line[0, ALONG] = 0
    for index in range(POINTS - 1):
        dx, dy = line[index + 1, X] - line[index, X], line[index + 1, Y] - line[index, Y]
        length = math.sqrt(dx * dx + dy * dy)
        scale = 1 / max(length, 1e-6)
        line[index, COS], line[index, SIN] = dx * scale, dy * scale
        line[index + 1, ALONG] = line[index, ALONG] + length


@inline
def _seen_from(line: Array, index: int, x: float, y: float) -> tuple[float, float]:
    return to_local(x - line[index, X], y - line[index, Y], line[index, COS], line[index, SIN])


@helper
def project(line: Array, car: Record, x: float, y: float) -> tuple[float, float, float, float]:
    """How far along the corridor of `car` a point is, how far to its left, and the corridor's way there."""
    ahead, aside = to_local(x - car.x, y - car.y, car.cos, car.sin)
    guess = BEHIND + math.copysign(math.sqrt(ahead * ahead + aside * aside), ahead) / SPACING_M
    index = int(min(guess, POINTS - 2)) if guess > 0 else 0
    while index > 0 and _seen_from(line, index, x, y)[0] <= 0:
        index -= 1
    while index < POINTS - 2 and _seen_from(line, index + 1, x, y)[0] >= 0:
        index += 1
    along, left = _seen_from(line, index, x, y)
    return line[index, ALONG] + along, left, line[index, COS], line[index, SIN]


@helper
def point_at(line: Array, along: float, left: float) -> tuple[float, float]:
    """The x and y of a place that is ahead of the car."""
    index = BEHIND - 1
    while index < POINTS - 2 and line[index + 1, ALONG] <= along:
        index += 1
    dx, dy = to_local(along - line[index, ALONG], left, line[index, COS], -line[index, SIN])
    return line[index, X] + dx, line[index, Y] + dy
