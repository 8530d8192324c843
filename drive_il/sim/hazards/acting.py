"""How a scripted actor moves: along its way, step by step of its script."""

import math

from drive_il.compute.kernel import helper
from drive_il.compute.table import Array, Record
from drive_il.scene.scene import STEP_S, AgentKind
from drive_il.sim.hazards.script import BEFORE_MARK, WAY_POINTS, Gait
from drive_il.world.boxes import STOREY_M, to_local
from drive_il.world.dynamics import place, shows_brake_lights
from drive_il.world.roads import FAR

LEAST_HASTE, MOST_HASTE = 0.6, 1.4  # shares of the speed that a way allows
ONSTAGE_M = 25.0  # further than this from its mark, an actor may hang back more
COMMITTED_S = 1.5  # this long before they meet, an actor stops timing itself
SLOWEST_EGO = 3.0  # m/s: an ego that is slower is expected to speed up
SLOWEST_LEAD = 2.0
LEAD_GAIN = 0.5  # m/s for each metre that a leader is out of place
BRISK_ACCELERATION = 2.5
STEEPEST_SWERVE = 0.5  # metres sideways for each one forwards
SWERVE_RATE = 3.0  # m/s²
HEEDING_RATE = 5.0


@helper
def ego_has_come(trigger: Record, ego: Record, ego_along: float) -> bool:
    reach = trigger.metres + ego.speed * (trigger.seconds + ego.speed * trigger.squared)
    return -ego_along - 0.5 * ego.length <= reach


@helper
def act(
    bodies: Array, agent: int, actor: Record, steps: Array, way: Array, ego_way: Array, ego_along: float
) -> None:
    body, ego = bodies[agent], bodies[0]
    actor.since += STEP_S
    if actor.begun < actor.steps:
        step = steps[actor.begun]
        due = actor.since >= step.after and actor.along >= step.reached and ego_has_come(step, ego, ego_along)
        if due and _is_ready(body, actor, steps[max(actor.begun - 1, 0)], ego, ego_along):
            actor.begun, actor.since, actor.haste = actor.begun + 1, 0.0, 0.0
    if actor.begun == 0:
        return
    step, allowed = steps[actor.begun - 1], way[_point_at(actor.along)].speed
    if step.gait == Gait.LEAD:
        matching = ego.speed + step.gap[1] * max(ego.acceleration, 0.0)
        wanted = max(matching + LEAD_GAIN * _lag(body, actor, step, ego, ego_along), SLOWEST_LEAD)
    elif step.gait == Gait.MEET:
        _time_arrival(actor, step, way, _ego_arrives_in(ego, ego_way, ego_along))
        wanted = actor.haste * min(step.speed, allowed)
    else:
        wanted = step.speed if step.speed < FAR else allowed
    speed = min(max(wanted, body.speed - step.rate * STEP_S), body.speed + step.rate * STEP_S)
    if body.kind != AgentKind.PEDESTRIAN:
        safe = min(_safe_speed(bodies, agent), MOST_HASTE * allowed)
        speed = min(speed, max(safe, body.speed - HEEDING_RATE * STEP_S))
    _move(body, actor, speed, step.join)
    stand(body, actor, way)


@helper
def _lag(body: Record, actor: Record, step: Record, ego: Record, ego_along: float) -> float:
    """How far a leader is behind its place."""
    return ego_along + 0.5 * (ego.length + body.length) + step.gap[0] + step.gap[1] * ego.speed - actor.along


@helper
def _is_ready(body: Record, actor: Record, step: Record, ego: Record, ego_along: float) -> bool:
    """A leader first gets most of its gap, less what it loses in a second, so that the ego has a chance."""
    if actor.begun == 0 or step.gait != Gait.LEAD:
        return True
    slack = max(0.5 * (step.gap[0] + step.gap[1] * ego.speed), 2.0)
    return _lag(body, actor, step, ego, ego_along) + max(ego.speed - body.speed, 0.0) < slack


@helper
def _point_at(along: float) -> int:
    return min(max(int(along + BEFORE_MARK), 0), WAY_POINTS - 2)


@helper
def _seconds_to_mark(way: Array, along: float, speed: float, acceleration: float, haste: float) -> float:
    """For one who keeps its acceleration, but slows to `haste` times the speed that the way allows."""
    seconds, squared = 0.0, speed * speed
    while along < 0:
        stride = min(2.0, -along)
        squared += 2 * acceleration * stride
        seconds += stride / max(min(math.sqrt(squared), haste * way[_point_at(along + 1)].speed), 0.1)
        along += stride
    return seconds


@helper
def _ego_arrives_in(ego: Record, way: Array, along: float) -> float:
    """An ego that is as fast as its way allows is expected to speed up where the way allows more."""
    haste = ego.speed / way[_point_at(along)].speed
    acceleration = BRISK_ACCELERATION if haste > 0.9 else 0.5 * max(ego.acceleration, 0.0)
    return _seconds_to_mark(way, 1.0 * along, max(ego.speed, SLOWEST_EGO), acceleration, max(haste, 1.0))


@helper
def _time_arrival(actor: Record, step: Record, way: Array, ego_needs: float) -> None:
    needs = _seconds_to_mark(way, 1.0 * actor.along, 1.0 * step.speed, 0.0, 1.0)
    cruise = min(step.speed, way[_point_at(actor.along)].speed)
    if actor.haste == 0 and ego_needs > needs + cruise / (2 * step.rate) + 0.5:
        return
    if actor.along >= 0 or ego_needs == 0:
        actor.haste = max(actor.haste, 1.0)
    elif actor.haste == 0 or ego_needs > COMMITTED_S:
        least = LEAST_HASTE if actor.along > -ONSTAGE_M else 0.5 * LEAST_HASTE
        actor.haste = min(max(needs / ego_needs, least), MOST_HASTE)


@helper
def _safe_speed(bodies: Array, agent: int) -> float:
    """Actors keep behind whatever goes their way, and let anyone but the ego cross."""
    body, safe = bodies[agent], FAR
    for index in range(len(bodies)):
        other = bodies[index]
        ahead, left = to_local(other.x - body.x, other.y - body.y, body.cos, body.sin)
        if other.kind == 0 or not 0 < ahead < 60 or abs(other.z - body.z) > STOREY_M:
            continue
        cos = other.cos * body.cos + other.sin * body.sin
        in_line = abs(left) < 0.5 * (body.width + other.width)
        if in_line and (cos > 0.9 or (index > 0 and cos > -0.5 and other.speed > 0)):
            room = ahead - 0.5 * (body.length + other.length) - 2 - 0.8 * body.speed
            safe = min(safe, math.sqrt(max((other.speed * max(cos, 0.0)) ** 2 + HEEDING_RATE * room, 0.0)))
    return safe


@helper
def _move(body: Record, actor: Record, speed: float, join: float) -> None:
    most = min(join, STEEPEST_SWERVE * speed)
    wanted, change = min(max(-1.5 * actor.left, -most), most), SWERVE_RATE * STEP_S
    actor.sideways = min(max(wanted, actor.sideways - change), actor.sideways + change)
    actor.left += actor.sideways * STEP_S
    stride = 0.5 * (body.speed + speed) * STEP_S
    actor.along += math.sqrt(max(stride**2 - (actor.sideways * STEP_S) ** 2, 0.0))
    actor.askew *= max(1 - stride / body.length, 0.0)
    if actor.along >= actor.end:
        actor.along, speed = actor.end, 0.0
        if body.kind != AgentKind.PEDESTRIAN:
            body.kind = 0
    body.braking, body.speed = shows_brake_lights(body.speed, speed), speed


@helper
def stand(body: Record, actor: Record, way: Array) -> None:
    """Put the body where the actor is on its way."""
    index = _point_at(actor.along)
    point, after, share = way[index], way[index + 1], actor.along + BEFORE_MARK - index
    course = point.heading + share * (after.heading - point.heading)
    heading = course + actor.askew + math.atan(actor.sideways / max(body.speed, 1.0))
    place(
        body,
        point.x + share * (after.x - point.x) - actor.left * math.sin(course),
        point.y + share * (after.y - point.y) + actor.left * math.cos(course),
        point.z + share * (after.z - point.z),
        math.atan2(math.sin(heading), math.cos(heading)),
    )
