"""From Hydra overrides to a checked, typed config, with Hydra's errors put plainly."""

import contextlib
import dataclasses
import difflib
import functools
import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException

from drive_il.errors import UserError, unknown
from drive_il.runs.folder import Run
from drive_il.workflows.config import LIMITS, MAY_BE_NULL, PIXELS, SCHEMAS, CalibrateConfig
from drive_il.workflows.own_presets import check_preset, own_presets
from drive_il.workflows.parts import check_parts

# Left bare, Hydra rejects `é`, `,` and `=` in these, and turns `2024_01` into a number.
TEXT_KEYS = (
    "data",
    "towns",
    "map",
    "routes",
    "driver",
    "traffic_driver",
    "expert",
    "preference",
    "init",
    "reward",
    "out",
    "group",
    "repeats",
    "suite.file",
    "demonstrations.hazard_file",
)
_INITS_POLICY = "of_init"

for _command, _schema in {**SCHEMAS, "calibrate": CalibrateConfig}.items():
    ConfigStore.instance().store(f"{_command}_schema", _schema)


def as_overrides(settings: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Python keywords as overrides. A nested mapping sets the keys inside a section."""
    overrides = []
    for key, value in settings.items():
        if isinstance(value, Mapping):
            overrides += as_overrides(value, f"{prefix}{key}.")
        elif value is not None:
            overrides.append(
                f"{prefix}{key}={_nested(value) if isinstance(value, list | tuple) else _text(value)}"
            )
    return overrides


def _text(value: Any) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _nested(value: Any) -> str:
    """In Hydra's grammar."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_nested(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_nested, value)) + "]"
    return quote(_text(value)) if isinstance(value, str | os.PathLike) else str(value)


def escaped(text: str) -> str:
    """So that OmegaConf looks up nothing in it."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def quote(text: str) -> str:
    return QuotedString(escaped(text), Quote.single).with_quotes()


def compose(command: str, overrides: Sequence[str]) -> Any:
    """An instance of the command's schema."""
    return checked(command, unchecked(command, overrides))


def checked(command: str, config: DictConfig) -> Any:
    for key in OmegaConf.missing_keys(config):
        raise UserError(f"`drive-il {command}` needs {key}=…")
    try:
        for key, (least, greatest) in LIMITS.items():
            value = OmegaConf.select(config, key, default=least)
            if not (value is None and key in MAY_BE_NULL) and not (
                isinstance(value, int | float) and least <= value <= greatest
            ):
                raise UserError(f"{key} must be a number from {least:g} to {greatest:g}, not {value}.")
        if config.get("pixels", "auto") not in PIXELS:
            raise unknown("pixels", config.pixels, PIXELS)
        if not all(0 < source.weight < math.inf for source in config.get("mix", ())):
            raise UserError("Each weight in mix must be a number above 0.")
        settings: Any = OmegaConf.to_object(config)
        check_parts(dataclasses.asdict(settings))
        return settings
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def describe(command: str, overrides: Sequence[str]) -> str:
    """Every setting, as YAML."""
    return OmegaConf.to_yaml(unchecked(command, overrides))


def unchecked(command: str, overrides: Sequence[str]) -> DictConfig:
    given = dict(override.partition("=")[::2] for override in overrides)
    if command == "collect" and any(map(_is_of_policy, overrides)):
        return _collecting_for_policy(overrides)
    if command == "train" and given.get("init") and "policy" not in given:
        with _policy_of(os.path.expanduser(given["init"])):  # noqa: PTH111  (messages show it as typed)
            return _from_presets(command, [f"policy={_INITS_POLICY}", *overrides])
    return _from_presets(command, overrides)


def _is_of_policy(override: str) -> bool:
    return override.lstrip("+~").startswith(("policy=", "policy."))


def _collecting_for_policy(overrides: Sequence[str]) -> DictConfig:
    """The policy is the one that `train` would make. So is the expert's speed, unless that is given."""
    training = _from_presets("train", list(filter(_is_of_policy, overrides)))
    rest = [override for override in overrides if not _is_of_policy(override)]
    config = _from_presets("collect", [f"expert_speed={training.expert_speed}", *rest])
    config.policy = training.policy
    return config


@contextlib.contextmanager
def _policy_of(init: str) -> Iterator[None]:
    """Offer a run's policy as a preset, with its learning rate. What only watches is left out."""
    from drive_il.models.policy import WATCHERS, load_policy

    run, parts = Run(Path(init)), load_policy(init).spec
    preset: dict[str, Any] = {"policy": {name: part for name, part in parts.items() if name not in WATCHERS}}
    algorithm = run.read("run")["config"].get("algorithm", {}) if run.has("run") else {}
    if "learning_rate" in algorithm:
        preset["algorithm"] = {"learning_rate": algorithm["learning_rate"]}
    if "${" in json.dumps(preset):  # Hydra would look it up, in the environment too
        raise UserError(f"init={init} is damaged: its settings hold an interpolation.")
    presets = ConfigStore.instance()
    presets.store(_INITS_POLICY, preset, group="policy", package="_global_")
    try:
        yield
    finally:
        del presets.repo["policy"][f"{_INITS_POLICY}.yaml"]


def _from_presets(command: str, overrides: Sequence[str]) -> DictConfig:
    with our_hydra(), own_presets(overrides, _groups(command)) as named:
        _check_keys(command, named)
        return hydra.compose(command, [_quoted(override) for override in named])


@contextlib.contextmanager
def our_hydra() -> Iterator[None]:
    """Within it, Hydra reads our presets and its errors are UserErrors."""
    # The caller may be a Hydra application itself.
    theirs, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with hydra.initialize_config_module("drive_il.conf", version_base="1.3"):
            yield
    except (HydraException, OmegaConfBaseException) as error:
        raise explain(error) from error
    finally:
        GlobalHydra.instance().hydra = theirs


def _quoted(override: str) -> str:
    key, _, value = override.partition("=")
    if key not in TEXT_KEYS:
        return override
    if not value:
        raise UserError(f"{key}= needs a value.")
    return f"{key}={quote(os.path.expanduser(value))}"  # noqa: PTH111  (it may not be a path)


@functools.cache
def _groups(command: str) -> set[str]:
    loader = GlobalHydra.instance().config_loader()
    top = [
        group
        for group in hydra.compose(command, return_hydra_config=True).hydra.runtime.choices
        if "/" not in group
    ]
    return {*top, *(f"{group}/{inner}" for group in top for inner in loader.list_groups(group))}


def _check_keys(command: str, overrides: Sequence[str]) -> None:
    """Name the nearest valid key or preset; Hydra would suggest adding the mistyped one with a plus."""
    groups = _groups(command)
    for override in overrides:
        if override.lstrip("+~").startswith(("hydra.", "hydra/")):
            raise UserError(f"'{override}': Hydra's launcher is for sweeps. Add -m.")
        if "=" not in override and not override.startswith("~"):
            raise UserError(f"'{override}' is not of the form key=value.")
    pairs = [override.partition("=")[::2] for override in overrides]
    presets = [(key, value) for key, value in pairs if key in groups]
    for key, value in presets:
        check_preset(key, value)
    known = {
        *groups,
        *_keys(OmegaConf.to_container(hydra.compose(command, ["=".join(pair) for pair in presets]))),
    }
    for marked, _ in pairs:
        key = marked.lstrip("+~")
        # These sections are handed to a registered part, which checks their keys itself.
        added_to_part = marked != key and key.startswith(
            ("policy.", "distil.policy.", "algorithm.", "sim.", "suite.", "law.")
        )
        if key not in known and not added_to_part:
            by_last_part = {name.rpartition(".")[2]: name for name in sorted(known, reverse=True)}
            near = difflib.get_close_matches(key, known, 1, 0.75) or [
                by_last_part[name]
                for name in difflib.get_close_matches(key.rpartition(".")[2], by_last_part, 1)
            ]
            hint = (
                f"Did you mean '{near[0]}'?" if near else f"`drive-il {command} --help` lists the main ones."
            )
            raise UserError(f"Unknown config key '{key}' for {command}. {hint}")


def _keys(section: Any, prefix: str = "") -> Iterator[str]:
    for key, value in section.items() if isinstance(section, dict) else ():
        yield prefix + key
        yield from _keys(value, f"{prefix}{key}.")


def explain(error: Exception) -> UserError:
    causes = [
        cause for cause in (error, error.__cause__ or error.__context__) if cause and str(cause).strip()
    ]
    lines = [str(cause).strip().splitlines()[0].rstrip(":") for cause in causes]
    if len(lines) > 1:
        lines[0] = re.sub(r": \w+ raised while composing config$", "", lines[0])
    cause = causes[-1] if causes else None
    if isinstance(cause, ConfigKeyError) and dataclasses.is_dataclass(cause.object_type):  # a key in a file
        keys = [field.name for field in dataclasses.fields(cause.object_type)]
        lines[-1] = str(unknown("config key", str(cause.key), keys))
    hint = ". To run each value in turn, add -m." * ("--multirun" in str(error))
    return UserError(": ".join(dict.fromkeys(lines)) + hint)
