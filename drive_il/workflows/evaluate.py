"""`evaluate`: score a driver by driving, beside the expert, and write the report."""

import copy
import uuid
from dataclasses import replace
from pathlib import Path

from drive_il.compute.device import pick_device
from drive_il.errors import UserError
from drive_il.evaluation.suites import Suite, summarise
from drive_il.evaluation.traffic import check_traffic
from drive_il.models.policy import Policy, load_policy
from drive_il.registry import build, names
from drive_il.report.page import write_report
from drive_il.runs.folder import Run
from drive_il.scene.store import SceneStore
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Driver, Expert
from drive_il.sim.play import play_into
from drive_il.workflows.config import EvaluateConfig, Testing
from drive_il.workflows.setup import claim_run, simulator_maker, within_seconds
from drive_il.workflows.towns import names_by_key, testing_towns


def evaluate(config: EvaluateConfig, driver: Driver | None = None) -> Run:
    """`driver`, if given, stands for the one that the config names."""
    driver = driver or _load_driver(config.driver)
    suite = make_suite(config, config.seed)
    if isinstance(driver, Policy):
        fingerprint = driver.fingerprint()
    else:  # nothing tells one function from another, so their runs never resume
        fingerprint = config.driver if config.driver in names("driver") else uuid.uuid4().hex
    with claim_run("evaluate", config, suite.episodes, driver=fingerprint, test_towns=towns_of(suite)) as run:
        if isinstance(driver, Policy) and not run.report.exists():
            driver.save(run.policy)  # the report replays what it saw
        score_into(run, config, driver, config.driver, suite)
    return run


def _load_driver(name: str) -> Driver:
    if name in names("driver"):
        return build("driver", {"name": name})
    if not Path(name).exists():
        raise UserError(f"driver={name} is neither a run's folder nor one of: {', '.join(names('driver'))}.")
    return load_policy(name)


def make_suite(config: Testing, seed: int) -> Suite:
    check_traffic(config.traffic)
    count = min(config.episodes, config.budget.episodes)
    context = {"traffic": config.traffic, "weather": config.weather, "episodes": count, "seed": seed}
    suite = build("suite", config.suite, road_maps=testing_towns(config), **context)
    return replace(suite, episodes=within_seconds(suite.episodes, config.budget.episode_seconds))


def towns_of(suite: Suite) -> dict[str, str]:
    return names_by_key(list(dict.fromkeys(episode.road_map for episode in suite.episodes)))


def score_into(run: Run, config: Testing, driver: Driver, name: str, suite: Suite) -> None:
    """Do whatever is not yet done of: the episodes, the expert's on the same routes, summary and report."""
    if not run.has("summary"):
        summary = {"driver": name, **summarise(suite, _drive(run.episodes, config, driver, suite, "Driving"))}
        if not isinstance(driver, Expert):
            summary["expert"] = summarise(
                suite, _drive(run.expert_episodes, config, Expert(), suite, "Expert")
            )
        summary["notes"] += _caveats(config, driver, suite)
        run.write("summary", summary)
    if not run.report.exists():
        write_report(run)


def _caveats(config: Testing, driver: Driver, suite: Suite) -> list[str]:
    learned_in = driver.learned_in if isinstance(driver, Policy) else {}
    seen = [learned_in[key] for key in towns_of(suite) if key in learned_in]
    notes = [f"The policy was trained in {town}, so this is no test of a new town." for town in seen]
    privileged = [name for name, sensor in Rig(driver.sensors).sensors.items() if sensor.privileged]
    if privileged:
        notes.append(f"The driver sees privileged state, through: {', '.join(privileged)}.")
    if config.expert_speed:
        notes.append(f"The expert keeps under {config.expert_speed:g} km/h.")
    return notes


def _drive(folder: Path, config: Testing, driver: Driver, suite: Suite, description: str) -> SceneStore:
    if isinstance(driver, Policy):
        driver = copy.deepcopy(driver).to(pick_device(config.device)).eval()
    store = SceneStore.open_for_writing(folder)
    play_into(store, simulator_maker(config), lambda batch: driver, suite.episodes, description)
    return store
