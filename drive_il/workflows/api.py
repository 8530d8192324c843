"""The commands, from Python. Each takes Hydra overrides as strings, as keywords, or both."""

import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drive_il.workflows.compose import as_overrides, compose

if TYPE_CHECKING:
    from drive_il.runs.folder import Run
    from drive_il.scene.store import SceneStore
    from drive_il.sim.driver import Driver, SensorSpecs

DEFAULT_SENSORS = {name: {"name": name} for name in ("vectors", "speed", "command")}


def _config(command: str, overrides: tuple[str, ...], settings: dict[str, Any]) -> Any:
    fresh_folder = Path("runs") / f"{command}-{datetime.now():%Y%m%d-%H%M%S-%f}"
    return compose(command, [f"out={fresh_folder}", *overrides, *as_overrides(settings)])


def train(*overrides: str, **settings: Any) -> "Run":
    """`train(experiment="quickstart", seed=1)`. Without `out`, it writes to a new folder under runs/."""
    from drive_il.workflows.train import train

    return train(_config("train", overrides, settings))


def collect(*overrides: str, **settings: Any) -> "SceneStore":
    """`collect(hours=2, out="stores/demo")`."""
    from drive_il.workflows.collect import collect

    return collect(_config("collect", overrides, settings))


def evaluate(
    driver: "str | os.PathLike | Driver | Callable[..., Any]",
    *overrides: str,
    sensors: "SensorSpecs | None" = None,
    **settings: Any,
) -> "Run":
    """Score `"expert"`, `"reckless"`, a run's folder, a Driver such as a policy, or a function.

    A function takes an observation of `sensors` (by default vectors, speed and command), each a tensor with
    a row per seat, and returns (seats, 2): acceleration in m/s², and curvature in 1/m.
    """
    from drive_il.sim.driver import FunctionDriver
    from drive_il.workflows.evaluate import evaluate

    if isinstance(driver, str | os.PathLike):
        return evaluate(_config("evaluate", overrides, {**settings, "driver": driver}))
    label = f"{getattr(driver, '__name__', type(driver).__name__)} (from Python)"
    seated: Any = driver if hasattr(driver, "sensors") else FunctionDriver(driver, sensors or DEFAULT_SENSORS)
    return evaluate(_config("evaluate", overrides, {**settings, "driver": label}), seated)
