"""Presets in users' own YAML files, such as `experiment=mine.yaml`. They build on ours, and on each other."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from drive_il.errors import UserError, unknown
from drive_il.files import read_bounded

SUFFIXES = (".yaml", ".yml")
MAX_BYTES, MAX_DEPTH, MAX_FILES = 2**20, 20, 50
_GLOBAL_HEADER = re.compile(rb"^#\s*@package\s+_global_", re.MULTILINE)


def check_preset(group: str, name: str) -> None:
    options = GlobalHydra.instance().config_loader().get_group_options(group)
    if name not in options:
        hint = " To run each in turn, add -m." * ("," in name)
        raise UserError(f"{unknown(group, name, options)}{hint}")


@contextlib.contextmanager
def own_presets(overrides: Sequence[str], groups: Collection[str]) -> Iterator[list[str]]:
    """The overrides, with each file replaced by the name under which Hydra knows it during the block."""
    with contextlib.ExitStack() as stack:
        offer, named = _Offer(groups, stack), []
        for override in overrides:
            key, _, value = override.partition("=")
            is_file = key in groups and value.endswith(SUFFIXES)
            named.append(f"{key}={offer.file(key, Path(value).expanduser())}" if is_file else override)
        try:
            yield named
        except HydraException as error:
            for name, path in offer.paths.items():
                error.args = (str(error).replace(f"'{name}'", str(path)),)
            raise


class _Offer:
    def __init__(self, groups: Collection[str], stack: contextlib.ExitStack) -> None:
        self.groups, self.stack, self.count = groups, stack, 0
        self.paths: dict[str, Path] = {}  # by the name that Hydra gives in its errors

    def file(self, group: str, path: Path) -> str:
        self.count += 1
        if self.count > MAX_FILES:
            raise UserError(f"It builds on itself, or on more than {MAX_FILES} files.")
        name = re.sub(r"[^A-Za-z0-9]", "_", f"{path.name}_{self.count}")
        text = read_bounded(path, MAX_BYTES)
        preset = _parse(text, path)
        if "defaults" in preset:
            try:
                preset["defaults"] = [
                    self._default(group, entry, path.parent) for entry in preset["defaults"]
                ]
            except UserError as error:
                raise error if str(error).startswith(f"{path}: ") else UserError(f"{path}: {error}") from None
        is_global = group == "experiment" or group in preset or _GLOBAL_HEADER.search(text)
        store, self.paths[f"{group}/{name}"] = ConfigStore.instance(), path
        store.store(name, preset, group=group, package="_global_" if is_global else None)
        self.stack.callback(store._open(group).pop, f"{name}.yaml")
        return name

    def _default(self, group: str, entry: Any, folder: Path) -> Any:
        """`NAME` is of the file's own group, and `override /GROUP: NAME` of another."""
        if isinstance(entry, str):
            return entry if entry == "_self_" or entry.startswith("/") else self._named(group, entry, folder)
        if not (isinstance(entry, dict) and len(entry) == 1):
            raise UserError(f"The default {entry!r:.60} is neither a name nor `override /GROUP: NAME`.")
        ((key, name),) = entry.items()
        other = str(key).split()[-1].partition("@")[0]
        other = other[1:] if other.startswith("/") else f"{group}/{other}"
        if other not in self.groups:
            raise unknown("group of presets", other, self.groups)
        return {key: self._named(other, str(name), folder)}

    def _named(self, group: str, name: str, folder: Path) -> str:
        if name.endswith(SUFFIXES):
            return self.file(group, folder / name)
        check_preset(group, name)
        return name


def _parse(text: bytes, path: Path) -> dict[str, Any]:
    depth = 0
    try:
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise UserError(f"{path} has an alias, or is nested over {MAX_DEPTH} deep.")
        preset: Any = OmegaConf.to_container(OmegaConf.create(text.decode()))
    except (yaml.YAMLError, OmegaConfBaseException, ValueError, AssertionError) as error:
        raise UserError(f"{path} cannot be read as settings: {' '.join(str(error).split()):.200}") from error
    if not (isinstance(preset, dict) and isinstance(preset.get("defaults", []), list)):
        raise UserError(f"{path} must be a mapping of settings, whose `defaults` are a list.")
    for key in preset.keys() & {"plugins", "hydra"}:
        raise UserError(
            f"{path} has `{key}`, which can name code to run and counts only on the command line."
        )
    return preset
