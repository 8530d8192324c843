"""The sampling planner as a Teacher. It reads only the World, the routes and the maps."""

import math

import numpy as np
import torch

from drive_il.compute.kernel import views
from drive_il.compute.table import Table
from drive_il.drivers.mpc import MAX_ROUNDS, PLAN, SAMPLE, Scope, Tuning, Workspace, plan_seats, variations
from drive_il.drivers.mpc_forecast import CHECKS, GHOST, MAX_GHOSTS
from drive_il.drivers.mpc_guide import GATE, WAYPOINT, gates_of, waypoints_of
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.sim.protocol import Simulator
from drive_il.world.network import pool_of
from drive_il.world.roads import FAR
from drive_il.world.state import BODY


@register("teacher", "mpc")
class MpcTeacher:
    """`top_speed` is in m/s and `headway` in seconds. `rounds` of sampling refine the last step's plan."""

    def __init__(
        self, top_speed: float | None = None, rounds: int = 1, temperature: float = 0.25, headway: float = 1.0
    ) -> None:
        top_speed = FAR if top_speed is None else top_speed
        for name, value in {"top_speed": top_speed, "temperature": temperature, "headway": headway}.items():
            if not (isinstance(value, int | float) and 0 < value < math.inf):
                raise UserError(f"The teacher 'mpc': {name} must be a positive number, not {value!r}.")
        if rounds not in range(1, MAX_ROUNDS + 1):
            raise UserError(f"The teacher 'mpc': rounds must be from 1 to {MAX_ROUNDS}, not {rounds!r}.")
        self.top_speed, self._tuning = top_speed, (int(rounds), float(temperature), float(headway))

    def attach(self, simulator: Simulator) -> None:
        world, device = simulator.world, simulator.world.device
        table = Table(variations(), device)
        scope = Scope(world.settings, world.bodies, world.lights, world.seats, simulator.labels)
        work = self._workspace(simulator, table.shape[0])
        # A view does not keep a table's memory on a GPU alive.
        self._tables = (scope, work, pool_of(world.road_maps, device), Tuning(table, *self._tuning))
        self._views = views(self._tables, device)

    def label(self, seats: torch.Tensor, asked: torch.Tensor) -> None:
        rows = views((seats.contiguous(), asked.to(torch.int8).contiguous()), seats.device)
        plan_seats.run(len(seats), seats.device, (*rows, *self._views), plan_seats.item_us)

    def _workspace(self, simulator: Simulator, samples: int) -> Workspace:
        world, device = simulator.world, simulator.world.device
        seats, maps = world.seats.read(), world.settings.read()["map"]
        lines, gates = [np.zeros(1, WAYPOINT)] * len(seats), [np.zeros(0, GATE)] * len(seats)
        for seat in np.flatnonzero(seats["active"]):
            route, road_map = simulator.routes[seat], world.road_maps[maps[seats["world"][seat]]]
            if route is None or not len(route.legs):
                raise UserError(
                    f"The teacher 'mpc' needs a route planned along lanes, and the one on {road_map.name} "
                    "is not. Use it in towns, and the logged human in logs."
                )
            lines[seat], gates[seat] = (
                waypoints_of(route, road_map, self.top_speed),
                gates_of(route, road_map),
            )
        plans = np.zeros(len(seats), PLAN)
        plans["waypoints"], plans["gates"] = list(map(len, lines)), list(map(len, gates))
        plans["halted_at"], plans["made"] = -FAR, -2
        return Workspace(
            Table(plans, device),
            Table(_padded(lines), device),
            Table(_padded(gates), device),
            ghosts=Table.zeros(GHOST, (len(seats), CHECKS, MAX_GHOSTS), device),
            counts=torch.zeros((len(seats), CHECKS), dtype=torch.int32, device=device),
            samples=Table.zeros(SAMPLE, (len(seats), samples), device),
            cars=Table.zeros(BODY, (len(seats), samples), device),
        )


def _padded(rows: list[np.ndarray]) -> np.ndarray:
    table = np.zeros((len(rows), max(1, *map(len, rows))), rows[0].dtype)
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table
