"""Call a function in a fresh Python process, which has the user's parts and never outlives its parent."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import cloudpickle

from drive_il.errors import UserError
from drive_il.plugins import load_plugins, loaded_plugins
from drive_il.registry import register
from drive_il.workflows.parts import users_parts

# The path comes first, so that no module is taken from the working folder unless the parent would take it.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import _serve; _serve(*sys.argv[1:3])"
REFUSED, INTERRUPTED, TERMINATED = 2, 128 + signal.SIGINT, 128 + signal.SIGTERM


def pack(work: Callable[..., object], *args: Any) -> bytes:
    """A call for a Child. Functions and parts that were defined in a script or a notebook go by value."""
    try:
        return pickle.dumps(loaded_plugins()) + cloudpickle.dumps((users_parts(), work, args))
    except (pickle.PicklingError, TypeError) as error:
        raise UserError(
            f"A part or a driver of yours cannot be sent to another process: {error}. Define it in a module."
        ) from error


class Child:
    """Once it is stopped, or its parent is gone, it is interrupted and has `grace_s` to clean up."""

    def __init__(
        self,
        call: bytes,
        output: IO[Any] | None,
        grace_s: float,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._folder, self._grace_s = tempfile.TemporaryDirectory(prefix="drive_il-"), grace_s
        Path(self._folder.name, "call").write_bytes(call)
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-c", _PROGRAM, self._folder.name, str(grace_s), *sys.path],
            stdin=subprocess.PIPE,  # nothing is sent: its end tells the child to stop
            stdout=output,
            stderr=output,
            env={**os.environ, **(environment or {})},
        )

    @property
    def status(self) -> int | None:
        """As a shell gives it. None while it runs."""
        code = self.process.poll()
        return 128 - code if code and code < 0 else code

    def cause(self) -> str:
        """Of its failure, in a sentence."""
        told, status = Path(self._folder.name, "cause"), self.status or 0
        if told.exists():
            return told.read_text(encoding="utf-8")
        if status == 137:
            return "It was killed, perhaps for lack of memory."
        return (
            f"It was ended by signal {status - 128}." if status > 128 else f"It ended with status {status}."
        )

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin is not None
        self.process.stdin.close()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(self._grace_s)
        finally:
            self.process.kill()
            self.process.wait()
            self._folder.cleanup()


def _serve(folder: str, grace_s: str) -> None:
    _interrupt_once()
    threading.Thread(target=_end_with_parent, args=(float(grace_s),), daemon=True).start()
    try:
        with Path(folder, "call").open("rb") as call:
            load_plugins(pickle.load(call))
            parts, work, args = pickle.load(call)
        for kind, name, part in parts:
            register(kind, name)(part)
        work(*args)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:  # the parent reports it
        refused = isinstance(error, UserError | OSError)
        if not refused:
            traceback.print_exc()
        cause = str(error) if refused else f"{type(error).__name__}: {error}"
        Path(folder, "cause").write_text(cause, encoding="utf-8", errors="replace")
        sys.exit(REFUSED if refused else 1)


def _interrupt_once() -> None:
    """Ctrl-C comes from the terminal and again from the parent, and must not break into the cleaning up."""
    errors = [KeyboardInterrupt]

    def interrupt(*_: object) -> None:
        if errors:
            raise errors.pop()

    signal.signal(signal.SIGINT, interrupt)


def _end_with_parent(grace_s: float) -> None:
    os.read(0, 1)
    if grace_s:
        signal.raise_signal(signal.SIGINT)
        time.sleep(grace_s)
    os._exit(INTERRUPTED)
