"""The one table of named parts. Configs and saved files name parts, so loading them runs no code."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from drive_il.errors import UserError, unknown

Part = TypeVar("Part", bound=Callable[..., Any])

_parts: dict[str, dict[str, Callable[..., Any]]] = defaultdict(dict)


def register(kind: str, name: str) -> Callable[[Part], Part]:
    """Decorate a class or function to make it the `kind` (sensor, encoder, head, ...) called `name`."""

    def add(part: Part) -> Part:
        _parts[kind][name] = part
        return part

    return add


def names(kind: str) -> list[str]:
    return sorted(_parts[kind])


def check(kind: str, spec: Mapping[str, Any], *context: str) -> None:
    """Refuse a spec that `build` could not call, given keywords with the names in `context`."""
    name = str(spec.get("name"))
    if name not in _parts[kind]:
        raise unknown(kind, name, _parts[kind])
    try:
        inspect.signature(_parts[kind][name]).bind(**_options(spec), **dict.fromkeys(context))
    except TypeError as error:
        raise UserError(f"The {kind} '{name}': {error}.") from error


def build(kind: str, spec: Mapping[str, Any], **context: Any) -> Any:
    """Call the part called `spec["name"]` with the rest of `spec`, and `context`, as keywords."""
    check(kind, spec, *context)
    return _parts[kind][spec["name"]](**_options(spec), **context)


def _options(spec: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in spec.items() if key != "name"}
