"""What happens around the optimiser's steps: progress, closed-loop validation and curves."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.evaluation.scores import Scores
from drive_il.progress import progress_bar
from drive_il.runs.folder import Run
from drive_il.training.ranks import rank

LOSS_EVERY_STEPS = 50


def _is_as_good(scores: Scores, earlier: Scores) -> bool:
    if "driving_score" in scores:
        return scores["intervals"]["driving_score"][1] >= earlier["intervals"]["driving_score"][0]
    return scores["intervals"]["error"][0] <= earlier["intervals"]["error"][1]


class Validation(pl.Callback):
    """After each round, score the policy in validation, and choose whose weights to keep."""

    def __init__(self, policy: nn.Module, validate: Callable[[], Scores], run: Run) -> None:
        self.policy, self.validate, self.run = policy, validate, run
        self.curves: dict[str, Any] = {"training": [], "validation": [], "chosen_step": 0}
        self.best_weights: dict[str, torch.Tensor] = {}
        self._losses: list[Mapping[str, torch.Tensor]] = []

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self._losses.append(outputs)
        if len(self._losses) == getattr(module, "steps_per_point", LOSS_EVERY_STEPS) or trainer.is_last_batch:
            means = {
                name: torch.stack([losses[name] for losses in self._losses]).mean().item() for name in outputs
            }
            if not all(map(math.isfinite, means.values())):
                rate = getattr(module, "rate_setting", "algorithm.learning_rate")
                raise UserError(f"Training diverged by step {trainer.global_step}. Lower {rate}.")
            self.curves["training"].append({"step": trainer.global_step, **means})
            self._losses.clear()
            if trainer.is_last_batch and hasattr(module, "tell_of_round"):
                module.tell_of_round(self.curves["training"])  # type: ignore[operator]

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.policy.eval()
        scores = self.validate()
        self.policy.train()
        rounds = self.curves["validation"]
        # Longer training usually helps, so an earlier round is kept only if it is better beyond noise.
        if all(_is_as_good(scores, earlier) for earlier in rounds):
            self.best_weights = {
                name: value.to("cpu", copy=True) for name, value in self.policy.state_dict().items()
            }
            self.curves["chosen_step"] = trainer.global_step
        rounds.append({"step": trainer.global_step, **scores, **module.round_facts()})  # type: ignore[operator]
        if not rank():
            self.run.write("curves", self.curves)

    def state_dict(self) -> dict[str, Any]:
        return {"curves": self.curves, "best_weights": self.best_weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.curves, self.best_weights = state["curves"], state["best_weights"]


class Reseeding(pl.Callback):
    """Dropout depends on the seed, the rank and the step alone, so a resumed run goes on exactly."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(
        self, trainer: pl.Trainer, module: pl.LightningModule, batch: Any, index: int
    ) -> None:
        seed = int(np.random.SeedSequence([self.seed, 6, trainer.global_step]).generate_state(1)[0]) + rank()
        (torch.cuda if module.on_gpu else torch.default_generator).manual_seed(seed)


class Progress(pl.Callback):
    """One bar for the whole of training, with the latest loss and validation score."""

    def __init__(self, steps: int, validation: Validation) -> None:
        self.steps, self.validation = steps, validation

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._bar = progress_bar("Training", self.steps, trainer.global_step, unit="step")

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: pl.LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        self._bar.update()
        if trainer.global_step % LOSS_EVERY_STEPS == 0:
            self._show_latest()

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._show_latest()
        self._bar.close()

    def on_exception(self, trainer: pl.Trainer, module: pl.LightningModule, exception: BaseException) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()

    def _show_latest(self) -> None:
        curves = self.validation.curves
        latest = [f"loss {point['loss']:.2f}" for point in curves["training"][-1:] if "loss" in point]
        for scores in curves["validation"][-1:]:
            name = "driving_score" if "driving_score" in scores else "error"
            latest.append(f"validation {name.replace('_', ' ')} {scores[name]:.3g}")
        self._bar.set_postfix_str(", ".join(latest), refresh=False)
