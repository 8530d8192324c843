"""Lights, signs and the right of way.

A car passes a gate only while it holds the right of way for the whole passage behind it, up to the next
place where it can wait out of harm's way. It gets it when the light is green, no car holds a lane that
crosses, and there is room to leave. So cars neither meet in a junction nor block it.
"""

from enum import IntEnum

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record
from drive_il.drivers.mind import CRAWL_SPEED, release
from drive_il.drivers.occupancy import Occupancy, queue_span
from drive_il.scene.roadmap import Light, SignalKind
from drive_il.world.overlaps import TAIL_M
from drive_il.world.roads import FAR, SHORTEST_REFUGE_M, Ring, Roads, cell_at

WAITING_GAP_M = 3.5  # before the line, from where a light beside it can still be seen
ROOM_SOUGHT_M = 90.0
LONGEST_PASSAGE_M = 45.0  # a car looks this much further for its next gate, to tell the car behind
BRAKING_FOR_YELLOW = 3.5  # m/s²
BRAKING_FOR_RED = 7.0
LAPSE_STEPS = 40  # a car that stands this long before the gate loses its turn
# A head start each for a road without a sign, for a car in a junction, and for one that follows another
# through, since a platoon clears a junction far sooner than cars that take turns.
PRIORITY_STEPS = 80
STARVED_STEPS = 300  # a car that has stood this long for want of room has some kept for it
OVERDUE_STEPS = 200  # its light is then due to turn green, so pedestrians keep off its lane
NEVER_YIELDS = 2**30


class Hold(IntEnum):
    NONE = 0
    GATE = 1  # the first lane of a passage
    WITHIN = 2


@helper
def asking_distance(speed: float) -> float:
    """From here a car that is refused can stop in comfort."""
    return 0.25 * speed * speed + speed + 9


@helper
def _obliges_stop(lane: Record) -> bool:
    return lane.signal_kind == SignalKind.LIGHT or lane.signal_kind == SignalKind.STOP


@inline
def negotiate(
    index: Occupancy, roads: Roads, lights: Array, agent: int, body: Record, mind: Record, horizon: float,
    leader_waits: float,
) -> tuple[float, bool]:  # fmt: skip
    """Keep, give up or ask for the right of way at the gates ahead.

    `leader_waits` is how far ahead the car in front must wait. Returns how far this car may go before it
    must stand, and whether that is because the road beyond is full.
    """
    mind.asks[0], mind.asks[1] = 0, 0
    mind.free_run = FAR
    start = -mind.distance
    for step in range(1 if mind.owed != 0 else mind.known):
        lane = roads.lanes[mind.path[step]]
        gate, start = start + lane.gate, start + lane.length
        if lane.gate == FAR:
            if start > horizon + LONGEST_PASSAGE_M:
                break
        elif gate < 0.5 * body.length:
            _note_passing(roads, mind, step)
        else:
            light = lights[lane.signal] if lane.signal >= 0 else 0
            if mind.held[step] == Hold.NONE or _gives_up(roads, body, mind, step, gate, light, leader_waits):
                mind.free_run, mind.gate = gate, mind.path[step]
                if gate > horizon:
                    break
                return _approach(index, roads, agent, body, mind, step, light, leader_waits)
    return FAR, False


@helper
def _note_passing(roads: Roads, mind: Record, step: int) -> None:
    if roads.lanes[mind.path[step]].signal == mind.halted_at:
        mind.halted_at = -1
    if mind.held[step] == Hold.NONE:  # it has pushed in, so the others must give way
        _hold(mind, step, _passage(roads, mind, step)[0])


@helper
def _gives_up(
    roads: Roads, body: Record, mind: Record, step: int, gate: float, light: int, leader_waits: float
) -> bool:
    """Release a right of way that the car may no longer use, or cannot, if it can still stop."""
    lapsed = mind.standing % LAPSE_STEPS == LAPSE_STEPS - 1
    if not lapsed:
        if mind.held[step] == Hold.WITHIN:
            return False
        stop_shown = light == Light.RED or light == Light.YELLOW
        if not (stop_shown or (leader_waits < FAR and leader_waits < _passage(roads, mind, step)[1])):
            return False
        braking = BRAKING_FOR_RED if light == Light.RED else BRAKING_FOR_YELLOW
        if body.speed * (0.25 + body.speed / (2 * braking)) > gate - 0.5 * body.length:
            return False
    release(mind, step)
    return True


@helper
def _approach(
    index: Occupancy,
    roads: Roads,
    agent: int,
    body: Record,
    mind: Record,
    step: int,
    light: int,
    leader_waits: float,
) -> tuple[float, bool]:
    """As `negotiate`, at the first gate for which the car holds no right of way."""
    lane, to_line = roads.lanes[mind.path[step]], mind.free_run - 0.5 * body.length
    room = to_line - WAITING_GAP_M
    if lane.signal_kind == SignalKind.STOP and mind.halted_at != lane.signal:
        if body.speed < 0.05 and room < 3:
            mind.halted_at = lane.signal
        return room, False
    if light == Light.RED or light == Light.YELLOW:
        return room, False
    if to_line > asking_distance(body.speed) and mind.waited == 0:
        return FAR, False
    end, exit_distance = _passage(roads, mind, step)
    if leader_waits < exit_distance or mind.aim != 0:
        # Behind a car that is about to get its turn, there is no need to brake for the line yet.
        return (room if to_line < 0.7 * asking_distance(body.speed) else FAR), False
    circling = lane.in_ring != 0 and roads.lanes[mind.path[max(step - 1, 0)]].in_ring != 0
    if not circling and not _has_room(index, roads, agent, body, mind, end, exit_distance):
        mind.starved = mind.path[min(end, mind.known - 1)] if mind.standing > STARVED_STEPS else -1
        return room, True
    mind.asks[0], mind.asks[1] = step, end
    refused = mind.waited > 0 or (mind.standing > 0 and not _is_clear(index, roads, mind))
    return (room if refused else FAR), False


@helper
def _passage(roads: Roads, mind: Record, first: int) -> tuple[int, float]:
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
def _has_room(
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


@helper
def _hold(mind: Record, first: int, end: int) -> None:
    for step in range(first, end):
        mind.held[step] = Hold.GATE if step == first else Hold.WITHIN
    mind.holds, mind.waited, mind.delayed, mind.starved = max(mind.holds, end), 0, 0, -1


@helper
def _is_inside(roads: Roads, mind: Record) -> bool:
    return mind.held[0] != Hold.NONE or roads.lanes[mind.path[0]].in_ring != Ring.NONE


@helper
def _tail_is_inside(mind: Record) -> bool:
    return mind.previous >= 0 and mind.beyond + mind.distance < TAIL_M


@inline
def post_claims(index: Occupancy, roads: Roads, mind: Record) -> None:
    """Show the other cars which lanes this one holds, and where it wants room kept."""
    if mind.starved >= 0 and mind.standing > STARVED_STEPS:
        index.uses[mind.starved].kept = max(index.uses[mind.starved].kept, mind.standing)
    if mind.standing > OVERDUE_STEPS and mind.free_run < SHORTEST_REFUGE_M:
        index.uses[mind.gate].overdue = 1
    if _tail_is_inside(mind):
        use = index.uses[mind.previous]
        use.claim = min(use.claim, roads.lanes[mind.previous].length + mind.beyond + mind.distance)
        use.stuck |= mind.standing > LAPSE_STEPS
    start = -mind.distance
    for step in range(mind.holds):
        if mind.held[step] != Hold.NONE:
            use = index.uses[mind.path[step]]
            use.claim = min(use.claim, -start)
            use.stuck |= mind.standing > LAPSE_STEPS
        start += roads.lanes[mind.path[step]].length


@helper
def _urgency(index: Occupancy, roads: Roads, mind: Record) -> int:
    kind = roads.lanes[mind.path[mind.asks[0]]].signal_kind
    minor = kind == SignalKind.STOP or kind == SignalKind.YIELD
    following = not minor and index.uses[mind.path[mind.asks[0]]].claim < FAR
    return 1 + mind.waited + PRIORITY_STEPS * (_is_inside(roads, mind) + following + (not minor))


@helper
def post_request(index: Occupancy, roads: Roads, mind: Record) -> None:
    """Make less urgent cars wait, unless this one waits for a stuck car, which may be waiting for them."""
    for step in range(mind.asks[0], mind.asks[1]):
        lane = roads.lanes[mind.path[step]]
        for row in range(lane.conflicts[0], lane.conflicts[1]):
            use = index.uses[roads.overlaps[row].other]
            if use.stuck and use.claim < roads.overlaps[row].other_end:
                return
    urgency = _urgency(index, roads, mind)
    for step in range(mind.asks[0], mind.asks[1]):
        use = index.uses[mind.path[step]]
        use.urgency = max(use.urgency, urgency)


@helper
def _is_clear(index: Occupancy, roads: Roads, mind: Record) -> bool:
    """No lane across the passage asked for is held, or asked for by a car with a better claim."""
    # Whoever it would give way to may be waiting for the very lane that it stands on.
    in_the_way = mind.standing > 20 and (_is_inside(roads, mind) or _tail_is_inside(mind))
    urgency = NEVER_YIELDS if in_the_way else _urgency(index, roads, mind)
    for step in range(mind.asks[0], mind.asks[1]):
        lane = roads.lanes[mind.path[step]]
        for row in range(lane.conflicts[0], lane.conflicts[1]):
            conflict = roads.overlaps[row]
            use = index.uses[conflict.other]
            if (use.claim < conflict.other_end or use.urgency > urgency) and not _is_own(
                mind, conflict.other
            ):
                return False
    return True


@helper
def _is_own(mind: Record, lane: int) -> bool:
    """A path can loop so tightly that it overlaps itself."""
    own = lane == mind.previous and _tail_is_inside(mind)
    for step in range(mind.asks[0]):
        own |= mind.path[step] == lane and mind.held[step] != Hold.NONE
    return own


@helper
def answer_request(index: Occupancy, roads: Roads, mind: Record) -> None:
    """Cars are answered one after another, so two cannot get lanes that cross."""
    if _is_clear(index, roads, mind):
        _hold(mind, mind.asks[0], mind.asks[1])
        post_claims(index, roads, mind)
    else:
        mind.waited += 1
