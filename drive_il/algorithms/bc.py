"""Behaviour cloning: make the policy's actions match the expert's labels."""

import math
from typing import Any

import pytorch_lightning as pl
import torch

from drive_il.models.policy import Policy
from drive_il.registry import register
from drive_il.training.batches import Batches

WARM_UP_SHARE = 0.03


@register("algorithm", "bc")
class BehaviourCloning(pl.LightningModule):
    """AdamW, with a learning rate that warms up and then falls along a cosine over `steps`."""

    def __init__(
        self, policy: Policy, batches: Batches, steps: int, learning_rate: float, weight_decay: float
    ) -> None:
        super().__init__()
        self.policy, self.batches, self.steps = policy, batches, steps
        self.learning_rate, self.weight_decay = learning_rate, weight_decay

    def training_step(self, _: Any) -> dict[str, torch.Tensor]:
        losses = self.policy.losses(*self.batches[self.global_step])
        return {
            "loss": torch.stack(list(losses.values())).sum(),
            **{name: loss.detach() for name, loss in losses.items()},
        }

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameters(), self.learning_rate, (0.9, 0.99), weight_decay=self.weight_decay, fused=True
        )
        steps = self.steps

        def share(step: int) -> float:
            return min((step + 1) / (WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
