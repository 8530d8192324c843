"""Steps of a stochastic policy up its advantages: PPO (Schulman et al., 2017) and TRPO (2015).

All ranks take the same steps.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn.utils import parameters_to_vector

from drive_il.algorithms.experience import Experience
from drive_il.models.policy import Policy
from drive_il.registry import register
from drive_il.training.ranks import average

LARGEST_GRADIENT = 1.0


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor, parameters: Iterable[nn.Parameter]) -> None:
    """One step of those of the optimiser's parameters."""
    parameters = list(parameters)
    loss.backward(inputs=parameters)
    average(parameter.grad for parameter in parameters if parameter.grad is not None)
    nn.utils.clip_grad_norm_(parameters, LARGEST_GRADIENT, foreach=True)
    optimizer.step()
    optimizer.zero_grad()


def minibatches(count: int, parts: int, epochs: int, device: torch.device) -> Iterator[torch.Tensor]:
    """`parts` for each epoch, however few the items, so that ranks keep in step."""
    for _ in range(epochs):
        yield from (torch.randperm(max(count, parts), device=device) % count).tensor_split(parts)


class Runs:
    """Experience cut into runs of the policy's window, each begun from the memory that it had then."""

    def __init__(
        self, policy: Policy, experience: Experience, advantages: torch.Tensor, pull: float = 0.0
    ) -> None:
        """`pull` weighs how unlikely the experience's `advice` is, which `compare` leaves in `astray`."""
        self.policy, self.experience, self.pull = policy, experience, pull
        self.astray: torch.Tensor | float = 0.0
        starts = (experience.step % policy.window == 0).nonzero()
        offsets = torch.arange(policy.window, device=starts.device)
        self._rows = (starts + offsets).clamp(max=len(experience) - 1)
        same_drive = experience.step[self._rows] == experience.step[starts] + offsets
        self._counted = same_drive & experience.complete[self._rows]
        known = advantages[experience.complete]
        self._advantages = (advantages - known.mean()) / (known.std(correction=0) + 1e-8)

    def __len__(self) -> int:
        return len(self._rows)

    def compare(self, runs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For their steps: the log of how much likelier each choice has become, and its advantage."""
        experience, rows, counted = self.experience, self._rows[runs].flatten(), self._counted[runs].flatten()
        seen = {
            name: experience.observation[name].index_select(0, rows)
            for name in {"speed", *self.policy.sensors}
        }
        features, _ = self.policy.perceive(seen, experience.memory[self._rows[runs, 0]], self.policy.window)
        distribution = self.policy.explorer.distribution(features, seen)
        log_chance = distribution.log_prob(experience.choice[rows])
        if self.pull:
            advice = self.policy.explorer.choice_of(experience.observation["advice"][rows], seen)
            self.astray = -self.pull * (distribution.log_prob(advice) * counted).mean()
        return torch.where(counted, log_chance - experience.log_chance[rows], 0), self._advantages[
            rows
        ] * counted


def divergence(log_ratio: torch.Tensor) -> torch.Tensor:
    """The KL divergence from the old policy, estimated on its choices. It suits any distribution."""
    return (log_ratio.expm1() - log_ratio).mean()


def _shared(*values: torch.Tensor) -> list[float]:
    """Their means over the ranks."""
    joined = torch.stack(values).detach()
    average([joined])
    return joined.tolist()


@register("update", "ppo")
class Ppo:
    """Clipped steps of Adam, which end early once the policy has moved by `most_kl`."""

    def __init__(
        self, learning_rate: float, epochs: int, minibatches: int, clip: float, most_kl: float
    ) -> None:
        self.learning_rate, self.epochs, self.minibatches = learning_rate, epochs, minibatches
        self.clip, self.most_kl = clip, most_kl

    def __call__(self, runs: Runs, optimizer: torch.optim.Optimizer, share: float) -> float:
        """Returns the KL divergence that it reached. `share` is of the full step size."""
        optimizer.param_groups[0]["lr"], kl = share * self.learning_rate, 0.0
        for chosen in minibatches(len(runs), self.minibatches, self.epochs, runs.experience.step.device):
            log_ratio, advantages = runs.compare(chosen)
            (kl,) = _shared(divergence(log_ratio))
            if kl > self.most_kl:
                break
            ratio = log_ratio.exp()
            gain = torch.minimum(ratio * advantages, ratio.clamp(1 - self.clip, 1 + self.clip) * advantages)
            descend(optimizer, runs.astray - gain.mean(), optimizer.param_groups[0]["params"])
        return kl


@register("update", "trpo")
class Trpo:
    """One natural-gradient step of `most_kl`, halved until it keeps within that and gains."""

    CONJUGATE_STEPS, HALVINGS = 10, 10
    CURVATURE_SHARE = 0.2  # of the runs, on which the Fisher matrix is taken

    def __init__(self, most_kl: float, damping: float) -> None:
        self.most_kl, self.damping = most_kl, damping

    def __call__(self, runs: Runs, optimizer: torch.optim.Optimizer, share: float) -> float:
        parameters, limit = optimizer.param_groups[0]["params"], share * self.most_kl
        every = torch.randperm(len(runs), device=runs.experience.step.device)

        def gain_and_kl() -> tuple[torch.Tensor, torch.Tensor]:
            log_ratio, advantages = runs.compare(every)
            return (log_ratio.exp() * advantages).mean(), divergence(log_ratio)

        gain = gain_and_kl()[0]
        gradient = _gradient(gain, parameters)
        average([gradient])
        fisher = self._fisher(runs, every[: math.ceil(self.CURVATURE_SHARE * len(runs))], parameters)
        direction = conjugate_gradient(fisher, gradient, self.CONJUGATE_STEPS)
        step = direction * (2 * limit / (direction @ fisher(direction)).clamp(min=1e-12)).sqrt()
        (before,), start = _shared(gain), [parameter.detach().clone() for parameter in parameters]
        with torch.no_grad():
            for size in (*(0.5**halvings for halvings in range(self.HALVINGS)), 0):
                parts = step.split([old.numel() for old in start])
                for parameter, old, part in zip(parameters, start, parts, strict=True):
                    parameter.copy_(old + size * part.view(old.shape))
                after, kl = _shared(*gain_and_kl())
                if kl <= limit and after > before:
                    break
        return kl

    def _fisher(
        self, runs: Runs, chosen: torch.Tensor, parameters: Sequence[nn.Parameter]
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        slope = _gradient(divergence(runs.compare(chosen)[0]), parameters, create_graph=True)

        def times(vector: torch.Tensor) -> torch.Tensor:
            product = _gradient(slope @ vector, parameters, retain_graph=True)
            average([product])
            return product + self.damping * vector

        return times


def _gradient(value: torch.Tensor, parameters: Sequence[nn.Parameter], **options: Any) -> torch.Tensor:
    parts = torch.autograd.grad(value, parameters, materialize_grads=True, **options)
    return parameters_to_vector(part.contiguous() for part in parts)


def conjugate_gradient(
    times: Callable[[torch.Tensor], torch.Tensor], target: torch.Tensor, steps: int
) -> torch.Tensor:
    """Nearly the x for which `times(x)` is `target`."""
    solution, residual, direction = torch.zeros_like(target), target, target
    for _ in range(steps):
        if (size := residual @ residual) < 1e-12:
            break
        product = times(direction)
        length = size / (direction @ product)
        solution, residual = solution + length * direction, residual - length * product
        direction = residual + (residual @ residual) / size * direction
    return solution
