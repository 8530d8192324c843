"""Importing this registers DriveIL/Town-v0, DriveIL/Logs-v0 and DriveIL/Task-v0 with Gymnasium."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium

from drive_il.errors import unknown
from drive_il.extras import require_extra
from drive_il.sim.gymnasium import DrivingEnv, DrivingVectorEnv
from drive_il.sim.gymnasium_worlds import Venue, to_shares, to_units
from drive_il.workflows.venues import in_logs, in_task, in_towns

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

__all__ = ["make_sb3", "to_shares", "to_units"]

_OPTIONS = ("sensors", "penalties", "repeat", "ends_on", "render_mode")


def _sorted_out(venue: Callable[..., Venue], settings: dict[str, Any], *more: str) -> dict[str, Any]:
    """The keywords of an environment, of which the venue takes its own."""
    own = inspect.signature(venue).parameters
    for name in settings.keys() - {*own, *_OPTIONS, *more}:
        raise unknown("option of the environment", name, [*own, *_OPTIONS, *more])
    made = venue(**{name: value for name, value in settings.items() if name in own})
    return {"venue": made, **{name: value for name, value in settings.items() if name not in own}}


class TownEnv(DrivingEnv):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**_sorted_out(in_towns, settings))


class TownVectorEnv(DrivingVectorEnv):
    def __init__(self, num_envs: int, **settings: Any) -> None:
        super().__init__(num_envs=num_envs, **_sorted_out(in_towns, settings, "autoreset_mode"))


class LogsEnv(DrivingEnv):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**_sorted_out(in_logs, settings))


class LogsVectorEnv(DrivingVectorEnv):
    def __init__(self, num_envs: int, **settings: Any) -> None:
        super().__init__(num_envs=num_envs, **_sorted_out(in_logs, settings, "autoreset_mode"))


class TaskEnv(DrivingEnv):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**_sorted_out(in_task, settings))


class TaskVectorEnv(DrivingVectorEnv):
    def __init__(self, num_envs: int, **settings: Any) -> None:
        super().__init__(num_envs=num_envs, **_sorted_out(in_task, settings, "autoreset_mode"))


def make_sb3(name: str, num_envs: int, **settings: Any) -> "VecEnv":
    """The vector environment, as Stable-Baselines3 wants it."""
    require_extra("sb3", "make_sb3", "stable_baselines3")
    from stable_baselines3.common.vec_env import VecMonitor

    from drive_il.sim.gymnasium_sb3 import StableBaselinesEnv

    worlds = gymnasium.make_vec(name, num_envs, autoreset_mode="SameStep", **settings)
    return VecMonitor(StableBaselinesEnv(worlds))


for _place in ("Town", "Logs", "Task"):
    gymnasium.register(
        f"DriveIL/{_place}-v0",
        entry_point=f"{__name__}:{_place}Env",
        vector_entry_point=f"{__name__}:{_place}VectorEnv",
    )
