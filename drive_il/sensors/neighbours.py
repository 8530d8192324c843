"""Who leads and who follows in a car's own lane and in those beside it, and how to steer into each."""

import math
from typing import NamedTuple

import torch

from drive_il.compute.kernel import helper, inline, kernel
from drive_il.compute.table import Array, Record
from drive_il.registry import register
from drive_il.scene.roadmap import Light
from drive_il.sensors.atlas import Stage, is_placed, is_sensed, on_level, stage_of
from drive_il.sensors.corridor import ALONG, BEHIND, POINTS, Corridors, X, Y, corridors_of, point_at, project
from drive_il.sensors.lane_lookup import (
    LANE_END_CAP_M,
    LEFT,
    RIGHT,
    LaneNodes,
    lane_nodes_of,
    place_by,
    to_lane_end,
)
from drive_il.sensors.vectors import Stops, _stops_of
from drive_il.world.boxes import to_local
from drive_il.world.dynamics import curvature_through
from drive_il.world.state import SENSOR_RANGE_M, World

NONE = 1000.0  # the gap to no one, and the limit where there is none
LEFT_LANE, OWN_LANE, RIGHT_LANE = range(3)
CLEARANCE_M = 0.2  # one who would be passed closer than this is in the way
FORESIGHT_S = 1.0  # and so is one who will have drifted there by then
TURN_POINTS, LEAST_TURN = 6, 0.4  # radians between two chords of so many points; a lane change makes less
CORNERING, EASING = 2.5, 1.5  # m/s², in a turn and before it
HARDEST_STOP = 4.5  # m/s², for a light


class Around(NamedTuple):
    """Views of the sensor's values, in metres and seconds. Left is positive."""

    speed: torch.Tensor  # (seats, 1), like the next four
    drift: torch.Tensor  # its velocity across the lane
    length: torch.Tensor
    limit: torch.Tensor  # the lane's speed limit, lowered before a sharp turn
    step: torch.Tensor  # of its world
    exists: torch.Tensor  # (seats, 3) for the left, own and right lane, like the rest: 1 if it may be used
    centre: torch.Tensor  # where the lane's centre is, from the car
    steering: torch.Tensor  # the curvature that pursues that centre
    end_gap: torch.Tensor  # from the front bumper to where the lane ends
    leader_gap: torch.Tensor  # bumper to bumper, so negative for one alongside
    leader_speed: torch.Tensor
    leader_acceleration: torch.Tensor
    follower_gap: torch.Tensor
    follower_speed: torch.Tensor

    @classmethod
    def of(cls, values: torch.Tensor) -> "Around":
        return cls(*values.split(_SIZES, dim=1))


_SIZES = [1] * 5 + [3] * 9
_SPEED, _DRIFT, _LENGTH, _LIMIT, _STEP = range(5)
# Where each field's three columns begin. The speed of a leader or follower comes after its gap.
_EXISTS, _CENTRE, _STEERING, _END, _LEADER, _, _LEADER_ACCELERATION, _FOLLOWER = range(5, 29, 3)


@register("sensor", "neighbours")
class Neighbours:
    """The fields of `Around`, in a row. A light that the car should stop for is a leader at rest.

    On a map with junctions, the own lane is the route and there are no others.
    """

    shape = (sum(_SIZES),)
    privileged = True

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        values = torch.zeros((len(seats), *self.shape), device=world.device)
        maps, corridors = (lane_nodes_of(world), _stops_of(world)), corridors_of(world, seats)
        _survey(len(seats), world.device, stage_of(world), *maps, seats, corridors, values)
        return values


@helper
def _note_lanes(row: Array, nodes: Array, nearest: int, car: Record) -> None:
    own = nodes[nearest]
    for lane in range(3):
        side = LEFT if lane == LEFT_LANE else RIGHT
        if lane == OWN_LANE or own.may_change[side]:
            place = place_by(nodes, nearest if lane == OWN_LANE else own.beside[side], car.x, car.y)
            row[_EXISTS + lane], row[_CENTRE + lane] = 1, -place.offset
            if to_lane_end(nodes, place) < LANE_END_CAP_M:
                row[_END + lane] = to_lane_end(nodes, place) - 0.5 * car.length


@helper
def _note_other(
    row: Array, line: Array, car: Record, own_along: float, own_left: float, other: Record
) -> None:
    along, left, cos, sin = project(line, car, other.x, other.y)
    forward, across = to_local(other.cos, other.sin, cos, sin)
    reach = 0.5 * (car.width + other.length * abs(across) + other.width * abs(forward)) + CLEARANCE_M
    gap = abs(along - own_along) - 0.5 * (
        car.length + other.length * abs(forward) + other.width * abs(across)
    )
    now = left - own_left
    soon = now + other.speed * across * FORESIGHT_S
    column = _LEADER if along > own_along else _FOLLOWER
    for lane in range(3):
        centre = row[_CENTRE + lane]
        start = 0.0 if lane == OWN_LANE else centre  # the car has yet to get to its own lane's centre
        in_the_way = min(now, soon) - reach < max(start, centre) and max(now, soon) + reach > min(
            start, centre
        )
        if in_the_way and row[_EXISTS + lane] and gap < row[column + lane]:
            row[column + lane], row[column + 3 + lane] = gap, other.speed * max(forward, 0.0)
            if column == _LEADER:
                row[_LEADER_ACCELERATION + lane] = other.acceleration * max(forward, 0.0)


@helper
def _gap_to_light(line: Array, car: Record, own_along: float, stop_lines: Array, lights: Array) -> float:
    """Lanes that fork share a stop line, with a light each. It holds the car unless one of those is green."""
    to_stop = to_go = NONE
    for index in range(len(stop_lines)):
        stop = stop_lines[index]
        light, near = lights[stop.signal], math.hypot(stop.x - car.x, stop.y - car.y) < SENSOR_RANGE_M
        if light != Light.OFF and near and on_level(car, stop.x, stop.y, stop.z):
            along, left, cos, sin = project(line, car, stop.x, stop.y)
            gap = along - own_along - 0.5 * car.length
            if abs(left) < 0.5 * stop.width and stop.cos * cos + stop.sin * sin > 0.8 and gap > 0:
                if light == Light.GREEN:
                    to_go = min(to_go, gap)
                elif car.speed * car.speed < 2 * HARDEST_STOP * gap:
                    to_stop = min(to_stop, gap)
    return to_stop if abs(to_go - to_stop) > 2 else NONE


@inline
def _speed_for_turns(line: Array, own_along: float) -> float:
    squared = NONE * NONE
    for index in range(BEHIND, POINTS - TURN_POINTS, 2):
        before, here, after = line[index - TURN_POINTS], line[index], line[index + TURN_POINTS]
        forward, left = to_local(
            after[X] - here[X], after[Y] - here[Y], here[X] - before[X], here[Y] - before[Y]
        )
        if abs(left) > math.tan(LEAST_TURN) * forward:
            radius = 0.5 * (after[ALONG] - before[ALONG]) / abs(math.atan2(left, forward))
            squared = min(squared, CORNERING * radius + 2 * EASING * max(here[ALONG] - own_along - 6, 0.0))
    return math.sqrt(squared)


@kernel(item_us=2)
def _survey(
    item: int, stage: Stage, lanes: LaneNodes, stops: Stops, seats: Array, corridors: Corridors, values: Array
) -> None:
    seat, row, line = stage.seats[seats[item]], values[item], corridors.lines[item]
    setting, bodies, nearest = stage.settings[seat.world], stage.bodies[seat.world], corridors.nodes[item]
    car, nodes = bodies[seat.agent], lanes.nodes[lanes.bounds[setting.map].nodes :]
    row[_LIMIT], row[_EXISTS + OWN_LANE] = NONE, 1
    for lane in range(3):
        row[_END + lane] = row[_LEADER + lane] = row[_FOLLOWER + lane] = NONE
    if not is_placed(car):
        return
    along, left, cos, sin = project(line, car, car.x, car.y)
    row[_SPEED], row[_DRIFT] = car.speed, car.speed * to_local(car.cos, car.sin, cos, sin)[1]
    row[_LENGTH], row[_LIMIT], row[_STEP] = car.length, _speed_for_turns(line, along), setting.step
    row[_CENTRE + OWN_LANE] = -left
    if nearest >= 0 and nodes[nearest].speed_limit > 0:
        row[_LIMIT] = min(row[_LIMIT], nodes[nearest].speed_limit)
    if nearest >= 0 and not corridors.on_route[item]:
        _note_lanes(row, nodes, nearest, car)
    for lane in range(3):
        if row[_EXISTS + lane]:
            centre = row[_CENTRE + lane]
            # It looks further with a lane's width to cross, so that a change takes about four seconds.
            x, y = point_at(
                line, along + (3 + 0.5 * car.speed) * min(max(abs(centre), 1), 3.5), left + centre
            )
            ahead, aside = to_local(x - car.x, y - car.y, car.cos, car.sin)
            row[_STEERING + lane] = curvature_through(ahead, aside)
    stop_lines = stops.stop_lines[
        stops.bounds[setting.map].stop_lines : stops.bounds[setting.map + 1].stop_lines
    ]
    row[_LEADER + OWN_LANE] = _gap_to_light(line, car, along, stop_lines, stage.lights[seat.world])
    for agent in range(min(setting.agents, len(bodies))):
        other = bodies[agent]
        if agent != seat.agent and is_sensed(other, car) and on_level(car, other.x, other.y, other.z):
            _note_other(row, line, car, along, left, other)
