"""Users' own Python files, which register parts. Only the command line or the user's code names them."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path

from drive_il.errors import UserError
from drive_il.registry import load_entry_points

_loaded: list[Path] = []


def load_plugins(files: Iterable[str | Path]) -> None:
    """Runs each file once, after the installed plugins. A worker calls it with `loaded_plugins()`."""
    load_entry_points()
    for file in files:
        path = Path(file).expanduser().resolve()
        if path not in _loaded:
            _run(path)
            _loaded.append(path)


def loaded_plugins() -> tuple[Path, ...]:
    return tuple(_loaded)


def _run(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"The plugin {path} is not a file.")
    # The name is the same in every process, so that the plugin's classes can be sent to a worker.
    name = f"drive_il_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except (ImportError, SyntaxError) as error:
        raise UserError(f"The plugin {path} cannot be loaded: {error}.") from error
