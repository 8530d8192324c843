"""Check the parts that a config names. Ours are looked up in their source, since PyTorch takes seconds."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from drive_il.errors import UserError, unknown
from drive_il.registry import lookup, names

_REGISTRATION = re.compile(r'^@?register\("(\w+)", "(\w+)"\)', re.MULTILINE)
_POLICY_PARTS = ("encoder", "memory", "head", "monitor", "uncertainty")
_READ_BY_OTHERS = ("name", "also", "of")  # the registry, and the encoder `joined`


@functools.cache
def _our_files() -> dict[str, dict[str, Path]]:
    """By kind and name."""
    files: dict[str, dict[str, Path]] = defaultdict(dict)
    for path in Path(__file__).parents[1].rglob("*.py"):
        for kind, name in _REGISTRATION.findall(path.read_text(encoding="utf-8")):
            files[kind][name] = path
    return dict(files)


def _is_users(kind: str, name: str) -> bool:
    return name in names(kind) and not getattr(lookup(kind, name), "__module__", "").startswith("drive_il.")


def users_parts() -> list[tuple[str, str, Callable[..., Any]]]:
    """Each with its kind and name."""
    return [
        (kind, name, lookup(kind, name))
        for kind in _our_files()
        for name in names(kind)
        if _is_users(kind, name)
    ]


def part_names(*kinds: str) -> set[str]:
    return {name for kind in kinds for name in (*_our_files()[kind], *names(kind))}


def check_parts(config: Mapping[str, Any]) -> None:
    """Refuse a mistyped name or setting. All else is left to the parts, when they are built."""
    if "'_target_':" in repr(config):
        raise UserError("No setting may name code to run, as `_target_` does. Register a part, and name it.")
    for kind, spec in _specs(config):
        if not (isinstance(spec, Mapping) and "name" in spec):
            continue
        name = str(spec["name"])
        if name not in part_names(kind):
            raise unknown(kind, name, part_names(kind))
        if not _is_users(kind, name) and (settings := _settings(kind, name)):
            for key in spec:
                if key not in (*settings, *_READ_BY_OTHERS):
                    raise unknown(f"setting of the {kind} '{name}':", str(key), settings)


def check_drivers(config: Any) -> None:
    """Those that the command line names. From Python, a driver may be an object."""
    for key, kinds in (("driver", ("driver", "teacher")), ("expert", ("teacher",))):
        name, known = getattr(config, key, None), part_names(*kinds)
        if name and name not in known and not Path(name).exists():
            hint = str(unknown(key, name, known)).partition("Did you mean")
            raise UserError(
                f"{key}={name} is neither a run's folder nor one of: {', '.join(sorted(known))}. "
                f"{hint[1]}{hint[2]}".strip()
            )


def _specs(config: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    yield from ((kind, config.get(kind)) for kind in ("sim", "suite", "algorithm"))
    yield "gate", _section(config, "algorithm").get("gate")
    for policy in (_section(config, "policy"), _section(_section(config, "distil"), "policy")):
        for key in policy.keys() - {"sensors", *_POLICY_PARTS}:
            raise unknown("part of a policy", str(key), ("sensors", *_POLICY_PARTS))
        yield from (("sensor", spec) for spec in _section(policy, "sensors").values())
        yield from ((kind, policy.get(kind)) for kind in _POLICY_PARTS)
        yield from _within_encoder(_section(policy, "encoder"))


def _within_encoder(encoder: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    if _is_users("encoder", str(encoder.get("name"))):  # its settings may mean anything
        return
    yield from (("task", spec) for spec in _section(encoder, "tasks").values())
    for spec in (encoder.get("picture"), *_section(encoder, "parts").values()):
        if isinstance(spec, Mapping):
            yield "encoder", spec
            yield from _within_encoder(spec)


def _section(config: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = config.get(key)
    return section if isinstance(section, Mapping) else {}


@functools.cache
def _settings(kind: str, name: str) -> list[str]:
    """The keywords that one of our parts takes. None are given if its own source does not list them all."""
    path = _our_files()[kind].get(name)
    for node in ast.parse(path.read_text(encoding="utf-8")).body if path else ():
        if f"register({kind!r}, {name!r})" in map(ast.unparse, getattr(node, "decorator_list", ())):
            for made_by in node.body if isinstance(node, ast.ClassDef) else [node]:
                is_maker = made_by is node or getattr(made_by, "name", None) == "__init__"
                if is_maker and isinstance(made_by, ast.FunctionDef) and not made_by.args.kwarg:
                    return [
                        one.arg for one in made_by.args.args + made_by.args.kwonlyargs if one.arg != "self"
                    ]
    return []
