"""Behaviour cloning: make the policy's actions match the expert's labels."""

import math
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
import torch

from drive_il.algorithms.distil import branches_of
from drive_il.algorithms.job import Job
from drive_il.models.policy import Policy
from drive_il.registry import register
from drive_il.training.ranks import ranks

WARM_UP_SHARE = 0.03
CALIBRATION_BATCHES = 24


def warm_then_cosine(step: int, steps: int) -> float:
    return min((step + 1) / (WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)


@register("algorithm", "bc")
class BehaviourCloning(pl.LightningModule):
    """AdamW, with a learning rate that warms up and then falls along a cosine."""

    needs_practice = False

    def __init__(self, job: Job, learning_rate: float, weight_decay: float) -> None:
        super().__init__()
        self.job, self.policy, self.batches = job, job.policy, job.batches
        self.learning_rate, self.weight_decay = learning_rate, weight_decay

    @staticmethod
    def check(settings: Mapping[str, Any], policy: Policy) -> None:
        """Refuse what cannot work, before anything is written."""

    def training_step(self, _: Any) -> dict[str, torch.Tensor]:
        observation, label = self.batches[self.global_step]
        if self.job.tutor is not None:
            label = {**label, "branches": branches_of(self.job.tutor, observation)}
        losses = self.policy.losses(observation, label)
        return {
            "loss": torch.stack(list(losses.values())).sum(),
            **{name: loss.detach() for name, loss in losses.items()},
        }

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        if self.job.plain is not None and self.trainer.is_last_batch:
            self.policy.eval().calibrate(
                map(self.job.plain.__getitem__, range(CALIBRATION_BATCHES * ranks()))
            )
            self.policy.train()

    def learning_share(self, step: int) -> float:
        return warm_then_cosine(step, self.job.rounds * self.job.round_steps)

    def round_facts(self) -> dict[str, float]:
        """To go beside the round's validation scores."""
        return {}

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameters(), self.learning_rate, (0.9, 0.99), weight_decay=self.weight_decay, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self.learning_share(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
