"""Background cars have nowhere to be, so before each junction they pick a way on with little queue."""

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record
from drive_il.drivers.mind import extend_path, forget_path
from drive_il.drivers.occupancy import Occupancy
from drive_il.world.roads import FAR, Roads

WAYS_COMPARED = 6
SEEN_AHEAD_M = 260.0


@helper
def pick_way(index: Occupancy, roads: Roads, no_legs: Array, mind: Record) -> None:
    """Draw a few random paths from the present lane, and take the one that promises least waiting."""
    best_draws, least = mind.draws, FAR
    for _ in range(WAYS_COMPARED):
        draws = mind.draws
        forget_path(mind)
        extend_path(mind, roads, no_legs)
        queued = _queued_on_path(index, roads, mind)
        if queued < least:
            best_draws, least = draws, queued
    unused, mind.draws = mind.draws, best_draws  # the same draws give the same path again
    forget_path(mind)
    extend_path(mind, roads, no_legs)
    mind.draws = unused


@helper
def _queued_on_path(index: Occupancy, roads: Roads, mind: Record) -> float:
    """The cars bound for each signal ahead, the nearer signals and the fuller roads counting for more."""
    start, cars, length, total, weight = 0.0, 0, 0.0, 0.0, 1.0
    for step in range(1, mind.known):
        lane = roads.lanes[mind.path[step]]
        if lane.signal >= 0 and length > 0:
            total += weight * cars * (1 + 8 * cars / length)
            cars, length, weight = 0, 0.0, 0.5 * weight
            if start > SEEN_AHEAD_M:
                break
        if lane.in_junction == 0 or length > 0:
            cars, length = cars + index.uses[mind.path[step]].cars, length + lane.length
        start += lane.length
    return total + weight * 8 * cars * cars / max(length, 1.0)
