"""`train`: demonstrations, learning, a test on what was held out, and the report."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from drive_il.algorithms.distil import enrol
from drive_il.algorithms.gates import Alarm
from drive_il.algorithms.job import Job
from drive_il.compute.device import pick_device
from drive_il.errors import UserError
from drive_il.models.policy import SPEC_FILE, Policy, load_policy
from drive_il.registry import build, check, lookup
from drive_il.runs.folder import Run
from drive_il.sim.driver import Driver
from drive_il.training.ranks import rank, take_from_first, wait_for_all
from drive_il.workflows.config import TrainConfig
from drive_il.workflows.course import Course
from drive_il.workflows.course_choice import choose_course, choose_pixels
from drive_il.workflows.data import has_camera
from drive_il.workflows.devices import check_devices, other_ranks
from drive_il.workflows.policies import initial_policy, new_policy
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
        course.announce(_rounds(config), config.algorithm.get("hours") if _practises(config) else None)
    for fresh in filter(None, [None if earlier else policy, tutor]):
        fresh.load_pretrained()
    inputs = {**course.inputs, "init": earlier and earlier.fingerprint()}
    with claim_run("train", config, course.episodes, **inputs) as run:
        if not (run.policy / SPEC_FILE).exists():
            with other_ranks(config, train, config, expert):
                _learn_together(config, policy, tutor, course, run)
            policy.save(run.policy)
        course.test(run)
    return run


def _learn_together(
    config: TrainConfig, policy: Policy, tutor: Policy | None, course: Course, run: Run
) -> None:
    for learner in filter(None, [policy, tutor]):
        take_from_first(learner.state_dict().values())  # which alone has the pretrained weights
    _learn(config, policy, course, run, run, tutor and _trained_tutor(config, tutor, course, run))


def _check_algorithm(config: TrainConfig, policy: Policy, course: Course) -> None:
    # They register themselves. Lightning takes seconds to import, which no earlier refusal should wait for.
    from drive_il.algorithms import bc, dagger  # noqa: F401

    check("algorithm", config.algorithm, "job")
    algorithm: Any = lookup("algorithm", config.algorithm["name"])
    if course.undrivable and (algorithm.needs_practice or config.fallback):
        raise UserError(course.undrivable)
    algorithm.check(config.algorithm, policy)
    if config.fallback:
        Alarm(policy)


def _practises(config: TrainConfig) -> bool:
    return lookup("algorithm", config.algorithm["name"]).needs_practice  # type: ignore[attr-defined]


def _rounds(config: TrainConfig) -> int:
    return min(config.validation.rounds, config.budget.rounds, config.steps, config.budget.steps)


def _trained_tutor(config: TrainConfig, tutor: Policy, course: Course, run: Run) -> Policy:
    if not (run.teacher.policy / SPEC_FILE).exists():
        cloning = {"name": "bc", **{key: config.algorithm[key] for key in ("learning_rate", "weight_decay")}}
        one_round = replace(config.validation, rounds=1)
        own = replace(config, algorithm=cloning, steps=config.distil.steps, validation=one_round)
        _learn(own, tutor, course, run, run.teacher)
        if not rank():
            tutor.save(run.teacher.policy)
        wait_for_all()
    return load_policy(run.teacher.policy).to(pick_device(config.device))


def _learn(
    config: TrainConfig, policy: Policy, course: Course, run: Run, into: Run, tutor: Policy | None = None
) -> None:
    """`run` has the demonstrations, and `into` gets the checkpoint and the curves."""
    from drive_il.training.fit import fit

    began, rounds, practising = time.monotonic(), _rounds(config), _practises(config)
    round_steps = -(-min(config.steps, config.budget.steps) // rounds)
    batches = course.batches(run, policy, round_steps * (1 if practising else rounds))
    practice = course.practice(run, policy) if practising else None
    plain = course.plain_batches(run, policy) if policy.monitor else None
    job = Job(policy, rounds, round_steps, config.seed, batches, plain, practice, began, tutor)
    algorithm = build("algorithm", config.algorithm, job=job)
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
