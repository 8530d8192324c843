"""The episodes of the Gymnasium environments: in towns, or in logs."""

import functools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from drive_il.datasets.opendrive import read_opendrive
from drive_il.errors import UserError, unknown
from drive_il.evaluation.suites import Purpose
from drive_il.evaluation.tasks import TASKS
from drive_il.evaluation.traffic import traffic_counts
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S
from drive_il.sim.embedded.simulator import EmbeddedSimulator
from drive_il.sim.gymnasium_worlds import Venue, venue_of
from drive_il.sim.protocol import Episode
from drive_il.workflows import suites
from drive_il.workflows.compose import compose
from drive_il.workflows.config import LIMITS, Collecting
from drive_il.workflows.towns import training_towns
from drive_il.world.weather import weather_names

MAX_SECONDS = 3600.0


def in_towns(
    towns: str | Path | None = None, names: str | Sequence[str] | None = None, map: str | Path | None = None,
    traffic: str | Sequence[str] = "regular", weather: str = "train", route_length: float = 300.0,
    route_turns: int = 2, seconds: float = MAX_SECONDS,
) -> Venue:  # fmt: skip
    """Each episode draws its town, traffic, weather and route."""
    _check("route_length", route_length, *LIMITS["suite.route_length"])
    _check("route_turns", route_turns, *LIMITS["suite.route_turns"])
    _check("seconds", seconds, STEP_S, MAX_SECONDS)
    if map and (towns or names):
        raise UserError("Give map=, or towns= and names=, not both.")
    named = None if names is None else tuple(_several("names", names))
    if map:
        road_maps = [read_opendrive(Path(map).expanduser())]
    else:
        road_maps = _towns(str(Path(towns).expanduser()), named) if towns else _generated_towns(None, named)
    limits = {"route_length": route_length, "route_turns": route_turns, "step_limit": round(seconds / STEP_S)}
    kinds = [
        replace(Episode(road_map, 0, *traffic_counts(road_map, density), name, density), **limits)  # type: ignore[arg-type]
        for road_map in road_maps
        for density in _several("traffic", traffic)
        for name in weather_names(weather)
    ]

    def draw(rng: np.random.Generator) -> Episode:
        return replace(kinds[rng.integers(len(kinds))], seed=int(rng.integers(2**52)))

    return Venue(lambda count: EmbeddedSimulator(kinds, worlds=count), draw)


def in_logs(
    data: str | Path | None = None, split: str = "train", others: str = "replay", seconds: float = 20.0,
    episodes: int = 500,
) -> Venue:  # fmt: skip
    """Each episode is one of those that `suite=logs` would drive in the split."""
    if not data:
        raise UserError("An environment of logs needs data=PATH: a download, or a store.")
    _check("seconds", seconds, *LIMITS["suite.seconds"])
    _check("episodes", episodes, *LIMITS["episodes"])
    return venue_of(suites.logs(os.fspath(data), {}, episodes, 0, split, others, seconds).episodes)


def in_task(task: str = "cruise", episodes: int = 500) -> Venue:
    """Each episode is one of so many for practice, and never one that the suite of that name tests on."""
    if task not in TASKS:
        raise unknown("task", str(task), TASKS)
    _check("episodes", episodes, *LIMITS["episodes"])
    config = compose("train", [f"suite={task}", "out=."])
    return venue_of(
        suites.task_suite(
            config, Purpose.PRACTICE, 0, episodes, lambda: _generated_towns(None, None)
        ).episodes
    )


def _towns(folder: str | None, names: tuple[str, ...] | None) -> list[RoadMap]:
    config = Collecting(towns=folder, train_towns=names and list(names), sim={"name": "embedded"})
    return training_towns(config)


# Many environments are often made at once. Files may change, so those are read each time.
_generated_towns = functools.lru_cache(maxsize=4)(_towns)


def _several(option: str, value: str | Sequence[str]) -> list[str]:
    if not value:
        raise UserError(f"{option} needs at least one name.")
    return [value] if isinstance(value, str) else list(value)


def _check(option: str, value: float, least: float, greatest: float) -> None:
    if not least <= value <= greatest:
        raise UserError(f"{option} must be a number from {least:g} to {greatest:g}, not {value}.")
