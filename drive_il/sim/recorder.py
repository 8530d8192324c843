"""Turn a rollout into Scenes. Only agents that a seat could sense are kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from drive_il.compute.kernel import kernel
from drive_il.compute.table import Array
from drive_il.drivers.expert import GOING_ACCELERATION, LABEL
from drive_il.scene.scene import STEP_S, Control, Drive, Scene, Tracks
from drive_il.sim.driver import SensorSpecs, Sharing
from drive_il.sim.filming import FilmCrew
from drive_il.sim.protocol import Episode, Simulator
from drive_il.world.referee import STANDING_SPEED, Ending, Infraction, paces_of
from drive_il.world.state import SENSOR_RANGE_M

KEPT_RANGE_M = SENSOR_RANGE_M + 5  # a training viewpoint may be shifted
_LARGEST = 1e6  # stands in for an action that is not finite


@kernel(item_us=1.0)
def _mark_in_range(row: int, chosen: Array, seats: Array, bodies: Array, marks: Array, states: Array) -> None:
    seat = seats[chosen[row]]
    car = bodies[seat.world, seat.agent]
    for agent in range(bodies.shape[1]):
        body = bodies[seat.world, agent]
        if body.kind != 0 and (body.x - car.x) ** 2 + (body.y - car.y) ** 2 < KEPT_RANGE_M**2:
            marks[seat.world, agent] = body.kind  # seats that share a world write the same values
            state = states[seat.world, agent]
            state[0], state[1], state[2], state[3], state[4] = (
                body.x,
                body.y,
                body.z,
                body.heading,
                body.speed,
            )


class _Rows:
    """Rows that arrive step by step under integer keys, and are read back key by key."""

    def __init__(self) -> None:
        self._steps: list[tuple[torch.Tensor, ...]] = []

    def add(self, keys: torch.Tensor, *columns: torch.Tensor) -> None:
        self._steps.append((keys.int(), torch.full_like(keys, len(self._steps), dtype=torch.int32), *columns))

    def sorted(self) -> list[np.ndarray]:
        """Keys, steps and the columns, by key and then by step."""
        columns = [torch.cat(parts) for parts in zip(*self._steps, strict=True)]
        self._steps.clear()
        if not columns:
            return []
        order = columns[0].argsort(stable=True)
        return [column[order].cpu().numpy() for column in columns]


class Recorder:
    """What `cameras` see from each world's first seat becomes its scene's footage."""

    def __init__(self, simulator: Simulator, cameras: SensorSpecs | None = None) -> None:
        self.simulator, self.world = simulator, simulator.world
        self._crew = FilmCrew(self.world, cameras) if cameras else None
        self._agents, self._seats, self._gauges = _Rows(), _Rows(), _Rows()
        self._gauge_names: list[str] = []
        self._lights: list[torch.Tensor] = []
        self._marks = torch.zeros(self.world.bodies.shape, dtype=torch.int8, device=self.world.device)
        self._kinds = torch.zeros_like(self._marks)
        self._states = torch.zeros((*self.world.bodies.shape, 5), device=self.world.device)

    def note_world(self, seats: torch.Tensor) -> None:
        world = self.world
        if not self._lights:
            self._cast = world.bodies.read()
        _mark_in_range(
            len(seats), world.device, seats, world.seats, world.bodies, self._marks.zero_(), self._states
        )
        torch.maximum(self._kinds, self._marks, out=self._kinds)
        seen = self._marks.view(-1).nonzero()[:, 0]
        self._agents.add(seen, self._states.view(-1, 5).index_select(0, seen))
        self._lights.append(world.lights.clone())

    def note_actions(
        self, seats: torch.Tensor, actions: torch.Tensor, sharing: Sharing | None = None
    ) -> None:
        if self._crew:
            self._crew.shoot(seats)
        labels, shared = self.simulator.labels.bytes.index_select(0, seats), []
        if sharing is not None:
            labels *= sharing.labelled[:, None]  # what was not asked for is not kept
            shared = [sharing.expert_drove, sharing.labelled, _finite(sharing.proposal)]
        self._seats.add(
            seats,
            self.world.seats["command"][seats],
            _finite(actions),
            labels,
            *shared,
        )

    def note_gauges(self, seats: torch.Tensor, gauges: Mapping[str, torch.Tensor]) -> None:
        self._gauge_names = list(gauges)
        self._gauges.add(seats, _finite(torch.stack([values.float() for values in gauges.values()], dim=1)))

    def scenes(self, episodes: Sequence[Episode]) -> list[Scene]:
        """One for each episode. Its `info["trips"]` holds the referee's verdict on each drive."""
        agent_rows, seat_rows = self._agents.sorted(), self._seats.sorted()
        lights, kinds = torch.stack(self._lights, dim=1).cpu().numpy(), self._kinds.cpu().numpy()
        seats, settings = self.world.seats.read(), self.world.settings.read()
        trips, events = self.simulator.verdicts()
        gauged = {"gauges": self._gauge_names} if self._gauge_names else {}
        scenes, gauge_rows = [], self._gauges.sorted()
        for world, episode in enumerate(episodes):
            first_key = world * kinds.shape[1]
            keys, steps, states = _between(agent_rows, first_key, first_key + kinds.shape[1])
            slots = np.flatnonzero(kinds[world])
            agents = np.searchsorted(slots, keys - first_key)
            drives, verdicts = [], []
            for seat in np.flatnonzero(seats["world"] == world)[: episode.seats]:
                slot = seats["agent"][seat]
                drive = self._drive(
                    seat, int(np.searchsorted(slots, slot)), self._cast["control"][world, slot], seat_rows
                )
                speed = _between([agents, states[:, 4]], drive.agent, drive.agent + 1)[1][1 : drive.steps + 1]
                stalled = (speed < STANDING_SPEED) & (drive.label[:, 0] > GOING_ACCELERATION)
                drives.append(
                    replace(drive, gauges=_between(gauge_rows, seat, seat + 1)[2]) if gauged else drive
                )
                verdicts.append(
                    {
                        **self._verdict(seat, trips[seat], events[seat]),
                        "stalled_s": float(stalled.sum() * STEP_S),
                    }
                )
            length, cast = int(steps.max()) + 1, self._cast[world, slots]
            ids = [episode.agent_id(slot) for slot in slots.tolist()]
            size = np.stack([cast["length"], cast["width"], cast["height"]], axis=1)
            scenes.append(
                Scene(
                    id=episode.name,
                    source=self.simulator.name,
                    steps=length,
                    road_map=episode.road_map,
                    tracks=Tracks.of_rows(
                        ids, kinds[world, slots], size, agents, steps, states, cast["look"].copy()
                    ),
                    lights=lights[world, :length, : len(episode.road_map.signals)],
                    drives=tuple(drives),
                    weather=episode.weather,
                    appearance_seed=int(settings["appearance"][world]),
                    info={**episode.facts, **gauged, "trips": verdicts},
                    ego=drives[0].agent if self._crew else None,
                    footage=self._crew.footage(world) if self._crew else None,
                )
            )
        return scenes

    def _drive(self, seat: int, agent: int, control: int, seat_rows: list[np.ndarray]) -> Drive:
        _, _, command, action, labels, *shared = _between(seat_rows, seat, seat + 1)
        label, route = labels.view(LABEL)[:, 0], self.simulator.routes[seat]
        assert route is not None
        drive = Drive(
            agent, route.line, command, np.full(len(command), control, np.int8), action,
            label["action"].copy(), label["path"].copy(), label["pace"].copy(),
        )  # fmt: skip
        if not shared:
            return drive
        who = np.where(shared[0], Control.RULE, Control.POLICY).astype(np.int8)
        return replace(drive, control=who, labelled=shared[1], proposal=shared[2])

    def _verdict(self, seat: int, trip: np.void, events: np.ndarray) -> dict[str, Any]:
        route = self.simulator.routes[seat]
        assert route is not None
        return {
            "ending": Ending(trip["ending"]).name.lower(),
            "duration_s": round(int(trip["steps"]) * STEP_S, 3),
            "standing_s": round(int(trip["stood_steps"]) * STEP_S, 3),
            "turns": route.turns,
            **{
                f"{name}_m": float(trip[name])
                for name in ("route_length", "progress", "to_goal", "driven", "outside")
            },
            **({"paces": paces_of(trip)} if trip["compares_speed"] else {}),
            "counts": {kind.name.lower(): int(trip["counts"][kind]) for kind in Infraction},
            "events": [
                {"kind": Infraction(kind).name.lower(), "step": step, "x": x, "y": y}
                for kind, step, x, y in events[: trip["events"]].tolist()
            ],
        }


def _finite(actions: torch.Tensor) -> torch.Tensor:
    return actions.nan_to_num(-_LARGEST, _LARGEST, -_LARGEST)


def _between(columns: list[np.ndarray], first_key: int, end_key: int) -> list[np.ndarray]:
    """The rows whose key, in the first and sorted column, is in a range."""
    first, end = np.searchsorted(columns[0], np.array([first_key, end_key], columns[0].dtype))
    return [column[first:end] for column in columns]
