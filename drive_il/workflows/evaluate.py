"""`evaluate`: score a driver by driving, beside the expert, and write the report."""

from dataclasses import replace
from pathlib import Path

from drive_il.datasets.conversion import open_store
from drive_il.errors import UserError
from drive_il.evaluation.realism_suite import RealismSuite
from drive_il.evaluation.suites import only_episode
from drive_il.models.policy import Policy
from drive_il.runs.folder import Run
from drive_il.sim.driver import Driver, Human, Reckless
from drive_il.workflows.config import LOG_SUITES, EvaluateConfig
from drive_il.workflows.data import carla_frames, has_camera
from drive_il.workflows.experts import fingerprint, load_driver, load_teacher
from drive_il.workflows.footage import evaluate_footage, footage_options
from drive_il.workflows.pixels import refuse_strange_pixels
from drive_il.workflows.realism import clone_of
from drive_il.workflows.scoring import score_into, towns_of
from drive_il.workflows.seating import Seating
from drive_il.workflows.setup import claim_run
from drive_il.workflows.suites import make_suite
from drive_il.workflows.towns import check_servers


def evaluate(config: EvaluateConfig, driver: Driver | None = None, expert: Driver | None = None) -> Run:
    """`driver` and `expert`, if given, stand for those that the config names."""
    check_servers(config)
    driver = driver or load_driver(config, config.driver)
    policy, in_logs = driver if isinstance(driver, Policy) else None, config.suite.get("name") in LOG_SUITES
    if config.data and not in_logs:
        raise UserError("data= is what suite=logs drives in. Add suite=logs, or leave data= out.")
    pixels = config.pixels if config.pixels != "auto" else policy and policy.pixels
    if pixels == "recorded" or (pixels == "carla" and config.data and carla_frames(config.data)):
        if not (policy and config.data and has_camera(policy.sensors)):
            raise UserError(
                "Recorded pictures need a policy with a camera, suite=logs and data=PATH. To drive one that "
                "learned from recorded pictures on rendered ones, add pixels=rendered."
            )
        if config.suite["split"] != "auto":
            raise UserError(
                "Recorded frames are tested on a split of their own, so suite.split must be auto."
            )
        if config.episode is not None:
            raise UserError("Recorded frames are not driven, so there is no episode= to choose.")
        return evaluate_footage(config, policy, open_store(config.data, footage_options(policy.sensors)))
    refuse_strange_pixels(config, driver, f"driver={config.driver}")
    if isinstance(driver, Reckless if in_logs else Human):
        raise UserError(f"driver={config.driver} drives only in {'towns' if in_logs else 'suite=logs'}.")
    preference = Seating.of(config, driver).preference
    judged = policy is not None and (config.fallback or policy.uncertainty is not None)
    if judged and policy and policy.taught_by and config.expert_speed is None:  # it knows that expert's ways
        config = replace(config, expert_speed=policy.taught_by[1])
    suite = make_suite(config, config.seed, policy.learned_in if policy else {})
    suite = suite if config.episode is None else only_episode(suite, config.episode)
    teacher, teacher_key = load_teacher(config, "expert", config.expert, expert)
    if judged and policy and policy.taught_by not in (None, [teacher_key, config.expert_speed]):
        note = "The expert is not the one that the policy learned from, so its doubts are judged by another."
        suite = replace(suite, notes=[*suite.notes, note])
    clone = clone_of(Run(Path(config.driver))) if policy and isinstance(suite, RealismSuite) else None
    inputs = {
        "driver": fingerprint(driver, config.driver),
        "expert": teacher_key,
        "test_towns": towns_of(suite),
        "data": suite.fingerprint,
        "preference": preference,
        **({"clone": clone.fingerprint()} if clone else {}),
    }
    with claim_run("evaluate", config, suite.episodes, **inputs) as run:
        if policy and not run.report.exists():
            policy.save(run.policy)  # the report replays what it saw
            if clone:
                clone.save(run.clone.policy)
        score_into(run, config, driver, config.driver, suite, teacher)
    return run
