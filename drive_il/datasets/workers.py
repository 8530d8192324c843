"""Work on a download's parts with every core, taking the results in order."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Future
from pathlib import Path
from typing import Any, TypeVar

from drive_il.errors import UserError
from drive_il.plugins import load_plugins, loaded_plugins

POOL_BYTES = 2**26  # less than this is read before a pool has started
AHEAD = 3  # tasks for each worker that may be begun before the oldest result is taken

Result = TypeVar("Result")


def worker_count(input_bytes: int) -> int:
    if input_bytes < POOL_BYTES:
        return 1
    import loky

    return int(loky.cpu_count())  # it heeds affinity and containers' quotas


def in_order(
    work: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], workers: int
) -> Generator[Result, None, None]:
    """`work(*task)` for each task. Close it to stop the workers early."""
    workers = min(workers, len(tasks))
    if workers <= 1:
        yield from (work(*task) for task in tasks)
        return
    # loky's fresh processes do not run the main script again, and get classes defined there by value.
    import loky

    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start, initargs=(loaded_plugins(), os.getpid()), env=threads
    )
    running: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(work, *task))
            if len(running) >= AHEAD * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenExecutor as error:
        raise UserError(
            "A worker process died, perhaps for lack of memory. Try again with fewer --workers."
        ) from error
    except KeyboardInterrupt:
        pool.shutdown(kill_workers=True)
        raise
    finally:
        for future in running:
            future.cancel()
        pool.shutdown()  # gently, as a killed worker leaks its semaphores


def _start(plugins: Sequence[Path], parent: int) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    load_plugins(plugins)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
