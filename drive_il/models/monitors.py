"""Monitors: they look at a policy's features, and sound an alarm where it is likely to go wrong."""

import torch
from torch import nn
from torch.nn import functional

from drive_il.models.encoders import dense_layers
from drive_il.models.heads import deviation, scaled
from drive_il.registry import register
from drive_il.scene.scene import Command


def _with_command(features: torch.Tensor, command: torch.Tensor) -> torch.Tensor:
    return torch.cat([features, functional.one_hot(command, len(Command))], dim=1)


@register("monitor", "safety")
class SafetyClassifier(nn.Module):
    """SafeDAgger's (Zhang and Cho, 2017): will the action be further than `tolerance` from the expert's?

    The alarm sounds where that is more likely than `probability`.
    """

    def __init__(self, features: int, hidden: int, tolerance: float, probability: float) -> None:
        super().__init__()
        self.tolerance, self.probability = tolerance, probability
        self.layers = nn.Sequential(
            dense_layers([features + len(Command) + 2, hidden, hidden]), nn.Linear(hidden, 1)
        )

    def _logits(self, features: torch.Tensor, command: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([_with_command(features, command), scaled(action)], dim=1))[:, 0]

    def forward(self, features: torch.Tensor, command: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        """(rows,) bool: the alarm."""
        return self._logits(features, command, action).sigmoid() > self.probability

    def loss(
        self, features: torch.Tensor, command: torch.Tensor, action: torch.Tensor, label: torch.Tensor
    ) -> torch.Tensor:
        unsafe = deviation(action, label) > self.tolerance
        return functional.binary_cross_entropy_with_logits(
            self._logits(features, command, action), unsafe.float()
        )


@register("monitor", "ensemble")
class Ensemble(nn.Module):
    """Heads that each learn the action from their own share of every batch (after Menda et al., 2019).

    The alarm sounds where they spread by more than `spread`. It should foresee deviations of `tolerance`.
    """

    def __init__(self, features: int, members: int, hidden: int, spread: float, tolerance: float) -> None:
        super().__init__()
        self.spread, self.tolerance = spread, tolerance
        self.members = nn.ModuleList(
            nn.Sequential(dense_layers([features + len(Command), hidden, hidden]), nn.Linear(hidden, 2))
            for _ in range(members)
        )

    def _votes(self, features: torch.Tensor, command: torch.Tensor) -> torch.Tensor:
        inputs = _with_command(features, command)
        return torch.stack([member(inputs) for member in self.members])

    def forward(self, features: torch.Tensor, command: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        return self._votes(features, command).std(dim=0).norm(dim=1) > self.spread

    def loss(
        self, features: torch.Tensor, command: torch.Tensor, action: torch.Tensor, label: torch.Tensor
    ) -> torch.Tensor:
        rows = torch.arange(len(label), device=label.device)
        return (self._votes(features, command)[rows % len(self.members), rows] - scaled(label)).abs().mean()
