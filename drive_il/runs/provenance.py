"""What a run was made with, beside its settings and its data. None of it is part of the run's identity."""

import hashlib
import platform
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path
from typing import Any

from drive_il.plugins import loaded_plugins

PACKAGES = ("drive-il", "torch", "numba", "numpy", "scipy", "pytorch-lightning", "timm", "albumentations")


def versions() -> dict[str, str]:
    return {**{name: metadata.version(name) for name in PACKAGES}, "python": platform.python_version()}


def provenance() -> dict[str, Any]:
    """Plugins are recorded to be told of, and are never loaded from here."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return {
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "working_folder": str(Path.cwd()),
        "platform": f"{platform.system()} {platform.machine()}",
        "code": _digest(
            b"".join(path.read_bytes() for path in sources)
        ),  # a checkout changes between releases
        "plugins": {path.name: _digest(path.read_bytes()) for path in loaded_plugins()},
    }


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
