"""One step of a rule driver's thinking, for background cars and the expert alike."""

import math

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record
from drive_il.drivers.junctions import asking_distance, negotiate
from drive_il.drivers.lane_changes import consider_change, room_to_change
from drive_il.drivers.laws import crowding, pursuit_distance
from drive_il.drivers.mind import ASTRAY_M, point_ahead
from drive_il.drivers.occupancy import Occupancy, leader_of
from drive_il.drivers.wandering import pick_way, time_to_pick
from drive_il.world.dynamics import curvature_through
from drive_il.world.network import EASING
from drive_il.world.roads import FAR, Roads, neighbour, segment_at

EXPERT_HORIZON_M = 40.0  # even at rest, so that its labels hold at other speeds too

# How far a car may go before it is at its standing gap, and the speed of what is there.
Obstacle = tuple[float, float]


@helper
def more_pressing(body: Record, mind: Record, one: Obstacle, other: Obstacle) -> Obstacle:
    if other[0] > 0.5 * FAR:
        return one
    first = crowding(body.speed, mind.headway, one[0], one[1])
    return one if first >= crowding(body.speed, mind.headway, other[0], other[1]) else other


@helper
def _as_obstacle(body: Record, mind: Record, leader: Record, apart: float) -> Obstacle:
    return apart - 0.5 * body.length - leader.half_length - mind.standoff, 1.0 * leader.speed


@helper
def _lane_shared(mind: Record) -> int:
    """The side of a second lane that the car is moving into or still partly on, else 0."""
    if mind.aim != 0 or abs(mind.offset) < ASTRAY_M:
        return 1 * mind.aim
    return 1 if mind.offset > 0 else -1


@inline
def think(
    index: Occupancy,
    roads: Roads,
    lights: Array,
    legs: Array,
    agent: int,
    body: Record,
    mind: Record,
    step: int,
) -> tuple[float, Obstacle]:
    """Decide on lanes, rights of way and steering. Returns the free speed, and what holds the car up."""
    horizon = asking_distance(body.speed) + 7
    if mind.seat >= 0:
        horizon = max(horizon, EXPERT_HORIZON_M)
    slot, apart = leader_of(index, roads, agent, mind, 0, horizon)
    leader = index.occupants[slot]
    obstacle = _as_obstacle(body, mind, leader, apart)

    lane = roads.lanes[mind.path[0]]
    if (lane.left >= 0 or lane.right >= 0) and not mind.blocked:
        consider_change(index, roads, legs, agent, body, mind, step, obstacle[0], obstacle[1])
        side = _lane_shared(mind)
        if side != 0 and neighbour(lane, side) >= 0:
            beside, beside_apart = leader_of(index, roads, agent, mind, side, horizon)
            obstacle = more_pressing(
                body, mind, obstacle, _as_obstacle(body, mind, index.occupants[beside], beside_apart)
            )

    to_change = room_to_change(roads, legs, mind)
    to_gate, road_full = negotiate(index, roads, lights, agent, body, mind, horizon, apart + leader.free_run)
    obstacle = more_pressing(body, mind, obstacle, (min(to_gate, to_change), 0.0))
    if mind.seat < 0 and time_to_pick(lane, body, mind, horizon, to_gate, road_full):
        pick_way(index, roads, legs, mind)

    reach = pursuit_distance(body.speed, mind.offset - 3.5 * mind.aim)
    mind.curvature = curvature_through(*point_ahead(mind, body, roads, reach))
    return _free_speed(roads, mind, horizon), obstacle


@inline
def _free_speed(roads: Roads, mind: Record, horizon: float) -> float:
    lane = roads.lanes[mind.path[0]]
    # IDM trails a falling limit, so it is given the limit a little further on.
    lead = 0.1 * horizon
    here, soon = segment_at(lane, mind.distance), segment_at(lane, mind.distance + lead)
    limit = min(roads.points[lane.first_point + here].speed, roads.points[lane.first_point + soon].speed)
    squared = 1.0 * limit**2
    start = lane.length - mind.distance
    for step in range(1, mind.known):
        if 2 * EASING * (start - lead) > squared:
            break
        lane = roads.lanes[mind.path[step]]
        squared = min(squared, lane.entry_speed**2 + 2 * EASING * max(start - lead, 0.0))
        start += lane.length
    return min(math.sqrt(squared) * mind.eagerness, mind.top_speed)
