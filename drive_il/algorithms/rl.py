"""Reinforcement learning on a reward that is written down: from scratch, held near a clone, or supervised."""

import copy
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from drive_il.algorithms import task_rewards  # noqa: F401  (they register themselves)
from drive_il.algorithms.experience import OFF_ROAD, Experience, Guidance, explore
from drive_il.algorithms.exploring import Exploring, built_rewards, step_share
from drive_il.algorithms.job import Job
from drive_il.algorithms.updates import Runs
from drive_il.errors import UserError, unknown
from drive_il.models.discriminators import Moves, scorer
from drive_il.models.judge import BASIC_SENSORS
from drive_il.models.mlp import MlpEncoder
from drive_il.models.policy import Policy
from drive_il.models.turn_rate import MEASURED_BATCHES
from drive_il.registry import build, register
from drive_il.sensors.rig import Rig
from drive_il.sim.teachers import DriverTeacher
from drive_il.training.ranks import average
from drive_il.world.referee import Infraction

GUIDES = ("none", "clone", "supervisor")
FORBIDDEN = (*OFF_ROAD, Infraction.RED_LIGHT)  # or it would earn its progress by running them
SUPERVISED_SHARE = 0.5  # of the iterations


@register("algorithm", "rl")
class Reinforcement(Exploring):
    """Each of Lightning's steps is one iteration. conf/algorithm/rl.yaml explains the settings."""

    pool_iterations = 4

    def __init__(
        self, job: Job, learning_rate: float, weight_decay: float, start: str, iterations: int, drives: int,
        seconds: float, seats: int, hold: int, last_noise: float, discount: float, smoothing: float,
        guide: str, pull: float, sensors: Mapping[str, Any], critic: Mapping[str, Any],
        update: Mapping[str, Any], rewards: Mapping[str, Any], revisit: float,
    ) -> None:  # fmt: skip
        super().__init__(job, drives, seconds, (seats, seats), last_noise, discount, smoothing, critic)
        self.start, self.hold, self.guide, self.pull, self.revisit = start, hold, guide, pull, revisit
        self._clone = DriverTeacher(copy.deepcopy(self.policy).eval())  # a checkpoint is loaded after this
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(job.seed)
            self.rewards, self.states = (
                built_rewards(rewards, 0, self.policy),
                _critics_view(self.policy, sensors),
            )
            self.critic = scorer(self.states.features, critic["hidden"])
        self.improve = build("update", update)

    @staticmethod
    def check(settings: Mapping[str, Any], policy: Policy) -> None:
        Exploring.check(settings, policy)
        if not (isinstance(settings["revisit"], int | float) and 0 <= settings["revisit"] <= 1000):
            raise UserError(f"algorithm.revisit must be from 0 to 1000, not {settings['revisit']}.")
        if settings["guide"] not in GUIDES:
            raise unknown("algorithm.guide", str(settings["guide"]), GUIDES)
        if settings["guide"] != "none" and not (
            hasattr(policy.explorer, "choice_of") and settings["update"]["name"] == "ppo"
        ):
            raise UserError(
                "A guide needs PPO, and a head that can take any action. Set algorithm.guide=none."
            )
        for name, term in built_rewards(settings["rewards"], 0, policy).items():
            if type(term).__name__ in ("Imitation", "Styles"):
                raise UserError(f"The reward '{name}' needs a discriminator, so algorithm=gail.")
        _critics_view(policy, settings["sensors"])

    def configure_optimizers(self) -> Any:
        groups = [
            {"params": [parameter for parameter in self.policy.parameters() if parameter.requires_grad]},
            {"params": list(self.critic.parameters()), "lr": self.fitting["learning_rate"]},
        ]
        return torch.optim.Adam(groups, fused=True)

    @torch.no_grad()
    def on_train_start(self) -> None:
        """A policy that starts from scratch takes any scaling that it has from the demonstrations."""
        self._clone.driver.to(self.device)  # type: ignore[attr-defined]
        self.train()
        for number in range(MEASURED_BATCHES * (self.start == "scratch" and not self.global_step)):
            self.policy.losses(*self.job.batches[number])

    def _guidance(self, done: float) -> tuple[Guidance | None, float]:
        """With the weight of agreeing with it, which fades."""
        if self.guide == "clone":
            return Guidance(self._clone, 1.0), self.pull * (1.2 - done)
        trust = min(done / SUPERVISED_SHARE, 1.0) if self.guide == "supervisor" else 1.0
        return (
            (Guidance(self.practice.teacher, trust), self.pull * (1 - trust) / trust)
            if trust < 1
            else (None, 0.0)
        )

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        self._crash_shares = np.zeros(len(self.pool))  # of each episode's seats, when it was last driven

    def _explore(self, guidance: Guidance | None) -> Experience:
        drawn = self.drawn(1 + self.revisit * self._crash_shares if self.revisit else None)
        episodes = [self.pool[index] for index in drawn]
        experience = explore(
            self.practice.make_simulator, self.policy, episodes, self.hold, guidance, FORBIDDEN
        )
        crashed, seats = experience.crashed[experience.last].cpu().numpy(), [one.seats for one in episodes]
        if len(crashed) == sum(seats):  # a server may have lost some
            self._crash_shares[drawn] = np.add.reduceat(crashed, np.cumsum([0, *seats[:-1]])) / seats
        return experience

    def training_step(self, _: Any) -> dict[str, torch.Tensor]:
        began, done = time.perf_counter(), self.begin_iteration()
        guidance, pull = self._guidance(done)
        experience = self._explore(guidance)
        with torch.no_grad():
            for _ in range(
                MEASURED_BATCHES * (not self.global_step)
            ):  # the critic's scaling, once and for all
                self.states.train()({name: values[::16] for name, values in experience.observation.items()})
            if not self.global_step:
                average(buffer for buffer in self.buffers() if buffer.is_floating_point())
            state = self.states.eval()(experience.observation)
            moves, scores = Moves(state, experience.action, state[:, :0], state[:, :0]), 0 * state[:, 0]
            terms = {name: term(scores, moves, experience) for name, term in self.rewards.items()}
        rewards = torch.stack(list(terms.values())).sum(dim=0)
        gains, explained = self.train_critic(experience, state, rewards)
        kl = self.improve(Runs(self.policy, experience, gains, pull), self.optimizer, step_share(done))
        facts = {"reward": rewards.mean(), **{name: values.mean() for name, values in terms.items()}}
        return self.end_iteration(
            began, experience, facts | {"kl": kl, "explained_variance": explained}, self.hold
        )


def _critics_view(policy: Policy, sensors: Mapping[str, Any]) -> MlpEncoder:
    """Of all that the policy and the rewards read but pictures, and `sensors` besides."""
    policy.also_observe(BASIC_SENSORS | {name: spec for name, spec in sensors.items() if spec})
    seen = {name: one for name, one in Rig(policy.training_sensors).sensors.items() if len(one.shape) <= 2}
    return MlpEncoder(
        {name: one for name, one in seen.items() if type(one).__name__ != "Camera"}, (), command=False
    )
