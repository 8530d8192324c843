"""The one table of named parts. Configs and saved files name parts, so loading them runs no code."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any, TypeVar

from drive_il.errors import UserError, unknown

Part = TypeVar("Part", bound=Callable[..., Any])

ENTRY_POINT = "drive_il.plugins"

_entry_points_loaded = False
_parts: dict[str, dict[str, Callable[..., Any]]] = defaultdict(dict)


def register(kind: str, name: str) -> Callable[[Part], Part]:
    """Decorate a class or function to make it the `kind` (sensor, encoder, head, ...) called `name`."""

    def add(part: Part) -> Part:
        # Our own parts are imported late, and must not displace a user's of the same name.
        if not (_is_ours(part) and name in _parts[kind] and not _is_ours(_parts[kind][name])):
            _parts[kind][name] = part
        return part

    return add


def names(kind: str) -> list[str]:
    load_entry_points()
    return sorted(_parts[kind])


def lookup(kind: str, name: str) -> Callable[..., Any]:
    if name not in names(kind):
        raise unknown(kind, name, _parts[kind])
    return _parts[kind][name]


def load_entry_points() -> None:
    """Imports, once, the modules that installed packages offer as plugins."""
    global _entry_points_loaded
    if _entry_points_loaded:
        return
    _entry_points_loaded = True  # before loading, since a plugin may look parts up
    for entry_point in metadata.entry_points(group=ENTRY_POINT):
        try:
            entry_point.load()
        except (ImportError, AttributeError, SyntaxError) as error:
            raise UserError(
                f"The installed plugin '{entry_point.name}' ({entry_point.value}) cannot be loaded: {error}."
            ) from error


def check(kind: str, spec: Mapping[str, Any], *context: str) -> None:
    """Refuse a spec that `build` could not call, given keywords with the names in `context`."""
    if not isinstance(spec, Mapping):
        preset = f", or a preset as in algorithm/gate={spec}" if kind == "gate" else ""
        raise UserError(f"A {kind} is a mapping such as {{name: {spec}, …}} with its settings{preset}.")
    name = str(spec.get("name"))
    part = lookup(kind, name)
    try:
        inspect.signature(part).bind(**_options(spec), **dict.fromkeys(context))
    except TypeError as error:
        raise UserError(f"The {kind} '{name}': {error}.") from error


def build(kind: str, spec: Mapping[str, Any], **context: Any) -> Any:
    """Call the part called `spec["name"]` with the rest of `spec`, and `context`, as keywords."""
    check(kind, spec, *context)
    return _parts[kind][spec["name"]](**_options(spec), **context)


def _is_ours(part: Callable[..., Any]) -> bool:
    return getattr(part, "__module__", "").startswith("drive_il.")


def _options(spec: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in spec.items() if key != "name"}
