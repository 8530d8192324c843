"""Where the planner expects the others to be, judged only by what they can be seen to do.

A vehicle on a lane follows it at its present acceleration, and stops for a signal if it can. Anything else
goes straight on. Each forecast is a box, a ghost, at each of the horizon's checks.
"""

import math
from typing import NamedTuple

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record, record
from drive_il.drivers.mpc_guide import index_at, settle
from drive_il.scene.roadmap import Light, SignalKind
from drive_il.scene.scene import STEP_S, AgentKind
from drive_il.world.boxes import STOREY_M, to_local
from drive_il.world.dynamics import REAR_AXLE_M
from drive_il.world.grid import items_near, rows_near
from drive_il.world.roads import FAR, Nearby, Roads, segment_at

f32 = np.float32

CHECKS, STEPS_PER_CHECK = 12, 3
CHECK_S = STEPS_PER_CHECK * STEP_S
MAX_GHOSTS = 48  # at one check; past that, the nearest are kept

GHOST = record(
    x=f32,
    y=f32,
    cos=f32,
    sin=f32,
    length=f32,
    width=f32,
    # The same box, measured on the seat's line.
    along=f32,
    left=f32,
    half_along=f32,
    half_across=f32,
    speed=f32,  # along the line, or 0 against it
)

CLAIM_S = 5.0  # a vehicle that will be in the junction this soon is let through first
EXPECTED_BRAKING = 4.0  # m/s², of a vehicle that faces a signal
PULLING_AWAY_SPEED = 4.5  # m/s: a vehicle slower than this may have made its stop at the sign
DRIFT_S = 1.2  # a move across the lane dies away in about this time
WALKER_LEAD_S, WALKER_TRAIL_S = 2.0, 0.5  # of a crossing pedestrian's walk, kept clear before and behind


class Outlook(NamedTuple):
    """One seat's view ahead."""

    line: Array
    passage: Array  # the GATEs of the next one
    ghosts: Array  # (CHECKS, MAX_GHOSTS)
    counts: Array  # (CHECKS,)


@inline
def forecast(
    outlook: Outlook, roads: Roads, near: Nearby, lights: Array, bodies: Array, agent: int, plan: Record
) -> bool:
    """Fill in the ghosts. Returns whether a vehicle has a claim on the next passage."""
    body, claimed = bodies[agent], False
    for check in range(CHECKS):
        outlook.counts[check] = 0
    sight = 25 + body.speed * (2 + body.speed / 5)
    for index in range(len(bodies)):
        other = bodies[index]
        walking = other.kind == AgentKind.PEDESTRIAN
        reach = sight if walking else sight + 20 + CLAIM_S * other.speed
        if (other.x - body.x) ** 2 + (other.y - body.y) ** 2 > reach**2 or other.kind == 0 or index == agent:
            continue
        along, apart = _nearest_on_line(outlook.line, plan.along, sight, other)
        if walking:
            if apart < 12 + abs(plan.left):
                on_road = _nearest_point(roads, near, other, 1.0, -1.0) >= 0
                _go_straight(outlook, plan, body, other, along, FAR if on_road else 0.5)
        elif apart < 30 + CLAIM_S * other.speed:
            point = _nearest_point(roads, near, other, 0.2, 0.7)
            if point < 0:
                _go_straight(outlook, plan, body, other, along, FAR)
            else:
                claimed |= _follow_lanes(outlook, roads, lights, plan, body, other, along, point)
    return claimed


@helper
def _nearest_on_line(line: Array, start: float, sight: float, other: Record) -> tuple[float, float]:
    """Roughly, within sight: how far along the line, and how far from it."""
    nearest, least = 0, FAR**2
    for index in range(index_at(line, start), index_at(line, start + sight) + 1, 4):
        squared = (line[index].x - other.x) ** 2 + (line[index].y - other.y) ** 2
        if squared < least:
            nearest, least = index, squared
    return 1.0 * nearest, math.sqrt(least)


@helper
def _nearest_point(roads: Roads, near: Nearby, other: Record, margin: float, alignment: float) -> int:
    """The best fitting point of the lanes that it is within `margin` of, and aligned with; else -1."""
    found, least = -1, FAR
    course_cos, course_sin = course_of(other)
    for row in range(*rows_near(near.grid[0], other.y, 3.0)):
        for item in range(*items_near(near.grid[0], near.starts, row, other.x, 3.0)):
            point = roads.points[near.order[item]]
            along, left = to_local(other.x - point.x, other.y - point.y, point.cos, point.sin)
            if abs(along) > 1 or abs(left) > point.half_width + margin or abs(point.z - other.z) > STOREY_M:
                continue
            cos = course_cos * point.cos + course_sin * point.sin
            misfit = left * left + 0.02 * along * along + 8 * (1 - cos)
            if cos >= alignment and misfit < least:
                found, least = near.order[item], misfit
    return found


@helper
def course_of(other: Record) -> tuple[float, float]:
    """The direction in which the middle of its box moves."""
    slip = REAR_AXLE_M * other.curvature
    return to_local(math.sqrt(1 - slip * slip), slip, other.cos, -other.sin)


@helper
def _travel(speed: float, acceleration: float, top_speed: float, time: float) -> tuple[float, float]:
    """The distance covered and the speed reached."""
    final = min(max(speed + acceleration * time, 0.0), max(speed, top_speed))
    changing = (final - speed) / acceleration if final != speed else 0.0
    return 0.5 * (speed + final) * changing + final * (time - changing), final


@helper
def _go_straight(
    outlook: Outlook, plan: Record, body: Record, other: Record, along: float, furthest: float
) -> None:
    walking = other.kind == AgentKind.PEDESTRIAN
    lead, trail = (WALKER_LEAD_S, WALKER_TRAIL_S) if walking else (0.0, 0.0)
    for check in range(CHECKS):
        time = (check + 1) * CHECK_S
        back = min(other.speed * max(time - trail, 0.0), furthest)
        front = min(other.speed * (time + lead), furthest)
        middle = 0.5 * (back + front)
        pose = (other.x + middle * other.cos, other.y + middle * other.sin, 1.0 * other.cos, 1.0 * other.sin)
        if not walking and _is_following(body, other, pose):
            return
        speed = 0.0 if walking else 1.0 * other.speed
        along = _haunt(outlook, check, plan, other, pose, 1.0 * other.z, front - back, speed, along)


@helper
def _follow_lanes(
    outlook: Outlook, roads: Roads, lights: Array, plan: Record, body: Record, other: Record, along: float,
    point_index: int,
) -> bool:  # fmt: skip
    """Leave a vehicle's ghosts along its lanes. Returns whether it has a claim on the seat's passage."""
    point = roads.points[point_index]
    number, top_speed = point.lane, 1.0 * point.speed
    lane = roads.lanes[number]
    ahead, left = to_local(other.x - point.x, other.y - point.y, point.cos, point.sin)
    start = (point_index - lane.first_point) * lane.spacing + 1.0 * ahead
    reach = _travel(other.speed, other.acceleration, top_speed, CLAIM_S)[0]
    furthest, claims = _look_ahead(outlook.passage, roads, lights, other, number, start, reach)
    course_cos, course_sin = course_of(other)
    drift = other.speed * to_local(course_cos, course_sin, point.cos, point.sin)[1]
    if lane.left < 0 and lane.right < 0:
        drift = 0.0
    for check in range(CHECKS):
        time = (check + 1) * CHECK_S
        driven, speed = _travel(other.speed, other.acceleration, top_speed, time)
        if driven > furthest:
            driven, speed = furthest, 0.0
        while start + driven > lane.length and _straightest(roads, lane) >= 0:
            start, lane = start - lane.length, roads.lanes[_straightest(roads, lane)]
        segment = segment_at(lane, start + driven)
        point, beyond = roads.points[lane.first_point + segment], start + driven - segment * lane.spacing
        aside = left + drift * DRIFT_S * min(time / DRIFT_S, 1.0) * (speed > 0)
        facing = (point.cos, point.sin) if driven > 2 else (other.cos, other.sin)
        pose = (
            point.x + beyond * point.cos - aside * point.sin,
            point.y + beyond * point.sin + aside * point.cos,
            1.0 * facing[0],
            1.0 * facing[1],
        )
        if _is_following(body, other, pose):
            return False
        along = _haunt(outlook, check, plan, other, pose, 1.0 * point.z, CHECK_S * speed, speed, along)
    return claims


@helper
def _straightest(roads: Roads, lane: Record) -> int:
    """The successor that turns least, else -1."""
    end, found, best = roads.points[lane.first_point + lane.segments], -1, -FAR
    for link in range(lane.successors[0], lane.successors[1]):
        after = roads.lanes[roads.links[link]]
        last = roads.points[after.first_point + after.segments]
        if last.cos * end.cos + last.sin * end.sin > best:
            found, best = roads.links[link], last.cos * end.cos + last.sin * end.sin
    return found


@helper
def _look_ahead(
    passage: Array, roads: Roads, lights: Array, other: Record, number: int, distance: float, reach: float
) -> tuple[float, bool]:
    """How far signals let a vehicle go, and whether any way open to it crosses the seat's passage."""
    claims = False
    while number >= 0 and -distance < reach + 0.5 * other.length:
        lane = roads.lanes[number]
        to_gate = lane.gate - distance - 0.5 * other.length
        if to_gate < reach:
            if other.speed**2 < 2 * EXPECTED_BRAKING * to_gate and _must_stop(lane, lights, other):
                return max(to_gate - 1, 0.0), claims
            claims |= _crosses(passage, roads, number, distance)
        for row in range(lane.forks[0], lane.forks[1]):
            fork = roads.overlaps[row]
            to_gate = roads.lanes[fork.other].gate - distance - 0.5 * other.length
            if distance < fork.end and to_gate < reach:
                claims |= _crosses(passage, roads, fork.other, distance)
        number, distance = _straightest(roads, lane), distance - lane.length
    return FAR, claims


@helper
def _must_stop(lane: Record, lights: Array, other: Record) -> bool:
    if lane.signal_kind == SignalKind.STOP:
        return other.speed > PULLING_AWAY_SPEED
    return lane.signal >= 0 and lights[lane.signal] == Light.RED


@helper
def _crosses(passage: Array, roads: Roads, number: int, distance: float) -> bool:
    for gate in range(len(passage)):
        lane = roads.lanes[passage[gate].lane]
        for row in range(lane.conflicts[0], lane.conflicts[1]):
            if roads.overlaps[row].other == number and distance < roads.overlaps[row].other_end:
                return True
    return False


@helper
def _is_following(body: Record, other: Record, pose: tuple[float, float, float, float]) -> bool:
    """A vehicle that comes up behind is trusted to brake, or the planner would flee from it."""
    ahead, left = to_local(pose[0] - body.x, pose[1] - body.y, body.cos, body.sin)
    behind = 0.5 * (body.length + other.length) + 2 + CHECK_S * other.speed
    return -behind < ahead < -2 and abs(left) < 2 and pose[2] * body.cos + pose[3] * body.sin > 0


@helper
def _haunt(
    outlook: Outlook, check: int, plan: Record, other: Record, pose: tuple[float, float, float, float],
    z: float, stretch: float, speed: float, guess: float,
) -> float:  # fmt: skip
    """Keep a ghost if it is near where the seat may go. Returns how far along the line it is."""
    along, left = settle(outlook.line, guess, pose[0], pose[1])
    point, length = outlook.line[index_at(outlook.line, along)], other.length + stretch
    cos, sin = to_local(pose[2], pose[3], point.cos, point.sin)
    half_along = 0.5 * (length * abs(cos) + other.width * abs(sin))
    half_across = 0.5 * (length * abs(sin) + other.width * abs(cos))
    wide = abs(left - 0.5 * plan.left) - half_across > 3 + 0.5 * abs(plan.left)
    if wide or along + half_along < plan.along - 4 or abs(z - point.z) > STOREY_M:
        return along
    ghosts, slot = outlook.ghosts[check], outlook.counts[check]
    if slot < MAX_GHOSTS:
        outlook.counts[check] += 1
    else:
        slot = 0
        for index in range(MAX_GHOSTS):
            slot = index if ghosts[index].along > ghosts[slot].along else slot
        if ghosts[slot].along < along:
            return along
    ghost = ghosts[slot]
    ghost.x, ghost.y, ghost.cos, ghost.sin = pose
    ghost.length, ghost.width, ghost.speed = length, other.width, max(speed * cos, 0.0)
    ghost.along, ghost.left, ghost.half_along, ghost.half_across = along, left, half_along, half_across
    return along
