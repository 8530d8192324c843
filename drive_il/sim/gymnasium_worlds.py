"""What the single and the vector environment share: worlds of one seat, their spaces and their reward."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces

from drive_il.errors import UserError, unknown
from drive_il.scene.scene import Command, Control
from drive_il.sensors.dashboard import RouteCommand
from drive_il.sensors.rig import Rig
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import SensorSpecs
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.protocol import Episode
from drive_il.world.dynamics import MAX_ACCELERATION, MAX_BRAKING, MAX_CURVATURE
from drive_il.world.past import PAST_STEPS
from drive_il.world.referee import Ending, Infraction
from drive_il.world.state import World

SENSORS: SensorSpecs = {
    "vectors": {"name": "vectors", "agents": 6, "lane_points": 0, "stop_lines": 1},
    "route": {"name": "route", "points": 10, "behind": 0},
    "speed": {"name": "speed"},
    "command": {"name": "command"},
}
ONLOOKER: SensorSpecs = {"front": {"name": "camera", "width": 480, "height": 270}}
REWARD_PER_METRE = 0.1
PENALTIES = {
    "collisions_pedestrian": 5.0,
    "collisions_vehicle": 5.0,
    "collisions_layout": 5.0,
    "off_road": 5.0,
    "route_dev": 5.0,
    "red_light": 2.0,
    "stop_infraction": 1.0,
}
MAX_REPEAT = 100
_KINDS = [kind.name.lower() for kind in Infraction]
FATAL = tuple(kind for kind in _KINDS if kind.startswith("collisions") or kind == "off_road")
_TRUNCATING = int(Ending.TIMED_OUT)  # and the endings after it
_ABOVE_ZERO = np.array([MAX_ACCELERATION, MAX_CURVATURE], np.float32)
_BELOW_ZERO = np.array([MAX_BRAKING, MAX_CURVATURE], np.float32)

Observations = dict[str, np.ndarray]


def to_units(actions: np.ndarray) -> np.ndarray:
    """From (…, 2) shares of the car's limits to m/s² and 1/m."""
    return actions * np.where(actions > 0, _ABOVE_ZERO, _BELOW_ZERO)


def to_shares(actions: np.ndarray) -> np.ndarray:
    """From (…, 2) m/s² and 1/m to what an environment takes."""
    return np.minimum(np.maximum(actions / np.where(actions > 0, _ABOVE_ZERO, _BELOW_ZERO), -1), 1)


@dataclass(frozen=True)
class Venue:
    """Where an environment's episodes come from. Each has one seat."""

    make_simulator: Callable[[int], EmbeddedSimulator | LogSimulator]  # of that many worlds
    draw: Callable[[np.random.Generator], Episode]


def venue_of(pool: Sequence[Any]) -> Venue:
    """Each episode is drawn from the pool, which is all of towns or all of logs."""
    kind = LogSimulator if isinstance(pool[0], LogEpisode) else EmbeddedSimulator
    return Venue(lambda count: kind(pool, worlds=count), lambda rng: pool[int(rng.integers(len(pool)))])


class Outcome(NamedTuple):
    """Each is (worlds,)."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class _Past:
    """A World's `past`, in which each world begins anew at its own time."""

    def __init__(self, world: World) -> None:
        self._x, self._y = (world.bodies.view[axis][:, 0] for axis in "xy")
        self._places, self._step = np.zeros((len(self._x), PAST_STEPS + 1, 2), np.float32), 0

    def restart(self, worlds: Sequence[int]) -> None:
        self._places[worlds] = np.stack([self._x[worlds], self._y[worlds]], axis=1)[:, None]

    def note(self) -> None:
        self._step = (self._step + 1) % (PAST_STEPS + 1)
        self._places[:, self._step, 0], self._places[:, self._step, 1] = self._x, self._y

    def __call__(self, steps_back: range) -> torch.Tensor:
        return torch.from_numpy(self._places[:, [self._step - back for back in steps_back]])


class Worlds:
    """On the CPU. An action is held for `repeat` steps of 0.1 s, or until its episode ends, as it does at an
    infraction of a kind in `ends_on`."""

    def __init__(
        self, venue: Venue, count: int, sensors: SensorSpecs | None = None,
        penalties: Mapping[str, float] | None = None, repeat: int = 1, ends_on: Sequence[str] = FATAL,
    ) -> None:  # fmt: skip
        if not isinstance(repeat, int) or not 1 <= repeat <= MAX_REPEAT:
            raise UserError(f"repeat must be a whole number from 1 to {MAX_REPEAT}, not {repeat!r}.")
        for name in {*(penalties or ()), *ends_on} - set(_KINDS):
            raise unknown("infraction", name, _KINDS)
        self.venue, self.count, self.repeat = venue, count, repeat
        self._fatal = np.isin(_KINDS, ends_on)
        self._penalties = np.array(
            [{**PENALTIES, **(penalties or {})}.get(kind, 0) for kind in _KINDS], float
        )
        self._rig, self._onlooker = Rig(sensors or SENSORS), Rig(ONLOOKER)
        self._simulator = simulator = venue.make_simulator(count)
        self._world, self._seats = simulator.world, torch.arange(count)
        self._world.past = self._past = _Past(self._world)
        # Views of the simulator's own memory: for one world, each call of PyTorch costs as much as a step.
        trips, self._advice = simulator.trips.view, simulator.labels.view["action"]
        self._progress, self._outside = trips["progress"], trips["outside"]
        self._counts, self._ending, self._length = trips["counts"], trips["ending"], trips["route_length"]
        self._active, self._earned = self._world.settings.view["active"], np.zeros(count)

        self.reset(range(count), [np.random.default_rng(0)] * count)  # to learn the sensors' types
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = spaces.Dict(
            {name: _space(self._rig.sensors[name], values.dtype) for name, values in self.observe().items()}
        )

    def reset(self, worlds: Sequence[int], generators: Sequence[np.random.Generator]) -> None:
        """Each of `worlds` draws its episode from its own of the `generators`."""
        worlds = list(worlds)
        episodes = [self.venue.draw(generators[world]) for world in worlds]
        self._simulator.reset(episodes, Control.POLICY, worlds)
        self._past.restart(worlds)
        self._earned[worlds] = 0

    def step(self, actions: np.ndarray) -> Outcome:
        """`actions` is (worlds, 2), from -1 to 1."""
        self._simulator.actions.numpy()[:] = to_units(actions)
        for _ in range(self.repeat):
            self._simulator.advance()
            self._past.note()
            fatal = self._counts @ self._fatal > 0
            self._active[fatal] = 0  # the simulator would drive on after a collision
        earned = REWARD_PER_METRE * (self._progress - self._outside) - self._counts @ self._penalties
        reward, self._earned = earned - self._earned, earned
        truncated = (self._ending >= _TRUNCATING) & ~fatal
        return Outcome(reward, (fatal | (self._ending > 0)) & ~truncated, truncated)

    def observe(self) -> Observations:
        sensors = self._rig.sensors.items()
        return {name: sensor.observe(self._world, self._seats, False).numpy() for name, sensor in sensors}

    def render(self) -> np.ndarray:
        """(worlds, height, width, 3) uint8."""
        return self._onlooker.observe(self._world)["front"].numpy()

    def expert_actions(self) -> np.ndarray:
        return to_shares(self._advice)

    def verdict(self, world: int) -> dict[str, Any]:
        """Of an episode that has just ended."""
        counts = dict(zip(_KINDS, self._counts[world].tolist(), strict=True))
        causes = [kind for kind, fatal in zip(_KINDS, self._fatal, strict=True) if fatal and counts[kind]]
        return {
            "ending": causes[0] if causes else Ending(self._ending[world]).name.lower(),
            "progress_m": float(self._progress[world]),
            "route_length_m": float(self._length[world]),
            "infractions": counts,
        }


def checked_actions(actions: Any, shape: tuple[int, ...] | None) -> np.ndarray:
    actions = np.asarray(actions, np.float32)
    if actions.shape != shape:
        raise UserError(f"The environment takes actions of shape {shape}, not {actions.shape}.")
    return actions


def _space(sensor: Sensor, kind: np.dtype) -> spaces.Space:
    if isinstance(sensor, RouteCommand):
        return spaces.Discrete(len(Command))
    if kind == np.bool_:
        return spaces.Box(0, 1, sensor.shape, kind.type)
    limits: Any = np.finfo(kind) if kind.kind == "f" else np.iinfo(kind)
    return spaces.Box(limits.min, limits.max, sensor.shape, kind.type)
