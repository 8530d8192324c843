"""The course of a task: all that is learned from and chosen on is the task's own, from other seeds."""

import functools
import math
from collections.abc import Sequence

from drive_il.evaluation.suites import Purpose
from drive_il.scene.roadmap import RoadMap
from drive_il.sim.protocol import Episode
from drive_il.workflows.driving import DrivingCourse
from drive_il.workflows.setup import within_seconds
from drive_il.workflows.suites import task_suite
from drive_il.workflows.towns import training_towns

SAMPLED = 64  # episodes, among which each of a task's maps is met


class TaskCourse(DrivingCourse):
    @functools.cached_property
    def _towns(self) -> list[RoadMap]:
        return training_towns(self.config)

    def _drawn(self, purpose: Purpose, seed: int, count: int, seconds: float = math.inf) -> Sequence[Episode]:
        episodes = task_suite(self.config, purpose, seed, count, lambda: self._towns).episodes
        return within_seconds(episodes, min(seconds, self.config.budget.episode_seconds))

    def _for_hours(self, purpose: Purpose, seed: int, hours: float) -> Sequence[Episode]:
        seconds = min(self.config.demonstrations.seconds, self.config.budget.episode_seconds)
        return self._drawn(
            purpose, seed, math.ceil(min(hours, self.config.budget.hours) * 3600 / seconds), seconds
        )

    def _training_maps(self) -> list[RoadMap]:
        return list(dict.fromkeys(episode.road_map for episode in self._drawn(Purpose.PRACTICE, 0, SAMPLED)))

    def _demonstration_episodes(self) -> Sequence[Episode]:
        return self._for_hours(Purpose.DEMONSTRATION, self.config.seed, self.config.hours)

    def _validation_episodes(self, count: int, seed: int) -> Sequence[Episode]:
        return self._drawn(Purpose.VALIDATION, seed, min(count, self.config.budget.episodes))

    def _starts(self, seed: int, drives: int, seconds: float, seats: int) -> Sequence[Episode]:
        return self._drawn(Purpose.PRACTICE, seed, drives, seconds)

    def _practice_episodes(self, number: int, hours: float) -> Sequence[Episode]:
        return self._for_hours(Purpose.PRACTICE, self.config.seed + (number << 32), hours)
