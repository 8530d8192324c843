"""What the planner pays for: the route, speed, comfort, other road users, signals and junctions."""

import math

from drive_il.compute.kernel import helper, inline
from drive_il.compute.table import Array, Record
from drive_il.drivers.mpc_forecast import CHECKS, Outlook
from drive_il.drivers.mpc_guide import index_at, speed_at
from drive_il.scene.roadmap import Light, SignalKind
from drive_il.world.boxes import boxes_overlap, to_local
from drive_il.world.referee import STANDING_SPEED
from drive_il.world.roads import FAR, Roads

# Weights at each check, of squares in metres and seconds.
PROGRESS = 3.0
TOO_FAST = 8.0
EFFORT = 1.5
JERK = 0.3
OFF_LINE = 8.0
SWERVE = 4.0  # for aiming beside the line
OVERRUN = 10.0  # past the place to wait
CRASH = 150.0  # for touching a ghost, and again for each m/s

PLANNED_BRAKING = 2.0  # m/s²
STANDOFF_M = 3.0
WAITING_GAP_M = 3.5  # before a gate, from where a light beside it can still be seen
GATE_HEADWAY_S = 0.4
CRASH_MARGIN_M = 0.15
PASSING_GAP_M = (0.3, 0.8)  # a ghost with less room beside the car is in its way; with more, out of it
RECOVERY_SPEED = 3.5  # m/s, well off the line or across it
# A gate counts as open once stopping at it would take harder braking than this, in m/s².
BRAKING_FOR_YELLOW, BRAKING_FOR_CLAIM, BRAKING_FOR_RED = 3.8, 5.0, 7.0


@inline
def check_cost(
    outlook: Outlook, check: int, car: Record, along: float, left: float, wait_at: float, headway: float
) -> float:
    """The cost of being in this state at a check. `wait_at` is how far along the line the car may go."""
    point, sooner = outlook.line[index_at(outlook.line, along)], 1 - check / CHECKS
    astray = max(abs(left) / 2.5, (1 - car.cos * point.cos - car.sin * point.sin) / 0.3)
    wanted = min(speed_at(outlook.line, along), RECOVERY_SPEED + 40 * max(1 - astray, 0.0))
    wanted = min(wanted, _safe_speed(wait_at - along, 0.0, GATE_HEADWAY_S))
    cost = OFF_LINE * _eased_square(abs(left), 1.0) + OVERRUN * max(along - wait_at, 0.0) * car.speed
    for index in range(outlook.counts[check]):
        ghost = outlook.ghosts[check, index]
        beside = abs(ghost.left - left) - ghost.half_across - 0.5 * car.width
        gap = abs(ghost.along - along) - ghost.half_along - 0.5 * car.length
        if beside < PASSING_GAP_M[1] and ghost.along > along:
            aside = max(beside - PASSING_GAP_M[0], 0.0) / (PASSING_GAP_M[1] - PASSING_GAP_M[0])
            safe = _safe_speed(gap - STANDOFF_M, ghost.speed, headway)
            wanted = min(wanted, safe + aside * point.speed)
        if beside < 2 and gap < 2 and _touches(car, ghost):
            cost += CRASH * (1 + car.speed) * (1 + sooner)
    return cost + _speed_cost(car.speed, wanted, sooner)


@helper
def _speed_cost(speed: float, wanted: float, sooner: float) -> float:
    """Least at the wanted speed.

    Standing costs the same anywhere, or it would pay to park in a slow bend. Speed is worth more `sooner`,
    or the car would spread the last metres before a stop over its whole horizon, again and again.
    """
    gain = _eased_square(wanted, 1.5) - _eased_square(max(wanted - speed, 0.0), 1.5)
    return TOO_FAST * max(speed - wanted, 0.0) ** 2 - PROGRESS * sooner * gain


@helper
def _eased_square(value: float, knee: float) -> float:
    """Huber's: straight beyond the knee, so that a large error does not drown the other costs."""
    return value * value if value < knee else knee * (2 * value - knee)


@helper
def _safe_speed(room: float, leader_speed: float, headway: float) -> float:
    """From which a car that reacts after `headway` seconds stops in `room`, if the leader brakes too."""
    lag = PLANNED_BRAKING * headway
    return math.sqrt(lag * lag + max(leader_speed * leader_speed + 2 * PLANNED_BRAKING * room, 0.0)) - lag


@helper
def _touches(car: Record, ghost: Record) -> bool:
    ahead, left = to_local(ghost.x - car.x, ghost.y - car.y, car.cos, car.sin)
    cos, sin = to_local(ghost.cos, ghost.sin, car.cos, car.sin)
    size = (car.length + 2 * CRASH_MARGIN_M, car.width + 2 * CRASH_MARGIN_M)
    return boxes_overlap(ahead, left, cos, sin, size, (ghost.length, ghost.width))


@helper
def next_passage(gates: Array, body: Record, plan: Record) -> tuple[int, int]:
    """The range of gates that form the first passage that the car has yet to enter."""
    for index in range(len(gates)):
        if gates[index].passage > 0 and _to_gate(gates[index], body, plan) > 0:
            return index, index + gates[index].passage
    return len(gates), len(gates)


@helper
def note_halt(plan: Record, gate: Record, body: Record) -> None:
    if body.speed < STANDING_SPEED and _to_gate(gate, body, plan) < WAITING_GAP_M + 5:
        plan.halted_at = gate.at


@helper
def place_to_wait(
    outlook: Outlook, gates: Array, roads: Roads, lights: Array, body: Record, plan: Record, claimed: bool
) -> float:
    """How far along the line the car may go, given the `gates` from its next passage on."""
    for index in range(len(gates)):
        gate = gates[index]
        lane, braking = roads.lanes[gate.lane], 0.0
        light = lights[lane.signal] if lane.signal >= 0 else 0
        if light == Light.RED or (lane.signal_kind == SignalKind.STOP and plan.halted_at != gate.at):
            braking = BRAKING_FOR_RED
        elif index == 0 and claimed:
            braking = BRAKING_FOR_CLAIM
        elif light == Light.YELLOW or (index == 0 and _is_full(outlook, body)):
            braking = BRAKING_FOR_YELLOW
        if braking > 0 and body.speed * (0.2 + body.speed / (2 * braking)) < _to_gate(gate, body, plan):
            return gate.at - 0.5 * body.length - WAITING_GAP_M
    return FAR


@helper
def _to_gate(gate: Record, body: Record, plan: Record) -> float:
    return gate.at - plan.along - 0.5 * body.length


@helper
def _is_full(outlook: Outlook, body: Record) -> bool:
    """Whether the car would have to stand within the passage, behind something that stays there."""
    first, last = outlook.passage[0], outlook.passage[len(outlook.passage) - 1]
    for index in range(outlook.counts[CHECKS - 1]):
        ghost = outlook.ghosts[CHECKS - 1, index]
        in_the_way = abs(ghost.left) - ghost.half_across < 0.5 * body.width and ghost.speed < 1
        if in_the_way and first.at < ghost.along < last.clear + ghost.half_along + body.length:
            return True
    return False
