"""Plays Scripts. It needs only a World and the referee's records, so it serves any simulator."""

import math
from typing import NamedTuple

import numpy as np

from drive_il.compute.kernel import helper, kernel, views
from drive_il.compute.table import Array, Record, Table
from drive_il.drivers.expert import GOING_ACCELERATION
from drive_il.scene.scene import AgentKind
from drive_il.sim.hazards.acting import act, ego_has_come, stand
from drive_il.sim.hazards.script import ACTOR, MAX_STEPS, PLOT, STEP, WAY_POINTS, WAYPOINT, Script
from drive_il.world.boxes import to_local
from drive_il.world.dynamics import place
from drive_il.world.referee import Ending, Infraction, note
from drive_il.world.state import BODY, World

DAWDLING_SPEED = 15 / 3.6
DAWDLING_STEPS = 150
PUSH_STEPS = 4
LAST_PUSH_M = 10.0  # beyond the mark
RECOVERY_S = 2.5  # that a pushed car is out of its lane


class Stage(NamedTuple):
    """The first axis is the world's."""

    plots: Array
    actors: Array
    steps: Array
    ways: Array


class Egos(NamedTuple):
    """The first axis is the seat's."""

    trips: Array
    events: Array
    labels: Array


class Director:
    """In a world with a script the ego is the first agent, and the actors are the last."""

    def __init__(self, world: World, actors: int, egos: Egos) -> None:
        worlds, device = world.bodies.shape[0], world.device
        self.world, actors = world, max(actors, 1)
        self._stage = Stage(
            Table.zeros(PLOT, worlds, device),
            Table.zeros(ACTOR, (worlds, actors), device),
            Table.zeros(STEP, (worlds, actors, MAX_STEPS), device),
            Table.zeros(WAYPOINT, (worlds, 1 + actors, WAY_POINTS), device),
        )
        seats_per_world = world.seats.shape[0] // worlds
        self._views = views((self._stage, egos, world.settings, world.bodies, seats_per_world), device)

    def start(self, world: int, script: Script | None) -> None:
        self._stage.plots.bytes[world] = 0
        if script is not None:
            count = len(script.actors)
            self._stage.plots.write([world], script.plot)
            self._stage.ways.write((world, slice(1 + count)), script.ways)
            if count:
                self._stage.actors.write((world, slice(count)), script.actors)
                self._stage.steps.write((world, slice(count)), script.steps)

    def step(self) -> None:
        """Move the actors on by 0.1 s, push the ego if that is due, and time out one that dawdles."""
        _direct.run(self.world.bodies.shape[0], self.world.device, self._views, _direct.item_us)


def first_bodies(script: Script) -> np.ndarray:
    """(actors,) BODY, at rest where the script starts them."""
    bodies, actors = np.zeros(len(script.actors), BODY), script.actors
    bodies["kind"] = actors["kind"]
    bodies["length"], bodies["width"], bodies["height"] = actors["size"].T
    records = (rows.view(np.recarray) for rows in (bodies, actors, script.ways[1:]))
    for body, actor, way in zip(*records, strict=True):
        stand(body, actor, way)
    return bodies


@kernel(item_us=1.0)
def _direct(world: int, stage: Stage, egos: Egos, settings: Array, all_bodies: Array, seats: int) -> None:
    plot, setting, seat = stage.plots[world], settings[world], world * seats
    if plot.approach == 0 or setting.active == 0:
        return
    bodies, trip, ways = all_bodies[world][: setting.agents], egos.trips[seat], stage.ways[world]
    ego_along = trip.progress - plot.approach
    for index in range(plot.actors):
        agent = setting.agents - plot.actors + index
        if bodies[agent].kind != 0:
            actor, steps = stage.actors[world, index], stage.steps[world, index]
            act(bodies, agent, actor, steps, ways[1 + index], ways[0], ego_along)
    if plot.push != 0 or plot.drift != 0:
        _push(plot, bodies, ego_along)

    ego = bodies[0]
    plot.dawdled += ego.speed < DAWDLING_SPEED and egos.labels[seat].action[0] > GOING_ACCELERATION
    if plot.dawdled >= DAWDLING_STEPS:
        trip.ending = Ending.TIMED_OUT
        note(trip, egos.events[seat], ego, Infraction.ROUTE_TIMEOUT.value)


@helper
def _push(plot: Record, bodies: Array, ego_along: float) -> None:
    ego = bodies[0]
    due = ego_has_come(plot, ego, ego_along) and ego_along < LAST_PUSH_M
    if 0 < plot.pushed < PUSH_STEPS or (plot.pushed == 0 and due and _has_room(plot, bodies)):
        plot.pushed += 1
        left, turn = plot.push / PUSH_STEPS, math.atan(plot.drift / max(ego.speed, 5.0)) / PUSH_STEPS
        heading = math.atan2(math.sin(ego.heading + turn), math.cos(ego.heading + turn))
        place(ego, ego.x - left * ego.sin, ego.y + left * ego.cos, ego.z, heading)


@helper
def _has_room(plot: Record, bodies: Array) -> bool:
    """The ego is never pushed into someone, since no driver could help that."""
    ego, side = bodies[0], math.copysign(1.0, plot.push + plot.drift)
    for agent in range(1, len(bodies) - plot.actors):
        other = bodies[agent]
        ahead, left = to_local(other.x - ego.x, other.y - ego.y, ego.cos, ego.sin)
        closing = ego.speed - other.speed * (other.cos * ego.cos + other.sin * ego.sin)
        reach = 4.5 if other.kind == AgentKind.PEDESTRIAN else 5.5
        beside = -6 + RECOVERY_S * min(closing, 0.0) < ahead < 6 + RECOVERY_S * max(closing, 0.0)
        if other.kind != 0 and beside and 1 < left * side < reach:
            return False
    return True
