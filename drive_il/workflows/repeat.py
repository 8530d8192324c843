"""`repeat`: the config of an earlier run, to be run again in a new folder."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from drive_il.errors import UserError
from drive_il.progress import tell
from drive_il.runs.folder import RUN_FILE, Run
from drive_il.runs.provenance import provenance, versions
from drive_il.sim.carla.settings import LOGISTICS
from drive_il.workflows.compose import TEXT_KEYS, checked, escaped, explain, unchecked
from drive_il.workflows.config import SCHEMAS
from drive_il.workflows.parts import part_names

# A folder may be someone else's, and must not choose which servers or accounts this machine talks to.
_NEVER_TAKEN = ("out", "device", "group", "logger", *(f"sim.{key}" for key in LOGISTICS))
_MAY_CHANGE = (*_NEVER_TAKEN, *TEXT_KEYS, "mix", "devices", "seed")
# The settings behind each of the inputs in a run's identity.
_SOURCES = {
    "data": ("data", "routes", "suite.file"),
    "tested_on": ("routes", "suite.file", "data"),
    "hazards": ("demonstrations.hazard_file",),
    "train_towns": ("towns",),
    "test_towns": ("map", "towns"),
}


def config_to_repeat(earlier: Path, overrides: Sequence[str]) -> tuple[str, Any]:
    """With its command. What has changed since, apart from its data, is told."""
    record = _record(Run(earlier))
    for key in ("driver", "expert"):
        if str(record["config"].get(key)).endswith("(from Python)"):
            raise UserError(f"The {key} of {earlier} was a Python object, which a folder does not hold.")
    config = stored_config(Run(earlier), overrides, "repeat")
    for change in _changes(record, _mapping(record.get("provenance"))):
        tell(change)
    if Path(config.out).resolve() == earlier.resolve():
        raise UserError(f"out={config.out} is the run itself. Choose a new folder.")
    return record["command"], replace(config, repeats=str(earlier))


def stored_config(run: Run, overrides: Sequence[str], asker: str) -> Any:
    """For the command `asker`. `overrides` give `out`, and may say where things are and run."""
    record = _record(run)
    command, stored, made_with = record["command"], record["config"], _mapping(record.get("provenance"))
    given = [override.partition("=")[0] for override in overrides]
    for key in given:
        if key not in _MAY_CHANGE and key.partition(".")[0] not in _NEVER_TAKEN:
            raise UserError(
                f"`drive-il {asker}` takes out=, seed=, and where things are and run, but not '{key}'."
            )
    if "out" not in given:
        raise UserError(f"`drive-il {asker}` needs out=…")
    in_carla = _mapping(stored.get("sim")).get("name") == "carla"
    here = unchecked(command, [*["sim=carla"] * in_carla, *overrides])
    try:
        config = OmegaConf.merge(OmegaConf.structured(SCHEMAS[command]), _as_text(stored))
        assert isinstance(config, DictConfig)
        _find_paths(config, Path(str(made_with.get("working_folder", ""))))
        for key in (*_NEVER_TAKEN, *given):
            section, _, last = key.rpartition(".")
            settings = _mapping(OmegaConf.to_container(OmegaConf.select(here, section)))
            if last in settings:
                OmegaConf.update(config, key, settings[last], merge=False)
    except OmegaConfBaseException as error:
        raise UserError(
            f"{run.path / RUN_FILE} cannot be repeated by this release: {explain(error)}"
        ) from error
    return checked(command, config)


def refuse_changed_inputs(earlier: Path, settings: Mapping[str, Any], inputs: Mapping[str, Any]) -> None:
    """`inputs` identify the maps, data and weights of the run that is about to repeat `earlier`."""
    identity, changed = Run(earlier).read("run")["identity"], []
    for key, now in json.loads(json.dumps(inputs)).items():
        if key in identity and identity[key] != now:
            named = [
                f"{name}={value}" for name in _SOURCES.get(key, (key,)) if (value := _at(settings, name))
            ]
            if key.endswith("_towns"):
                towns = [name for content, name in _mapping(identity[key]).items() if content not in now]
                named = [" of ".join([f"the map {', '.join(map(str, towns or now.values()))}", *named[:1]])]
            changed += named[:1] or [f"the built-in {key}"]
    if changed:
        raise UserError(
            f"{earlier} cannot be repeated, since what it read has changed: "
            f"{'; '.join(dict.fromkeys(changed))}. If the original lies elsewhere, give its path."
        )


def _record(run: Run) -> dict[str, Any]:
    if not run.has("run"):
        raise UserError(f"{run.path} is not a run's folder: it has no {RUN_FILE}.")
    record = run.read("run")
    if str(record.get("command")) not in SCHEMAS or not isinstance(record["config"], dict):
        raise UserError(f"{run.path} is not a run of {', '.join(SCHEMAS)}, so it cannot be repeated.")
    return record


def _changes(record: Mapping[str, Any], made_with: Mapping[str, Any]) -> Iterator[str]:
    installed, now = versions(), provenance()
    for name, version in _mapping(record.get("versions")).items():
        if installed.get(name, version) != version:
            yield f"{name} was {version} and is now {installed[name]}, so the result may differ."
    for key, name in (("code", "drive_il's source code"), ("platform", "The platform")):
        if made_with.get(key, now[key]) != now[key]:
            yield f"{name} is not what it was, so the result may differ."
    for name, digest in _mapping(made_with.get("plugins")).items():
        if digest not in now["plugins"].values():
            advice = (
                "which has changed" if name in now["plugins"] else "which is loaded only if plugins= names it"
            )
            yield f"The run had the plugin {name}, {advice}."


def _find_paths(config: DictConfig, then: Path) -> None:
    """A relative path is taken from where the run was started, if it is still there."""
    for key in (*TEXT_KEYS, *(f"mix.{number}.data" for number in range(len(config.get("mix", ()))))):
        path = OmegaConf.select(config, key)
        is_name = key in ("driver", "expert", "traffic_driver") and path in part_names("driver", "teacher")
        if isinstance(path, str) and not is_name and then != Path.cwd() and (then / path).exists():
            OmegaConf.update(config, key, escaped(str(then / path)))


def _as_text(value: Any, depth: int = 0) -> Any:
    """With nothing in it that would be looked up, as `${oc.env:NAME}` would."""
    if depth > 20:
        raise UserError("The run's settings are nested over 20 deep.")
    if isinstance(value, dict):
        return {key: _as_text(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item, depth + 1) for item in value]
    return escaped(value) if isinstance(value, str) else value


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _at(settings: Any, key: str) -> Any:
    for part in key.split("."):
        settings = _mapping(settings).get(part)
    return settings
