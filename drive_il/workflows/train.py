"""`train`: demonstrations, learning, a test on what was held out, and the report."""

import copy
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from drive_il.algorithms.distil import enrol
from drive_il.algorithms.job import Job
from drive_il.compute.device import pick_device
from drive_il.errors import UserError
from drive_il.models.judge import load_reward
from drive_il.models.policy import SPEC_FILE, Policy, load_policy
from drive_il.registry import build, check, lookup
from drive_il.runs.folder import Run
from drive_il.sim.driver import Driver
from drive_il.training.batches import NO_MANNERS
from drive_il.training.ranks import rank, take_from_first, wait_for_all
from drive_il.workflows.config import TrainConfig
from drive_il.workflows.course import Course
from drive_il.workflows.course_choice import choose_course, choose_pixels
from drive_il.workflows.data import has_camera
from drive_il.workflows.devices import check_devices, other_ranks
from drive_il.workflows.policies import initial_policy, new_policy
from drive_il.workflows.seating import Seating
from drive_il.workflows.setup import claim_run
from drive_il.workflows.towns import check_servers


def train(config: TrainConfig, expert: Driver | None = None) -> Run:
    """`expert`, if given, stands for the one that the config names."""
    check_devices(config)
    check_servers(config)
    policy, earlier = initial_policy(config)
    tutor = new_policy(config.distil.policy, config.seed) if config.distil.policy else None
    if tutor:
        enrol(policy, tutor)
    reward, preference = _reused_reward(config, policy), Seating.of(config, policy).preference
    pixels = choose_pixels(config, policy)
    config = replace(config, sampling=config.sampling.settled(pixels))
    course = choose_course(config, policy, expert, pixels)
    _check_algorithm(config, policy, course)
    if earlier and earlier.pixels != course.pixels and config.pixels == "auto" and has_camera(policy.sensors):
        raise UserError(
            f"init={config.init} learned from {earlier.pixels} pictures, and these are {course.pixels}. "
            f"If that is meant, add pixels={course.pixels}."
        )
    policy.learned_in, policy.pixels = policy.learned_in | course.learned_in, course.pixels
    policy.taught_by = course.taught_by
    if tutor:
        tutor.learned_in, tutor.pixels, tutor.taught_by = course.learned_in, course.pixels, policy.taught_by
    if rank():  # the first has claimed the folder, and alone writes to it
        run = Run(Path(config.out))
        _learn_together(config, policy, tutor, course, run)
        return run
    if not Run(Path(config.out)).report.exists():
        course.announce(_rounds(config), _practice_hours(config))
    for fresh in filter(None, [None if earlier else policy, tutor]):
        fresh.load_pretrained()
    inputs = {**course.inputs, "init": earlier and earlier.fingerprint(), "reward": reward}
    inputs["preference"] = preference
    with claim_run("train", config, course.episodes, **inputs) as run:
        if not (run.policy / SPEC_FILE).exists():
            with other_ranks(config, train, config, expert):
                _learn_together(config, policy, tutor, course, run)
            if policy.uncertainty:
                course.calibrate(run, policy)  # type: ignore[attr-defined]  # it can be driven
            policy.save(run.policy)
        course.test(run)
    return run


def _learn_together(
    config: TrainConfig, policy: Policy, tutor: Policy | None, course: Course, run: Run
) -> None:
    for learner in filter(None, [policy, tutor]):
        take_from_first(learner.state_dict().values())  # which alone has the pretrained weights
    tutor = tutor and _cloned(config, tutor, course, run, run.teacher, config.distil.steps)
    if _explores(config):
        _start_exploring(config, policy, course, run)
    _learn(config, policy, course, run, run, tutor)


def _check_algorithm(config: TrainConfig, policy: Policy, course: Course) -> None:
    # They register themselves. Lightning takes seconds to import, which no earlier refusal should wait for.
    from drive_il.algorithms import bc, dagger, gail, off_policy, rl  # noqa: F401

    check("algorithm", config.algorithm, "job")
    algorithm: Any = lookup("algorithm", config.algorithm["name"])
    if course.undrivable and (algorithm.needs_practice or config.fallback):
        raise UserError(course.undrivable)
    algorithm.check(config.algorithm, policy)
    if config.init and config.algorithm.get("start") == "scratch":
        raise UserError("init= and algorithm.start=scratch are two places to start from. Leave one out.")
    if course.undrivable and policy.uncertainty:
        raise UserError(f"An uncertainty is calibrated by driving. {course.undrivable}")
    paced = config.expert == "expert" and course.pixels == "rendered" and getattr(course, "in_towns", False)
    if ("preference" in policy.sensors or "pace" in policy.needs) and not (
        paced and "speed" in policy.sensors
    ):
        raise UserError(NO_MANNERS)


def _practises(config: TrainConfig) -> bool:
    return lookup("algorithm", config.algorithm["name"]).needs_practice  # type: ignore[attr-defined]


def _explores(config: TrainConfig) -> bool:
    """Whether the algorithm counts in `iterations` of its own. `steps` are then those of its clone."""
    return "iterations" in config.algorithm


def _steps(config: TrainConfig) -> int:
    return min(config.algorithm.get("iterations", config.steps), config.budget.steps)


def _rounds(config: TrainConfig) -> int:
    return min(config.validation.rounds, config.budget.rounds, _steps(config))


def _practice_hours(config: TrainConfig) -> float | None:
    """Of driving, in each round."""
    if not _explores(config):
        return config.algorithm.get("hours") if _practises(config) else None
    drives = _steps(config) / _rounds(config) * min(config.algorithm["drives"], config.budget.episodes)
    return drives * min(config.algorithm["seconds"], config.budget.episode_seconds) / 3600


def _reused_reward(config: TrainConfig, policy: Policy) -> str | None:
    """Its fingerprint. What it learned from is no longer new to the policy."""
    if not config.reward:
        return None
    if "discriminator" not in config.algorithm:
        raise UserError("reward= is for algorithm=gail to learn from.")
    judge = load_reward(config.reward)
    policy.also_observe(judge.sensors)
    if ((taught := Run(Path(config.reward)).policy) / SPEC_FILE).exists():
        policy.learned_in |= load_policy(taught).learned_in
    return judge.fingerprint()


def _start_exploring(config: TrainConfig, policy: Policy, course: Course, run: Run) -> None:
    """The clone is the policy to beat, and unless that starts from scratch, the one that it begins as."""
    if config.init:
        _save_for_all(policy, run.clone)
        return
    clone = _cloned(config, copy.deepcopy(policy), course, run, run.clone, config.steps)
    if config.algorithm["start"] == "clone":
        policy.load_state_dict(clone.state_dict())


def _cloned(config: TrainConfig, policy: Policy, course: Course, run: Run, into: Run, steps: int) -> Policy:
    if not (into.policy / SPEC_FILE).exists():
        cloning = {"name": "bc", **{key: config.algorithm[key] for key in ("learning_rate", "weight_decay")}}
        one_round = replace(config.validation, rounds=1)
        own = replace(config, algorithm=cloning, steps=steps, validation=one_round)
        _learn(own, policy, course, run, into)
        _save_for_all(policy, into)
    return load_policy(into.policy).to(pick_device(config.device))


def _save_for_all(policy: Policy, into: Run) -> None:
    if not rank():
        policy.save(into.policy)
    wait_for_all()


def _learn(
    config: TrainConfig, policy: Policy, course: Course, run: Run, into: Run, tutor: Policy | None = None
) -> None:
    """`run` has the demonstrations, and `into` gets the checkpoint and the curves."""
    from drive_il.training.fit import fit

    began, rounds, practising = time.monotonic(), _rounds(config), _practises(config)
    round_steps = -(-_steps(config) // rounds)
    batches = course.batches(run, policy, round_steps * (1 if practising else rounds))
    practice = course.practice(run, policy) if practising else None
    plain = course.plain_batches(run, policy) if policy.monitor else None
    reward = Path(config.reward) if config.reward else None
    job = Job(policy, rounds, round_steps, config.seed, batches, plain, practice, began, tutor, reward)
    settings = config.algorithm
    if _explores(config):
        settings = {**settings, "drives": min(settings["drives"], config.budget.episodes)}
    algorithm = build("algorithm", settings, job=job)
    fit(
        algorithm,
        policy,
        rounds,
        round_steps,
        lambda: course.validate(policy),
        into,
        pick_device(config.device),
        config.seed,
    )
