"""Hidden seats in a log. Each lasts as long as its human's log, and has that human's route."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from drive_il.compute.kernel import helper, kernel
from drive_il.compute.table import Array, Record
from drive_il.drivers.human import locate
from drive_il.scene.scene import Control
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.log import Log, guides_along
from drive_il.sim.logs.reel import starts_of
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.logs.step import Logs, State
from drive_il.sim.logs.step import _guide as follow_route
from drive_il.sim.protocol import Episode
from drive_il.world.boxes import touches
from drive_il.world.state import SEAT

ROOM_M = 2.0  # that a newcomer needs before and behind it


def drivable_traffic(episode: Episode) -> dict[int, tuple[Log, int, int]]:
    """By slot, the tracks of the drivers without a seat: each one's log, first row and steps.

    Whoever is parked, walks, cycles or is no driver to its source keeps to its log.
    """
    assert isinstance(episode, LogEpisode)
    log, cast = episode.source, episode.cast
    slots = np.flatnonzero(np.isin(cast, log.stints["span"]))[episode.seats :]
    tracks = np.column_stack([slots, log.motion.first_rows[cast[slots]], log.motion.spans[cast[slots], 2]])
    return {} if episode.pinned else {slot: (log, first, steps) for slot, first, steps in tracks.tolist()}


class LogTraffic:
    def __init__(self, simulator: LogSimulator, episodes: Sequence[Episode]) -> None:
        self._world, self._state = simulator.world, simulator.state
        (worlds, agents), device = self._world.bodies.shape, self._world.device
        self.seats, self._actions = simulator.add_hidden_seats(worlds * agents)
        slots = torch.arange(worlds * agents, device=device)
        self.seats["world"][:], self.seats["agent"][:] = slots // agents, slots % agents
        tracks = list({track: None for episode in episodes for track in drivable_traffic(episode).values()})
        guides = guides_along(tracks)
        starts = starts_of(len(guide.line) for guide in guides)
        self._ranges = {
            track: (start, start + len(guide.line))
            for track, start, guide in zip(tracks, starts, guides, strict=True)
        }
        lines = [*(guide.line[:, :2] for guide in guides), np.zeros((1, 2), np.float32)]
        commands = [*(guide.command for guide in guides), np.zeros(1, np.int8)]
        self.routes, told = (
            torch.from_numpy(np.concatenate(parts)).to(device) for parts in (lines, commands)
        )
        self._logs = simulator.logs._replace(routes=self.routes, commands=told)

    def begin(self, episodes: Sequence[Episode], worlds: Sequence[int]) -> None:
        agents = self._world.bodies.shape[1]
        for world, episode in zip(worlds, episodes, strict=True):
            seats = np.zeros(agents, SEAT)
            seats["world"], seats["agent"] = world, np.arange(agents)
            for slot, track in drivable_traffic(episode).items():
                seats["route"][slot] = self._ranges[track]
            self.seats.write(slice(world * agents, (world + 1) * agents), seats)

    def guide(self) -> None:
        shown = self._world.seats.shape[0]
        _guide_in_log(self.seats.shape[0], self._world.device, self.seats, shown, self._state, self._logs)

    def obey(self, seats: torch.Tensor, actions: torch.Tensor) -> None:
        self._actions[seats] = actions


@kernel(item_us=0.2)
def _guide_in_log(slot: int, seats: Array, shown: int, state: State, logs: Logs) -> None:
    """The simulator numbers the hidden seats after the `shown` ones. It moves their cars, and judges none."""
    seat = seats[slot]
    setting, bodies = state.settings[seat.world], state.bodies[seat.world]
    body, actor = bodies[seat.agent], state.actors[seat.world, seat.agent]
    seat.active = 0
    if not setting.active or seat.route[0] == seat.route[1]:
        return
    rows, now = logs.rows[actor.rows[0] : actor.rows[1]], setting.step - actor.entry
    if now == -1 and not _has_room(rows[0], body, bodies[: setting.agents]):
        actor.entry += 1
    elif 0 <= now < len(rows) - 1:
        if actor.seat < 0:
            actor.seat, actor.late, body.control = shown + slot, 1, Control.POLICY
            seat.place = max(actor.distance - ROOM_M, 0.0)
        seat.active = 1
        actor.near, actor.distance, _ = locate(rows, actor.near, body.x, body.y)
        follow_route(seat, body, logs)


@helper
def _has_room(row: Record, body: Record, bodies: Array) -> bool:
    """Whether a newcomer can enter at its first row. Others need not be where their logs had them."""
    cos, sin = math.cos(row.heading), math.sin(row.heading)
    body.z = row.z
    for index in range(len(bodies)):
        for shift in (-ROOM_M, ROOM_M):
            x, y = row.x + shift * cos, row.y + shift * sin
            if bodies[index].kind != 0 and touches(x, y, cos, sin, body, bodies[index]):
                return False
    return True
