"""`collect`: the expert's demonstrations, into a store."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from drive_il.errors import UserError
from drive_il.evaluation.hazards import choose_hazards, digest, hazard_episodes
from drive_il.evaluation.suites import Purpose, town_episodes
from drive_il.progress import tell
from drive_il.registry import names
from drive_il.scene.index import MANIFEST
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S
from drive_il.scene.store import SceneStore
from drive_il.sim.driver import NoisyExpert, SensorSpecs
from drive_il.sim.protocol import Episode
from drive_il.sim.teachers import Taught, Teacher
from drive_il.training.sampling import Sampling
from drive_il.training.shards import play_together
from drive_il.workflows.carla_cameras import cameras_to_film, for_filming
from drive_il.workflows.carla_costs import Stint, announce_stints
from drive_il.workflows.config import CollectConfig, Collecting
from drive_il.workflows.data import has_camera
from drive_il.workflows.experts import load_teacher
from drive_il.workflows.policies import new_policy
from drive_il.workflows.setup import claim_run, in_carla, simulator_maker, within_seconds
from drive_il.workflows.towns import check_servers, names_by_key, refuse_test_weather, training_towns
from drive_il.world.weather import weather_names


def collect(config: CollectConfig) -> SceneStore:
    if config.driver in set(names("driver")) - set(names("teacher")):
        raise UserError(
            f"driver={config.driver} does not demonstrate. To record it, use `drive-il evaluate`."
        )
    check_servers(config)
    teacher, fingerprint = load_teacher(config, "driver", config.driver)
    cameras = _cameras(config)
    config = for_filming(config) if cameras else config
    road_maps = training_towns(config)
    episodes = demonstration_episodes(config, road_maps)
    if in_carla(config):
        left = episodes[_episodes_stored(Path(config.out), episodes[0].step_limit) :]
        announce_stints(config, [Stint("demonstrations", left, filmed=bool(cameras))], cameras)
    with claim_run(
        "collect",
        config,
        episodes,
        train_towns=names_by_key(road_maps),
        driver=fingerprint,
        hazards=hazards_digest(config),
    ) as run:
        return demonstrate(config, teacher, road_maps, episodes, run.path, cameras)


def _cameras(config: CollectConfig) -> SensorSpecs:
    if not config.policy:
        return {}
    sensors = new_policy(config.policy, config.seed).training_sensors
    if in_carla(config) and has_camera(sensors):
        return cameras_to_film(sensors, Sampling())
    tell("No pictures are recorded, since that takes sim=carla and a policy with a camera.")
    return {}


def _episodes_stored(folder: Path, steps: int) -> int:
    """Filmed ones count by their frames, in episodes of `steps`."""
    entries = list(SceneStore(folder).entries) if (folder / MANIFEST).is_file() else []
    return sum(entry.frames for entry in entries) // steps or len(entries)


def demonstration_episodes(
    config: Collecting, road_maps: Sequence[RoadMap], purpose: Purpose = Purpose.DEMONSTRATION
) -> list[Episode]:
    wanted = config.demonstrations
    if not wanted.traffic:
        raise UserError("demonstrations.traffic needs at least one of empty, regular and dense.")
    refuse_test_weather(weather_names(wanted.weather), f"demonstrations.weather={wanted.weather}")
    seconds = min(wanted.seconds, config.budget.episode_seconds)
    worlds = math.ceil(min(config.hours, config.budget.hours) * 3600 / (wanted.seats * seconds) - 1e-9)
    episodes = town_episodes(road_maps, wanted.traffic, wanted.weather, worlds, purpose, config.seed)
    episodes = [replace(episode, seats=wanted.seats) for episode in episodes]
    if count := math.ceil(wanted.hazards * worlds * wanted.seats):
        hazards = choose_hazards(wanted.hazard_file)
        episodes += hazard_episodes(road_maps, count, purpose, config.seed, wanted.weather, hazards=hazards)
    return within_seconds(episodes, seconds)


def hazards_digest(config: Collecting) -> str | None:
    wanted = config.demonstrations
    if wanted.hazard_file and not wanted.hazards:
        raise UserError("demonstrations.hazard_file needs demonstrations.hazards above 0 to be of use.")
    return digest(choose_hazards(wanted.hazard_file)) if wanted.hazards else None


def demonstrate(
    config: Collecting,
    teacher: Teacher,
    road_maps: Sequence[RoadMap],
    episodes: Sequence[Episode],
    folder: Path,
    cameras: SensorSpecs,
) -> SceneStore:
    """With `cameras`, further episodes make up for those that end early, until the hours are filmed."""
    rate, filmed = config.demonstrations.steering_noise, 0
    while True:
        store = play_together(
            folder,
            simulator_maker(config),
            lambda batch: NoisyExpert(batch, rate, Taught(teacher)),
            episodes,
            "Demonstrating",
            cameras=cameras,
        )
        before, filmed = filmed, sum(entry.frames for entry in store.entries[: len(episodes)])
        if filmed == before:  # it has no cameras, has enough, or the server fails on all that is added
            return store
        lost_hours = (sum(episode.step_limit for episode in episodes) - filmed) * STEP_S / 3600
        episodes = demonstration_episodes(replace(config, hours=config.hours + lost_hours), road_maps)
