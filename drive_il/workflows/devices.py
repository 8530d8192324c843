"""`devices=N`: this process is rank 0, and starts the other ranks for as long as it is learning."""

import contextlib
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from drive_il.compute.device import pick_device
from drive_il.errors import UserError
from drive_il.models.policy import SPEC_FILE
from drive_il.runs.folder import Run
from drive_il.workflows.config import TrainConfig
from drive_il.workflows.processes import REFUSED, TERMINATED, Child, pack
from drive_il.workflows.setup import in_carla

INTERFACES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
# A rank that dies is noticed by its connection, so the others may wait for one that lives.
PATIENCE = timedelta(days=1)
DYING_S = 10.0  # from a rank's broken connection to its exit, at most


def check_devices(config: TrainConfig) -> None:
    devices, size = config.devices, config.sampling.batch_size
    if devices == 1 or (Run(Path(config.out)).policy / SPEC_FILE).exists():
        return
    if in_carla(config):
        raise UserError(
            f"devices={devices} cannot share CARLA's servers. Record with `drive-il collect sim=carla`, "
            "train on that data= without sim=carla, and then `drive-il evaluate sim=carla`."
        )
    if size < 2 * devices:
        raise UserError(
            f"devices={devices} needs a sampling.batch_size of at least {2 * devices}, not {size}."
        )
    if pick_device(config.device).type == "cuda" and torch.cuda.device_count() < devices:
        raise UserError(
            f"devices={devices} needs as many GPUs, and PyTorch sees {torch.cuda.device_count()}. For "
            "processes on the CPU, add device=cpu."
        )


@contextlib.contextmanager
def other_ranks(config: TrainConfig, work: Callable[..., object], *args: Any) -> Iterator[None]:
    """They call `work(*args)` beside the block, and are gone after it, however it ends."""
    if config.devices == 1:
        yield
        return
    devices, threads = config.devices, max(torch.get_num_threads() // config.devices, 1)
    with contextlib.ExitStack() as stack:
        folder, children = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="drive_il-"))), []
        for rank in range(1, devices):
            call = pack(_follow, folder, rank, devices, threads, work, args)
            log = stack.enter_context((folder / f"{rank}.log").open("wb"))
            children.append(stack.enter_context(Child(call, log, 0, _own_gpu_first(config, rank))))
        while not all((folder / f"{rank}.ready").exists() for rank in range(1, devices)):
            _raise_failure(children, folder, within_s=0.05)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        for name in INTERFACES:
            stack.callback(_restore, name, os.environ.get(name))
        try:
            _join(folder, 0, devices, threads)
            stack.callback(distributed.destroy_process_group)
            yield
            distributed.barrier()
        except RuntimeError as error:
            if "gloo" in str(error).lower():  # a connection broke
                _raise_failure(children, folder, DYING_S)
            raise


def _follow(
    folder: Path, rank: int, devices: int, threads: int, work: Callable[..., object], args: Sequence[Any]
) -> None:
    (folder / f"{rank}.ready").touch()
    _join(folder, rank, devices, threads)
    work(*args)
    distributed.barrier()
    threading.Event().wait()  # to be stopped, since leaving could break a barrier that others are still in


def _join(folder: Path, rank: int, devices: int, threads: int) -> None:
    """The ranks find each other through a file, and listen on the loopback interface alone."""
    os.environ.update(dict.fromkeys(INTERFACES, LOOPBACK))
    torch.set_num_threads(threads)
    store = distributed.FileStore(str(folder / "meeting"), devices)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=devices, timeout=PATIENCE)


def _restore(name: str, value: str | None) -> None:
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value


def _own_gpu_first(config: TrainConfig, rank: int) -> dict[str, str]:
    """PyTorch, Lightning and Numba then all take the rank's own for `cuda`."""
    if pick_device(config.device).type != "cuda":
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",") if visible else list(map(str, range(torch.cuda.device_count())))
    return {"CUDA_VISIBLE_DEVICES": ",".join(gpus[rank:] + gpus[:rank])}


def _raise_failure(children: Sequence[Child], folder: Path, within_s: float) -> None:
    """That of the rank which failed by itself, if one does, and not just for the loss of another."""
    deadline = time.monotonic() + within_s
    while time.monotonic() < deadline:
        for rank, child in enumerate(children, start=1):
            if child.status == TERMINATED:
                raise SystemExit(TERMINATED)
            if child.status == REFUSED:
                raise UserError(child.cause())
            if child.status and "gloo" not in child.cause().lower():
                if child.status == 1:
                    log = (folder / f"{rank}.log").read_text(errors="replace")
                    raise RuntimeError(f"Rank {rank} failed:\n{log[log.find('Traceback') :]}") from None
                raise UserError(f"Rank {rank} failed. {child.cause()} The same command goes on from here.")
        time.sleep(0.05)
