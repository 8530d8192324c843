"""The head of Kuefler et al. (2017): a Gaussian over acceleration and turn rate."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import distributions, nn

from drive_il.models.heads import Label, require
from drive_il.models.layers import head_layers
from drive_il.registry import register
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation, State

CRAWL_SPEED = 2.0  # m/s, added to the speed, so that a standing car's wheel still has an angle
MEASURED_BATCHES = 32
LEAST_SPREAD = 1e-4  # m/s² and rad/s: with less, the demonstrators never did it


class Spread(nn.Module):
    """The root mean square of each column, over the first batches that it is shown in training.

    A column that has been all zeros is measured once it is not, as when a one-lane policy meets bends.
    """

    squares: torch.Tensor
    batches: torch.Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("squares", torch.ones(columns))
        self.register_buffer("batches", torch.zeros(()))

    def note(self, values: torch.Tensor) -> None:
        if self.training:
            share = (self.batches < MEASURED_BATCHES) / (self.batches + 1)
            self.squares.lerp_(values.square().mean(dim=0), torch.where(self.used, share, 1))
            self.batches += 1

    @property
    def used(self) -> torch.Tensor:
        return self.squares > LEAST_SPREAD**2

    def scaled(self, values: torch.Tensor) -> torch.Tensor:
        return values * self.used / self.squares.sqrt().clamp(min=LEAST_SPREAD)

    def unscaled(self, values: torch.Tensor) -> torch.Tensor:
        return values * self.used * self.squares.sqrt()


@register("head", "turn_rate")
class TurnRateHead(nn.Module):
    """Its choices are in units of the demonstrations' own spread, so one setting fits towns and highways.

    What the demonstrators never do, it does not do: a file of one lane teaches no steering. Its noise is
    learned, and is the same in every state. It acts on the mean.
    """

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int] = (), branched: bool = False
    ) -> None:
        super().__init__()
        require("turn_rate", sensors, "speed")
        self.layers = head_layers(features, hidden, 2, branched, 0.0)
        self.log_noise, self.spread = nn.Parameter(torch.zeros(2)), Spread(2)

    def distribution(self, features: torch.Tensor, observation: Observation) -> distributions.Independent:
        mean, used = self.layers(features, observation["command"]), self.spread.used
        normal = distributions.Normal(mean * used, (self.log_noise * used).exp(), validate_args=False)
        return distributions.Independent(normal, 1, validate_args=False)

    @torch.no_grad()
    def narrow(self, most_noise: float) -> None:
        self.log_noise.clamp_(max=math.log(most_noise))

    def act_on(
        self, choice: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        return self.spread.unscaled(choice) / _per_action(observation), None

    def choice_of(self, action: torch.Tensor, observation: Observation) -> torch.Tensor:
        return self.spread.scaled(action * _per_action(observation))

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        return self.act_on(self.layers(features, observation["command"]), observation, None)[0]

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        self.spread.note(label["action"] * _per_action(observation))
        choice = self.choice_of(label["action"], observation)
        return {"likelihood": -self.distribution(features, observation).log_prob(choice).mean()}


def _per_action(observation: Observation) -> torch.Tensor:
    """(batch, 2): what makes acceleration and turn rate of an action."""
    speed = observation["speed"]
    return torch.cat([torch.ones_like(speed), speed + CRAWL_SPEED], dim=1)
