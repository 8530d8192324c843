"""The embedded Simulator, for episodes in logs."""

from collections.abc import Sequence

import numpy as np
import torch

from drive_il.compute.device import CPU
from drive_il.compute.kernel import views
from drive_il.compute.table import Table
from drive_il.drivers.expert import LABEL
from drive_il.scene.scene import Control
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.step import ACTOR, FRESH, PLAY, Logs, Seats, State, step_log
from drive_il.sim.protocol import Episode, StepResult
from drive_il.world.log_referee import MAX_CONTACTS, borders_of
from drive_il.world.referee import EVENT, MAX_EVENTS, TRIP
from drive_il.world.roads import FAR
from drive_il.world.routes import LEG, Route
from drive_il.world.state import BODY, SEAT, SETTING, World
from drive_il.world.weather import WEATHERS, weather_index


class LogSimulator:
    """`worlds`, or one for each of `episodes`, sized so that any can play any of them. Call `reset` first."""

    name = "embedded"

    def __init__(
        self, episodes: Sequence[LogEpisode], device: torch.device = CPU, worlds: int | None = None
    ) -> None:
        road_maps = list(dict.fromkeys(episode.road_map for episode in episodes))
        worlds, agents = worlds or len(episodes), max(episode.agents for episode in episodes)
        self.seats_per_world = max(episode.seats for episode in episodes)
        seats = worlds * self.seats_per_world
        self.world = world = World(road_maps, worlds, agents, seats, device)
        self.routes: list[Route | None] = [None] * seats
        self.labels = Table.zeros(LABEL, seats, device)
        plays, actors = Table.zeros(PLAY, worlds, device), Table.zeros(ACTOR, (worlds, agents), device)
        self._state = State(world.settings, world.bodies, world.lights, plays, actors)
        self._seats = Seats(
            world.seats,
            actions=torch.zeros((seats, 2), device=device),
            labels=self.labels,
            trips=Table.zeros(TRIP, seats, device),
            events=Table.zeros(EVENT, (seats, MAX_EVENTS), device),
            contacts=torch.zeros((seats, MAX_CONTACTS), dtype=torch.int32, device=device),
        )
        self.actions, self.trips = self._seats.actions, self._seats.trips
        self._tables = (self._state, self._seats, self._join(episodes), borders_of(road_maps, device))
        self._views = views(self._tables, device)

    def _join(self, episodes: Sequence[LogEpisode]) -> Logs:
        logs, device = list(dict.fromkeys(episode.source for episode in episodes)), self.world.device
        rows = [log.motion.rows for log in logs]
        lights = [
            np.zeros(0, np.int8) if log.scene.lights is None else log.scene.lights.ravel() for log in logs
        ]
        guides = {id(guide): guide for episode in episodes for guide in episode.guides}
        lines, commands = zip(*guides.values(), strict=True)
        self._first_row, self._first_light = (
            dict(zip(logs, _starts(parts), strict=True)) for parts in (rows, lights)
        )
        self._first_point = dict(zip(guides, _starts(lines), strict=True))
        self.world.routes = torch.from_numpy(np.concatenate(lines)[:, :2].copy()).to(device)
        return Logs(
            Table(np.concatenate(rows, dtype=rows[0].dtype), device),
            torch.from_numpy(np.concatenate([*lights, np.zeros(1, np.int8)])).to(device),
            self.world.routes,
            torch.from_numpy(np.concatenate(commands)).to(device),
        )

    def reset(
        self,
        episodes: Sequence[Episode],
        control: Control = Control.POLICY,
        worlds: Sequence[int] | None = None,
    ) -> None:
        for world, episode in zip(range(len(episodes)) if worlds is None else worlds, episodes, strict=True):
            assert isinstance(episode, LogEpisode)
            self._cast(world, episode, control)
            self._take_seats(world, episode)
            self._set_going(world, episode)
        self._launch(moving=False)

    def step(self, actions: torch.Tensor) -> StepResult:
        was_active = self.world.seats["active"].bool()
        self._seats.actions.copy_(actions)
        self._launch(moving=True)
        return StepResult(torch.zeros_like(was_active), was_active & (self.world.seats["active"] == 0))

    def advance(self) -> None:
        """A bare step, for a caller who writes `actions` and reads `trips` itself."""
        self._launch(moving=True)

    def verdicts(self) -> tuple[np.ndarray, np.ndarray]:
        return self._seats.trips.read(), self._seats.events.read()

    def _launch(self, moving: bool) -> None:
        worlds, agents = self.world.bodies.shape
        step_log.run(worlds, self.world.device, (*self._views, moving), item_us=0.03 * agents + 1)

    def _cast(self, world: int, episode: LogEpisode, control: Control) -> None:
        log, stints, seated = episode.source, episode.stints, slice(episode.seats)
        (agent, first, count), first_row = (
            log.motion.spans[episode.cast].T,
            log.motion.first_rows[episode.cast],
        )
        bodies, actors = np.zeros(episode.agents, BODY), np.zeros(episode.agents, ACTOR)
        bodies["length"], bodies["width"], bodies["height"] = log.tracks.size[agent].T
        bodies["look"], bodies["control"], bodies["control"][seated] = (
            log.tracks.look[agent],
            Control.LOG,
            control,
        )
        actors["rows"] = np.stack([first_row, first_row + count], axis=1) + self._first_row[log]
        actors["entry"], actors["kind"] = first - episode.first_step, log.tracks.kind[agent]
        actors["next_speed"], actors["seat"] = FAR, -1
        actors["seat"][seated] = world * self.seats_per_world + np.arange(episode.seats)
        actors["start"][seated] = log.motion.rows["distance"][stints["first_row"]]
        actors["end"][seated] = stints["steps"] - 1
        self.world.bodies.bytes[world] = 0
        self.world.bodies.write((world, slice(episode.agents)), bodies)
        self._state.actors.write((world, slice(episode.agents)), actors)

    def _take_seats(self, world: int, episode: LogEpisode) -> None:
        count = self.seats_per_world
        rows = slice(world * count, (world + 1) * count)
        seats, trips = np.zeros(count, SEAT), np.zeros(count, TRIP)
        seats["world"], trips["step_limit"], self.routes[rows] = world, episode.step_limit, [None] * count
        for agent, (stint, guide) in enumerate(zip(episode.stints, episode.guides, strict=True)):
            first, last = episode.source.rows_of(stint)[[0, -1]]
            length, first_point = float(last["distance"] - first["distance"]), self._first_point[id(guide)]
            seats["agent"][agent], seats["active"][agent] = agent, 1
            seats["route"][agent] = first_point, first_point + len(guide.line)
            trips["route_length"][agent], trips["goal"][agent] = length, (last["x"], last["y"])
            self.routes[rows.start + agent] = Route(np.zeros(0, LEG), length, guide.line)
        self.world.seats.write(rows, seats)
        self._seats.trips.write(rows, trips)
        self._seats.contacts[rows] = 0

    def _set_going(self, world: int, episode: LogEpisode) -> None:
        scene, setting, play = episode.source.scene, np.zeros(1, SETTING), np.zeros(1, PLAY)
        setting["map"], setting["active"] = self.world.road_maps.index(episode.road_map), FRESH
        setting["weather"], setting["appearance"] = weather_index(episode.weather), scene.appearance_seed
        setting["grip"] = WEATHERS[weather_index(episode.weather)].grip
        setting["agents"], setting["seats"] = episode.agents, episode.seats
        play["signals"] = signals = 0 if scene.lights is None else scene.lights.shape[1]
        play["lights"] = self._first_light[episode.source] + episode.first_step * signals
        play["reacting"], play["pinned"] = episode.reacting, episode.pinned
        self.world.lights[world] = 0
        self.world.settings.write([world], setting)
        self._state.plays.write([world], play)


def _starts(parts: Sequence[np.ndarray]) -> list[int]:
    return np.cumsum([0, *map(len, parts)])[:-1].tolist()
