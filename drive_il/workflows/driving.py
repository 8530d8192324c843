"""The courses that can be driven: towns with an expert's demonstrations, and logs with their humans'."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from drive_il.algorithms.job import Practice
from drive_il.compute.device import pick_device
from drive_il.errors import UserError
from drive_il.evaluation.logs import LogSuite, NothingToDriveError, log_suite
from drive_il.evaluation.scores import Scores, score, trips_of
from drive_il.evaluation.snapshots import snapshots
from drive_il.evaluation.suites import Purpose, town_episodes
from drive_il.models.policy import Policy, load_policy
from drive_il.runs.folder import Run
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S
from drive_il.sim.driver import Driver, SensorSpecs
from drive_il.sim.play import SERVER_FAILURE
from drive_il.sim.protocol import Episode
from drive_il.training.batches import Batches, BatchSource, Lesson, Mixture, lessons_of, share_out
from drive_il.training.calibrating import FAMILIAR, FAMILIAR_BATCHES, calibrate
from drive_il.training.ranks import rank
from drive_il.training.sampling import Sampling
from drive_il.training.shards import infos_of_all
from drive_il.workflows.carla_costs import Stint, announce_stints
from drive_il.workflows.collect import (
    demonstrate,
    demonstration_episodes,
    hazards_digest,
)
from drive_il.workflows.config import TrainConfig
from drive_il.workflows.course import PLAIN, PLAIN_SCENES
from drive_il.workflows.data import Data
from drive_il.workflows.experts import load_teacher
from drive_il.workflows.scoring import score_into, towns_of
from drive_il.workflows.setup import in_carla, simulator_maker, within_seconds
from drive_il.workflows.suites import make_suite
from drive_il.workflows.towns import names_by_key, training_towns
from drive_il.world.dynamics import MAX_BRAKING

TEST_SEED = 0  # the same for every run, and `evaluate`'s default, so that runs compare pair by pair
LOG_SECONDS = 10.0  # of an episode of validation or practice in a log


class DrivingCourse:
    """Without `data`, the expert demonstrates in the training towns. The `mix` is only learned from."""

    pixels = "rendered"
    undrivable: str | None = None

    def __init__(
        self, config: TrainConfig, policy: Policy, expert: Driver | None, cameras: SensorSpecs | None = None
    ) -> None:
        """`cameras` film the demonstrations and the rollouts."""
        self.cameras = cameras or {}
        self.config, self.make_simulator = config, simulator_maker(config)
        self.teacher, teacher_key = load_teacher(config, "expert", config.expert, expert)
        sensors = policy.training_sensors
        self.data = data = Data(config.data, None, self.cameras, sensors) if config.data else None
        self._demonstrated = data.lessons if data else None
        self.mixed = [Data(source.data, data, self.cameras, sensors) for source in config.mix]
        self.in_towns = data is None or data.in_towns
        self.road_maps = self._training_maps() if data is None else data.road_maps
        train_towns = names_by_key(self.road_maps)
        self.learned_in = dict(train_towns)
        for source in filter(None, [data, *self.mixed]):
            self.learned_in |= source.learned_in
        self.shares = share_out(config.sampling.batch_size, [1.0, *(source.weight for source in config.mix)])
        self.demonstrations = self._demonstration_episodes() if data is None else []
        self.notes: list[str] = []
        self.validation = self._validation_episodes(config.validation.episodes, seed=0)
        suite = make_suite(config, TEST_SEED, policy.learned_in | self.learned_in)
        if not (self.in_towns or isinstance(suite, LogSuite)):
            self.notes.append(
                "The policy learned from logs, and was tested in towns. For logs, add suite=logs."
            )
        if config.expert == "mpc" and (not self.in_towns or isinstance(suite, LogSuite)):
            raise UserError("expert=mpc plans along the lanes of towns. In logs, the expert is the human.")
        self.suite = replace(suite, notes=[*suite.notes, *self.notes])
        self.taught_by: list[Any] | None = [teacher_key, config.expert_speed]
        self.episodes: Sequence[Episode] = [*self.demonstrations, *self.validation, *self.suite.episodes]
        self.inputs: dict[str, Any] = {
            "train_towns": train_towns,
            "test_towns": towns_of(self.suite),
            "data": data and data.fingerprint,
            "mix": [
                [source.fingerprint, share] for source, share in zip(self.mixed, self.shares[1:], strict=True)
            ],
            "expert": teacher_key,
            "tested_on": self.suite.fingerprint,
            "hazards": hazards_digest(config),
        }

    def _training_maps(self) -> list[RoadMap]:
        return training_towns(self.config)

    def _demonstration_episodes(self) -> Sequence[Episode]:
        return demonstration_episodes(self.config, self.road_maps)

    def _validation_episodes(self, count: int, seed: int) -> Sequence[Episode]:
        wanted, budget = self.config.validation, self.config.budget
        count = min(count, budget.episodes)
        if in_carla(self.config):
            count = min(count, wanted.carla_episodes)
        if self.data is not None and not self.in_towns:
            try:
                episodes = self._log_episodes("validation", count, seed)
            except NothingToDriveError:
                episodes = self._log_episodes("train", count, seed)
                self.notes.append(
                    "The validation split has no vehicle to drive, so training scenes chose the round."
                )
        else:
            episodes = town_episodes(
                self.road_maps, [wanted.traffic], "train", count, Purpose.VALIDATION, seed
            )
            # Short routes, so that a good driver finishes in the time.
            episodes = [replace(episode, route_length=150.0, route_turns=1) for episode in episodes]
        return within_seconds(episodes, min(wanted.seconds, budget.episode_seconds))

    def _log_episodes(self, split: str, count: int, seed: int) -> Sequence[Episode]:
        assert self.data is not None
        return log_suite(self.data.store, self.data.splits[split], count, seed, LOG_SECONDS, False).episodes

    def announce(self, rounds: int, practice_hours: float | None) -> None:
        config, filmed = self.config, bool(self.cameras)
        if not in_carla(config):
            return
        rollouts = self._practice_episodes(1, practice_hours) if practice_hours else ()
        stints = [
            Stint("demonstrations", self.demonstrations, 1, filmed),
            Stint("rollouts", rollouts, rounds - 1, filmed),
            Stint("validation", self.validation, rounds + bool(config.distil.policy)),
            Stint("the test", self.suite.episodes, 2 + config.fallback),  # the expert drives it too
        ]
        written = sum(file.stat().st_size for file in Path(config.out).glob("*/records-*"))
        announce_stints(config, stints, self.cameras, written)

    def _lessons(self, run: Run) -> list[Lesson]:
        if self._demonstrated is None:
            store = demonstrate(
                self.config,
                self.teacher,
                self.road_maps,
                self.demonstrations,
                run.demonstrations,
                self.cameras,
            )
            self._demonstrated = lessons_of(store, self.cameras)
        return self._demonstrated

    def _source(
        self, sensors: SensorSpecs, window: int, lessons: Sequence[Lesson], sampling: Sampling, seed: int,
        steps: int,
    ) -> BatchSource:  # fmt: skip
        return Batches(lessons, sensors, sampling, seed, steps, pick_device(self.config.device), window)

    def _batches(self, policy: Policy, lessons: Sequence[Lesson], steps: int) -> BatchSource:
        config, sources = self.config, []
        for number, own in enumerate([lessons, *(data.lessons for data in self.mixed)]):
            sampling = replace(config.sampling, batch_size=self.shares[number])
            seed = config.seed + (number << 32)
            sources.append(self._source(policy.training_sensors, policy.window, own, sampling, seed, steps))
        return Mixture(sources) if self.mixed else sources[0]

    def batches(self, run: Run, policy: Policy, steps: int) -> BatchSource:
        return self._batches(policy, self._lessons(run), steps)

    def plain_batches(self, run: Run, policy: Policy) -> BatchSource:
        lessons = self._lessons(run)
        some = lessons[:: -(-len(lessons) // PLAIN_SCENES)]
        return self._source(policy.training_sensors, policy.window, some, PLAIN, 0, 10**9)

    def practice(self, run: Run, policy: Policy) -> Practice:
        lessons, batches = self._lessons(run), functools.partial(self._batches, policy)
        return Practice(
            self.make_simulator, self.teacher, self._practice_episodes, lessons, batches, run.rollouts,
            run.path / "reward", self.cameras, self._starts, functools.partial(self._examples, lessons),
        )  # fmt: skip

    def _examples(
        self, lessons: Sequence[Lesson], sensors: SensorSpecs, size: int, window: int, steps: int
    ) -> BatchSource:
        config = self.config
        sampling = replace(
            PLAIN, batch_size=size, hardest_braking=MAX_BRAKING, pool_steps=config.sampling.pool_steps
        )
        mixed = [lesson for data in self.mixed for lesson in data.lessons]
        return self._source(
            sensors, window, [*lessons, *mixed], sampling, config.seed + (rank() << 32), steps
        )

    def _starts(self, seed: int, drives: int, seconds: float, seats: int) -> Sequence[Episode]:
        config = self.config
        seconds = max(min(seconds, config.budget.episode_seconds), 2 * STEP_S)  # a move, and its outcome
        if self.data is None or self.in_towns:
            wanted = replace(config.demonstrations, seconds=seconds, seats=seats)
            own = replace(config, hours=drives * seconds / 3600, seed=seed, demonstrations=wanted)
            return demonstration_episodes(own, self.road_maps, Purpose.PRACTICE)
        reacting = config.suite.get("others") == "react"
        portions, count = self.data.splits["train"], -(-drives // seats)
        return snapshots(self.data.store, portions, count, seed, seconds, seats, reacting)

    def _practice_episodes(self, number: int, hours: float) -> Sequence[Episode]:
        config, seed = self.config, self.config.seed + (number << 32)
        if self.data is None or self.in_towns:
            return demonstration_episodes(
                replace(config, hours=hours, seed=seed), self.road_maps, Purpose.PRACTICE
            )
        count = max(round(min(hours, config.budget.hours) * 3600 / LOG_SECONDS), 1)
        return within_seconds(self._log_episodes("train", count, seed), config.budget.episode_seconds)

    def validate(self, policy: Policy) -> Scores:
        infos = infos_of_all(self.make_simulator, policy, self.validation)
        failed = sum(SERVER_FAILURE in info for info in infos)  # those have no trip to score
        return score(trips_of(infos)) | ({"server_failures": failed} if failed else {})

    def calibrate(self, run: Run, policy: Policy) -> None:
        """Its uncertainty, on episodes that did not choose its weights."""
        config, count = self.config, min(FAMILIAR_BATCHES, self.config.budget.steps, self.config.steps)
        familiar = self._source(policy.sensors, policy.window, self._lessons(run), FAMILIAR, 0, count)
        episodes = self._validation_episodes(config.validation.calibration_episodes, seed=1)
        calibrate(policy.to(pick_device(config.device)), familiar, count, self.make_simulator, episodes)

    def test(self, run: Run) -> None:
        score_into(run, self.config, load_policy(run.policy), run.path.name, self.suite, self.teacher)
