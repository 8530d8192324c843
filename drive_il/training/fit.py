"""Run Lightning's Trainer on an algorithm, in rounds that can be resumed."""

import io
import logging
import signal
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import SIGTERMException

from drive_il.compute.device import keep_freed_memory
from drive_il.errors import UserError
from drive_il.evaluation.scores import Scores
from drive_il.files import write_atomically
from drive_il.models.policy import Policy
from drive_il.runs.folder import Run
from drive_il.training.callbacks import Progress, Reseeding, Validation
from drive_il.training.in_step import InStep
from drive_il.training.ranks import rank


class _SafeCheckpoints(TorchCheckpointIO):
    """Written atomically, and read without running code."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        if rank():
            return
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_atomically(Path(path), buffer.getvalue())

    def load_checkpoint(
        self, path: str | Path, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            checkpoint["pytorch-lightning_version"]
        except Exception as error:  # unpickling arbitrary bytes can raise anything
            raise UserError(
                f"{path} is damaged, or holds code. Delete it to train from the start."
            ) from error
        return checkpoint


def fit(
    algorithm: pl.LightningModule,
    policy: Policy,
    rounds: int,
    round_steps: int,
    validate: Callable[[], Scores],
    run: Run,
    device: torch.device,
    seed: int,
) -> None:
    """Leaves in `policy` the weights of the round that Validation chose."""
    keep_freed_memory()
    validation = Validation(policy, validate, run)
    checkpoints = ModelCheckpoint(
        run.path, run.checkpoint.stem, save_on_train_epoch_end=True, enable_version_counter=False
    )
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        with warnings.catch_warnings(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            # They advise against deliberate choices, such as a folder that is not empty.
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            trainer = pl.Trainer(
                accelerator=device.type,
                devices=1,
                max_epochs=rounds,
                logger=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                callbacks=[
                    InStep(policy),
                    Reseeding(seed),
                    validation,
                    Progress(rounds * round_steps, validation),
                    checkpoints,
                ],
                plugins=[_SafeCheckpoints(), LightningEnvironment()],
            )
            trainer.fit(
                algorithm, range(round_steps), ckpt_path=run.checkpoint if run.checkpoint.exists() else None
            )
    except SIGTERMException:  # Lightning would exit with status 0, as if all were done
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as error:  # which is what Lightning makes of Ctrl-C, after which it ignores it
        raise KeyboardInterrupt from error
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, handler)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
    policy.load_state_dict(validation.best_weights)
    policy.eval()
