"""The settings of each command. `conf/` holds the presets that fill them."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

from drive_il.training.sampling import OPEN_SHARES, Sampling


@dataclass
class Budget:
    """Ceilings on whatever else is asked for."""

    hours: float = 1e9
    steps: int = 10**12
    episodes: int = 10**9
    rounds: int = 10**9
    episode_seconds: float = 1e8


@dataclass
class Common:
    out: str = MISSING
    seed: int = 0
    device: str = "auto"
    group: str | None = None  # the name of the sweep, or any other, under which runs are shown together
    repeats: str | None = None  # an earlier run, whose maps, data and weights this one must read unchanged
    towns: str | None = None  # a folder of .xodr files; without it, towns are generated, or CARLA's own
    expert_speed: float | None = None  # km/h that the expert keeps under, besides the speed limit
    sim: dict[str, Any] = MISSING
    budget: Budget = field(default_factory=Budget)


@dataclass
class Demonstrations:
    traffic: list[str] = field(default_factory=lambda: ["regular", "dense"])  # worlds take them in turn
    weather: str = "train"
    seats: int = 16  # demonstrators in each world, besides its traffic
    seconds: float = 60.0  # that each world runs
    steering_noise: float = 0.1  # pulses a second
    hazards: float = 0.0  # short drives through a scripted hazard, for each ordinary drive
    hazard_file: str | None = None  # YAML, in place of the built-in hazards


@dataclass
class Collecting(Common):
    train_towns: Any = None  # a name or a list of names
    hours: float = 1.0  # of driving, over all demonstrators
    demonstrations: Demonstrations = field(default_factory=Demonstrations)


@dataclass
class Testing(Common):
    suite: dict[str, Any] = MISSING
    test_towns: Any = None
    map: str | None = None  # one .xodr file, in place of test_towns
    routes: str | None = None  # a route file, or the folder of NoCrash's
    traffic: str = "auto"  # what the routes' benchmark prescribes; without routes, regular
    traffic_driver: str | None = None  # a run's folder, or idm: it drives all background vehicles
    weather: str = "auto"  # likewise; without routes, test
    episodes: int = 100
    data: str | None = None  # a download or a store: to learn from, and for suite=logs to drive in
    pixels: str = "auto"  # or recorded, rendered or carla: what a camera is shown
    expert: str = "expert"  # who labels, and is the fallback: expert, mpc, or a run's folder
    logger: dict[str, Any] = field(default_factory=dict)  # it is no part of the run's identity
    # Test a second time, heeding the alarm: with an uncertainty it slows, and a monitor calls the expert.
    fallback: bool = False
    plan: str = "own"  # or the mean of its members' actions, or that which is best for the worst of them
    point_estimates: bool = False  # a modular policy passes on only what is likeliest
    preference: str | None = None  # gentle, brisk, a number from -1 to 1, a table of feedback, or drives
    envelope: bool | None = None  # limits and a safe gap have the last word; by default, with a preference

    def __post_init__(self) -> None:
        if not self.routes:
            self.traffic = "regular" if self.traffic == "auto" else self.traffic
            self.weather = "test" if self.weather == "auto" else self.weather


@dataclass
class Mixed:
    data: str = MISSING
    weight: float = 1.0  # of its share of each batch; that of `data` is 1


@dataclass
class Validation:
    """Closed-loop driving in the training towns or the validation scenes, after each round of training."""

    rounds: int = 3
    episodes: int = 32
    carla_episodes: int = 4  # at most, with sim=carla
    calibration_episodes: int = 96  # after training, for a policy with an uncertainty
    traffic: str = "regular"
    seconds: float = 150.0


@dataclass
class Distilling:
    """Another policy is cloned first, and the policy then learns its waypoints for every command."""

    policy: dict[str, Any] = field(default_factory=dict)  # none, if empty
    steps: int = 4000


@dataclass
class CollectConfig(Collecting):
    driver: str = "expert"
    policy: dict[str, Any] = field(default_factory=dict)  # whose cameras are recorded in CARLA


@dataclass
class EvaluateConfig(Testing):
    driver: str = MISSING  # the name of a driver, or a run's folder
    episode: int | None = None  # drive only this one of the suite's episodes, counted from 1
    law: dict[str, Any] = field(default_factory=dict)  # of a driver that is one, as +law.headway=1.5


@dataclass
class TrainConfig(Collecting, Testing):
    mix: list[Mixed] = field(default_factory=list)  # more to learn from
    init: str | None = None  # a run whose weights to start from
    reward: str | None = None  # a run of GAIL, whose reward is used as it is
    steps: int = 6000
    devices: int = 1  # GPUs, or processes on the CPU, that share each batch
    policy: dict[str, Any] = MISSING
    algorithm: dict[str, Any] = MISSING
    distil: Distilling = field(default_factory=Distilling)
    sampling: Sampling = field(default_factory=Sampling)
    validation: Validation = field(default_factory=Validation)


@dataclass
class CalibrateConfig:
    data: str = MISSING  # a download or a store
    out: str | None = None  # by default under runs/, and named after the data
    models: Any = None  # a law, intent, or a list of those; by default, all that the data allow
    seconds: float = 8.0  # that a driver must follow one leader for
    seed: int = 0


# Those that drive, and that `repeat` can run again.
SCHEMAS = {"collect": CollectConfig, "evaluate": EvaluateConfig, "train": TrainConfig}

LOG_SUITES = ("logs", "realism")
PIXELS = ("auto", "recorded", "rendered", "carla")
MAY_BE_NULL = (
    "expert_speed",
    "episode",
    "algorithm.critical",
    "algorithm.buffer",
    *map("sampling.{}".format, OPEN_SHARES),
)

# The least and the greatest value of each number.
LIMITS: dict[str, tuple[float, float]] = {
    "seed": (0, 2**32 - 1),
    "devices": (1, 64),
    "expert_speed": (5, 300),
    "hours": (1e-4, 10_000),
    "episodes": (1, 100_000),
    "episode": (1, 10**6),
    "steps": (1, 10**9),
    "suite.route_length": (10, 5_000),
    "suite.repetitions": (1, 1_000),
    "suite.route_turns": (0, 50),
    "demonstrations.seats": (1, 256),
    "demonstrations.seconds": (0.1, 600),
    "demonstrations.steering_noise": (0, 10),
    "demonstrations.hazards": (0, 100),
    "validation.rounds": (1, 10_000),
    "validation.episodes": (1, 10_000),
    "validation.carla_episodes": (1, 10_000),
    "validation.calibration_episodes": (1, 10_000),
    "validation.seconds": (0.1, 3_600),
    "sampling.batch_size": (2, 65_536),
    "sampling.emphasis": (0, 10_000),
    "sampling.balance": (0, 1),
    "sampling.shift_share": (0, 1),
    "sampling.shift_metres": (0, 4),
    "sampling.shift_degrees": (0, 90),
    "sampling.shift_speed": (0, 30),
    "sampling.shift_ahead_metres": (0, 20),
    "sampling.new_speed_share": (0, 1),
    "sampling.mirror_state_share": (0, 1),
    "sampling.warp_share": (0, 1),
    "sampling.side_camera_share": (0, 1),
    "sampling.pedestrian_share": (0, 1),
    "sampling.past_dropout": (0, 1),
    "distil.steps": (1, 10**9),
    "sampling.hardest_braking": (0, 100),
    "sampling.caution": (0, 1),
    "sampling.mirror_share": (0, 1),
    "sampling.pool_megabytes": (1, 10**6),
    "sampling.pool_steps": (1, 10**8),
    "policy.head.plan_weight": (0, 1000),
    "algorithm.learning_rate": (0, 10),
    "algorithm.weight_decay": (0, 10),
    "algorithm.hours": (1e-4, 10_000),
    "algorithm.iterations": (1, 10**7),
    "algorithm.drives": (1, 100_000),
    "algorithm.seconds": (2, 600),
    "algorithm.last_noise": (0.01, 10),
    "algorithm.discount": (0, 0.9999),
    "algorithm.smoothing": (0, 1),
    "algorithm.judging.steps": (1, 1000),
    "algorithm.judging.batch_size": (2, 65_536),
    "algorithm.judging.learning_rate": (0, 10),
    "algorithm.critic.steps": (1, 10_000),
    "algorithm.critic.learning_rate": (0, 10),
    "algorithm.update.learning_rate": (0, 10),
    "algorithm.update.epochs": (1, 1000),
    "algorithm.update.minibatches": (1, 10_000),
    "algorithm.update.clip": (0, 1),
    "algorithm.update.most_kl": (1e-6, 10),
    "algorithm.update.damping": (1e-6, 100),
    "algorithm.discriminator.noise": (0, 10),
    "algorithm.critical": (0, 100),
    "algorithm.buffer": (1e-3, 1000),
    "algorithm.gate.first": (0, 1),
    "algorithm.gate.decay": (0, 1),
    "algorithm.gate.tolerance": (0, 100),
    "algorithm.gate.hold_s": (0, 600),
    "policy.monitor.tolerance": (0, 100),
    "policy.monitor.share": (0, 1),
    "policy.monitor.members": (2, 100),
    "policy.uncertainty.members": (2, 100),
    "policy.uncertainty.share": (0, 1),
    "seconds": (2, 600),
    "suite.cars": (0, 200),
    "algorithm.hold": (1, 20),
    "algorithm.actions": (1, 10**7),
    "algorithm.dropped": (0, 0.9),
    "algorithm.pull": (0, 1000),
    "suite.seconds": (4, 3600),
    "budget.rounds": (1, 10**9),
    "budget.hours": (1e-4, 1e9),
    "budget.steps": (1, 10**12),
    "budget.episodes": (1, 10**9),
    "budget.episode_seconds": (0.1, 1e8),
}
