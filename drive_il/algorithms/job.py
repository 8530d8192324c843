"""What an algorithm is handed to work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from drive_il.models.policy import Policy
from drive_il.sim.driver import SensorSpecs
from drive_il.sim.play import MakeSimulator
from drive_il.sim.protocol import Episode
from drive_il.sim.teachers import Teacher
from drive_il.training.batches import BatchSource, Lesson


@dataclass(frozen=True)
class Practice:
    """Somewhere for a learner to drive, with an expert beside it."""

    make_simulator: MakeSimulator
    teacher: Teacher
    episodes: Callable[
        [int, float], Sequence[Episode]
    ]  # a round's own, given its number and hours of driving
    lessons: Sequence[Lesson]  # the demonstrations that it starts from
    batches: Callable[[Sequence[Lesson], int], BatchSource]  # of any lessons, for a number of steps
    folder: Path  # for a store of its rollouts
    reward_folder: Path  # for a reward that it learns
    cameras: SensorSpecs  # to film them with; none, where pictures are rendered for each batch
    # Given a seed, a number of drives, their seconds and the seats in a world: episodes to explore in.
    starts: Callable[[int, int, float, int], Sequence[Episode]]
    # Given sensors, a batch's size, its samples' steps and the number of batches: just as they were driven.
    examples: Callable[[SensorSpecs, int, int, int], BatchSource]


@dataclass(frozen=True)
class Job:
    policy: Policy
    rounds: int  # each is one of Lightning's epochs
    round_steps: int
    seed: int
    batches: BatchSource  # of the demonstrations
    plain: BatchSource | None  # the same as they were driven, for a policy with a monitor
    practice: Practice | None  # None where the data cannot be driven in
    began: float  # by time.monotonic, before any demonstration
    tutor: Policy | None = None  # whose waypoints are learned, in place of the labels
    reward: Path | None = None  # of an earlier run, to be used as it is
