"""Environments for the programs that benchmarks compare with. Their pins conflict, so each has its own."""

import os
import subprocess
import venv
from collections.abc import Sequence
from pathlib import Path

import platformdirs
from filelock import FileLock

# One thread, and no calls home.
PEER_ENVIRONMENT = {
    **os.environ,
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def peer_python(name: str, requirements: Sequence[str]) -> Path:
    """The interpreter of an environment in the user's cache folder, installed on first use or new pins."""
    folder = platformdirs.user_cache_path("drive_il", ensure_exists=True) / "peers" / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp, wanted = folder / "requirements.txt", "\n".join(requirements)
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
            venv.create(folder, clear=True, with_pip=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
            stamp.write_text(wanted)
    return python
