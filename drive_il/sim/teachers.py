"""Teachers: experts that say what to do from wherever a seat's car is."""

from typing import ClassVar, Protocol

import torch

from drive_il.registry import register
from drive_il.scene.scene import PATH_DISTANCES_M, Control
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Driver, Observation, SensorSpecs, State, act, feasible
from drive_il.sim.protocol import Simulator
from drive_il.world.dynamics import MAX_BRAKING, REAR_AXLE_M


class Teacher(Protocol):
    def attach(self, simulator: Simulator) -> None:
        """Forget all else: the simulator's episodes have just begun."""

    def label(self, seats: torch.Tensor, asked: torch.Tensor) -> None:
        """Called each step with the seats that are driving, and the (seats,) bool of those that ask.

        Leave the answers in the simulator's `labels`. A `pace` of zeros says that there is none.
        """


@register("teacher", "expert")
class OwnExpert:
    """The simulator's own, whose labels are there already: the rules in a town, the human in a log."""

    def __init__(self, top_speed: float) -> None:
        """Every teacher is told it, in m/s. This one has it from the simulator."""

    def attach(self, simulator: Simulator) -> None:
        pass

    def label(self, seats: torch.Tensor, asked: torch.Tensor) -> None:
        pass


class DriverTeacher:
    """Any driver, such as a saved policy or a function. One with a memory has to watch every step."""

    def __init__(self, driver: Driver) -> None:
        self.driver, self.rig = driver, Rig(driver.sensors)

    def attach(self, simulator: Simulator) -> None:
        self.simulator, self._first = simulator, True
        self._state: State = None

    def label(self, seats: torch.Tensor, asked: torch.Tensor) -> None:
        if not self._first and self._state is None:
            seats = seats[asked]
        if not len(seats):
            return
        world, labels = self.simulator.world, self.simulator.labels
        first = torch.full((len(seats),), self._first, device=seats.device)
        before = None if self._state is None else self._state[seats]
        action, state = act(self.driver, self.rig.observe(world, seats), before, first)
        if state is not None:
            if self._state is None:
                self._state = state.new_zeros((*world.seats.shape, *state.shape[1:]))
            self._state[seats] = state
        self._first = False
        action[action.isnan().any(dim=1)] = action.new_tensor([-MAX_BRAKING, 0])
        labels["action"][seats] = action = feasible(action)
        labels["path"][seats], labels["pace"][seats] = _arc(action[:, 1]), 0


def _arc(curvature: torch.Tensor) -> torch.Tensor:
    """(rows, 8, 2): where each curvature leads the box's middle, for up to a quarter turn, then straight."""
    distances = curvature.new_tensor(PATH_DISTANCES_M)
    bending = torch.minimum(distances, torch.pi / 2 / curvature.abs()[:, None])
    turn, slip = bending * curvature[:, None], torch.asin(REAR_AXLE_M * curvature[:, None])
    chord = bending * torch.sinc(turn / (2 * torch.pi))
    return torch.view_as_real(
        torch.polar(chord, slip + turn / 2) + torch.polar(distances - bending, slip + turn)
    )


class Taught:
    """A teacher as a Driver."""

    sensors: ClassVar[SensorSpecs] = {}
    control = Control.RULE

    def __init__(self, teacher: Teacher) -> None:
        self.teacher = teacher

    def attach(self, simulator: Simulator) -> None:
        self.labels = simulator.labels
        self.teacher.attach(simulator)

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        self.teacher.label(observation["seat"], torch.ones_like(first))
        return self.labels["action"][observation["seat"]], None
