"""Lane changes: MOBIL for those that pay, and the same test of safety for those that a route needs."""

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record
from drive_il.drivers.laws import JAM_GAP_M, crowding
from drive_il.drivers.occupancy import LET_IN_M, Occupancy, follower_on, leader_of
from drive_il.scene.scene import Control
from drive_il.world.roads import FAR, Roads, neighbour
from drive_il.world.routes import CHANGE_M

DECIDE_EVERY_STEPS = 10
POLITENESS = 0.3
GAIN_NEEDED = 0.3  # m/s²
GAIN_PER_QUEUED_CAR = 0.4  # MOBIL sees only the next car; this bias sees the queue beyond
GAIN_TO_LEAVE_ROUTE = 1.0
SAFE_BRAKING = 2.5
_HEADWAY_S = 1.0  # assumed of the others
_SLACK_M = 0.8  # a car that stands at its own gap, shorter than JAM_GAP_M, is not crowded
_LAST_CHANCE_M = 7.0


@inline
def _road_left(roads: Roads, legs: Array, mind: Record) -> float:
    """To the end of the lane, or to the goal if that comes first."""
    end = roads.lanes[mind.path[0]].length
    if mind.leg < len(legs) and legs[mind.leg].lane >= 0:
        end *= legs[mind.leg].share
    return end - mind.distance


@inline
def room_to_change(roads: Roads, legs: Array, mind: Record) -> float:
    """How far a car may go and still make the lane changes that its route needs."""
    left = _road_left(roads, legs, mind)
    if left < _LAST_CHANCE_M:
        mind.owed = 0  # too late: it will steer straight for the route's next lane
    if mind.owed == 0:
        return FAR
    changes = abs(mind.owed) - (1 if mind.aim * mind.owed > 0 else 0)
    # Two cars that want each other's lanes wait at different places.
    stagger = 9.0 if mind.owed > 0 and mind.aim == 0 else 0.0
    return left - changes * CHANGE_M - stagger


@inline
def consider_change(
    index: Occupancy,
    roads: Roads,
    legs: Array,
    agent: int,
    body: Record,
    mind: Record,
    step: int,
    room: float,
    leader_speed: float,
) -> None:
    """Set `aim` and `indicating`, given the room to the present leader.

    Changes to the left start on even steps and to the right on odd ones, so two cars never take one gap.
    """
    side = 1 if step % 2 == 0 else -1
    lane = roads.lanes[mind.path[0]]
    if (step // 2 + agent) % (DECIDE_EVERY_STEPS // 2) != 0 or neighbour(lane, side) < 0:
        return
    if mind.aim == -side or (mind.aim == side and mind.offset * side > 0.3):
        return
    if mind.aim == 0 and mind.offset * side < -0.5:
        return  # it is still settling from a change the other way, or from the last of several
    left = _road_left(roads, legs, mind)
    has_time = left > 15 + body.speed * (2 + body.speed / 7)
    pressed = False
    if mind.owed * side > 0:
        pressed = left < 60 + 4 * body.speed + CHANGE_M * abs(mind.owed)
        needed = -FAR if pressed or body.control == Control.RECKLESS else -0.3
    elif mind.aim == side:
        needed = -FAR
    elif mind.owed != 0 or body.speed < 3 or not has_time or mind.holds > 1:
        return
    elif room < 8 + 1.5 * (body.speed - leader_speed) and leader_speed < 3:
        return  # it would be caught halfway
    elif index.uses[neighbour(lane, side)].kept:
        return
    elif mind.seat < 0:
        longer_queue = index.uses[neighbour(lane, side)].queued - index.uses[mind.path[0]].queued
        needed = GAIN_NEEDED + GAIN_PER_QUEUED_CAR * min(max(longer_queue, -4), 20)
    elif left > 90 + 5 * body.speed and body.control != Control.RECKLESS:
        needed = GAIN_TO_LEAVE_ROUTE
    else:
        return
    braking = crowding(body.speed, mind.headway, room, leader_speed)
    gain = _gain(index, roads, agent, body, mind, side, braking) if braking > needed else -FAR
    mind.aim = side if gain > needed or body.control == Control.RECKLESS else 0
    if not pressed:
        mind.indicating = 0
    elif mind.indicating == 0:
        # Ask to be let in, once the first car that could oblige has the room to.
        imposed = _imposed(index, roads, agent, body, mind, side, 0.5 * body.length + LET_IN_M)
        mind.indicating = side if imposed < SAFE_BRAKING else 0


@helper
def _gain(
    index: Occupancy, roads: Roads, agent: int, body: Record, mind: Record, side: int, braking: float
) -> float:
    """MOBIL's incentive in m/s², or -FAR if the change is unsafe."""
    slot, apart = leader_of(index, roads, agent, mind, side, 30 + 4 * body.speed)
    leader = index.occupants[slot]
    gap = apart - 0.5 * body.length - leader.half_length
    own = crowding(body.speed, mind.headway, gap - JAM_GAP_M, leader.speed)
    imposed = _imposed(index, roads, agent, body, mind, side, 0.0) if own < SAFE_BRAKING else FAR
    if imposed > SAFE_BRAKING:
        return -FAR
    relieved = _imposed(index, roads, agent, body, mind, 0, 0.0)
    return braking - own + POLITENESS * (min(relieved, braking) - imposed)


@helper
def _imposed(
    index: Occupancy, roads: Roads, agent: int, body: Record, mind: Record, side: int, skip: float
) -> float:
    """The braking asked of the first car over `skip` metres behind, on one side or (0) the own lane."""
    lane = roads.lanes[mind.path[0]]
    target = neighbour(lane, side) if side != 0 else mind.path[0]
    distance = mind.distance * roads.lanes[target].length / lane.length - skip
    slot, behind = follower_on(index, roads, agent, target, distance)
    follower = index.occupants[slot]
    gap = behind + skip - 0.5 * body.length - follower.half_length
    return crowding(follower.speed, _HEADWAY_S, gap - JAM_GAP_M + _SLACK_M, body.speed)
