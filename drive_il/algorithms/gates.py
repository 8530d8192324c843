"""A learner and an expert at one wheel, and the gates that say who drives and when the expert is asked."""

from typing import NamedTuple, Protocol

import torch

from drive_il.errors import UserError
from drive_il.models.heads import deviation
from drive_il.models.policy import Policy
from drive_il.registry import register
from drive_il.scene.scene import STEP_S, Control
from drive_il.sim.driver import Observation, Sharing, State
from drive_il.sim.protocol import Simulator
from drive_il.sim.teachers import Teacher


class Moment(NamedTuple):
    """Tensors have a row for each seat that is driving."""

    features: torch.Tensor
    command: torch.Tensor
    proposal: torch.Tensor  # the learner's action
    label: torch.Tensor  # the expert's; zeros unless the gate `watches`
    luck: torch.Tensor  # uniform from 0 to 1
    memory: torch.Tensor  # a number that the gate may change in place, 0 at an episode's start


class Gate(Protocol):
    """Made with the keywords `policy` and `round`, which counts the rounds of rollouts from 1."""

    watches: bool  # the expert follows every step
    keeps_all: bool  # and every step is labelled, not just those that it drives

    def __call__(self, moment: Moment) -> torch.Tensor:
        """(rows,) bool: the expert drives."""


@register("gate", "beta")
class Beta:
    """DAgger's: at each step the expert drives with probability `first` × `decay` ** (round - 1)."""

    watches = keeps_all = True

    def __init__(self, policy: Policy, round: int, first: float, decay: float) -> None:
        self.beta = first * decay ** (round - 1)

    def __call__(self, moment: Moment) -> torch.Tensor:
        return moment.luck < self.beta


@register("gate", "alarm")
class Alarm:
    """The expert is asked, and drives, only while the policy's own monitor sounds."""

    watches = keeps_all = False

    def __init__(self, policy: Policy, round: int = 0) -> None:
        if policy.monitor is None:
            raise UserError(
                "The policy has no monitor to call the expert with. Train it with experiment=safe_dagger or "
                "experiment=ensemble_dagger; or, for a fallback that slows down, experiment=uncertain."
            )
        self.monitor = policy.monitor

    def __call__(self, moment: Moment) -> torch.Tensor:
        return self.monitor(moment.features, moment.command, moment.proposal)


class ObservedAlarm(Alarm):
    """For a test: every step is labelled too, to tell afterwards which alarms were called for."""

    watches = keeps_all = True


@register("gate", "intervention")
class Intervention:
    """HG-DAgger's (Kelly et al., 2019): the expert takes over when it disagrees by more than `tolerance`,
    and hands back after `hold_s` seconds of agreement."""

    watches, keeps_all = True, False

    def __init__(self, policy: Policy, round: int, tolerance: float, hold_s: float) -> None:
        self.tolerance, self.hold_steps = tolerance, max(hold_s / STEP_S, 1)

    def __call__(self, moment: Moment) -> torch.Tensor:
        moment.memory.sub_(1).masked_fill_(
            deviation(moment.proposal, moment.label) > self.tolerance, self.hold_steps
        )
        return moment.memory > 0.5


class SharedWheel:
    """A Driver. The learner sees every step, so a memory stays true while the expert drives."""

    control = Control.RULE

    def __init__(self, policy: Policy, teacher: Teacher, gate: Gate, seed: int) -> None:
        self.policy, self.teacher, self.gate, self.seed = policy, teacher, gate, seed
        self.sensors = policy.sensors
        self.sharing: Sharing | None = None

    def attach(self, simulator: Simulator) -> None:
        self.teacher.attach(simulator)
        self._labels, self._luck = simulator.labels["action"], torch.Generator().manual_seed(self.seed)
        self._memory = self._labels.new_zeros(len(self._labels))

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        seats, command, everyone = observation["seat"], observation["command"], torch.ones_like(first)
        seen = {name: observation[name] for name in self.sensors}
        proposal, features, state = self.policy.step(seen, state, first)
        if self.gate.watches:
            self.teacher.label(seats, everyone)
        luck = torch.rand(len(seats), generator=self._luck).to(first.device)
        moment = Moment(
            features, command, proposal, self._labels[seats] * self.gate.watches, luck, self._memory[seats]
        )
        expert_drives = self.gate(moment)
        self._memory[seats] = moment.memory
        if not self.gate.watches:
            self.teacher.label(seats, expert_drives)
        self.sharing = Sharing(expert_drives, everyone if self.gate.keeps_all else expert_drives, proposal)
        return torch.where(expert_drives[:, None], self._labels[seats], proposal), state
