"""What every simulator offers, and what it is asked to play."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from drive_il.compute.table import Table
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Control, Tracks
from drive_il.sim.hazards.script import Script
from drive_il.sim.itinerary import Itinerary
from drive_il.sim.layout import Layout
from drive_il.world.limits import Limits
from drive_il.world.routes import Route
from drive_il.world.state import World


class Shift(NamedTuple):
    fault: str | None = None  # of FAULTS: what befalls the cameras
    onset: int = 0  # the step at which it does


@dataclass(frozen=True)
class Episode:
    """One world's run. Routes, traffic, lights and colours all follow from the seed."""

    road_map: RoadMap
    seed: int
    vehicles: int = 0  # besides those with seats
    pedestrians: int = 0
    weather: str = "ClearNoon"
    condition: str = "custom"  # what results are grouped by, such as the density of traffic
    seats: int = 1
    route_length: float = 300.0  # metres, at least
    route_turns: int = 2  # at least
    step_limit: int = 2**31 - 1
    log: Tracks | None = None  # more agents, who replay these tracks
    script: Script | None = None  # a hazard: it sets the first seat's route, and moves the last agents
    itinerary: Itinerary | None = None  # from a route file: the first seat's route, its rules and its weather
    shift: Shift | None = None  # how it differs from training, in a suite about that
    layout: Layout | None = None  # of a task: its cars, their routes and its limits

    @property
    def fixed_route(self) -> Route | None:
        """The first seat's, unless it is drawn at random."""
        if self.layout:
            return self.layout.routes[0]
        return self.script.route if self.script else self.itinerary.route if self.itinerary else None

    @property
    def limits(self) -> Limits:
        given = self.itinerary or self.layout
        return given.limits if given else Limits()

    @property
    def actors(self) -> int:
        return len(self.script.actors) if self.script else 0

    @property
    def agents(self) -> int:
        logged = len(self.log.ids) if self.log else 0
        return self.seats + self.vehicles + self.pedestrians + logged + self.actors

    @property
    def name(self) -> str:
        return f"{self.road_map.name}-{self.condition}-{self.seed}"

    @property
    def group(self) -> str:
        """What it is scored with."""
        return (
            self.condition
            if self.script or self.shift or self.layout
            else f"{self.road_map.name}, {self.condition}"
        )

    @property
    def facts(self) -> dict[str, Any]:
        """For the `info` of its recording. A hazard's `cause` is the id of its first actor."""
        cause = {"cause": self.agent_id(self.agents - self.actors)} if self.actors else {}
        listed = {"route": self.itinerary.id, "rules": self.itinerary.rules} if self.itinerary else {}
        shift = {"shift": self.shift._asdict()} if self.shift else {}
        rules = {"rules": "task"} if self.layout else {}
        return {"seed": self.seed, "condition": self.condition, **cause, **listed, **shift, **rules}

    def agent_id(self, slot: int) -> str:
        return str(slot)


class StepResult(NamedTuple):
    """Each is (seats,) bool, and true only in the step in which the seat's episode ends."""

    terminated: torch.Tensor  # it reached the goal, left the route or is blocked
    truncated: torch.Tensor  # it ran out of time


class Simulator(Protocol):
    """Worlds that step together. A seat whose episode has ended goes inactive until its world is reset.

    Nothing resets by itself, so the last observation of an episode can be taken after its last step.
    """

    name: str
    world: World
    labels: Table  # (seats,) LABEL: what the expert would do now
    routes: list[Route | None]  # per seat

    def reset(
        self, episodes: Sequence[Episode], control: Control, worlds: Sequence[int] | None = None
    ) -> None:
        """Start the episodes in the given worlds, by default the first ones."""

    def step(self, actions: torch.Tensor) -> StepResult:
        """Advance by 0.1 s. `actions` is (seats, 2): acceleration in m/s², and curvature in 1/m."""

    def verdicts(self) -> tuple[np.ndarray, np.ndarray]:
        """The referee's records so far: (seats,) TRIP and (seats, MAX_EVENTS) EVENT."""
