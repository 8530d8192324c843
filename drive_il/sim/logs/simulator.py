"""The embedded Simulator, for episodes in logs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from drive_il.compute.device import CPU
from drive_il.compute.kernel import views
from drive_il.compute.table import Table
from drive_il.drivers.expert import LABEL
from drive_il.scene.geometry import count_off
from drive_il.scene.scene import Control
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.reel import Reel, as_bytes, joined, starts_of
from drive_il.sim.logs.step import ACTOR, FRESH, PLAY, Logs, Seats, State, step_log
from drive_il.sim.protocol import Episode, StepResult
from drive_il.world.log_referee import MAX_CONTACTS, borders_of
from drive_il.world.referee import EVENT, MAX_EVENTS, TRIP
from drive_il.world.routes import LEG, Route
from drive_il.world.state import BODY, SEAT, SETTING, World
from drive_il.world.weather import WEATHERS, weather_index

_NO_LEGS = np.zeros(0, LEG)


class _Seating(NamedTuple):
    """Of the episodes that begin together."""

    worlds: np.ndarray  # (episodes,)
    episode: np.ndarray  # (seats,)
    agent: np.ndarray  # (seats,) in its world
    stints: np.ndarray  # (seats,) STINT, with the reel's rows
    first_step: np.ndarray  # (episodes,)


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
        self.state = State(world.settings, world.bodies, world.lights, plays, actors)
        self._seats = Seats(
            world.seats,
            actions=torch.zeros((seats, 2), device=device),
            labels=self.labels,
            trips=Table.zeros(TRIP, seats, device),
            events=Table.zeros(EVENT, (seats, MAX_EVENTS), device),
            contacts=torch.zeros((seats, MAX_CONTACTS), dtype=torch.int32, device=device),
        )
        self.actions, self.trips = self._seats.actions, self._seats.trips
        self.logs, self._borders = self._join(episodes), borders_of(road_maps, device)
        self._views = views((self.state, self._seats, self.logs, self._borders), device)

    def add_hidden_seats(self, count: int) -> tuple[Table, torch.Tensor]:
        """Their SEATs and actions. They are numbered after the World's, and it does not show them. Call it
        before `reset`; an actor that is given one is moved by its actions while it is active."""
        device, shown = self.world.device, self.world.seats.shape[0]
        seats, actions = (
            Table.zeros(SEAT, shown + count, device),
            torch.zeros((shown + count, 2), device=device),
        )
        self._seats = self._seats._replace(seats=seats, actions=actions)
        self._views = views((self.state, self._seats, self.logs, self._borders), device)
        self.world.seats = _window(seats, slice(shown))
        return _window(seats, slice(shown, None)), actions[shown:]

    def _join(self, episodes: Sequence[LogEpisode]) -> Logs:
        shared, device = {episode.reel for episode in episodes}, self.world.device
        self._reel = (len(shared) == 1 and shared.pop()) or Reel(episode.source for episode in episodes)
        guides = {id(guide): guide for episode in episodes for guide in episode.guides}
        lines, commands = zip(*guides.values(), strict=True)
        self._first_point = dict(zip(guides, starts_of(map(len, lines)), strict=True))
        self.world.routes = torch.from_numpy(np.concatenate(lines))[:, :2].contiguous().to(device)
        commands_joined = torch.from_numpy(np.concatenate(commands)).to(device)
        return Logs(*self._reel.on(device), self.world.routes, commands_joined)

    def reset(
        self,
        episodes: Sequence[Episode],
        control: Control = Control.POLICY,
        worlds: Sequence[int] | None = None,
    ) -> None:
        own = [episode for episode in episodes if isinstance(episode, LogEpisode)]
        chosen = np.arange(len(own)) if worlds is None else np.array(worlds, int)
        assert len(own) == len(episodes) == len(chosen)
        if not own:
            return
        first_span, first_row, first_light = np.array([self._reel.firsts[one.source] for one in own]).T
        stints, counts = joined([one.stints for one in own]), np.array([one.seats for one in own])
        stints["first_row"] += np.repeat(first_row, counts)
        seating = _Seating(
            chosen, *count_off(counts), stints, stints["first_step"][np.cumsum(counts) - counts]
        )
        self._cast(own, seating, first_span, control)
        self._take_seats(own, seating)
        self._set_going(own, seating, first_light)
        self._launch(moving=False)

    def step(self, actions: torch.Tensor) -> StepResult:
        was_active = self.world.seats["active"].bool()
        self._seats.actions[: len(was_active)] = actions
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

    def _cast(
        self, episodes: list[LogEpisode], seating: _Seating, first_span: np.ndarray, control: Control
    ) -> None:
        casts, reel, stints = [episode.cast for episode in episodes], self._reel, seating.stints
        owner, slot = count_off(np.array([len(cast) for cast in casts]))
        spans, shape = np.concatenate(casts) + first_span[owner], (len(casts), self.world.bodies.shape[1])
        bodies, actors = np.zeros(shape, BODY), np.zeros(shape, ACTOR)
        for records, blanks in ((bodies, reel.bodies), (actors, reel.actors)):
            as_bytes(records)[owner * shape[1] + slot] = as_bytes(blanks)[spans]
        actors["entry"] -= seating.first_step[:, None]
        seated = seating.episode, seating.agent
        bodies["control"][seated] = control
        actors["seat"][seated] = seating.worlds[seating.episode] * self.seats_per_world + seating.agent
        actors["start"][seated] = reel.rows["distance"][stints["first_row"]]
        actors["end"][seated] = stints["steps"] - 1
        self.world.bodies.write(seating.worlds, bodies)
        self.state.actors.write(seating.worlds, actors)

    def _take_seats(self, episodes: list[LogEpisode], seating: _Seating) -> None:
        shape, seated = (len(episodes), self.seats_per_world), (seating.episode, seating.agent)
        numbers = seating.worlds[:, None] * shape[1] + np.arange(shape[1])
        rows, first = self._reel.rows, seating.stints["first_row"]
        last, guides = (
            first + seating.stints["steps"] - 1,
            [g for episode in episodes for g in episode.guides],
        )
        lengths = rows["distance"][last] - rows["distance"][first]
        seats, trips = np.zeros(shape, SEAT), np.zeros(shape, TRIP)
        seats["world"] = seating.worlds[:, None]
        seats["agent"][seated], seats["active"][seated] = seating.agent, 1
        points = np.array([(self._first_point[id(guide)], len(guide.line)) for guide in guides])
        seats["route"][seated] = points.cumsum(axis=1)
        trips["step_limit"] = np.array([episode.step_limit for episode in episodes])[:, None]
        trips["route_length"][seated] = lengths
        trips["goal"][seated] = np.stack([rows["x"][last], rows["y"][last]], axis=1)
        for number in numbers.ravel().tolist():
            self.routes[number] = None
        for number, length, guide in zip(numbers[seated].tolist(), lengths.tolist(), guides, strict=True):
            self.routes[number] = Route(_NO_LEGS, length, guide.line)
        self.world.seats.write(numbers, seats)
        self._seats.trips.write(numbers, trips)
        self._seats.contacts[numbers] = 0

    def _set_going(self, episodes: list[LogEpisode], seating: _Seating, first_light: np.ndarray) -> None:
        settings, plays = np.zeros(len(episodes), SETTING), np.zeros(len(episodes), PLAY)
        scenes = [episode.source.scene for episode in episodes]
        maps = {road_map: index for index, road_map in enumerate(self.world.road_maps)}
        weathers = [weather_index(episode.weather) for episode in episodes]
        settings["map"], settings["active"] = [maps[episode.road_map] for episode in episodes], FRESH
        settings["weather"], settings["grip"] = weathers, [WEATHERS[index].grip for index in weathers]
        settings["appearance"] = [scene.appearance_seed for scene in scenes]
        for records, names in ((settings, ("agents", "seats")), (plays, ("reacting", "pinned"))):
            for name in names:
                records[name] = [getattr(episode, name) for episode in episodes]
        plays["signals"] = [0 if scene.lights is None else scene.lights.shape[1] for scene in scenes]
        plays["lights"] = first_light + seating.first_step.astype(np.int64) * plays["signals"]
        self.world.lights[seating.worlds] = 0
        self.world.settings.write(seating.worlds, settings)
        self.state.plays.write(seating.worlds, plays)


def _window(table: Table, rows: slice) -> Table:
    """Some of its rows, in the same memory."""
    window = Table.zeros(table.dtype, len(table.bytes[rows]), table.bytes.device)
    window.bytes = table.bytes[rows]
    return window
