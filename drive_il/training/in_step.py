"""Data parallelism: every rank starts from the same weights, and takes the same steps."""

import hashlib

import pytorch_lightning as pl
import torch

from drive_il.errors import UserError
from drive_il.models.policy import Policy
from drive_il.models.weights import weights_of
from drive_il.training.ranks import average, of_all, ranks, take_from_first


class InStep(pl.Callback):
    """An algorithm that calls `backward` itself must `average` its gradients itself too."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def on_fit_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        take_from_first([*module.parameters(), *module.buffers()])

    def on_after_backward(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if ranks() == 1:
            return
        # A weight that only other ranks' samples reached needs a gradient here too.
        weights = list(module.parameters())
        reached = torch.tensor([float(weight.grad is not None) for weight in weights])
        average([reached])
        for weight, share in zip(weights, reached.tolist(), strict=True):
            if share and weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        average(weight.grad for weight in weights if weight.grad is not None)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if ranks() == 1:
            return
        take_from_first(module.buffers())  # such as batch norm's statistics, as PyTorch's own DDP does
        if len(set(of_all(hashlib.sha256(weights_of(self.policy)).digest()))) > 1:
            raise UserError(
                f"The ranks' weights differ after step {trainer.global_step}, so this algorithm does not "
                "average its gradients. Train it with devices=1."
            )
