"""The embedded Simulator."""

from collections.abc import Sequence

import numpy as np
import torch

from drive_il.compute.device import CPU
from drive_il.compute.kernel import views
from drive_il.compute.table import Table
from drive_il.drivers.expert import LABEL
from drive_il.drivers.mind import MIND
from drive_il.drivers.occupancy import LANE_USE, OCCUPANT
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.scene.scene import Control
from drive_il.sim.embedded.populate import populate
from drive_il.sim.embedded.step import FRESH, Seats, State, step_world
from drive_il.sim.hazards.director import Director, Egos
from drive_il.sim.hazards.script import HELD_LIGHT, LEEWAY
from drive_il.sim.protocol import Episode, Shift, StepResult
from drive_il.world.faults import fault_number
from drive_il.world.network import network_of, pool_of
from drive_il.world.referee import EVENT, MAX_EVENTS, TRIP, Ending
from drive_il.world.roads import CELL_M, FAR, MapPool
from drive_il.world.routes import LEG, Route, planner_of
from drive_il.world.state import SEAT, SETTING, World
from drive_il.world.weather import WEATHERS, weather_index

MAX_LEGS = 256


@register("sim", "embedded")
class EmbeddedSimulator:
    """`worlds`, or one for each of `episodes`, sized so that any can play any of them. Call `reset` first.

    World w has the seats from `w * seats_per_world` on. The expert keeps under `top_speed`, in m/s.
    """

    name = "embedded"
    mirrored = False  # a subclass's bodies and lights may be moved by another simulator

    def __init__(
        self, episodes: Sequence[Episode], device: torch.device = CPU, top_speed: float = FAR,
        worlds: int | None = None,
    ) -> None:  # fmt: skip
        road_maps = list(dict.fromkeys(episode.road_map for episode in episodes))
        worlds, agents = worlds or len(episodes), max(1, *(episode.agents for episode in episodes))
        self.seats_per_world = max(1, *(episode.seats for episode in episodes))
        seats = worlds * self.seats_per_world
        self.top_speed = top_speed
        self.world = world = World(road_maps, worlds, agents, seats, device)
        self.routes: list[Route | None] = [None] * seats
        self.labels = Table.zeros(LABEL, seats, device)

        lanes = [network_of(road_map)["lanes"] for road_map in road_maps]
        cells = max(int(table["first_cell"][-1] + table["length"][-1] // CELL_M) + 2 for table in lanes)
        logs = [episode.log for episode in episodes if episode.log is not None]
        log_steps = max([1, *(int(log.spans[:, 1:].sum(axis=1).max(initial=0)) for log in logs)])
        most_legs = max([MAX_LEGS, *(len(one.fixed_route.legs) for one in episodes if one.fixed_route)])
        self._state = State(
            world.settings,
            world.bodies,
            world.lights,
            minds=Table.zeros(MIND, (worlds, agents), device),
            cells=torch.zeros((worlds, cells), dtype=torch.int32, device=device),
            occupants=Table.zeros(OCCUPANT, (worlds, 4 * agents + 256), device),
            uses=Table.zeros(LANE_USE, (worlds, max(map(len, lanes))), device),
            logs=torch.zeros(
                (worlds, log_steps, max([1, *(len(log.ids) for log in logs)]), 6), device=device
            ),
            actors=torch.zeros(worlds, dtype=torch.int32, device=device),
            held_lights=Table.zeros(HELD_LIGHT, tuple(world.lights.shape), device),
        )
        self._seats = Seats(
            world.seats,
            legs=Table.zeros(LEG, (seats + 1, most_legs), device),
            actions=torch.zeros((seats, 2), device=device),
            labels=self.labels,
            trips=Table.zeros(TRIP, seats, device),
            events=Table.zeros(EVENT, (seats, MAX_EVENTS), device),
            leeways=Table.zeros(LEEWAY, seats, device),
        )
        self._seats.legs["lane"].fill_(-1)
        self.actions, self.trips = self._seats.actions, self._seats.trips
        self._pool = pool_of(road_maps, device)
        self._views = views((self._state, self._seats, self._pool), device)
        if any(episode.shift for episode in episodes):
            world.faults = torch.zeros((worlds, 2), dtype=torch.int64, device=device)
        self._director: Director | None = None
        self._advice = Table.zeros(LABEL, seats, device)  # for the director: a teacher may change `labels`
        if any(episode.script for episode in episodes):
            egos = Egos(self._seats.trips, self._seats.events, self._advice)
            self._director = Director(world, max(episode.actors for episode in episodes), egos)

    @property
    def minds(self) -> Table:
        """(worlds, agents) MIND. Between steps, each holds its car's next action, unless that has a seat."""
        return self._state.minds

    @property
    def pool(self) -> MapPool:
        return self._pool

    def reset(
        self,
        episodes: Sequence[Episode],
        control: Control = Control.POLICY,
        worlds: Sequence[int] | None = None,
    ) -> None:
        for world, episode in zip(range(len(episodes)) if worlds is None else worlds, episodes, strict=True):
            self._start(world, episode, control)
        self.world.set_routes([route.line if route else None for route in self.routes])
        self._launch(moving=False)
        self.world.settings["active"].clamp_(max=1)

    def step(self, actions: torch.Tensor) -> StepResult:
        was_active = self.world.seats["active"].bool()
        self.actions.copy_(actions)
        self.advance()
        ending = self._seats.trips["ending"] * was_active
        truncated = ending >= int(Ending.TIMED_OUT)
        return StepResult(ending.bool() ^ truncated, truncated)

    def advance(self) -> None:
        """A bare step, for a caller who writes `actions` and reads `trips` itself."""
        if self._director:
            self._director.step()
        self._launch(moving=True)

    def verdicts(self) -> tuple[np.ndarray, np.ndarray]:
        return self._seats.trips.read(), self._seats.events.read()

    def _launch(self, moving: bool) -> None:
        worlds, agents = self.world.bodies.shape
        arguments = (*self._views, moving, self.mirrored)
        step_world.run(worlds, self.world.device, arguments, item_us=0.15 * agents + 2)
        if self._director:
            self._advice.bytes.copy_(self.labels.bytes)

    def _start(self, world: int, episode: Episode, control: Control) -> None:
        population = populate(episode, planner_of(episode.road_map), control, self.top_speed)
        first_seat = world * self.seats_per_world
        population.minds["seat"][: episode.seats] = first_seat + np.arange(episode.seats)
        self.world.bodies.bytes[world] = 0
        self.world.bodies.write((world, slice(episode.agents)), population.bodies)
        self._state.minds.write((world, slice(episode.agents)), population.minds)
        self._take_seats(world, population.routes, episode)
        if self._director or episode.script:
            self._set_stage(world, episode)

        setting = np.zeros(1, SETTING)
        setting["map"], setting["active"] = self.world.road_maps.index(episode.road_map), FRESH
        setting["weather"] = weather_index(episode.weather)
        setting["grip"] = WEATHERS[weather_index(episode.weather)].grip
        setting["agents"], setting["seats"] = episode.agents, episode.seats
        setting["seed"], setting["appearance"] = np.random.default_rng([episode.seed, 2]).integers(
            2**31, size=2
        )
        self.world.settings.write([world], setting)
        if self.world.faults is not None:
            fault, onset = episode.shift or Shift()
            self.world.faults[world] = torch.tensor([fault_number(fault), onset])
        self._state.logs[world] = 0
        if episode.log is not None:
            agent, step = episode.log.rows()
            rows = np.pad(episode.log.states, ((0, 0), (0, 1)), constant_values=1)
            self._state.logs[world, step, agent] = torch.from_numpy(rows).to(self.world.device)

    def _set_stage(self, world: int, episode: Episode) -> None:
        if self._director is None:
            raise UserError("A simulator plays hazards only if there were some among those it was made for.")
        if episode.script and episode.seats != 1:
            raise UserError(f"A hazard has one seat, not {episode.seats}.")
        script, seat = episode.script, world * self.seats_per_world
        self._director.start(world, script)
        self._state.actors[world] = episode.actors
        self._state.held_lights.bytes[world] = self._seats.leeways.bytes[seat] = 0
        if script:
            self._seats.leeways.write([seat], script.leeway)
            if len(script.lights):
                self._state.held_lights.write((world, slice(len(script.lights))), script.lights)

    def _take_seats(self, world: int, routes: list[Route], episode: Episode) -> None:
        count, most_legs = self.seats_per_world, self._seats.legs.shape[1]
        seats, trips, legs = np.zeros(count, SEAT), np.zeros(count, TRIP), np.zeros((count, most_legs), LEG)
        seats["world"], legs["lane"] = world, -1
        for agent, route in enumerate(routes):
            if len(route.legs) > most_legs:
                raise UserError(f"A route runs over {len(route.legs)} lanes; the limit is {most_legs}.")
            seats["agent"][agent], seats["active"][agent] = agent, 1
            trips[agent] = episode.limits.first_trip(route, episode.road_map, episode.step_limit)
            legs[agent, : len(route.legs)] = route.legs
        rows = slice(world * count, (world + 1) * count)
        self.routes[rows] = [*routes, *[None] * (count - len(routes))]
        self.world.seats.write(rows, seats)
        self._seats.trips.write(rows, trips)
        self._seats.legs.write(rows, legs)
