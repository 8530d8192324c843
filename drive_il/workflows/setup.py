"""What every command makes of its config: a simulator, episodes within the budget, and a claimed folder."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import drive_il.sim.embedded.simulator  # noqa: F401  (it registers itself)
from drive_il.compute.device import keep_freed_memory, pick_device
from drive_il.errors import UserError
from drive_il.registry import build, check
from drive_il.runs.folder import Run, claim
from drive_il.scene.scene import STEP_S
from drive_il.sim.carla.settings import LOGISTICS
from drive_il.sim.carla.supervisor import CarlaSupervisor
from drive_il.sim.logs.episode import LogEpisode
from drive_il.sim.logs.simulator import LogSimulator
from drive_il.sim.play import AnyEpisode, MakeSimulator
from drive_il.sim.protocol import Episode, Simulator
from drive_il.training.sampling import Sampling
from drive_il.workflows.compose import TEXT_KEYS
from drive_il.workflows.config import Common
from drive_il.workflows.repeat import refuse_changed_inputs
from drive_il.workflows.tracking import tracked
from drive_il.workflows.traffic import traffic_fingerprint, traffic_maker
from drive_il.world.roads import FAR
from drive_il.world.routes import planner_of

# They say where things are, not what they are. What they point to is identified by its content.
_PLACES = (*TEXT_KEYS, "device", "logger", "mix", "train_towns", "test_towns")


def in_carla(config: Common) -> bool:
    return config.sim.get("name") == "carla"


def shown_pixels(config: Common) -> str:
    """Whose pictures a camera shows while it drives: `carla` or `rendered`."""
    asked = getattr(config, "pixels", "auto")
    if asked == "carla" and not in_carla(config):
        raise UserError("pixels=carla needs sim=carla.")
    return "carla" if in_carla(config) and asked != "rendered" else "rendered"


def carla_supervisor(config: Common) -> CarlaSupervisor:
    device, rendered = pick_device(config.device), shown_pixels(config) == "rendered"
    return build("sim", config.sim, device=device, top_speed=top_speed(config), rendered=rendered)


def simulator_maker(config: Common) -> MakeSimulator:
    with_traffic = traffic_maker(config)
    if in_carla(config):
        supervisor = carla_supervisor(config)
        supervisor.with_traffic = with_traffic
        return supervisor
    device = pick_device(config.device)

    def make(episodes: Sequence[Episode]) -> Simulator:
        if logs := [episode for episode in episodes if isinstance(episode, LogEpisode)]:
            return with_traffic(LogSimulator(logs, device), logs)
        town = build("sim", config.sim, episodes=episodes, device=device, top_speed=top_speed(config))
        return with_traffic(town, episodes)

    return make


def top_speed(config: Common) -> float:
    """The expert's, in m/s."""
    return config.expert_speed / 3.6 if config.expert_speed else FAR


def within_seconds(episodes: Sequence[AnyEpisode], seconds: float) -> list[AnyEpisode]:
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
    keep_freed_memory()
    if not in_carla(config):
        check("sim", config.sim, "episodes", "device", "top_speed")
    elif episodes and not Run(Path(config.out)).report.exists():
        carla_supervisor(config).check(episodes)
    for episode in episodes:
        if not (isinstance(episode, LogEpisode) or episode.layout):
            planner_of(episode.road_map).check_room(episode.seats + episode.vehicles)
    settings = asdict(config)
    if config.repeats:
        refuse_changed_inputs(Path(config.repeats), settings, inputs)
    identity = {key: value for key, value in settings.items() if key not in _PLACES}
    if traffic := traffic_fingerprint(config):
        identity["traffic_driver"] = traffic
    if in_carla(config):
        identity["sim"] = {key: value for key, value in config.sim.items() if key not in LOGISTICS}
    defaults = {**asdict(type(config)()), "sampling": asdict(Sampling().settled("recorded"))}
    claiming = claim(Path(config.out), command, settings, {**identity, **inputs}, defaults)
    return tracked(claiming, command, settings)
