"""What GAIL and reinforcement learning share: episodes to explore in, a critic, and a count of work."""

import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn

from drive_il.algorithms.experience import Experience, advantages
from drive_il.algorithms.job import Job
from drive_il.algorithms.updates import descend, minibatches
from drive_il.errors import UserError, unknown
from drive_il.models.policy import Policy
from drive_il.registry import build
from drive_il.sim.protocol import Episode
from drive_il.training.ranks import rank, ranks

STARTS = ("clone", "scratch")
SECTIONS = {
    "judging": ("learning_rate", "steps", "batch_size"),
    "critic": ("hidden", "learning_rate", "steps"),
}
WARM_UP_SHARE, NARROWING_SHARE = 0.1, 0.6  # of the iterations


class Exploring(pl.LightningModule):
    """It has one optimiser, whose first group is the policy's. A step moves only what has a gradient."""

    needs_practice = True
    steps_per_point = 4  # of the curves
    rate_setting = "algorithm.update.learning_rate"
    pool_iterations = 16  # a round draws its episodes from so many iterations' worth
    critic: nn.Module

    def __init__(
        self, job: Job, drives: int, seconds: float, seats: Sequence[int], last_noise: float, discount: float,
        smoothing: float, critic: Mapping[str, Any],
    ) -> None:  # fmt: skip
        super().__init__()
        assert job.practice is not None
        self.automatic_optimization = False
        self.job, self.practice, self.policy = job, job.practice, job.policy
        self.drives, self.seconds, self.seats, self.last_noise = drives, seconds, seats, last_noise
        self.discount, self.smoothing, self.fitting = discount, smoothing, critic
        self._totals = {"agent_steps": 0, "loop_seconds": 0.0}

    @staticmethod
    def check(settings: Mapping[str, Any], policy: Policy) -> None:
        if settings["start"] not in STARTS:
            raise unknown("algorithm.start", str(settings["start"]), STARTS)
        if settings["last_noise"] != 1 and not hasattr(policy.explorer, "narrow"):
            raise UserError(
                "This head cannot narrow its noise, as turn_rate can. Set algorithm.last_noise=1."
            )
        for section, known in SECTIONS.items():
            for key in set(settings.get(section, ())) - set(known):
                raise unknown(f"setting of algorithm.{section}", key, known)
        build("update", settings["update"])

    @property
    def optimizer(self) -> torch.optim.Optimizer:
        return self.trainer.optimizers[0]

    @property
    def seats_now(self) -> int:
        return round(np.linspace(self.seats[0], self.seats[1], max(self.job.rounds, 2))[self.current_epoch])

    def on_train_epoch_start(self) -> None:
        count = self.drives * min(self.pool_iterations, self.job.round_steps)
        seed = self.job.seed + (1 + self.current_epoch * ranks() + rank() << 32)
        self.pool = self.practice.starts(seed, count, self.seconds, self.seats_now)

    def drawn(self, odds: np.ndarray | None = None) -> np.ndarray:
        """This iteration's places in the pool, drawn evenly or by (pool,) `odds`."""
        rng = np.random.default_rng([self.job.seed, 7, self.global_step])
        order = rng.permutation(len(self.pool)) if odds is None else rng.exponential(1 / odds).argsort()
        seats = np.cumsum([self.pool[index].seats for index in order])
        return order[: np.searchsorted(seats, self.drives / ranks()) + 1]

    def episodes(self) -> list[Episode]:
        return [self.pool[index] for index in self.drawn()]

    def begin_iteration(self) -> float:
        """Returns the share of the training that is done with it."""
        done = (self.global_step + 1) / (self.job.rounds * self.job.round_steps)
        if hasattr(self.policy.explorer, "narrow"):
            # It is scored without noise. One that relied on noise to move off would then stand for ever.
            self.policy.explorer.narrow(self.last_noise ** min(done / NARROWING_SHARE, 1))
        self.eval()  # dropout and batch statistics would change the policy between exploring and learning
        return done

    def end_iteration(
        self, began: float, experience: Experience, facts: Mapping[str, Any], hold: int = 1
    ) -> dict[str, torch.Tensor]:
        """The points of the curves. `began` is by time.perf_counter, and each row lasted `hold` steps."""
        self.optimizers().step()  # type: ignore[union-attr]  # it moves nothing, but Lightning counts it
        self._totals["agent_steps"] += len(experience) * hold * ranks()
        self._totals["loop_seconds"] += time.perf_counter() - began
        shared = {
            "entropy": -experience.log_chance.mean(),
            "crash_rate": experience.crashed.sum() / experience.last.sum(),
        }
        return {
            name: torch.as_tensor(value, device=self.device).float()
            for name, value in {**facts, **shared}.items()
        }

    def train_critic(
        self, experience: Experience, state: torch.Tensor, rewards: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the (rows,) advantages, and the share of the returns' variance that it had explained."""
        horizon, complete = 1 / (1 - self.discount), experience.complete.nonzero()[:, 0]
        with torch.no_grad():
            values = horizon * self.critic(state)[:, 0]
        gains = advantages(experience, rewards, values, self.discount, self.smoothing)
        returns = values + gains
        for part in minibatches(len(complete), self.fitting["steps"], 1, self.device):
            rows = complete[part]
            error = self.critic(state.index_select(0, rows))[:, 0] - returns[rows] / horizon
            descend(self.optimizer, error.square().mean(), self.critic.parameters())
        return gains, 1 - gains[complete].var(correction=0) / (returns[complete].var(correction=0) + 1e-8)

    def round_facts(self) -> dict[str, float]:
        """Since the start."""
        return dict(self._totals)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["totals"] = self._totals

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._totals = checkpoint["totals"]


def step_share(done: float) -> float:
    """Of the policy's step size. It starts small, while the critic and any discriminator know nothing."""
    return min((done / WARM_UP_SHARE) ** 2, 1.05 - done)


def built_rewards(specs: Mapping[str, Any], features: int, policy: Policy) -> nn.ModuleDict:
    if not any(specs.values()):
        raise UserError("algorithm.rewards needs at least one term.")
    make = functools.partial(build, "reward", features=features, policy=policy)
    return nn.ModuleDict({name: make(spec) for name, spec in sorted(specs.items()) if spec})
