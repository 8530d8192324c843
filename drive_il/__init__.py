"""Learn to drive by imitation."""

import importlib
from typing import Any

# Imported on first use, so that reading data or asking for help does not wait for PyTorch.
_HOMES = {
    "UserError": "drive_il.errors",
    "read": "drive_il.datasets.sources",
    "register": "drive_il.registry",
    "load_policy": "drive_il.models.policy",
    "load_reward": "drive_il.models.judge",
    "calibrate": "drive_il.workflows.api",
    "collect": "drive_il.workflows.api",
    "dashboard": "drive_il.workflows.dashboard",
    "evaluate": "drive_il.workflows.api",
    "explain": "drive_il.workflows.explain",
    "fit_preference": "drive_il.workflows.passenger",
    "train": "drive_il.workflows.api",
    "SceneDataset": "drive_il.workflows.dataset",
    "episodes_frame": "drive_il.workflows.dataframes",
    "lanes_frame": "drive_il.workflows.dataframes",
    "tracks_frame": "drive_il.workflows.dataframes",
    "export_onnx": "drive_il.models.onnx_export",
    "replay": "drive_il.report.notebook",
    "show": "drive_il.report.notebook",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'drive_il' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
