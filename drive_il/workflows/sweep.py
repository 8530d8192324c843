"""`-m`: hand a sweep's jobs to one of Hydra's launchers. Each runs in a process of its own."""

import contextlib
import functools
import importlib
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig

from drive_il.errors import UserError, unknown
from drive_il.progress import tell
from drive_il.runs.folder import Run
from drive_il.workflows.compose import our_hydra, quote
from drive_il.workflows.own_presets import check_preset
from drive_il.workflows.processes import INTERRUPTED, TERMINATED, Child, pack
from drive_il.workflows.sweep_plan import SweepJob, plan

LOGS = ".logs"
_GAVE_UP = "The launcher gave up, and it may still be running"
LAUNCHER, LAUNCHER_SETTING = "hydra/launcher", "hydra.launcher."
EXTRA_LAUNCHERS = ("joblib", "submitit_local", "submitit_slurm")
CLEANING_UP_S = 20.0  # for a job that is stopped, which may have servers and loggers to close
SLURM_VERDICT_S = 300.0  # from its SIGTERM to its word on whether the job is cancelled or pre-empted


class Outcome(NamedTuple):
    run: Run
    failure: str | None


class _Task(NamedTuple):
    name: str
    call: bytes
    log: Path | None


def perform(command: str, config: Any) -> Any:
    return getattr(importlib.import_module(f"drive_il.workflows.{command}"), command)(config)


def jobs_of(command: str, overrides: Sequence[str]) -> list[SweepJob]:
    return plan(command, [word for word in overrides if not _is_of_hydra(word)])


def sweep(command: str, overrides: Sequence[str]) -> list[Outcome]:
    """Jobs that have finished before are only checked, here, so that they wait in no queue."""
    launching = list(filter(_is_of_hydra, overrides))
    _check_launching(launching)
    jobs = jobs_of(command, overrides)
    runs = {job.name: Run(Path(job.config.out)) for job in jobs}
    failures = {job.name: _recheck(command, job.config) for job in jobs if runs[job.name].report.exists()}
    left = [job for job in jobs if job.name not in failures]
    if left:
        logs = runs[left[0].name].path.parent.absolute() / LOGS
        in_turn = _launcher_name(launching) == "basic"
        tell(f"{len(left)} of {len(jobs)} jobs to run." + f" Their output goes to {logs}." * (not in_turn))
        tasks = [
            _Task(job.name, pack(perform, command, job.config), None if in_turn else logs / f"{job.name}.log")
            for job in left
        ]
        for job, failure in zip(left, _launch(tasks, launching, logs), strict=True):
            lost_sight = failure and failure.startswith(_GAVE_UP) and runs[job.name].report.exists()
            failures[job.name] = None if lost_sight else failure
    return [Outcome(run, failures[name]) for name, run in runs.items()]


def _is_of_hydra(override: str) -> bool:
    return override.lstrip("+~").startswith(("hydra.", "hydra/"))


def _launcher_name(launching: Sequence[str]) -> str:
    return dict(override.partition("=")[::2] for override in launching).get(LAUNCHER, "basic")


def _check_launching(launching: Sequence[str]) -> None:
    name = _launcher_name(launching)
    with our_hydra():
        installed = GlobalHydra.instance().config_loader().get_group_options(LAUNCHER)
        if name in EXTRA_LAUNCHERS and name not in installed:
            raise UserError(f"{LAUNCHER}={name} needs an extra: pip install 'drive-il[sweeps]'.")
        check_preset(LAUNCHER, name)
        usual = hydra.compose("sweep", [f"{LAUNCHER}={name}"], return_hydra_config=True).hydra.launcher
        known = [LAUNCHER, *(LAUNCHER_SETTING + key for key in usual if not key.startswith("_"))]
        for override in launching:
            if "_target_" in override:
                raise UserError(f"{override}: no setting may name code to run.")
            key = ".".join(override.lstrip("+~").partition("=")[0].split(".")[:3])
            if key not in known:
                raise unknown(f"setting for the launcher '{name}':", key, known)
        hydra.compose("sweep", list(launching))


def _recheck(command: str, config: Any) -> str | None:
    try:
        perform(command, replace(config, device="cpu"))
    except (UserError, OSError) as error:
        return str(error)
    return None


def _launch(tasks: Sequence[_Task], launching: Sequence[str], logs: Path) -> list[str | None]:
    """Why each failed, or None."""
    with our_hydra():
        overrides = [*launching, f"hydra.sweep.dir={quote(str(logs))}"]
        config = hydra.compose("sweep", overrides, return_hydra_config=True)
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
        launcher = Plugins.instance().instantiate_launcher(context, functools.partial(_run, tasks), config)
        try:
            results = launcher.launch([[f"job={number}"] for number in range(len(tasks))], 0)
        except (RuntimeError, ValueError) as error:  # the launcher's own: it lost a job, or could submit none
            return [f"{_GAVE_UP}: {_first_line(error)}"] * len(tasks)
        finally:
            with contextlib.suppress(OSError):
                logs.rmdir()  # if it is empty
    return [
        one.return_value if one.status == JobStatus.COMPLETED else _first_line(one._return_value)
        for one in results
    ]


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def _run(tasks: Sequence[_Task], chosen: DictConfig) -> str | None:
    """Where the launcher puts it. Whatever ends this call, such as a pre-emption, ends the job too."""
    task = tasks[chosen.job]
    tell(f"Starting {task.name}")
    with (
        task.log.open("ab") if task.log else contextlib.nullcontext() as log,
        Child(task.call, log, CLEANING_UP_S) as child,
    ):
        child.process.wait()
        if child.status == INTERRUPTED and not task.log:
            raise KeyboardInterrupt
        if child.status == TERMINATED and os.environ.get("SUBMITIT_EXECUTOR") == "slurm":
            time.sleep(SLURM_VERDICT_S)  # to return now would lose the chance of being requeued
        failure = child.cause() if child.status else None
    tell(f"{task.name} failed: {failure}" if failure else f"Finished {task.name}")
    return failure
