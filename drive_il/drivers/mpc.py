"""The sampling planner: model predictive path integral control, through the simulator's own dynamics.

A plan is an acceleration, given at a few knots in time, and an offset from the route's line. The
curvature of each step steers for that offset, so every sample stays near the road, from any start.
"""

import math
from typing import NamedTuple

import numpy as np

from drive_il.compute.kernel import helper, inline, team_kernel
from drive_il.compute.table import Array, Record, record
from drive_il.drivers.laws import ACCELERATION, pursuit_distance
from drive_il.drivers.mpc_costs import (
    EFFORT,
    JERK,
    SWERVE,
    check_cost,
    next_passage,
    note_halt,
    place_to_wait,
)
from drive_il.drivers.mpc_forecast import CHECKS, STEPS_PER_CHECK, Outlook, course_of, forecast
from drive_il.drivers.mpc_guide import place_on, project, settle
from drive_il.scene.scene import PATH_DISTANCES_M, STEP_S
from drive_il.world.boxes import to_local
from drive_il.world.dynamics import MAX_BRAKING, advance, curvature_through
from drive_il.world.roads import MapPool, lane_points_of, roads_of

f32, i32 = np.float32, np.int32

STEPS = CHECKS * STEPS_PER_CHECK
KNOT_STEPS = (0, 6, 13, 22, STEPS)
KNOTS = len(KNOT_STEPS)
MAX_ROUNDS = 8  # of sampling; a plan that starts cold gets them all
MAX_OFFSET_M = 1.0
PATH_SPEED = 3.0  # m/s: the path is traced at least this fast, so a car that will stand has one too
HOLDING_BRAKE = 1.0  # m/s², in place of an endless creep

_CONTROLS = {"acceleration": (f32, KNOTS), "offset": f32}
PLAN = record(
    **_CONTROLS,
    waypoints=i32,
    gates=i32,
    along=f32,  # where the car is on its line
    left=f32,
    halted_at=f32,  # the last gate before which it came to rest
    wait_at=f32,
    made=i32,  # the world's step in which the plan was made
    rounds=i32,  # to run in this step
)
SAMPLE = record(**_CONTROLS, cost=f32)
VARIATION = record(**_CONTROLS, relative=f32)  # its acceleration is added to the plan's (1), or replaces it


class Scope(NamedTuple):
    """What the planner reads of a World, and the labels that it writes."""

    settings: Array
    bodies: Array
    lights: Array
    seats: Array
    labels: Array


class Workspace(NamedTuple):
    """The first axis is the seat's."""

    plans: Array
    lines: Array
    gates: Array
    ghosts: Array
    counts: Array
    samples: Array
    cars: Array  # a BODY for each sample to drive


class Tuning(NamedTuple):
    variations: Array
    rounds: int
    temperature: float
    headway: float


def variations() -> np.ndarray:
    """(samples,) VARIATION: a fixed, symmetric set, since random draws would be noise in the labels.

    Accelerations vary along the principal axes of the costs of speed and comfort, by steps that cost alike.
    """
    blend = np.stack([np.interp(np.arange(STEPS), KNOT_STEPS, knot) for knot in np.eye(KNOTS)], axis=1)
    speed, jerk = STEP_S * blend.cumsum(axis=0), np.diff(blend, axis=0) / STEP_S
    hessian = (speed.T @ speed + EFFORT * blend.T @ blend + JERK * jerk.T @ jerk) / STEPS_PER_CHECK
    stiffness, axes = np.linalg.eigh(hessian)
    axes = (axes / np.sqrt(stiffness)).T
    changes = np.concatenate([0.6 * axes, 2 * axes, 7 * axes[-3:]])
    steady = (ACCELERATION, -2, -4, -MAX_BRAKING)
    rows = [
        (0, 0, 1),
        *((sign * change, 0, 1) for change in changes for sign in (1, -1)),
        *((0, sign * nudge, 1) for nudge in (0.05, 0.3) for sign in (1, -1)),
        *((acceleration, 0, 0) for acceleration in steady),
    ]
    return np.array(rows, VARIATION)


@team_kernel(stages=2 * MAX_ROUNDS + 2, item_us=100)
def plan_seats(
    row: int, stage: int, member: int, team: int, rows: Array, asked: Array, scope: Scope, work: Workspace,
    pool: MapPool, tuning: Tuning,
) -> None:  # fmt: skip
    """Keep track of each seat in `rows`, and label those that have `asked`.

    The first stage looks around and the last writes the label. The others sample and average in turn.
    """
    seat = rows[row]
    plan, last = work.plans[seat], stage == 2 * MAX_ROUNDS + 1
    if stage > 0 and (not asked[row] or (stage > 2 * plan.rounds and not last)):
        return
    world, agent = scope.seats[seat].world, scope.seats[seat].agent
    setting, body, samples = scope.settings[world], scope.bodies[world, agent], work.samples[seat]
    line, gates = work.lines[seat][: plan.waypoints], work.gates[seat][: plan.gates]
    if stage == 0:
        if member > 0:
            return
        plan.along, plan.left = settle(line, plan.along, body.x, body.y)
        first, end = next_passage(gates, body, plan)
        if end > first:
            note_halt(plan, gates[first], body)
        if asked[row]:
            outlook = Outlook(line, gates[first:end], work.ghosts[seat], work.counts[seat])
            roads, near = roads_of(pool, setting.map), lane_points_of(pool, setting.map)
            lights, bodies = scope.lights[world], scope.bodies[world][: setting.agents]
            claimed = forecast(outlook, roads, near, lights, bodies, agent, plan)
            plan.wait_at = place_to_wait(outlook, gates[first:], roads, lights, body, plan, claimed)
            _start(plan, setting.step, tuning.rounds)
    elif last:
        if member == 0:
            _write_label(scope.labels[seat], line, plan, body, work.cars[seat, 0], setting.grip)
    elif stage % 2 == 1:
        outlook = Outlook(line, gates[:0], work.ghosts[seat], work.counts[seat])
        for index in range(member, len(samples), team):
            sample, car = samples[index], work.cars[seat, index]
            _vary(sample, plan, tuning.variations[index])
            _put(car, body)
            sample.cost = _roll_out(outlook, plan, sample, car, setting.grip, tuning.headway)
    elif member == 0:
        _average(plan, samples, tuning.temperature)


@helper
def _start(plan: Record, step: int, rounds: int) -> None:
    """From the last step's plan, moved on by a step; if there is none, from coasting along the line."""
    warm = plan.made == step - 1
    for knot in range(KNOTS):
        plan.acceleration[knot] = _at(plan.acceleration, KNOT_STEPS[knot] + 1) if warm else 0.0
    plan.offset = plan.offset if warm else 0.0
    plan.made, plan.rounds = step, rounds if warm else MAX_ROUNDS


@inline
def _at(knots: Array, step: int) -> float:
    knot = 1
    while knot < KNOTS - 1 and step > KNOT_STEPS[knot]:
        knot += 1
    share = min((step - KNOT_STEPS[knot - 1]) / (KNOT_STEPS[knot] - KNOT_STEPS[knot - 1]), 1.0)
    return knots[knot - 1] + share * (knots[knot] - knots[knot - 1])


@helper
def _vary(sample: Record, plan: Record, variation: Record) -> None:
    for knot in range(KNOTS):
        acceleration = variation.relative * plan.acceleration[knot] + variation.acceleration[knot]
        sample.acceleration[knot] = min(max(acceleration, -MAX_BRAKING), ACCELERATION)
    sample.offset = min(max(plan.offset + variation.offset, -MAX_OFFSET_M), MAX_OFFSET_M)


@helper
def _put(car: Record, body: Record) -> None:
    car.x, car.y, car.heading, car.cos, car.sin = body.x, body.y, body.heading, body.cos, body.sin
    car.speed, car.acceleration, car.curvature = body.speed, body.acceleration, body.curvature
    car.length, car.width = body.length, body.width


@inline
def _steer(line: Array, car: Record, along: float, left: float, offset: float) -> float:
    x, y = place_on(line, along + pursuit_distance(car.speed, left - offset), offset)
    return curvature_through(*to_local(x - car.x, y - car.y, car.cos, car.sin))


@inline
def _roll_out(
    outlook: Outlook, plan: Record, sample: Record, car: Record, grip: float, headway: float
) -> float:
    along, left, cost = 1.0 * plan.along, 1.0 * plan.left, CHECKS * SWERVE * sample.offset**2
    before = 1.0 * sample.acceleration[0]
    for step in range(STEPS):
        acceleration = _at(sample.acceleration, step)
        advance(car, acceleration, _steer(outlook.line, car, along, left, sample.offset), grip)
        along, left = project(outlook.line, along + car.speed * STEP_S, car.x, car.y)
        jerk, before = (acceleration - before) / STEP_S, acceleration
        cost += (EFFORT * acceleration**2 + JERK * jerk**2) / STEPS_PER_CHECK
        if (step + 1) % STEPS_PER_CHECK == 0:
            cost += check_cost(outlook, step // STEPS_PER_CHECK, car, along, left, plan.wait_at, headway)
    return cost


@helper
def _average(plan: Record, samples: Array, temperature: float) -> None:
    least, total = samples[0].cost, 0.0
    for index in range(len(samples)):
        least = min(least, samples[index].cost)
    for index in range(len(samples)):
        sample = samples[index]
        weight = math.exp((least - sample.cost) / temperature)
        if weight > 1e-6:
            total += weight
            share = weight / total
            plan.offset += share * (sample.offset - plan.offset)
            for knot in range(KNOTS):
                plan.acceleration[knot] += share * (sample.acceleration[knot] - plan.acceleration[knot])


@helper
def _write_label(label: Record, line: Array, plan: Record, body: Record, car: Record, grip: float) -> None:
    along, left = 1.0 * plan.along, 1.0 * plan.left
    label.action[0], label.action[1] = plan.acceleration[0], _steer(line, body, along, left, plan.offset)
    if body.speed < 0.6 and plan.acceleration[0] < 0.6 and plan.acceleration[1] < 0.6:
        label.action[0] = min(plan.acceleration[0], -HOLDING_BRAKE)
    label.pace[0] = label.pace[1] = label.pace[2] = 0.0

    _put(car, body)
    driven, step = 0.0, 0
    for index in range(len(PATH_DISTANCES_M)):
        while driven < PATH_DISTANCES_M[index]:
            car.speed = max(car.speed, PATH_SPEED)
            x, y, acceleration = car.x, car.y, _at(plan.acceleration, step) if step < STEPS else 0.0
            advance(car, acceleration, _steer(line, car, along, left, plan.offset), grip)
            along, left = project(line, along + car.speed * STEP_S, car.x, car.y)
            driven, step = driven + max(math.hypot(car.x - x, car.y - y), 0.1), step + 1
        back = driven - PATH_DISTANCES_M[index]
        course_cos, course_sin = course_of(car)
        dx, dy = car.x - back * course_cos - body.x, car.y - back * course_sin - body.y
        label.path[index, 0], label.path[index, 1] = to_local(dx, dy, body.cos, body.sin)
