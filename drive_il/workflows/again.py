"""The command that drives one of a run's episodes again."""

import hashlib
import os
import re
import shlex
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from drive_il.report.dashboard.recipes import at_the_wheel
from drive_il.report.dashboard.results import Result
from drive_il.sim.idm import is_calibrated
from drive_il.workflows.compose import as_overrides
from drive_il.workflows.config import Budget, EvaluateConfig

_AS_GIVEN = ("traffic", "weather")
_PATHS = ("towns", "map", "routes", "traffic_driver")
_UNLESS_DEFAULT = ("pixels", "expert_speed", "device")
_NAMES = ("ids", "kinds")  # of the suite's settings


def command_pieces(result: Result) -> list[str] | None:
    """Joined by an episode's number, they are a command for a POSIX shell.

    A driver that was a Python function has none. The new run goes outside this one and its sweep.
    """
    config, path = result.config, os.path.abspath(result.run)  # noqa: PTH100  (it also drops any `..`)
    driver = path if result.weights else str(config.get("driver"))
    if not result.weights and result.identity.get("driver") != driver:
        driver = str(result.place("driver"))
        if not is_calibrated(Path(driver)):
            return None
    command = shlex.join(["drive-il", "evaluate", f"driver={driver}", *_test_overrides(result)])
    digest = hashlib.sha256(os.fsencode(command + str(result.weights))).hexdigest()[:6]
    return [f"{command} episode=", f" out=runs/again/{slug(result.run.path.name)}-{digest}-", ""]


def slug(name: str) -> str:
    """Safe in a shell and as a file's name."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", name)[:60].strip("-") or "run"


def _test_overrides(result: Result) -> list[str]:
    config, defaults = result.config, EvaluateConfig()
    budget = {**vars(Budget()), **config.get("budget", {})}
    settings = {key: config.get(key) for key in _AS_GIVEN} | {key: result.place(key) for key in _PATHS}
    if config.get("test_towns") is not None:
        settings["test_towns"] = _listed(config["test_towns"])
    if any("log" in one.entry.info for one in result.outcomes.values()):  # else it is what was learned from
        settings["data"] = result.place("data")
    settings |= {
        key: config[key] for key in _UNLESS_DEFAULT if key in config and config[key] != getattr(defaults, key)
    }
    settings["episodes"] = min(config.get("episodes", defaults.episodes), budget["episodes"])
    settings["seed"] = config.get("seed") if result.command == "evaluate" else None  # train's test has none
    if budget["episode_seconds"] != Budget().episode_seconds:
        settings["budget"] = {"episode_seconds": budget["episode_seconds"]}
    law = (seated := at_the_wheel(result)).pop("law", {})
    suite = {
        key: _listed(value) if key in _NAMES and value is not None else value
        for key, value in config.get("suite", {}).items()
    }
    return [
        *_part("suite", suite, "town"),
        *_part("sim", config.get("sim", {}), "embedded"),
        *as_overrides(settings | seated),
        *as_overrides(law, "+law."),
    ]


def _listed(value: Any) -> list | str:
    """Names, in quotes unless they plainly need none."""
    names = value if isinstance(value, list) else [value]
    if not all(re.fullmatch(r"[A-Za-z]+[0-9_]\w*", str(name), re.ASCII) for name in names):
        return names
    return names[0] if len(names) == 1 else f"[{','.join(names)}]"


def _part(group: str, settings: Mapping[str, Any], default: str) -> list[str]:
    """The preset of its name and the changes to it. A plugin's part is written over the default preset."""
    presets = {
        file.name.removesuffix(".yaml"): file for file in (resources.files("drive_il.conf") / group).iterdir()
    }
    name = name if (name := settings.get("name")) in presets else default
    content = yaml.safe_load(presets[name].read_text(encoding="utf-8"))
    preset = content.get(group, content)
    for parent in preset.pop("defaults", ()):
        preset = preset if parent == "_self_" else yaml.safe_load(presets[parent].read_text()) | preset
    changed = {key: value for key, value in settings.items() if key in preset and preset[key] != value}
    added = {key: value for key, value in settings.items() if key not in preset}
    return [
        *[f"{group}={name}"] * (name != default),
        *as_overrides(changed, f"{group}."),
        *as_overrides(added, f"++{group}."),
        *(f"~{group}.{key}" for key in preset if key not in settings and settings.get("name") != name),
    ]
