"""From overrides in Hydra's sweep syntax to jobs, each with a checked config and a folder of its own."""

import glob
import hashlib
import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser

from drive_il.errors import UserError
from drive_il.runs.folder import Run
from drive_il.workflows.compose import TEXT_KEYS, compose, our_hydra
from drive_il.workflows.own_presets import SUFFIXES
from drive_il.workflows.parts import check_drivers

MAX_JOBS = 1000
MAX_NAME_BYTES = 200
_NEVER_SWEPT = ("out", "group")
_NAMING_RUNS = ("driver", "traffic_driver", "expert", "init", "reward")


class SweepJob(NamedTuple):
    name: str  # of its folder
    config: Any


def plan(command: str, overrides: Sequence[str]) -> list[SweepJob]:
    """A mistake in any job's config refuses them all."""
    choices = _choices(overrides)
    if not choices.get("out", [""])[0]:
        raise UserError(f"`drive-il {command}` needs out=…")
    out = Path(choices.pop("out")[0]).expanduser()
    if out.is_file() or Run(out).has("run"):
        raise UserError(f"{out} is a file or a single run, and cannot hold a sweep. Choose another `out`.")
    if math.prod(map(len, choices.values())) > MAX_JOBS:
        raise UserError(f"The sweep has more than the limit of {MAX_JOBS} jobs.")
    choices.setdefault("group", [out.resolve().name])
    named = {
        key for run in out.glob("*/run.json") for key in re.findall(r"(?:^|,)([\w.]+)=", run.parent.name)
    }
    swept = [key for key, values in choices.items() if len(values) > 1 or key.lstrip("+~") in named]
    labels = {key: _labels(key, choices[key]) for key in swept}

    def job(values: tuple[str, ...]) -> SweepJob:
        chosen = dict(zip(choices, values, strict=True))
        words = [
            key if key.startswith("~") and not value else f"{key}={value}" for key, value in chosen.items()
        ]
        name = _folder_name(labels, chosen)
        config = compose(command, [*words, f"out={out / name}"])
        check_drivers(config)
        return SweepJob(name, config)

    # Each value is tried once first, so that a slip in the last is not found only at the end.
    firsts = [
        tuple(values[place % len(values)] for values in choices.values())
        for place in reversed(range(max(map(len, choices.values()))))
    ]
    every = list(itertools.product(*choices.values()))
    jobs = {values: job(values) for values in dict.fromkeys([*firsts, *every])}
    return [jobs[values] for values in every]


def _choices(overrides: Sequence[str]) -> dict[str, list[str]]:
    choices = {}
    with our_hydra():
        parser = OverridesParser.create(GlobalHydra.instance().config_loader())
        for override in overrides:
            key, equals, value = override.partition("=")
            if not (equals or key.startswith("~")):
                raise UserError(f"'{override}' is not of the form key=value.")
            if key in _NEVER_SWEPT or not value:
                values = [value]
            elif key in TEXT_KEYS or any(part.endswith(SUFFIXES) for part in re.split(r"[,)]", value)):
                values = _paths(value)
                if key in _NAMING_RUNS and value.startswith("glob("):  # not the dashboard beside them
                    values = [path for path in values if Path(path).is_dir()]
            elif (parsed := parser.parse_override(override)).is_discrete_sweep():
                values = list(itertools.islice(parsed.sweep_string_iterator(), MAX_JOBS + 1))
            elif parsed.is_sweep_override():
                raise UserError(f"{override} has no end of values. Use a list, or range(START,STOP,STEP).")
            else:
                values = [value]
            if not values:
                raise UserError(f"{override} matches nothing.")
            choices[key] = list(dict.fromkeys(values))
    return choices


def _paths(text: str) -> list[str]:
    """A comma parts two values, unless it lies within a path that exists."""
    if pattern := re.fullmatch(r"glob\((.+)\)", text):
        return sorted(glob.glob(os.path.expanduser(pattern[1])))  # noqa: PTH111, PTH207  (it may be absolute)
    pieces, paths = (text[7:-1] if re.fullmatch(r"choice\(.+\)", text) else text).split(","), []
    while pieces:
        counts = range(min(len(pieces), MAX_NAME_BYTES), 1, -1)
        count = next((n for n in counts if os.path.exists(os.path.expanduser(",".join(pieces[:n])))), 1)  # noqa: PTH110, PTH111
        paths.append(",".join(pieces[:count]))
        del pieces[:count]
    return paths


def _labels(key: str, values: Sequence[str]) -> dict[str, str]:
    """Short, safe in a file's name, and different for each value."""

    def short(value: str) -> str:
        if key in TEXT_KEYS or value.endswith(SUFFIXES):
            value = re.sub(r"\.(ya?ml|xodr|xml)$", "", Path(value).name)
        return re.sub(r"[^\w.,=+-]+", "_", value).strip("_")

    folded = [short(value).casefold() for value in values]
    return {
        value: short(value) + f"-{_digest(value)}" * (folded.count(own) > 1)
        for value, own in zip(values, folded, strict=True)
    }


def _folder_name(labels: Mapping[str, Mapping[str, str]], chosen: Mapping[str, str]) -> str:
    """Its keys are sorted, so that the order on the command line does not matter."""
    parts = sorted(f"{key.lstrip('+~')}={own[chosen[key]]}" for key, own in labels.items())
    name = re.sub(r"[^\w.,=+-]", ".", ",".join(parts) or f"seed={chosen.get('seed', 0)}")
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"{name.encode()[:MAX_NAME_BYTES].decode(errors='ignore')}-{_digest(name)}"
    return name


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:6]
