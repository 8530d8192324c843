"""Who holds which lane, and whose request for one is granted."""

from enum import IntEnum

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Record
from drive_il.drivers.occupancy import Occupancy
from drive_il.scene.roadmap import SignalKind
from drive_il.world.overlaps import TAIL_M
from drive_il.world.roads import FAR, SHORTEST_REFUGE_M, Ring, Roads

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
def hold(mind: Record, first: int, end: int) -> None:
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
def is_clear(index: Occupancy, roads: Roads, mind: Record) -> bool:
    """No lane across the passage asked for is held, or asked for by a car with a better claim."""
    # Whoever it would give way to may be waiting for the very lane that it stands on.
    in_the_way = mind.standing > 20 and (_is_inside(roads, mind) or _tail_is_inside(mind))
    urgency = NEVER_YIELDS if in_the_way else _urgency(index, roads, mind)
    for step in range(mind.asks[0], mind.asks[1]):
        lane = roads.lanes[mind.path[step]]
        for row in range(lane.conflicts[0], lane.conflicts[1]):
            conflict = roads.overlaps[row]
            use = index.uses[conflict.other]
            taken = use.claim < conflict.other_end or use.urgency > urgency
            if taken and not _is_own(mind, conflict.other):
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
    if is_clear(index, roads, mind):
        hold(mind, mind.asks[0], mind.asks[1])
        post_claims(index, roads, mind)
    else:
        mind.waited += 1
