"""Compile one plain Python function for CPU threads and for CUDA.

A kernel's body and its `helper`s allocate nothing, raise nothing and use `math`, not NumPy's array
functions. Its arguments are numbers, tensors, `Table`s, and tuples or named tuples of those; on the CPU,
NumPy arrays too.
"""

import functools
import hashlib
import os
import re
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
import torch
from filelock import FileLock
from numba.extending import register_jitable

from drive_il.compute.table import Table, cuda_view

Function = TypeVar("Function", bound=Callable[..., Any])

THREADS_PER_BLOCK = 128
# Waking another thread costs about this much, so shorter launches run in the caller's.
INLINE_BELOW_US = 150.0
_OPTIONS = {"_nrt": False, "error_model": "numpy"}  # no reference counts, and no test before a division
_HELPER_OPTIONS = {**_OPTIONS, "no_cfunc_wrapper": True}


def helper(function: Function) -> Function:
    """Make a function callable from kernels. It stays callable from Python."""
    return register_jitable(**_HELPER_OPTIONS)(function)


def inline(function: Function) -> Function:
    """A `helper` that is always inlined: for short ones in hot loops that take arrays or tuples."""
    return register_jitable(forceinline=True, **_HELPER_OPTIONS)(function)


class Kernel:
    """Call it as `kernel(count, device, *args)` to run the body for each item in `range(count)`."""

    def __init__(self, body: Callable[..., None], stages: int, item_us: float) -> None:
        self.name = f"{body.__module__}.{body.__name__}"
        self.stages, self.item_us = stages, item_us
        # Numba keys its cache on a pickle of the body, which is stable only if it can be found by name.
        body.__qualname__ += ".body"
        self.body = inline(body)
        self._compiled = False

    def __call__(self, count: int, device: torch.device, *args: Any) -> None:
        self.run(count, device, views(args, device), self.item_us)

    def run(self, count: int, device: torch.device, args: tuple, item_us: float) -> None:
        """Launch with arguments that have been through `views`, which is worth doing once for many."""
        if count == 0:
            return
        if device.type == "cuda":
            self._launch_cuda(count, args)
        else:
            self._launch_cpu(count, args, item_us)

    def _launch_cpu(self, count: int, args: tuple, item_us: float) -> None:
        if not self._compiled:
            # Sweeps start cold together: one compiles, and the others load its result.
            with FileLock(self._cache_folder / "lock"):
                self._cpu(0, 0, 1, args)
            self._compiled = True
        threads = min(torch.get_num_threads(), count, 1 + int(count * item_us / INLINE_BELOW_US))
        pool = _pool(os.getpid())
        others = [pool.submit(self._cpu, first, count, threads, args) for first in range(1, threads)]
        self._cpu(0, count, threads, args)
        for other in others:
            other.result()

    def _launch_cuda(self, count: int, args: tuple) -> None:
        from numba import cuda

        blocks = count if self.stages else -(-count // THREADS_PER_BLOCK)
        stream = cuda.external_stream(torch.cuda.current_stream().cuda_stream)
        self.cuda[blocks, THREADS_PER_BLOCK, stream](count, args)

    @functools.cached_property
    def _cache_folder(self) -> Path:
        folder = platformdirs.user_cache_path("drive_il") / "kernels" / _source_digest(self.body.__module__)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @functools.cached_property
    def _cpu(self) -> Any:
        body, stages = self.body, self.stages

        def run_items(first: int, count: int, stride: int, args: tuple) -> None:
            for item in range(first, count, stride):
                body(item, *args)

        def run_teams(first: int, count: int, stride: int, args: tuple) -> None:
            for item in range(first, count, stride):
                for stage in range(stages):
                    body(item, stage, 0, 1, *args)

        run = run_teams if stages else run_items
        run.__qualname__ = self.name  # a cache index of its own
        usual_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(self._cache_folder)
        try:
            return numba.njit(nogil=True, cache=True, **_OPTIONS)(run)
        finally:
            numba.config.CACHE_DIR = usual_folder

    @functools.cached_property
    def cuda(self) -> Any:
        from numba import cuda

        warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")  # small batches are meant
        body, stages = self.body, self.stages

        def run_items(count: int, args: tuple) -> None:
            item = cuda.grid(1)
            if item < count:
                body(item, *args)

        def run_teams(count: int, args: tuple) -> None:
            for stage in range(stages):
                body(cuda.blockIdx.x, stage, cuda.threadIdx.x, cuda.blockDim.x, *args)
                cuda.syncthreads()

        return cuda.jit(run_teams if stages else run_items)


def kernel(item_us: float) -> Callable[[Callable[..., None]], Kernel]:
    """Decorate `body(item, *args)`, which takes about `item_us` microseconds on a CPU."""
    return lambda body: Kernel(body, 0, item_us)


def team_kernel(stages: int, item_us: float) -> Callable[[Callable[..., None]], Kernel]:
    """Decorate `body(item, stage, member, team, *args)`, for items too big for one GPU thread.

    The `team` members share an item, usually as `range(member, n, team)`, and all finish a stage before
    any starts the next. On CUDA the team is a block; on a CPU it is one thread, so an item stays in cache.
    """
    return lambda body: Kernel(body, stages, item_us)


class Viewed:
    """An argument of many launches, which goes through `views` only once."""

    def __init__(self, value: Any, device: torch.device) -> None:
        self.value, self.view = value, views(value, device)


def views(value: Any, device: torch.device) -> Any:
    """`value` with its tensors and tables as Numba sees them."""
    if isinstance(value, (Table, Viewed)):
        return value.view
    if isinstance(value, torch.Tensor):
        return cuda_view(value) if device.type == "cuda" else value.numpy()
    if isinstance(value, tuple):
        items = [views(item, device) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork inherits a pool without its threads."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="kernel")  # started only as needed


def _source_digest(module: str) -> str:
    """Of a module and all of ours that it imports: Numba's cache notices no edit in another file."""
    root = Path(__file__).parents[2]
    sources, pending = {}, [module]
    while pending:
        name = pending.pop()
        path = root.joinpath(*name.split(".")).with_suffix(".py")
        if name not in sources and path.exists():
            sources[name] = path.read_text(encoding="utf-8")
            pending += re.findall(r"^from (drive_il[\w.]+) import", sources[name], re.MULTILINE)
    return hashlib.sha256(repr((sorted(sources.items()), numba.config.BOUNDSCHECK)).encode()).hexdigest()[:16]
