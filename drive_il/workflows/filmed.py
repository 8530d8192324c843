"""The course of a camera policy in CARLA: all that it learns from is filmed there."""

from collections.abc import Sequence
from pathlib import Path

from drive_il.compute.device import pick_device
from drive_il.models.policy import Policy
from drive_il.progress import tell
from drive_il.runs.folder import Run
from drive_il.sim.driver import Driver, SensorSpecs
from drive_il.training.batches import BatchSource, Lesson
from drive_il.training.frames import FrameBatches, Supply
from drive_il.training.reels import RecordedSensors
from drive_il.training.sampling import Sampling
from drive_il.workflows.carla_cameras import cameras_to_film, for_filming
from drive_il.workflows.config import TrainConfig
from drive_il.workflows.data import has_camera
from drive_il.workflows.driving import DrivingCourse
from drive_il.workflows.footage_checks import PLAN_LABELS


class FilmedCourse(DrivingCourse):
    pixels = "carla"

    def __init__(self, config: TrainConfig, policy: Policy, expert: Driver | None) -> None:
        cameras = cameras_to_film(policy.training_sensors, config.sampling)
        self.burn_in = policy.memory.burn_in if policy.memory else 0
        super().__init__(for_filming(config), policy, expert, cameras)

    def announce(self, rounds: int, practice_hours: float | None) -> None:
        super().announce(rounds, practice_hours)
        data, wanted = self.config.data, self.config.expert_speed
        if practice_hours and data and (earlier := Run(Path(data))).has("run"):
            shown = earlier.read("run")["config"].get("expert_speed")
            if shown != wanted:
                tell(
                    f"{data} was driven with expert_speed={shown or 'null'}, and the rollouts are labelled "
                    f"with expert_speed={wanted or 'null'}, so their labels may disagree."
                )

    def _source(
        self, sensors: SensorSpecs, window: int, lessons: Sequence[Lesson], sampling: Sampling, seed: int,
        steps: int,
    ) -> BatchSource:  # fmt: skip
        if not has_camera(sensors):
            return super()._source(sensors, window, lessons, sampling, seed, steps)
        supplies, device = [Supply.of_lessons(lessons)], pick_device(self.config.device)
        recorded, labels = RecordedSensors(sensors), sorted(PLAN_LABELS)
        return FrameBatches(supplies, recorded, window, sampling, seed, device, self.burn_in, labels)
