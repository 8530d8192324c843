"""Getting round a vehicle that is stranded in the lane, through the next lane when that is clear.

The plan is made afresh at each step from where the car is, so it holds whoever drives.
"""

import math

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record
from drive_il.drivers.mind import ASTRAY_M, DETOUR_RAMP_M, path_at
from drive_il.drivers.occupancy import CORRIDOR_M
from drive_il.scene.scene import AgentKind
from drive_il.world.boxes import STOREY_M, to_local
from drive_il.world.grid import items_near, rows_near
from drive_il.world.network import EASING
from drive_il.world.roads import FAR, Nearby, Roads

NOTICED_M = 45.0
PULLED_OVER_M = 0.4  # a vehicle that stands this far off the lane's centre is not queueing
PULLED_OVER_STEPS = 30
PATIENCE_STEPS = 80  # nor is any that has stood this long
CLEARANCE_M = 0.8
BERTH_M = 3.2  # from the detour to the middle of a car that is not in the way
PASSING_SPEED = 6.0
SAFE_GAP_S = 2.0
NO_RETURN_M = 7.0  # a car that has pulled out this near to the obstacle goes on


@helper
def plan_detour(
    roads: Roads, near: Nearby, bodies: Array, minds: Array, unruly: int, agent: int
) -> tuple[float, float]:
    """Set the mind's `blocked` and `detour`. Returns the speed to keep under, and how far the car may go."""
    body, mind = bodies[agent], minds[agent]
    first, last, right_edge, left_edge = _blockage(roads, bodies, minds, unruly, agent)
    mind.blocked, mind.detour = first < FAR, 0.0
    if first == FAR:
        return FAR, FAR
    mind.aim = mind.indicating = 0
    first, last = first - 0.5 * body.length - 1, last + 0.5 * body.length + 1
    side = _open_side(roads, near, mind, 0.5 * (first + last), -1 if right_edge + left_edge > 0 else 1)
    detour = (left_edge if side > 0 else right_edge) + side * (0.5 * body.width + CLEARANCE_M)
    pulled_out = mind.offset * side > ASTRAY_M
    committed = pulled_out and first < NO_RETURN_M
    if side == 0 or not (committed or _is_clear(roads, bodies, agent, mind, first, last, detour, pulled_out)):
        return FAR, first - DETOUR_RAMP_M + 1
    mind.detour, mind.detour_from, mind.detour_to = detour, first, last
    return math.sqrt(PASSING_SPEED**2 + 2 * EASING * max(first - DETOUR_RAMP_M - 3, 0.0)), FAR


@helper
def _on_path(roads: Roads, mind: Record, other: Record) -> tuple[float, float, float, float]:
    """Another's place ahead along the path (FAR if off it) and to its left, and half its extent each way."""
    ahead, along, left, point = 0.0, 0.0, 0.0, roads.points[0]
    for _ in range(4):
        number, x, y = path_at(mind, roads, ahead)
        point = roads.points[number]
        along, left = to_local(other.x - x, other.y - y, point.cos, point.sin)
        ahead += along
    cos, sin = to_local(other.cos, other.sin, point.cos, point.sin)
    return (
        ahead if abs(along) < 1 and abs(point.z - other.z) < STOREY_M else FAR,
        left,
        0.5 * (other.length * abs(cos) + other.width * abs(sin)),
        0.5 * (other.length * abs(sin) + other.width * abs(cos)),
    )


@helper
def _blockage(
    roads: Roads, bodies: Array, minds: Array, unruly: int, agent: int
) -> tuple[float, float, float, float]:
    """The box about the stranded vehicles in the lane: from and to along the path, and to its left."""
    body, mind = bodies[agent], minds[agent]
    first, last, right_edge, left_edge = FAR, -FAR, FAR, -FAR
    for index in range(len(bodies) - unruly, len(bodies)):
        other = bodies[index]
        if other.kind == 0 or other.kind == AgentKind.PEDESTRIAN or other.speed > 0:
            continue
        if math.hypot(other.x - body.x, other.y - body.y) > NOTICED_M:
            continue
        ahead, left, half_length, half_width = _on_path(roads, mind, other)
        pulled_over = abs(left) > PULLED_OVER_M and half_length > half_width
        stranded = minds[index].standing > (PULLED_OVER_STEPS if pulled_over else PATIENCE_STEPS)
        behind = half_length + body.length + DETOUR_RAMP_M
        if stranded and -behind < ahead < NOTICED_M and abs(left) - half_width < CORRIDOR_M:
            first, last = min(first, ahead - half_length), max(last, ahead + half_length)
            right_edge, left_edge = min(right_edge, left - half_width), max(left_edge, left + half_width)
    return first, last, right_edge, left_edge


@helper
def _open_side(roads: Roads, near: Nearby, mind: Record, ahead: float, liked: int) -> int:
    """The side with a driving lane, rather one that runs the same way than an oncoming one; else 0."""
    number, x, y = path_at(mind, roads, ahead)
    here = roads.points[number]
    best, merit, reach = 0, 0, 2 * here.half_width + 2
    for row in range(*rows_near(near.grid[0], y, reach)):
        for item in range(*items_near(near.grid[0], near.starts, row, x, reach)):
            point = roads.points[near.order[item]]
            along, left = to_local(point.x - x, point.y - y, here.cos, here.sin)
            alike = point.cos * here.cos + point.sin * here.sin
            adjoins = abs(abs(left) - here.half_width - point.half_width) < 1 and abs(along) < 1
            usable = roads.lanes[point.lane].lasting != 0 and point.half_width > 1 and abs(alike) > 0.9
            if adjoins and usable and abs(point.z - here.z) < STOREY_M:
                side = 1 if left > 0 else -1
                worth = 1 + (side == liked) + 2 * (alike > 0)
                if worth > merit:
                    best, merit = side, worth
    return best


@helper
def _is_clear(
    roads: Roads, bodies: Array, agent: int, mind: Record, first: float, last: float, detour: float,
    pulled_out: bool,
) -> bool:  # fmt: skip
    """Whether the car can be back in its lane before anyone needs the other, and has room there."""
    body, end = bodies[agent], last + DETOUR_RAMP_M
    speed = min(PASSING_SPEED, mind.top_speed)
    seconds = end / speed + max(speed - body.speed, 0.0) ** 2 / (4 * speed) + SAFE_GAP_S * (not pulled_out)
    number, x, y = path_at(mind, roads, max(first, 0.0))
    point, side = roads.points[number], math.copysign(1.0, detour)
    for index in range(len(bodies)):
        other = bodies[index]
        ahead, left = to_local(other.x - x, other.y - y, point.cos, point.sin)
        ahead, out = ahead + max(first, 0.0), left * side
        if other.kind == 0 or index == agent or abs(point.z - other.z) > STOREY_M + 0.1 * abs(ahead):
            continue
        towards = other.speed * (other.cos * point.cos + other.sin * point.sin)
        spread = 0.25 * max(ahead - end, 0.0)  # the road beyond may bend
        if out < CORRIDOR_M and ahead < end + body.length:  # on this side of the road
            stranded = other.speed == 0 and first < ahead < last
            if out > -CORRIDOR_M and ahead > 0 and not stranded:
                return False
        elif CORRIDOR_M - spread < out < abs(detour) + BERTH_M + spread:
            nearest = ahead - 0.5 * other.length + min(towards, 0.0) * seconds
            if ahead > -body.length and nearest < end + 0.5 * body.length:
                return False
            closing = max(towards - min(body.speed, speed), 0.0)
            if ahead < 0 < towards and not pulled_out and -ahead < body.length + 4 + closing * 5:
                return False
    return True
