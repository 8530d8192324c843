"""How a car approaches lights, signs and junctions.

A car passes a gate only while it holds the right of way for the whole passage behind it. It gets it when
the light is green, no car holds a lane that crosses, and there is room to leave. So cars neither meet in a
junction nor block it.
"""

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record
from drive_il.drivers.mind import release
from drive_il.drivers.occupancy import Occupancy
from drive_il.drivers.passages import has_room, passage
from drive_il.drivers.right_of_way import LAPSE_STEPS, STARVED_STEPS, Hold, hold, is_clear
from drive_il.scene.roadmap import Light, SignalKind
from drive_il.world.roads import FAR, Roads

WAITING_GAP_M = 3.5  # before the line, from where a light beside it can still be seen
LONGEST_PASSAGE_M = 45.0  # a car looks this much further for its next gate, to tell the car behind
BRAKING_FOR_YELLOW = 3.5  # m/s²
BRAKING_FOR_RED = 7.0


@helper
def asking_distance(speed: float) -> float:
    """From here a car that is refused can stop in comfort."""
    return 0.25 * speed * speed + speed + 9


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
        hold(mind, step, passage(roads, mind, step)[0])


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
        if not (stop_shown or (leader_waits < FAR and leader_waits < passage(roads, mind, step)[1])):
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
    end, exit_distance = passage(roads, mind, step)
    if leader_waits < exit_distance or mind.aim != 0:
        # Behind a car that is about to get its turn, there is no need to brake for the line yet.
        return (room if to_line < 0.7 * asking_distance(body.speed) else FAR), False
    circling = lane.in_ring != 0 and roads.lanes[mind.path[max(step - 1, 0)]].in_ring != 0
    if not circling and not has_room(index, roads, agent, body, mind, end, exit_distance):
        mind.starved = mind.path[min(end, mind.known - 1)] if mind.standing > STARVED_STEPS else -1
        return room, True
    mind.asks[0], mind.asks[1] = step, end
    refused = mind.waited > 0 or (mind.standing > 0 and not is_clear(index, roads, mind))
    return (room if refused else FAR), False
