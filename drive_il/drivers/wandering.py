"""Background cars have nowhere to be, so before each junction they pick a way on with little queue."""

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record
from drive_il.drivers.mind import extend_path, forget_path
from drive_il.drivers.occupancy import Occupancy
from drive_il.world.roads import FAR, Roads

RETHINK_STEPS = 20
WAYS_COMPARED = 6
SEEN_AHEAD_M = 260.0
# Costs, in cars queued at a signal.
FULL_ROAD_COST = 12.0
JUNCTION_COST_PER_M = 0.04
RING_COST_PER_M = 0.2  # a car that goes far round holds up every entry that it passes
CUTTING_ACROSS_COST = 4.0
CAR_SPACE_M = 7.5


@helper
def time_to_pick(
    lane: Record, body: Record, mind: Record, horizon: float, to_gate: float, road_full: bool
) -> bool:
    """Once on nearing a lane's end, and now and then while waiting; never when committed to a way."""
    if mind.holds != 0 or mind.asks[1] != 0 or lane.in_ring != 0:
        return False
    left = lane.length - mind.distance
    nearing = mind.chose == 0 and lane.in_junction == 0 and left < horizon + 10
    every = RETHINK_STEPS if road_full else 3 * RETHINK_STEPS
    waiting = (road_full or to_gate < 10) and mind.standing % every == RETHINK_STEPS - 1
    if nearing or waiting:
        mind.chose = 1
    return (nearing or waiting) and left > body.speed * (0.5 + body.speed / 5)


@helper
def pick_way(index: Occupancy, roads: Roads, no_legs: Array, mind: Record) -> None:
    """Draw a few random paths from the present lane, and take the one that promises least waiting."""
    best_draws, least, starved = mind.draws, FAR, mind.starved
    for _ in range(WAYS_COMPARED):
        draws = mind.draws
        forget_path(mind)
        extend_path(mind, roads, no_legs)
        waiting = _waiting_on_path(index, roads, mind)
        if waiting < least:
            best_draws, least = draws, waiting
    unused, mind.draws = mind.draws, best_draws  # the same draws give the same path again
    forget_path(mind)
    extend_path(mind, roads, no_legs)
    mind.draws = unused
    for step in range(mind.known):
        if mind.path[step] == starved:
            mind.starved = starved


@helper
def _waiting_on_path(index: Occupancy, roads: Roads, mind: Record) -> float:
    """The cars bound for each signal ahead and how full their road is, the nearer counting for more."""
    start, cars, length, total, weight = 0.0, 0, 0.0, 0.0, 1.0
    for step in range(1, mind.known):
        lane = roads.lanes[mind.path[step]]
        if lane.signal >= 0 and length > 0:
            total += weight * (cars + _fullness_cost(cars, length))
            cars, length, weight = 0, 0.0, 0.5 * weight
            if start > SEEN_AHEAD_M:
                return total
        if lane.in_ring != 0:
            total += weight * RING_COST_PER_M * lane.length
        elif lane.gate < FAR:
            total += weight * JUNCTION_COST_PER_M * (lane.clear - lane.gate)
        if lane.signal >= 0 and _cuts_across(roads, lane):
            total += weight * CUTTING_ACROSS_COST
        if lane.in_junction == 0 or length > 0:
            cars, length = cars + index.uses[mind.path[step]].cars, length + lane.length
        start += lane.length
    return total + weight * _fullness_cost(cars, length)


@helper
def _cuts_across(roads: Roads, lane: Record) -> bool:
    """Whether the lane meets another of its own approach, so that the two must take turns."""
    for row in range(lane.conflicts[0], lane.conflicts[1]):
        if roads.lanes[roads.overlaps[row].other].signal == lane.signal:
            return True
    return False


@helper
def _fullness_cost(cars: int, length: float) -> float:
    return FULL_ROAD_COST * min((cars + 1) * CAR_SPACE_M / max(length, 1.0), 1.2) ** 3
