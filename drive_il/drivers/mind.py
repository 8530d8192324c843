"""What a rule driver remembers, and how it keeps its place on the lanes.

Every car has a mind, whoever drives it. In a seat it is the expert, who rides along and says what it
would do from wherever the car really is.
"""

import math

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.random import mix
from drive_il.compute.table import Array, Record, record
from drive_il.scene.scene import STEP_S
from drive_il.world.boxes import to_local
from drive_il.world.roads import FAR, Roads, neighbour, segment_at

f32, i32, i8 = np.float32, np.int32, np.int8

PATH_LANES = 24
CRAWL_SPEED = 2.0
DETOUR_RAMP_M = 10.0  # of road, to pull out or back in
ASTRAY_M = 0.75  # further than this from its lane's centre, a car may be in another's way

MIND = record(
    acceleration=f32,  # the action that it has decided on
    curvature=f32,
    distance=f32,  # along path[0]
    offset=f32,  # to the left of it
    alignment=f32,  # cosine of the angle to it
    known=i32,  # lanes in `path`; 0 for an agent that is on none
    previous=i32,  # the last lane left for which it held the right of way, else -1
    beyond=f32,  # from that lane's end to the start of path[0]
    free_run=f32,  # how far it may go before it needs a right of way that it does not hold
    gate=i32,  # the lane for which it then needs it
    standing=i32,  # steps on end
    waited=i32,  # steps since it was first refused the right of way
    delayed=i32,  # steps spent in a queue since it last got the right of way
    starved=i32,  # the lane on which it has long found no room, else -1
    halted_at=i32,  # the stop sign at which it has come to rest, else -1
    asks=(i8, 2),  # the range of `path` for which it asks the right of way
    aim=i8,  # 1 or -1 while it changes lanes to the left or right
    indicating=i8,  # 1 or -1 while it asks to be let in
    chose=i8,  # it has picked its way on from this lane
    owed=i8,  # lane changes that its route still needs here, positive to the left
    kind=i8,  # its AgentKind, while it is off the map
    holds=i8,  # `held` is NONE from here on
    held=(i8, PATH_LANES),  # Hold
    path=(i32, PATH_LANES),
    seat=i32,  # else -1
    leg=i32,  # of the seat's route
    key=i32,  # of its random numbers
    draws=i32,
    eagerness=f32,  # its share of the speed limit
    top_speed=f32,
    headway=f32,  # seconds
    standoff=f32,  # the gap that it leaves in a queue
    noise=f32,  # as in a Layout
    handover=i32,  # steps for which it still drives itself, though it has a seat
    blocked=i8,  # something is stranded in its lane nearby, so it keeps to that lane's path
    detour=f32,  # how far to the left it passes that; 0 unless it does
    detour_from=f32,  # metres ahead, between which it is that far out
    detour_to=f32,
    # A pedestrian walks in straight lines from point to point.
    point=i32,  # that it is making for, or crossing from
    direction=i8,  # 1 or -1 along the sidewalk
    stride=i8,  # Stride
    remaining=f32,
    climb=f32,
)


@helper
def draw(mind: Record) -> int:
    mind.draws += 1
    return mix(mind.key, mind.draws)


@helper
def is_astray(mind: Record) -> bool:
    """Off its lane's centre, or so far askew that its nose or tail sticks out."""
    swing_squared = 2.5**2 * (1 - mind.alignment * abs(mind.alignment))
    spare = ASTRAY_M + 0.4 - abs(mind.offset)
    return abs(mind.offset) > ASTRAY_M or swing_squared > spare * spare or mind.distance < -2


@helper
def forget_path(mind: Record) -> None:
    """Keep only the present lane, and give up every right of way beyond it."""
    mind.known, mind.starved = 1, -1
    release(mind, 1)


@helper
def release(mind: Record, first: int) -> None:
    mind.asks[0], mind.asks[1] = 0, 0
    mind.holds = min(mind.holds, first)
    for index in range(first, PATH_LANES):
        mind.held[index] = 0


@helper
def extend_path(mind: Record, roads: Roads, legs: Array) -> None:
    """Fill `path` from the route's legs, and at random beyond them."""
    while mind.known < PATH_LANES:
        leg = mind.leg + mind.known
        after = legs[leg].lane if leg < len(legs) else -1
        if after < 0:
            after = _random_successor(mind, roads, roads.lanes[mind.path[mind.known - 1]])
        if after < 0:
            return
        mind.path[mind.known] = after
        mind.known += 1


@helper
def _random_successor(mind: Record, roads: Roads, lane: Record) -> int:
    """One of the best: not a dead end, and out of a roundabout before the path is used up. Else -1."""
    chosen, best, choices = -1, -1, 0
    for link in range(lane.successors[0], lane.successors[1]):
        after = roads.lanes[roads.links[link]]
        merit = 2 * after.lasting + (after.in_ring == 0 or mind.known < PATH_LANES // 2)
        if merit > best:
            best, choices = merit, 0
        if merit == best:
            choices += 1
            if draw(mind) % choices == 0:
                chosen = roads.links[link]
    return chosen


@helper
def _enter_next_lane(mind: Record, roads: Roads, legs: Array) -> None:
    lane = roads.lanes[mind.path[0]]
    mind.distance -= lane.length
    mind.beyond += lane.length
    if lane.gate < FAR:
        mind.previous, mind.beyond = mind.path[0], 0.0
    for index in range(PATH_LANES - 1):
        mind.path[index], mind.held[index] = mind.path[index + 1], mind.held[index + 1]
    mind.held[PATH_LANES - 1] = 0
    mind.asks[0], mind.asks[1] = max(mind.asks[0] - 1, 0), max(mind.asks[1] - 1, 0)
    mind.known, mind.holds = mind.known - 1, max(mind.holds - 1, 0)
    mind.leg += 1
    mind.aim, mind.indicating, mind.chose = 0, 0, 0
    mind.owed = legs[mind.leg].changes if mind.leg < len(legs) else 0
    if mind.owed != 0:
        release(mind, 1)
    extend_path(mind, roads, legs)


@helper
def _cross_into(mind: Record, roads: Roads, legs: Array, side: int) -> None:
    lane = roads.lanes[mind.path[0]]
    mind.path[0] = neighbour(lane, side)
    mind.distance *= roads.lanes[mind.path[0]].length / lane.length
    mind.aim, mind.indicating, mind.chose, mind.delayed, mind.previous = 0, 0, 0, 0, -1
    if mind.leg < len(legs) and legs[mind.leg].lane >= 0:
        mind.owed -= side
    forget_path(mind)
    extend_path(mind, roads, legs)


@inline
def follow(mind: Record, body: Record, roads: Roads, legs: Array) -> None:
    """Find the car on its path again after a step, and set it on the ground."""
    mind.distance += body.speed * STEP_S * mind.alignment
    while mind.distance >= roads.lanes[mind.path[0]].length and mind.known > 1:
        _enter_next_lane(mind, roads, legs)
    half_width = _project(mind, body, roads)
    if abs(mind.offset) > half_width + 0.05 and not mind.blocked:
        side, lane = 1 if mind.offset > 0 else -1, roads.lanes[mind.path[0]]
        if neighbour(lane, side) >= 0 and 0 < mind.distance < lane.length and mind.alignment > 0:
            _cross_into(mind, roads, legs, side)
            _project(mind, body, roads)
    mind.standing = mind.standing + 1 if body.speed < 0.1 else 0
    mind.delayed += body.speed < CRAWL_SPEED


@inline
def _project(mind: Record, body: Record, roads: Roads) -> float:
    """Returns the lane's half width there."""
    lane = roads.lanes[mind.path[0]]
    segment = segment_at(lane, mind.distance)
    point, after = roads.points[lane.first_point + segment], roads.points[lane.first_point + segment + 1]
    along, mind.offset = to_local(body.x - point.x, body.y - point.y, point.cos, point.sin)
    # Far inside a bend the foot of the perpendicular races ahead; a limit keeps short cuts from paying.
    mind.distance = min(segment * lane.spacing + along, mind.distance + 0.5)
    mind.alignment = body.cos * point.cos + body.sin * point.sin
    body.z = point.z + (after.z - point.z) * min(max(along / lane.spacing, 0.0), 1.0)
    return point.half_width


@inline
def _point_on_path(mind: Record, roads: Roads, distance: float) -> tuple[int, float]:
    """The point before a distance from the start of `path[0]`, and how far before."""
    index = 0
    while distance > roads.lanes[mind.path[index]].length and index + 1 < mind.known:
        distance -= roads.lanes[mind.path[index]].length
        index += 1
    lane = roads.lanes[mind.path[index]]
    segment = segment_at(lane, distance)
    return lane.first_point + segment, distance - segment * lane.spacing


@helper
def path_at(mind: Record, roads: Roads, ahead: float) -> tuple[int, float, float]:
    """The path's centre `ahead` metres on: the number of the point before it, and its x and y."""
    number, along = _point_on_path(mind, roads, mind.distance + ahead)
    point = roads.points[number]
    return number, point.x + along * point.cos, point.y + along * point.sin


@helper
def _detour_at(mind: Record, ahead: float) -> float:
    share = max(1 - max(mind.detour_from - ahead, ahead - mind.detour_to, 0.0) / DETOUR_RAMP_M, 0.0)
    return mind.detour * share * share * (3 - 2 * share)


@inline
def point_ahead(mind: Record, body: Record, roads: Roads, ahead: float) -> tuple[float, float]:
    """Where it wants to be `ahead` metres on, mostly a lane's centre: (forward, left) of the car."""
    number, along = _point_on_path(mind, roads, max(mind.distance, 0.0) + ahead)
    point = roads.points[number]
    left = 2 * point.half_width * mind.aim
    if mind.detour != 0:
        left = _detour_at(mind, ahead)
    x = point.x + along * point.cos - left * point.sin
    y = point.y + along * point.sin + left * point.cos
    return to_local(x - body.x, y - body.y, body.cos, body.sin)


@helper
def off_path(mind: Record) -> float:
    return math.hypot(mind.offset, min(mind.distance, 0.0))
