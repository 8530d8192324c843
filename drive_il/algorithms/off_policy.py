"""DQN, DDPG and TD3 from Stable-Baselines3. They train a twin of the policy's head, then copied in."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn

from drive_il.algorithms import task_rewards  # noqa: F401  (they register themselves)
from drive_il.algorithms.exploring import built_rewards
from drive_il.algorithms.job import Job
from drive_il.errors import UserError, unknown
from drive_il.extras import require_extra
from drive_il.models.controls import ControlsHead
from drive_il.models.policy import Policy
from drive_il.registry import register
from drive_il.training.ranks import ranks

METHODS = ("dqn", "ddpg", "td3")
POOL = 256  # episodes in each round
NARROWING_SHARE = 0.5  # of the iterations


@register("algorithm", "off_policy")
class OffPolicy(pl.LightningModule):
    """Each of Lightning's steps is one iteration. conf/algorithm/dqn.yaml explains the settings."""

    needs_practice = True
    steps_per_point = 2  # of the curves
    rate_setting = "algorithm.options.learning_rate"

    def __init__(
        self, job: Job, learning_rate: float, weight_decay: float, method: str, start: str, iterations: int,
        actions: int, drives: int, seconds: float, hold: int, noise: list[float], dropped: float,
        pretraining: Mapping[str, int] | None, options: Mapping[str, Any], rewards: Mapping[str, Any],
    ) -> None:  # fmt: skip
        super().__init__()
        assert job.practice is not None
        if ranks() > 1:
            raise UserError("Stable-Baselines3 learns in one process. Set devices=1.")
        self.automatic_optimization = False
        self.job, self.practice, self.policy, self.method = job, job.practice, job.policy, method
        self.actions, self.drives, self.seconds, self.hold, self.noise = actions, drives, seconds, hold, noise
        self.dropped, self.pretraining, self.options = dropped, pretraining, options
        self.rewards = built_rewards(rewards, 0, self.policy)
        self._learner: Any = None
        self._restored: dict[str, Any] | None = None
        self._seconds = 0.0

    @staticmethod
    def check(settings: Mapping[str, Any], policy: Policy) -> None:
        if (method := settings["method"]) not in METHODS:
            raise unknown("algorithm.method", str(method), METHODS)
        require_extra("sb3", f"algorithm={method}", "stable_baselines3")
        head = policy.head
        if not isinstance(head, ControlsHead) or policy.memory or list(policy.encoder.parameters()):
            raise UserError(f"{method} needs the head 'controls', straight after an encoder without layers.")
        if bool(head.levels) != (method == "dqn") or head.squashed == bool(head.levels):
            raise UserError("dqn needs policy.head.levels, and the others need policy.head.squashed=true.")
        if method != "dqn" and (settings["pretraining"] or settings["dropped"]):
            raise UserError("Only dqn has algorithm.pretraining and algorithm.dropped.")
        if not (isinstance(noise := settings["noise"], list) and len(noise) == 2):
            raise UserError(f"algorithm.noise must be the first and the last, as in [0.3,0.1], not {noise}.")
        if (given := settings["pretraining"]) and not (
            isinstance(given, Mapping) and given.keys() == {"actions", "steps"}
        ):
            raise UserError("algorithm.pretraining must be null, or have `actions` and `steps`.")
        if settings["start"] != "scratch":
            raise UserError(f"{method} cannot start from a clone. For dqn there is algorithm.pretraining.")
        built_rewards(settings["rewards"], 0, policy)

    def configure_optimizers(self) -> Any:
        # It moves nothing, but Lightning counts its steps.
        return torch.optim.SGD(self.policy.parameters(), 0)

    def on_train_epoch_start(self) -> None:
        from drive_il.algorithms.sb3 import Learner, task_environment

        seed = self.job.seed + (1 + self.current_epoch << 32)
        pool = self.practice.starts(seed, min(POOL, 16 * self.drives), self.seconds, 1)
        environment = task_environment(pool, self.drives, self.hold, self.policy, self.rewards)
        if self._learner is None:
            self._learner = Learner(
                self.method, environment, self.policy, self.options, self.dropped, self.job.seed
            )
            if self._restored:
                self._learner.load_state_dict(self._restored)
        self._learner.begin_round(environment, int(np.random.SeedSequence(seed).generate_state(1)[0]) >> 1)
        if self.pretraining and not self.global_step:
            self._learner.pretrain(**self.pretraining)

    def training_step(self, _: Any) -> dict[str, torch.Tensor]:
        began, done = time.perf_counter(), self.global_step / (self.job.rounds * self.job.round_steps)
        facts = self._learner.learn(self.actions, float(np.interp(done, [0, NARROWING_SHARE], self.noise)))
        twins = (
            [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
            for network in (self.policy.head.layers, self._learner.network)
        )
        for own, theirs in zip(*twins, strict=True):
            own.load_state_dict(theirs.state_dict())
        self.optimizers().step()  # type: ignore[union-attr]
        self._seconds += time.perf_counter() - began
        return {name: torch.tensor(value, device=self.device) for name, value in facts.items()}

    def round_facts(self) -> dict[str, float]:
        """Since the start, and without the expert's."""
        return {"agent_steps": self._learner.model.num_timesteps * self.hold, "loop_seconds": self._seconds}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["learner"], checkpoint["loop_seconds"] = self._learner.state_dict(), self._seconds

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._restored, self._seconds = checkpoint["learner"], checkpoint["loop_seconds"]
