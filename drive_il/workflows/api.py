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

    AnyDriver = str | os.PathLike | Driver | Callable[..., Any]

DEFAULT_SENSORS = {name: {"name": name} for name in ("vectors", "speed", "command")}


def _config(command: str, overrides: tuple[str, ...], settings: dict[str, Any]) -> Any:
    fresh_folder = Path("runs") / f"{command}-{datetime.now():%Y%m%d-%H%M%S-%f}"
    return compose(command, [f"out={fresh_folder}", *overrides, *as_overrides(settings)])


def _seat(driver: Any, sensors: "SensorSpecs | None") -> "tuple[Any, Driver | None]":
    """What to call it in the config; and it as a Driver, unless that name is all there is to it."""
    from drive_il.sim.driver import FunctionDriver

    if driver is None or isinstance(driver, str | os.PathLike):
        return driver, None
    label = f"{getattr(driver, '__name__', type(driver).__name__)} (from Python)"
    return label, driver if hasattr(driver, "sensors") else FunctionDriver(driver, sensors or DEFAULT_SENSORS)


def train(
    *overrides: str, expert: "AnyDriver | None" = None, sensors: "SensorSpecs | None" = None, **settings: Any
) -> "Run":
    """`train(experiment="quickstart", seed=1)`. Without `out`, it writes to a new folder under runs/.

    `expert` demonstrates and labels. It is anything that `evaluate` takes as a driver, with its `sensors`.
    """
    from drive_il.workflows.train import train

    label, seated = _seat(expert, sensors)
    return train(_config("train", overrides, {**settings, "expert": label}), seated)


def collect(*overrides: str, **settings: Any) -> "SceneStore":
    """`collect(hours=2, out="stores/demo")`."""
    from drive_il.workflows.collect import collect

    return collect(_config("collect", overrides, settings))


def calibrate(*overrides: str, **settings: Any) -> "Run":
    """`calibrate(data="ngsim", models="idm").read("calibration")`."""
    from drive_il.workflows.calibrate import calibrate

    return calibrate(_config("calibrate", overrides, settings))


def evaluate(
    driver: "AnyDriver",
    *overrides: str,
    expert: "AnyDriver | None" = None,
    sensors: "SensorSpecs | None" = None,
    **settings: Any,
) -> "Run":
    """Score a driver's name such as `"expert"`, a run's folder, a Driver such as a policy, or a function.

    A function takes an observation of `sensors` (by default vectors, speed and command), each a tensor with
    a row per seat, and returns (seats, 2): acceleration in m/s², and curvature in 1/m.
    """
    from drive_il.workflows.evaluate import evaluate

    (label, seated), (expert_label, seated_expert) = _seat(driver, sensors), _seat(expert, sensors)
    config = _config("evaluate", overrides, {**settings, "driver": label, "expert": expert_label})
    return evaluate(config, seated, seated_expert)
