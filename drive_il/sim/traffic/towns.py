"""Hidden seats in a town. A car's rules still choose its way, and another driver's actions replace theirs."""

import math
from collections.abc import Sequence

import torch

from drive_il.compute.kernel import helper, kernel
from drive_il.compute.table import Array, Record, Table
from drive_il.drivers.expert import COMMAND_LEAD_M
from drive_il.drivers.mind import path_at
from drive_il.scene.scene import Command, Control
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.protocol import Episode
from drive_il.world.boxes import to_local
from drive_il.world.roads import MapPool, Roads, roads_of
from drive_il.world.routes import TURN_RAD
from drive_il.world.state import SEAT

BEHIND_M, POINTS = 16, 128  # of a route, which is drawn anew at each step


class TownTraffic:
    def __init__(self, simulator: EmbeddedSimulator) -> None:
        self._world, self._minds, self._pool = simulator.world, simulator.minds, simulator.pool
        (worlds, agents), device = self._world.bodies.shape, self._world.device
        slots = torch.arange(worlds * agents, device=device)
        self.seats = seats = Table.zeros(SEAT, len(slots), device)
        seats["world"][:], seats["agent"][:] = slots // agents, slots % agents
        seats["route"][:] = torch.stack([slots, slots + 1], dim=1) * POINTS
        self.routes = torch.zeros((len(slots) * POINTS, 2), device=device)

    def begin(self, episodes: Sequence[Episode], worlds: Sequence[int]) -> None:
        """All that it needs is in the cars' minds."""

    def guide(self) -> None:
        world = self._world
        tables = world.settings, world.bodies, self._minds, self._pool
        _guide_in_town(self.seats.shape[0], world.device, self.seats, self.routes, *tables)

    def obey(self, seats: torch.Tensor, actions: torch.Tensor) -> None:
        own = self.seats["world"][seats], self.seats["agent"][seats]
        self._minds["acceleration"][own], self._minds["curvature"][own] = actions.unbind(dim=1)


@kernel(item_us=1.0)
def _guide_in_town(
    slot: int, seats: Array, routes: Array, settings: Array, bodies: Array, minds: Array, pool: MapPool
) -> None:
    seat = seats[slot]
    setting, body, mind = settings[seat.world], bodies[seat.world, seat.agent], minds[seat.world, seat.agent]
    seat.active = 0
    if setting.active and body.kind and body.control == Control.RULE and mind.seat < 0 and mind.known > 0:
        roads = roads_of(pool, setting.map)
        seat.active, seat.place, seat.command = 1, BEHIND_M, _command(mind, roads)
        for index in range(POINTS):
            _, x, y = path_at(mind, roads, 1.0 * (index - BEHIND_M))
            routes[seat.route[0] + index, 0], routes[seat.route[0] + index, 1] = x, y


@helper
def _command(mind: Record, roads: Roads) -> int:
    """That of the junction on its path that it is in or near, as a planned route would have it."""
    first, ahead = 0, -1.0 * mind.distance
    while first < mind.known and not roads.lanes[mind.path[first]].in_junction:
        first, ahead = first + 1, ahead + roads.lanes[mind.path[first]].length
    if first == mind.known or ahead > COMMAND_LEAD_M:
        return Command.FOLLOW.value
    last = first
    while last + 1 < mind.known and roads.lanes[mind.path[last + 1]].in_junction:
        last += 1
    entering, lane = roads.points[roads.lanes[mind.path[first]].first_point], roads.lanes[mind.path[last]]
    leaving = roads.points[lane.first_point + lane.segments]
    cos, sin = to_local(leaving.cos, leaving.sin, entering.cos, entering.sin)
    if abs(math.atan2(sin, cos)) < TURN_RAD:
        return Command.STRAIGHT.value
    return Command.LEFT.value if sin > 0 else Command.RIGHT.value
