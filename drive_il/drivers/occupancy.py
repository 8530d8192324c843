"""Who is on which lane: an index, rebuilt every step, through which rule drivers see one another.

A car on its lane is entered there. Anything else (a car astray, a logged agent, a pedestrian on the
road) is entered on each lane that it obstructs, so a driver need only look along its own path.
"""

from typing import NamedTuple

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record, record
from drive_il.drivers.mind import CRAWL_SPEED, is_astray
from drive_il.world.boxes import STOREY_M, to_local
from drive_il.world.grid import items_near, rows_near
from drive_il.world.roads import FAR, Nearby, Roads, cell_at, neighbour

f32, i32 = np.float32, np.int32

OCCUPANT = record(
    distance=f32,  # of its middle, along the lane
    half_length=f32,
    speed=f32,  # along the lane
    span=f32,  # the length of queue that it takes up; 0 unless this is its own lane
    free_run=f32,
    agent=i32,
    next=i32,  # in the same cell, else 0
)
LANE_USE = record(
    claim=f32,  # the hindmost car that holds the right of way is this far along (negative: before it)
    cars=i32,  # one that has long been delayed counts as several, to warn the others off
    queued=i32,  # of those, the ones that crawl or stand
    stuck=i32,  # a car that holds it has been standing
    overdue=i32,  # a car has waited very long at its gate
    kept=i32,  # room on it is being kept for a car that has stood this many steps
    urgency=i32,  # of the most pressing car that asks for it
)
LONG_DELAY_STEPS = 550
LET_IN_M = 3.8
CORRIDOR_M = 1.45  # what comes nearer than this to a lane's centre is in its way


class Occupancy(NamedTuple):
    """One world's index. `occupants[0]` is no one; its `next` counts the others."""

    cells: Array  # each cell's first occupant
    occupants: Array
    uses: Array  # per lane


@inline
def enter(
    index: Occupancy, lane: Record, agent: int, distance: float, half_length: float, speed: float
) -> Record:
    slot = min(index.occupants[0].next + 1, len(index.occupants) - 1)
    occupant = index.occupants[slot]
    if slot < len(index.occupants) - 1:  # the last slot takes whatever does not fit
        cell = cell_at(lane, distance)
        occupant.next = index.cells[cell]
        index.cells[cell] = index.occupants[0].next = slot
    occupant.distance, occupant.half_length, occupant.speed = distance, half_length, speed
    occupant.span, occupant.free_run, occupant.agent = 0.0, FAR, agent
    return occupant


@inline
def enter_car(index: Occupancy, roads: Roads, agent: int, body: Record, mind: Record) -> None:
    lane, half, speed = roads.lanes[mind.path[0]], 0.5 * body.length, body.speed * max(mind.alignment, 0.0)
    if abs(mind.offset) > 4 or mind.distance < -4:
        return
    occupant = enter(index, lane, agent, mind.distance, half, speed)
    use, weight = index.uses[mind.path[0]], 1 + min(mind.delayed // LONG_DELAY_STEPS, 3) * 2
    use.cars += weight
    use.queued += weight * (speed < CRAWL_SPEED)
    occupant.span, occupant.free_run = queue_span(body, mind), mind.free_run
    for row in range(lane.forks[0], lane.forks[1]):
        fork = roads.overlaps[row]
        if mind.distance < fork.end:
            enter(index, roads.lanes[fork.other], agent, mind.distance, half, speed).free_run = mind.free_run
    if mind.aim != 0:
        beside = roads.lanes[neighbour(lane, mind.aim)]
        occupant = enter(index, beside, agent, mind.distance * beside.length / lane.length, half, speed)
        occupant.free_run = 0.0
    elif mind.indicating != 0:
        # Only cars wholly behind it see this mark, and they keep their distance as if from its tail.
        beside = roads.lanes[neighbour(lane, mind.indicating)]
        behind = mind.distance * beside.length / lane.length - half - LET_IN_M
        enter(index, beside, agent, behind, 0.7 - LET_IN_M, speed)


@helper
def queue_span(body: Record, mind: Record) -> float:
    return body.length + mind.standoff + 0.5


@helper
def needs_footprint(mind: Record) -> bool:
    return mind.known == 0 or is_astray(mind)


@helper
def enter_footprint(index: Occupancy, roads: Roads, near: Nearby, agent: int, body: Record, own: int) -> None:
    """Enter a body on every lane that it obstructs, but for the lane `own`."""
    reach = 0.5 * max(body.length, body.width) + CORRIDOR_M + 1
    for row in range(*rows_near(near.grid[0], body.y, reach)):
        for item in range(*items_near(near.grid[0], near.starts, row, body.x, reach)):
            point = roads.points[near.order[item]]
            along, left = to_local(body.x - point.x, body.y - point.y, point.cos, point.sin)
            if abs(along) > 0.7 or point.lane == own or abs(point.z - body.z) > STOREY_M:
                continue
            cos, sin = to_local(body.cos, body.sin, point.cos, point.sin)
            if abs(left) - 0.5 * (body.length * abs(sin) + body.width * abs(cos)) < CORRIDOR_M:
                lane = roads.lanes[point.lane]
                distance = (near.order[item] - lane.first_point) * lane.spacing + along
                half = 0.5 * (body.length * abs(cos) + body.width * abs(sin))
                enter(index, lane, agent, distance, half, body.speed * cos)


@inline
def nearest_on(index: Occupancy, lane: Record, agent: int, start: float, reach: float) -> int:
    """The first occupant but `agent` after `start`, or before it if `reach` is negative; else 0."""
    way = 1 if reach > 0 else -1
    found, least = 0, FAR
    cell, last = cell_at(lane, start), cell_at(lane, start + reach)
    while True:
        slot = index.cells[cell]
        while slot != 0:
            occupant = index.occupants[slot]
            apart = (occupant.distance - start) * way
            if apart >= 0 and apart - occupant.half_length < least and occupant.agent != agent:
                found, least = slot, apart - occupant.half_length
            slot = occupant.next
        if found != 0 or cell == last:
            return found
        cell += way


@inline
def leader_of(
    index: Occupancy, roads: Roads, agent: int, mind: Record, side: int, horizon: float
) -> tuple[int, float]:
    """The next occupant along the path, or along the lane on one `side` of it, and how far its middle is."""
    start, passed = -mind.distance, max(mind.detour_to, 0.0) if mind.detour != 0 else 0.0
    for step in range(1 if mind.owed != 0 or side != 0 else mind.known):
        lane, scale = roads.lanes[mind.path[step]], 1.0
        if side != 0:
            beside = roads.lanes[neighbour(lane, side)]
            lane, scale = beside, beside.length / lane.length
        slot = nearest_on(index, lane, agent, passed - start * scale, horizon)
        if slot != 0:
            return slot, start * scale + index.occupants[slot].distance
        start += lane.length
        if start > horizon:
            break
    return 0, FAR


@helper
def follower_on(
    index: Occupancy, roads: Roads, agent: int, lane_number: int, distance: float
) -> tuple[int, float]:
    """The nearest occupant behind a place on a lane, and how far its middle is."""
    reach = 90.0
    lane = roads.lanes[lane_number]
    found = nearest_on(index, lane, agent, distance, -reach)
    if found != 0:
        return found, distance - index.occupants[found].distance
    least = FAR
    for _ in range(4):
        if distance > reach or found != 0 or lane.predecessors[0] == lane.predecessors[1]:
            break
        fastest = roads.lanes[roads.links[lane.predecessors[0]]]
        for link in range(lane.predecessors[0], lane.predecessors[1]):
            before = roads.lanes[roads.links[link]]
            if before.entry_speed > fastest.entry_speed:
                fastest = before
            slot = nearest_on(index, before, agent, before.length + distance, -reach)
            if slot != 0 and distance + before.length - index.occupants[slot].distance < least:
                found, least = slot, distance + before.length - index.occupants[slot].distance
        lane = fastest
        distance += lane.length
    return found, least
