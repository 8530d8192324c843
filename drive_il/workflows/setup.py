"""What every command makes of its config: a simulator, episodes within the budget, and a claimed folder."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import drive_il.sim.embedded.simulator  # noqa: F401  (it registers itself)
from drive_il.compute.device import pick_device
from drive_il.registry import build, check
from drive_il.runs.folder import Run, claim
from drive_il.scene.scene import STEP_S
from drive_il.sim.play import MakeSimulator
from drive_il.sim.protocol import Episode
from drive_il.workflows.config import Common
from drive_il.world.roads import FAR
from drive_il.world.routes import planner_of

# They say where things are, not what they are. What they point to is identified by its content.
_PLACES = ("out", "device", "towns", "map", "data", "init", "driver", "train_towns", "test_towns")


def simulator_maker(config: Common) -> MakeSimulator:
    device, top_speed = pick_device(config.device), config.expert_speed / 3.6 if config.expert_speed else FAR
    return lambda episodes: build("sim", config.sim, episodes=episodes, device=device, top_speed=top_speed)


def within_seconds(episodes: Sequence[Episode], seconds: float) -> list[Episode]:
    return [
        replace(episode, step_limit=min(episode.step_limit, round(seconds / STEP_S))) for episode in episodes
    ]


def claim_run(
    command: str, config: Common, episodes: Sequence[Episode], **inputs: Any
) -> AbstractContextManager[Run]:
    """`inputs` identify the maps, data and weights that the run reads.

    What cannot play `episodes` is refused first, so that a mistake leaves no folder behind.
    """
    pick_device(config.device)
    check("sim", config.sim, "episodes", "device", "top_speed")
    for episode in episodes:
        planner_of(episode.road_map).check_room(episode.seats + episode.vehicles)
    settings = asdict(config)
    identity = {key: value for key, value in settings.items() if key not in _PLACES}
    return claim(Path(config.out), command, settings, {**identity, **inputs})
