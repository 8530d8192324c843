"""The folder that a command writes to: locked while in use, and never shared by two different runs."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from drive_il.errors import UserError
from drive_il.files import PARTIAL_SUFFIX, read_versioned, write_versioned
from drive_il.inline import ShownInline
from drive_il.runs.provenance import provenance, versions

FORMAT_VERSION = 1
RUN_FILE, LOCK_FILE = "run.json", ".lock"
_SECTIONS = {
    "run": ("config", "identity"),
    "summary": ("intervals", "infractions", "conditions", "notes"),
    "curves": ("training", "validation"),
    "calibration": ("laws", "notes"),
    "explanations": ("brakes", "saliency", "notes"),
}


@dataclass(frozen=True)
class Run(ShownInline):
    """A run's folder, and what lies where in it."""

    path: Path

    @property
    def demonstrations(self) -> Path:
        return self.path / "demonstrations"

    @property
    def rollouts(self) -> Path:
        return self.path / "rollouts"

    @property
    def fallback_episodes(self) -> Path:
        return self.path / "fallback_episodes"

    @property
    def teacher(self) -> "Run":
        """Of the policy that was distilled."""
        return Run(self.path / "teacher")

    @property
    def clone(self) -> "Run":
        """Of the cloned policy that training started from, or is compared with."""
        return Run(self.path / "clone")

    @property
    def checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def policy(self) -> Path:
        return self.path / "policy"

    @property
    def episodes(self) -> Path:
        return self.path / "episodes"

    @property
    def expert_episodes(self) -> Path:
        return self.path / "expert_episodes"

    @property
    def constant_velocity_episodes(self) -> Path:
        return self.path / "constant_velocity_episodes"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def leaderboard_results(self) -> Path:
        return self.path / "leaderboard.json"

    def __fspath__(self) -> str:
        return str(self.path)

    def has(self, name: str) -> bool:
        return (self.path / f"{name}.json").is_file()

    def read(self, name: str) -> dict[str, Any]:
        """One of `_SECTIONS`."""
        path = self.path / f"{name}.json"
        content = read_versioned(path, FORMAT_VERSION)
        for key in _SECTIONS[name]:
            if not isinstance(content.get(key), dict | list):
                raise UserError(f"{path} is damaged: it has no '{key}'.")
        return content

    def write(self, name: str, content: dict[str, Any]) -> None:
        write_versioned(self.path / f"{name}.json", FORMAT_VERSION, content)

    @property
    def summary(self) -> dict[str, Any]:
        return self.read("summary")


@contextmanager
def claim(
    path: Path,
    command: str,
    config: Mapping[str, Any],
    identity: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
) -> Iterator[Run]:
    """Lock the folder for a new run, or to resume the one in it.

    `identity` is all that decides the result. A folder that holds anything else is refused untouched. A
    setting that did not exist when the folder was made counts as having had its value in `defaults`.
    """
    run, wanted = Run(path), json.loads(json.dumps({"command": command, **identity}))
    _refuse_another(run, wanted, defaults or {})
    with locked(path):
        _refuse_another(run, wanted, defaults or {})  # one may have come and gone since the first look
        if not run.has("run"):
            facts = {"group": config.get("group"), "versions": versions(), "provenance": provenance()}
            run.write("run", {"command": command, "config": dict(config), "identity": wanted, **facts})
        yield run


@contextmanager
def locked(path: Path) -> Iterator[None]:
    lock = FileLock(path / LOCK_FILE, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise UserError(f"{path} is in use by another drive-il command.") from error
    except OSError as error:
        raise UserError(f"Cannot write to {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def _refuse_another(run: Run, wanted: dict[str, Any], defaults: Mapping[str, Any]) -> None:
    advice = "Nothing was changed; choose another `out`."
    if run.has("run"):
        found = dict(run.read("run")["identity"])
        if found.get("command") != wanted["command"]:
            raise UserError(
                f"{run.path} holds a different run, of `drive-il {found.get('command')}`. {advice}"
            )
        if changes := list(_differences(found, wanted, defaults)):
            raise UserError(f"{run.path} holds a different run: {'; '.join(changes[:3])}. {advice}")
    elif run.path.is_file():
        raise UserError(f"{run.path} is a file, not a folder. {advice}")
    elif run.path.exists() and any(
        entry.name not in (LOCK_FILE, RUN_FILE + PARTIAL_SUFFIX) for entry in run.path.iterdir()
    ):
        raise UserError(f"{run.path} holds files that are not a drive-il run. {advice}")


def _differences(found: Any, wanted: Any, defaults: Any, key: str = "") -> Iterator[str]:
    if isinstance(found, dict) and isinstance(wanted, dict):
        for name in dict.fromkeys([*found, *wanted]):
            default = defaults.get(name) if isinstance(defaults, Mapping) else None
            dotted = f"{key}.{name}" if key else name
            yield from _differences(found.get(name, default), wanted.get(name), default, dotted)
    elif found != wanted:
        yield f"{key} was {found!s:.40} and is now {wanted!s:.40}"
