"""Heads that give a distribution, and act on its middle or its peak.

`distribution` is over a head's own choices, `act_on` makes an action of one, and where any action can be
chosen, `choice_of` tells which choice that is.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import distributions, nn
from torch.nn import functional

from drive_il.errors import UserError, unknown
from drive_il.models.heads import ACTION_SCALE, HOLDING_BRAKE, STOP_BELOW, Label, require, scaled
from drive_il.models.layers import head_layers
from drive_il.registry import register
from drive_il.scene.scene import STEP_S
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation, State

LEAST_SPREAD = 0.05  # in units of ACTION_SCALE: a rule's labels are exact, and would be fitted without end
ACCELERATIONS = (-8.0, -4.5, -2.5, -1.0, 0.0, 1.0, 2.0, 3.5)  # m/s²
CURVATURES = (-0.25, -0.15, -0.09, -0.045, -0.015, 0.0, 0.015, 0.045, 0.09, 0.15, 0.25)  # 1/m
SPEEDS = (0.0, 1.5, 3.0, 5.0, 7.0, 9.0, 13.0, 20.0, 30.0, 45.0)  # m/s
CHOICES = ("mean", "likeliest")
SETTLING_S = 0.6  # the speed to make for is the one that the label would reach in this time


@register("head", "mixture")
class MixtureHead(nn.Module):
    """`components` Gaussians, trained by likelihood. It acts on the mean of the one with most weight."""

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int], branched: bool = False,
        dropout: float = 0.0, components: int = 3,
    ) -> None:  # fmt: skip
        super().__init__()
        if components < 1:
            raise UserError(f"The head 'mixture' needs 1 or more components, not {components}.")
        self.layers = head_layers(features, hidden, 5 * components, branched, dropout)

    def distribution(
        self, features: torch.Tensor, observation: Observation
    ) -> distributions.MixtureSameFamily:
        """Of (batch, 2) actions: acceleration in m/s², and curvature in 1/m."""
        outputs = self.layers(features, observation["command"]).unflatten(1, (-1, 5))
        scale, spread = outputs.new_tensor(ACTION_SCALE), functional.softplus(outputs[..., 3:]) + LEAST_SPREAD
        normal = distributions.Normal(outputs[..., 1:3] * scale, spread * scale, validate_args=False)
        return distributions.MixtureSameFamily(
            distributions.Categorical(logits=outputs[..., 0], validate_args=False),
            distributions.Independent(normal, 1),
            validate_args=False,
        )

    def act_on(
        self, choice: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        return choice, None

    def spread(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        """(batch, 2) standard deviations of the action."""
        return self.distribution(features, observation).stddev

    def choice_of(self, action: torch.Tensor, observation: Observation) -> torch.Tensor:
        return action

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        mixture = self.distribution(features, observation)
        heaviest = mixture.mixture_distribution.logits.argmax(dim=1)
        return mixture.component_distribution.mean[torch.arange(len(features)), heaviest]

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        """The negative log-likelihood, of actions in units of ACTION_SCALE."""
        log_density = self.distribution(features, observation).log_prob(label["action"])
        return {"likelihood": scaled(log_density.new_ones(2)).log().sum() - log_density.mean()}


@register("head", "gaussian")
class GaussianHead(MixtureHead):
    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int], branched: bool = False,
        dropout: float = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(features, sensors, hidden, branched, dropout, components=1)


@register("head", "discrete")
class DiscreteHead(nn.Module):
    """A class for each pair of levels. A label between levels is shared out, so that its mean is kept."""

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int], branched: bool = False,
        dropout: float = 0.0, accelerations: Sequence[float] = ACCELERATIONS,
        curvatures: Sequence[float] = CURVATURES, choose: str = "mean",
    ) -> None:  # fmt: skip
        super().__init__()
        if choose not in CHOICES:
            raise unknown("policy.head.choose", str(choose), CHOICES)
        self.levels, self.choose = (
            [[float(level) for level in one] for one in (accelerations, curvatures)],
            choose,
        )
        if not all(len(one) > 1 and all(low < high for low, high in pairwise(one)) for one in self.levels):
            raise UserError(f"A head's levels must be two or more rising numbers, not {self.levels}.")
        self.layers = head_layers(features, hidden, len(accelerations) * len(curvatures), branched, dropout)

    def distribution(self, features: torch.Tensor, observation: Observation) -> distributions.Categorical:
        """Over the pairs of levels, with the curvature changing fastest."""
        return distributions.Categorical(
            logits=self.layers(features, observation["command"]), validate_args=False
        )

    def _pairs(self, device: torch.device) -> torch.Tensor:
        return torch.cartesian_prod(*(torch.tensor(levels, device=device) for levels in self.levels))

    def act_on(
        self, choice: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        return self._pairs(choice.device)[choice], None

    def spread(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        """(batch, 2) standard deviations of the action."""
        pairs, chances = self._pairs(features.device), self.distribution(features, observation).probs
        return (chances @ pairs.square() - (chances @ pairs).square()).clamp(min=1e-8).sqrt()

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        pairs, chances = self._pairs(features.device), self.distribution(features, observation).probs
        return chances @ pairs if self.choose == "mean" else pairs[chances.argmax(dim=1)]

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        first, second = map(_shared_out, label["action"].unbind(dim=1), self.levels)
        wanted = (first[:, :, None] * second[:, None]).flatten(1)
        return {"classes": functional.cross_entropy(self.layers(features, observation["command"]), wanted)}


def _shared_out(values: torch.Tensor, levels: Sequence[float]) -> torch.Tensor:
    """(batch, levels): the shares of the two levels around each value."""
    edges = values.new_tensor(levels)
    reached = ((values[:, None] - edges[:-1]) / edges.diff()).clamp(0, 1)
    return functional.pad(reached, (1, 0), value=1.0) - functional.pad(reached, (0, 1))


@register("head", "speeds")
class SpeedsHead(DiscreteHead):
    """Classes of a speed to make for, and of curvature. A PID controller with these `gains` reaches it."""

    state_size = 3  # the error's integral, the last error, and 1 if there was one
    spread = None  # type: ignore[assignment]  # its classes are not of actions

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int], branched: bool = False,
        dropout: float = 0.0, speeds: Sequence[float] = SPEEDS, curvatures: Sequence[float] = CURVATURES,
        choose: str = "mean", gains: Sequence[float] = (1 / SETTLING_S, 0.1, 0.02),
    ) -> None:  # fmt: skip
        super().__init__(features, sensors, hidden, branched, dropout, speeds, curvatures, choose)
        require("speeds", sensors, "speed")
        self.proportional, self.integral, self.derivative = map(float, gains)

    def step(
        self, features: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        return self._control(super().forward(features, observation), observation, state)

    def act_on(
        self, choice: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        return self._control(self._pairs(choice.device)[choice], observation, state)

    def _control(
        self, pair: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        wanted, curvature = pair.unbind(dim=1)
        total, last, running = (pair.new_zeros(pair.shape[0], 3) if state is None else state).unbind(dim=1)
        error, moving = wanted - observation["speed"][:, 0], wanted > STOP_BELOW
        total = (total + error * STEP_S).clamp(-1, 1) * moving
        rate = (error - last) * running / STEP_S
        acceleration = self.proportional * error + self.integral * total + self.derivative * rate
        acceleration = torch.where(moving, acceleration, acceleration.clamp(max=HOLDING_BRAKE))
        return torch.stack([acceleration, curvature], 1), torch.stack(
            [total, error, torch.ones_like(error)], 1
        )

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        return self.step(features, observation, None)[0]

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        wanted = label["action"].clone()
        wanted[:, 0] = observation["speed"][:, 0] + SETTLING_S * wanted[:, 0]
        return super().losses(features, observation, {"action": wanted})
