"""Any simulator, with its background vehicles in hidden seats that one driver takes."""

import copy
import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch

from drive_il.compute.table import Table
from drive_il.scene.scene import Control
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Driver, act
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.protocol import Episode, Simulator, StepResult
from drive_il.sim.traffic.logs import LogTraffic
from drive_il.sim.traffic.towns import TownTraffic
from drive_il.world.past import PastRing

OBSERVED_AT_ONCE = 2**24  # numbers
LEAP_M = 15.0  # in one step: the slot has gone to another car


class Traffic(Protocol):
    """A hidden seat for each slot of each world, and the routes of those."""

    seats: Table  # (worlds * agents,) SEAT
    routes: torch.Tensor

    def begin(self, episodes: Sequence[Episode], worlds: Sequence[int]) -> None:
        """Those worlds have just been reset."""

    def guide(self) -> None:
        """Make the seats of the vehicles to be driven active, and bring their routes up to date."""

    def obey(self, seats: torch.Tensor, actions: torch.Tensor) -> None:
        """Those seats' cars take the (seats, 2) actions in the next step."""


class WithTraffic:
    """A Simulator that shows only the episodes' own seats. It is made for the same `episodes` as `inner`."""

    def __init__(self, inner: Simulator, episodes: Sequence[Episode], driver: Driver) -> None:
        assert isinstance(inner, LogSimulator | EmbeddedSimulator)
        self._traffic: Traffic = (
            LogTraffic(inner, episodes) if isinstance(inner, LogSimulator) else TownTraffic(inner)
        )
        self._inner, self._driver, self._rig = inner, driver, Rig(driver.sensors)
        self.name, self.world, self.labels, self.routes = inner.name, inner.world, inner.labels, inner.routes
        self._view = view = copy.copy(self.world)  # the same bodies and lights, from the hidden seats
        view.seats, view.routes, view.cameras = self._traffic.seats, self._traffic.routes, None
        view.past = self._past = PastRing(view)
        self._places = torch.full((*self.world.bodies.shape, 2), math.nan, device=view.device)
        self._memory: torch.Tensor | None = None  # the driver's state, for every hidden seat
        self._at_once = max(OBSERVED_AT_ONCE // max(sum(map(math.prod, self._rig.shapes.values())), 1), 1)

    def reset(
        self,
        episodes: Sequence[Episode],
        control: Control = Control.POLICY,
        worlds: Sequence[int] | None = None,
    ) -> None:
        chosen = list(range(len(episodes)) if worlds is None else worlds)
        self._inner.reset(episodes, control, worlds)
        self._traffic.begin(episodes, chosen)
        self._places[chosen] = math.nan

    @torch.no_grad()
    def step(self, actions: torch.Tensor) -> StepResult:
        self._traffic.guide()
        active = self._view.seats["active"].bool()
        seats, first = active.nonzero()[:, 0], self._newly_seated(active)
        self._past.note()
        self._past.forget(first.nonzero()[:, 0])
        for start in range(0, len(seats), self._at_once):
            some = seats[start : start + self._at_once]
            self._traffic.obey(some, self._decide(some, first[some]))
        return self._inner.step(actions)

    def verdicts(self) -> tuple[np.ndarray, np.ndarray]:
        return self._inner.verdicts()

    def _newly_seated(self, active: torch.Tensor) -> torch.Tensor:
        places = torch.stack([self.world.bodies[axis] for axis in "xy"], dim=-1)
        same_car = (places - self._places).norm(dim=-1).view(-1) < LEAP_M
        self._places = places.masked_fill(~active.view(*places.shape[:2], 1), math.nan)
        return active & ~same_car

    def _decide(self, seats: torch.Tensor, first: torch.Tensor) -> torch.Tensor:
        state = None if self._memory is None else self._memory[seats]
        actions, state = act(self._driver, self._rig.observe(self._view, seats), state, first)
        if state is not None:
            if self._memory is None:
                self._memory = state.new_zeros((*self._view.seats.shape, *state.shape[1:]))
            self._memory[seats] = state
        return actions
