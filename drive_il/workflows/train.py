"""`train`: demonstrations, learning, a test in unseen towns, and the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

import drive_il.algorithms.bc  # noqa: F401  (it registers itself)
from drive_il.compute.device import pick_device
from drive_il.errors import UserError, unknown
from drive_il.evaluation.scores import score, trips_of
from drive_il.evaluation.suites import Purpose, town_episodes
from drive_il.models.policy import PARTS, SPEC_FILE, Policy, load_policy
from drive_il.registry import build, check
from drive_il.runs.folder import Run
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.store import SceneStore
from drive_il.sim.play import batches, play
from drive_il.sim.protocol import Episode
from drive_il.training.batches import Batches
from drive_il.training.callbacks import Scores
from drive_il.training.fit import fit
from drive_il.workflows.collect import demonstrate, demonstration_episodes, refuse_test_weather
from drive_il.workflows.config import TrainConfig
from drive_il.workflows.evaluate import make_suite, score_into, towns_of
from drive_il.workflows.setup import claim_run, simulator_maker, within_seconds
from drive_il.workflows.towns import names_by_key, training_towns

TEST_SEED = 0  # the same for every run, and `evaluate`'s default, so that runs compare pair by pair


def train(config: TrainConfig) -> Run:
    store = _open_data(config.data) if config.data else None
    road_maps = training_towns(config) if store is None else list(store.road_maps().values())
    demonstrations = demonstration_episodes(config, road_maps) if store is None else []
    validation, suite = _validation_episodes(config, road_maps), make_suite(config, TEST_SEED)
    policy = _initial_policy(config, road_maps)
    check("algorithm", config.algorithm, "policy", "batches", "steps")
    inputs = {
        "train_towns": names_by_key(road_maps),
        "test_towns": towns_of(suite),
        "data": store.fingerprint() if store is not None else None,
        "init": policy.fingerprint() if config.init else None,
    }
    with claim_run("train", config, [*demonstrations, *validation, *suite.episodes], **inputs) as run:
        if not (run.policy / SPEC_FILE).exists():
            if store is None:
                store = demonstrate(config, demonstrations, run.demonstrations)
            _learn(config, policy, store, validation, run)
            policy.save(run.policy)
        score_into(run, config, load_policy(run.policy), run.path.name, suite)
    return run


def _open_data(data: str) -> SceneStore:
    """A store, or the demonstrations of an earlier run."""
    within_run = Run(Path(data)).demonstrations
    store = SceneStore(within_run if within_run.is_dir() else data)
    if not any(entry.seat_steps for entry in store.entries):
        raise UserError(f"{data} holds no demonstrations: none of its scenes has a drive.")
    refuse_test_weather((entry.weather for entry in store.entries), data)
    return store


def _initial_policy(config: TrainConfig, road_maps: list[RoadMap]) -> Policy:
    for key in set(config.policy) - set(PARTS):
        raise unknown("part of a policy", key, PARTS)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        try:
            policy = Policy(config.policy, names_by_key(road_maps))
        except (TypeError, ValueError, KeyError, RuntimeError) as error:  # PyTorch's, on a size that is none
            raise UserError(
                f"The policy cannot be built from its settings: {str(error).splitlines()[0]}"
            ) from error
    if config.init:
        earlier = load_policy(config.init)
        if earlier.spec != policy.spec:
            raise UserError(
                f"init={config.init} holds a policy whose settings differ from this experiment's."
            )
        policy.load_state_dict(earlier.state_dict())
        policy.learned_in |= earlier.learned_in
    return policy


def _validation_episodes(config: TrainConfig, road_maps: Sequence[RoadMap]) -> list[Episode]:
    wanted = config.validation
    count = min(wanted.episodes, config.budget.episodes)
    episodes = town_episodes(road_maps, [wanted.traffic], "train", count, Purpose.VALIDATION, seed=0)
    # Short routes, so that a good driver finishes in the time.
    short = [replace(episode, route_length=150.0, route_turns=1) for episode in episodes]
    return within_seconds(short, min(wanted.seconds, config.budget.episode_seconds))


def _learn(
    config: TrainConfig, policy: Policy, store: SceneStore, validation: Sequence[Episode], run: Run
) -> None:
    device, make_simulator = pick_device(config.device), simulator_maker(config)
    steps = min(config.steps, config.budget.steps)
    rounds = min(config.validation.rounds, steps)
    round_steps = -(-steps // rounds)
    steps = rounds * round_steps

    def validate() -> Scores:
        return score(
            trips_of(
                scene.info for batch in batches(validation) for scene in play(make_simulator, policy, batch)
            )
        )

    data = Batches(store, policy.sensors, config.sampling, config.seed, steps, device)
    algorithm = build("algorithm", config.algorithm, policy=policy, batches=data, steps=steps)
    fit(algorithm, policy, rounds, round_steps, validate, run, device)
