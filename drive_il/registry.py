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


def build(kind: str, spec: Mapping[str, Any], **context: Any) -> Any:
    """Call the part called `spec["name"]` with the rest of `spec`, and `context`, as keywords."""
    options = dict(spec)
    name = str(options.pop("name", None))
    if name not in _parts[kind]:
        raise unknown(kind, name, _parts[kind])
    part = _parts[kind][name]
    try:
        inspect.signature(part).bind(**options, **context)
    except TypeError as error:
        raise UserError(f"The {kind} '{name}': {error}.") from error
    return part(**options, **context)
