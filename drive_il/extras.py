"""Packages that only some users install."""

from importlib.util import find_spec

from drive_il.errors import UserError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise UserError(f"{purpose} needs the package {module}: pip install 'drive-il[{extra}]'")
