"""Exploration for a head that gives no distribution of its own."""

from typing import Any

import torch
from torch import distributions

from drive_il.models.turn_rate import CRAWL_SPEED
from drive_il.sim.driver import Observation, State

NOISE = (1.2, 0.06)  # m/s², and rad/s of turning


class Jitter:
    """Gaussian noise about the head's action. A controller within the head is run without its state."""

    def __init__(self, head: Any) -> None:
        self.head, self.share = head, 1.0

    def distribution(self, features: torch.Tensor, observation: Observation) -> distributions.Independent:
        mean, speed = self.head(features, observation), observation["speed"]
        noise = (
            self.share
            * mean.new_tensor(NOISE)
            / torch.cat([torch.ones_like(speed), speed + CRAWL_SPEED], dim=1)
        )
        return distributions.Independent(
            distributions.Normal(mean, noise, validate_args=False), 1, validate_args=False
        )

    def narrow(self, most_noise: float) -> None:
        self.share = most_noise

    def act_on(
        self, choice: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        size = getattr(self.head, "state_size", 0)
        return choice, choice.new_zeros(len(choice), size) if size else None

    def choice_of(self, action: torch.Tensor, observation: Observation) -> torch.Tensor:
        return action
