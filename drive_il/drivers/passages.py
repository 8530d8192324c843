"""A passage: the lanes from a gate to the next place where a car can wait out of harm's way."""

from drive_il.compute.kernel import helper
from drive_il.compute.table import Record
from drive_il.drivers.mind import CRAWL_SPEED
from drive_il.drivers.occupancy import Occupancy, queue_span
from drive_il.scene.roadmap import SignalKind
from drive_il.world.roads import FAR, SHORTEST_REFUGE_M, Ring, Roads, cell_at

ROOM_SOUGHT_M = 90.0


@helper
def _obliges_stop(lane: Record) -> bool:
    return lane.signal_kind == SignalKind.LIGHT or lane.signal_kind == SignalKind.STOP


@helper
def passage(roads: Roads, mind: Record, first: int) -> tuple[int, float]:
    """Where in `path` the passage that begins at `first` ends, and how far its end is from the car."""
    start, end, exit_distance = -mind.distance, first + 1, 0.0
    in_stages = not _crosses_seam(roads, mind, first)
    for step in range(mind.known):
        lane = roads.lanes[mind.path[step]]
        if step > first:
            refuge = (start + lane.gate if lane.gate < FAR else start) - exit_distance > SHORTEST_REFUGE_M
            if lane.in_ring != Ring.NONE:
                refuge = in_stages and (refuge or lane.in_junction == 0)
            if refuge or _obliges_stop(lane):
                break
        if step >= first and lane.gate < FAR:
            end, exit_distance = step + 1, start + max(lane.clear, lane.gate + 1)
        elif step >= first and lane.in_ring != Ring.NONE and not in_stages:
            end, exit_distance = step + 1, start + lane.length
        start += lane.length
    return end, exit_distance


@helper
def _crosses_seam(roads: Roads, mind: Record, first: int) -> bool:
    """A roundabout is taken junction by junction, so that several cars can share it.

    Cars that each hold one junction and wait for the next could close a circle. So no car ever waits at
    the ring's seam: one that will cross it takes its whole way round before it enters.
    """
    free = 0.0
    for step in range(first, mind.known):
        lane = roads.lanes[mind.path[step]]
        if lane.in_ring == Ring.SEAM:
            return True
        free = free + lane.length if lane.in_junction == 0 else 0.0
        if free >= SHORTEST_REFUGE_M:
            break
    return False


@helper
def has_room(
    index: Occupancy, roads: Roads, agent: int, body: Record, mind: Record, end: int, exit_distance: float
) -> bool:
    """Whether this car would be out of the passage if all ahead of it queued at the next gate."""
    start, limit = -mind.distance, exit_distance + ROOM_SOUGHT_M
    kept = index.uses[mind.path[min(end, mind.known - 1)]].kept > (mind.standing if mind.starved >= 0 else 0)
    taken = 3 * queue_span(body, mind) if kept else 0.0
    for step in range(mind.known):
        lane = roads.lanes[mind.path[step]]
        if step >= end:
            limit = min(limit, start + lane.gate)
        if start >= limit:
            break
        for cell in range(cell_at(lane, -start), cell_at(lane, limit - start) + 1):
            slot = index.cells[cell]
            while slot != 0:
                other = index.occupants[slot]
                ahead = start + other.distance
                # A moving car that is free to go on will not be in that queue.
                stays = kept or other.speed < CRAWL_SPEED or ahead + other.free_run < limit + 1
                if 0 < ahead < limit + other.half_length and other.agent != agent and stays:
                    taken += other.span
                slot = other.next
        start += lane.length
    return taken == 0 or taken + queue_span(body, mind) < limit - exit_distance
