"""One step of a world: move everyone, judge the seats, index the lanes, and let everyone decide."""

import math
from typing import NamedTuple

from drive_il.compute.kernel import helper, inline, team_kernel
from drive_il.compute.table import Array, Record
from drive_il.drivers.car import more_pressing, think
from drive_il.drivers.detours import plan_detour
from drive_il.drivers.expert import advise, route_command, route_progress
from drive_il.drivers.following import USUAL_IDM, Situation, intelligent, within_reason
from drive_il.drivers.laws import idm
from drive_il.drivers.lookout import look_out
from drive_il.drivers.mind import draw, extend_path, follow, forget_path, off_path
from drive_il.drivers.occupancy import Occupancy, enter_car, enter_footprint, nearest_on, needs_footprint
from drive_il.drivers.pedestrian import Stride, crossings_of, enter_crossing, guide_walker, look_for_gap, walk
from drive_il.drivers.right_of_way import answer_request, post_claims, post_request
from drive_il.scene.scene import STEP_S, AgentKind, Control
from drive_il.world.dynamics import advance, place, shows_brake_lights
from drive_il.world.lights import light_at
from drive_il.world.referee import Ending, judge
from drive_il.world.roads import FAR, MapPool, Nearby, Roads, lane_points_of, roads_of

MOVE, JUDGE, INDEX, DECIDE = range(4)
FRESH = 2  # the value of `active` in a world that has been reset, and has yet to look around


class State(NamedTuple):
    """Everything that changes. The first axis is the world's."""

    settings: Array
    bodies: Array
    lights: Array
    minds: Array
    cells: Array
    occupants: Array
    uses: Array
    logs: Array  # (worlds, steps, agents, 6): x, y, z, heading, speed, and 1 if present
    actors: Array  # how many of the last agents a script moves
    held_lights: Array


class Seats(NamedTuple):
    """The first axis is the seat's."""

    seats: Array
    legs: Array  # with an empty last row, for the cars whose seat is -1
    actions: Array
    labels: Array
    trips: Array
    events: Array
    leeways: Array


@team_kernel(stages=4, item_us=20)
def step_world(
    world: int, stage: int, member: int, team: int, state: State, seats: Seats, pool: MapPool, moving: bool,
    mirrored: bool,
) -> None:  # fmt: skip
    """Unless `moving`, only bring fresh worlds to the point where the expert has its first labels.

    If `mirrored`, another simulator has moved the bodies and switched the lights. All else is the same.
    """
    setting = state.settings[world]
    if setting.active == 0 or (not moving and setting.active != FRESH):
        return
    roads = roads_of(pool, setting.map)
    index = Occupancy(state.cells[world], state.occupants[world], state.uses[world])
    bodies, minds, lights = state.bodies[world][: setting.agents], state.minds[world], state.lights[world]
    actors = state.actors[world]
    if stage == MOVE and not mirrored:
        first, end = pool.bounds[setting.map].signals, pool.bounds[setting.map + 1].signals
        for signal in range(member, end - first, team):
            lights[signal] = light_at(pool.signals[first + signal], setting.seed, setting.step + moving)
            held = state.held_lights[world, signal]
            if held.until > 0 and held.until > seats.trips[minds[0].seat].progress:
                lights[signal] = held.light
    if stage < INDEX and not moving:
        return
    if stage == MOVE:
        sites = crossings_of(pool, setting.map).sites
        for agent in range(member, setting.agents, team):
            body, mind = bodies[agent], minds[agent]
            if agent >= setting.agents - actors:
                mind.standing = mind.standing + 1 if body.speed == 0 else 0
            elif body.control == Control.LOG:
                if not mirrored:
                    _replay(body, mind, state.logs[world], setting.step + 1)
            elif body.kind == AgentKind.PEDESTRIAN:
                if mirrored:
                    guide_walker(body, mind, roads, sites)
                else:
                    walk(body, mind, roads, sites)
            elif body.kind != 0:
                if mirrored:
                    body.braking = shows_brake_lights(body.speed - body.acceleration * STEP_S, body.speed)
                else:
                    _move_car(body, mind, seats, setting.grip)
                _find_car(body, mind, roads, seats.legs[mind.seat])
    elif stage == JUDGE:
        for agent in range(member, setting.seats, team):
            mind = minds[agent]
            if mind.seat >= 0:
                progress = route_progress(roads, seats.legs[mind.seat], mind)
                trip, events = seats.trips[mind.seat], seats.events[mind.seat]
                _allow_leeway(trip, seats.leeways[mind.seat], progress, mind.offset)
                judge(trip, events, agent, bodies, lights, pool, setting, progress, off_path(mind))
    elif stage == INDEX:
        if member == 0:
            if moving:
                setting.step += 1
                _settle_seats(setting, bodies, minds, seats)
            _index_lanes(index, roads, pool, setting, bodies, minds, seats.legs[-1])
    else:
        near = lane_points_of(pool, setting.map)
        for agent in range(member, setting.agents, team):
            body, mind = bodies[agent], minds[agent]
            if mind.known > 0:
                _decide(index, roads, near, lights, seats, bodies, minds, actors, agent, setting.step)
            elif mind.stride == Stride.WAITING:
                look_for_gap(index, roads, crossings_of(pool, setting.map), bodies, agent, mind)


@inline
def _move_car(body: Record, mind: Record, seats: Seats, grip: float) -> None:
    acceleration, curvature = mind.acceleration, mind.curvature
    if mind.handover > 0:
        mind.handover -= 1
    elif mind.seat >= 0:
        acceleration, curvature = seats.actions[mind.seat, 0], seats.actions[mind.seat, 1]
        if seats.trips[mind.seat].pinned:
            body.speed = body.acceleration = acceleration = 0.0
    advance(body, acceleration, curvature, grip)


@inline
def _find_car(body: Record, mind: Record, roads: Roads, legs: Array) -> None:
    follow(mind, body, roads, legs)
    if mind.seat < 0 and mind.known == 1 and mind.distance > roads.lanes[mind.path[0]].length:
        mind.kind, mind.known, body.kind = body.kind, 0, 0  # it has driven off the map's edge


@helper
def _replay(body: Record, mind: Record, log: Array, step: int) -> None:
    if step >= len(log) or log[step, mind.point, 5] == 0:
        body.kind = 0
        return
    row = log[step, mind.point]
    place(body, row[0], row[1], row[2], row[3])
    body.acceleration = (row[4] - body.speed) / STEP_S if body.kind != 0 else 0.0
    body.kind, body.braking, body.speed = mind.kind, shows_brake_lights(body.speed, row[4]), row[4]


@helper
def _allow_leeway(trip: Record, leeway: Record, progress: float, left: float) -> None:
    """Progress through an oncoming lane that a hazard opens is credited before the referee can object."""
    if leeway.along[0] < progress < leeway.along[1] and leeway.left[0] < left < leeway.left[1]:
        trip.progress = max(trip.progress, progress)


@helper
def _settle_seats(setting: Record, bodies: Array, minds: Array, seats: Seats) -> None:
    """The car of a seat that has finished becomes traffic, and a world without seats left stops."""
    driving = 0
    for agent in range(setting.seats):
        mind = minds[agent]
        if mind.seat >= 0 and seats.trips[mind.seat].ending != Ending.DRIVING:
            seats.seats[mind.seat].active = 0
            mind.seat, mind.owed, mind.indicating, bodies[agent].control = -1, 0, 0, Control.RULE
        driving += mind.seat >= 0
    if setting.seats > 0 and driving == 0:
        setting.active = 0


@inline
def _index_lanes(
    index: Occupancy,
    roads: Roads,
    pool: MapPool,
    setting: Record,
    bodies: Array,
    minds: Array,
    no_legs: Array,
) -> None:
    first, end = pool.bounds[setting.map], pool.bounds[setting.map + 1]
    lanes = end.lanes - first.lanes
    for cell in range(
        min(roads.lanes[lanes - 1].first_cell + roads.lanes[lanes - 1].segments + 2, len(index.cells))
    ):
        index.cells[cell] = 0
    for lane in range(lanes):
        use = index.uses[lane]
        use.claim = FAR
        use.urgency = use.cars = use.queued = use.kept = use.overdue = use.stuck = 0
    index.occupants[0].next = 0

    off_map = -1
    for agent in range(setting.agents):
        body, mind = bodies[agent], minds[agent]
        if body.kind == 0:
            if body.control == Control.RULE and mind.kind != 0:
                off_map = agent
        elif body.kind == AgentKind.PEDESTRIAN and body.control == Control.RULE:
            if mind.stride == Stride.CROSSING:
                enter_crossing(index, roads, crossings_of(pool, setting.map), agent, body, mind)
        else:
            if mind.known > 0:
                if setting.step == 0:
                    extend_path(mind, roads, no_legs)
                enter_car(index, roads, agent, body, mind)
                post_claims(index, roads, mind)
            if needs_footprint(mind):
                own = mind.path[0] if mind.known > 0 else -1
                enter_footprint(index, roads, lane_points_of(pool, setting.map), agent, body, own)
    for agent in range(setting.agents):
        if minds[agent].asks[1] > 0:
            post_request(index, roads, minds[agent])
    for agent in range(setting.agents):
        if minds[agent].asks[1] > 0:
            answer_request(index, roads, minds[agent])
    if off_map >= 0 and end.sources > first.sources:
        mind = minds[off_map]
        source = pool.sources[first.sources + draw(mind) % (end.sources - first.sources)]
        _come_back(index, roads, no_legs, off_map, bodies[off_map], mind, source)


@helper
def _come_back(
    index: Occupancy, roads: Roads, no_legs: Array, agent: int, body: Record, mind: Record, source: int
) -> None:
    """Use the slot of a car that has left for one that arrives, if its lane is free."""
    lane = roads.lanes[source]
    if nearest_on(index, lane, agent, -5.0, 30.0) == 0:
        point = roads.points[lane.first_point]
        place(body, point.x, point.y, point.z, math.atan2(point.sin, point.cos))
        body.kind, body.speed, body.acceleration, body.curvature = mind.kind, 0.0, 0.0, 0.0
        mind.path[0], mind.held[0], mind.previous = source, 0, -1
        mind.distance, mind.offset, mind.alignment, mind.aim = 0.0, 0.0, 1.0, 0
        forget_path(mind)
        extend_path(mind, roads, no_legs)


@helper
def _by_the_book(body: Record, mind: Record, room: float, leader_speed: float) -> float:
    bell = 2 * ((draw(mind) + draw(mind) + draw(mind)) / 2**31 - 1.5)  # its variance is 1
    now = Situation(body.speed, room + mind.standoff, leader_speed, 0.0, 0.0, FAR)
    return within_reason(intelligent(now, USUAL_IDM) + mind.noise * math.sqrt(STEP_S) * bell)


@inline
def _decide(
    index: Occupancy,
    roads: Roads,
    near: Nearby,
    lights: Array,
    seats: Seats,
    bodies: Array,
    minds: Array,
    actors: int,
    agent: int,
    step: int,
) -> None:
    body, mind = bodies[agent], minds[agent]
    legs, wary = seats.legs[mind.seat], actors > 0 and body.control != Control.RECKLESS
    passing_speed, room = plan_detour(roads, near, bodies, minds, actors, agent) if wary else (FAR, FAR)
    free_speed, obstacle = think(index, roads, lights, legs, agent, body, mind, step)
    if wary:
        free_speed, obstacle = (
            min(free_speed, passing_speed),
            more_pressing(body, mind, obstacle, (room, 0.0)),
        )
        obstacle = more_pressing(
            body, mind, obstacle, look_out(roads, bodies, actors, agent, mind, free_speed)
        )
    if mind.seat >= 0:
        free_speed, obstacle = advise(
            seats.labels[mind.seat], roads, legs, bodies, agent, mind, free_speed, obstacle
        )
    mind.acceleration = idm(body.speed, free_speed, mind.headway, obstacle[0], obstacle[1])
    if mind.noise > 0:
        mind.acceleration = _by_the_book(body, mind, obstacle[0], obstacle[1])
    if mind.seat >= 0:
        action = seats.labels[mind.seat].action
        action[0], action[1] = mind.acceleration, mind.curvature
        seats.seats[mind.seat].command = route_command(legs, mind, route_progress(roads, legs, mind))
