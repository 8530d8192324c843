"""DAgger (Ross et al., 2011) and its kin: drive, let the expert label, and learn again from all so far."""

import copy
import functools
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from drive_il.algorithms.bc import BehaviourCloning, warm_then_cosine
from drive_il.algorithms.gates import SharedWheel
from drive_il.algorithms.job import Job
from drive_il.errors import unknown
from drive_il.evaluation.scores import trips_of
from drive_il.models.heads import deviations
from drive_il.models.policy import Policy
from drive_il.registry import build, register
from drive_il.scene.scene import Control, Drive, Scene
from drive_il.scene.store import SceneStore
from drive_il.sim.play import SERVER_FAILURE
from drive_il.training.batches import Lesson
from drive_il.training.shards import play_together

RESTARTS = ("warm", "fresh")
LAST_PEAK = 0.3  # of the learning rate, in the last of warm rounds


@register("algorithm", "dagger")
class Dagger(BehaviourCloning):
    """The first round learns from the demonstrations. Each later one begins with `hours` of rollouts.

    With `critical`, only states where the learner deviated by more than that are learned from. With
    `buffer`, the labels are limited to that many times the demonstrations', and the oldest make way, the
    demonstrations first (Prakash et al., 2020).
    """

    needs_practice = True

    def __init__(
        self, job: Job, learning_rate: float, weight_decay: float, hours: float, gate: Mapping[str, Any],
        restart: str, critical: float | None, buffer: float | None,
    ) -> None:  # fmt: skip
        super().__init__(job, learning_rate, weight_decay)
        assert job.practice is not None
        self.practice, self.hours, self.gate = job.practice, hours, gate
        self.restart, self.critical, self.buffer = restart, critical, buffer
        self._first_weights = copy.deepcopy(self.policy.state_dict())
        self._rounds: list[list[Counter[str]]] = []  # the tally of each rollout, by round
        self._began = job.began

    @staticmethod
    def check(settings: Mapping[str, Any], policy: Policy) -> None:
        if settings["restart"] not in RESTARTS:
            raise unknown("algorithm.restart", str(settings["restart"]), RESTARTS)
        build("gate", settings["gate"], policy=policy, round=1)

    def on_train_epoch_start(self) -> None:
        if self.current_epoch == 0:
            return
        while len(self._rounds) < self.current_epoch:  # after a resume, the earlier ones are in the store
            self._practise(len(self._rounds) + 1)
        store = SceneStore(self.practice.folder)
        self.batches = self.practice.batches(self._lessons(store), self.job.round_steps)
        if self.restart == "fresh":
            self.policy.load_state_dict(self._first_weights)
            self.trainer.optimizers[0].state.clear()

    def _practise(self, number: int) -> None:
        practice, earlier = self.practice, sum(map(len, self._rounds))
        episodes = practice.episodes(number, self.hours)
        gate = build("gate", self.gate, policy=self.policy, round=number)
        self.policy.eval()
        store = play_together(
            practice.folder,
            practice.make_simulator,
            lambda batch: SharedWheel(self.policy, practice.teacher, gate, batch[0].seed),
            episodes,
            f"Rollouts of round {number}",
            earlier,
            practice.cameras,
        )
        self.policy.train()
        scenes = (store.scene(earlier + index, cameras=()) for index in range(len(episodes)))
        self._rounds.append(list(map(self._tally, scenes)))

    def _tally(self, scene: Scene) -> Counter[str]:
        tally = Counter(collisions=sum(trip.collisions for trip in trips_of([scene.info])))
        tally["failures"] = int(SERVER_FAILURE in scene.info)
        for drive in scene.drives:
            assert drive.labelled is not None
            tally.update(
                steps=drive.steps,
                queries=int(drive.labelled.sum()),
                taken_over=int((drive.control == Control.RULE).sum()),
                kept=int(self._kept(drive).sum()),
            )
        return tally

    def _kept(self, drive: Drive) -> np.ndarray:
        """(steps,) bool: to be learned from."""
        assert drive.labelled is not None
        if self.critical is None:
            return drive.labelled
        return drive.labelled & (deviations(drive) > self.critical)

    def _load(self, store: SceneStore, index: int) -> Scene:
        scene = store.scene(index, self.practice.cameras)
        return replace(
            scene, drives=tuple(replace(drive, labelled=self._kept(drive)) for drive in scene.drives)
        )

    def _lessons(self, store: SceneStore) -> list[Lesson]:
        first = self.practice.lessons
        lessons = [
            first[index] for index in np.random.default_rng([self.job.seed, 5]).permutation(len(first))
        ]
        labels = [lesson.labels or lesson.steps for lesson in lessons]
        room = sum(labels) * (np.inf if self.buffer is None else self.buffer)
        for index, tally in enumerate(tally for tallies in self._rounds for tally in tallies):
            if tally["kept"]:
                lessons.append(Lesson(tally["steps"], functools.partial(self._load, store, index)))
                labels.append(tally["kept"])
        return lessons[-max(int((np.cumsum(labels[::-1]) <= room).sum()), 1) :]

    def learning_share(self, step: int) -> float:
        """A cosine for each round, so that every round's rollouts are driven by settled weights."""
        number, within = divmod(step, self.job.round_steps)
        peak = LAST_PEAK ** (number / max(self.job.rounds - 1, 1)) if self.restart == "warm" else 1.0
        return peak * warm_then_cosine(within, self.job.round_steps)

    def round_facts(self) -> dict[str, float]:
        """Counts are since the start, demonstrations included. The share is of this round's steps."""
        rounds = [sum(tallies, Counter[str]()) for tallies in self._rounds] or [Counter()]
        total = sum(rounds, Counter[str]())
        return {
            "seconds": round(time.monotonic() - self._began, 1),
            "queries": sum(lesson.labels for lesson in self.practice.lessons) + total["queries"],
            "rollout_steps": total["steps"],
            "rollout_collisions": total["collisions"],
            "takeover_share": rounds[-1]["taken_over"] / max(rounds[-1]["steps"], 1),
            **({"rollout_server_failures": total["failures"]} if total["failures"] else {}),
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["seconds"] = time.monotonic() - self._began

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._began = time.monotonic() - checkpoint["seconds"]
