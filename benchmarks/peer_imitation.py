"""Run by dagger_speed.py in imitation's environment, with a run's overrides. Prints its figures as JSON."""

import json
import site
import sys
import time
import warnings
from dataclasses import replace

site_packages, threads, at_once, *overrides = sys.argv[1:]
site.addsitedir(site_packages)  # for PyTorch and drive_il: it comes last, so imitation's own pins win
warnings.simplefilter("ignore")

import datasets  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from gymnasium.spaces import Box  # noqa: E402
from imitation.algorithms.bc import BC  # noqa: E402
from imitation.algorithms.dagger import SimpleDAggerTrainer  # noqa: E402
from imitation.policies.base import NonTrainablePolicy  # noqa: E402
from imitation.util import logger  # noqa: E402
from stable_baselines3.common.policies import ActorCriticPolicy  # noqa: E402
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor  # noqa: E402
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

import drive_il  # noqa: E402
from drive_il.algorithms.bc import warm_then_cosine  # noqa: E402
from drive_il.evaluation.suites import Purpose  # noqa: E402
from drive_il.models.heads import ACTION_SCALE, scaled  # noqa: E402
from drive_il.models.policy import Policy  # noqa: E402
from drive_il.scene.scene import Control  # noqa: E402
from drive_il.sensors.rig import Rig  # noqa: E402
from drive_il.workflows.collect import demonstration_episodes  # noqa: E402
from drive_il.workflows.compose import compose  # noqa: E402
from drive_il.workflows.setup import simulator_maker  # noqa: E402
from drive_il.workflows.towns import training_towns  # noqa: E402

config = compose("train", ["out=unused", *overrides])
rig, scale = Rig(config.policy["sensors"]), torch.tensor(ACTION_SCALE)
widths = [int(np.prod(shape)) for shape in rig.shapes.values()]
observations, actions = Box(-np.inf, np.inf, (sum(widths),)), Box(-20, 20, (2,))


def flat(observation: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.cat([observation[name].reshape(len(observation[name]), -1) for name in rig.sensors], dim=1)


class Seats(VecEnv):
    """An environment for each seat. They share worlds, so they restart together, at the step limit.

    Until then, a seat whose drive has ended repeats its last observation and label.
    """

    render_mode = None

    def __init__(self, episodes: list) -> None:
        worlds = -(-len(episodes) // -(-len(episodes) // int(at_once)))
        self.waves = [episodes[first : first + worlds] for first in range(0, len(episodes), worlds)]
        self.simulator, self.step_limit = simulator_maker(config)(self.waves[0]), episodes[0].step_limit
        super().__init__(worlds * episodes[0].seats, observations, actions)
        self.labels, self.seen = torch.zeros(self.num_envs, 2), torch.zeros(self.num_envs, sum(widths))
        self.steps, self.driven = len(self.waves) * self.num_envs * self.step_limit, 0

    def _look(self) -> np.ndarray:
        seats = self.simulator.world.seats["active"].nonzero()[:, 0]
        if len(seats):
            self.seen[seats] = flat(rig.observe(self.simulator.world, seats))
            self.labels[seats] = scaled(self.simulator.labels["action"][seats])
        self.driven += len(seats)
        return self.seen.numpy().copy()

    def reset(self) -> np.ndarray:
        self.simulator.reset(self.waves.pop(0), Control.RULE)
        self.now = 0
        return self._look()

    def step_async(self, chosen: np.ndarray) -> None:
        self.simulator.step(torch.from_numpy(chosen) * scale)
        self.now += 1

    def step_wait(self) -> tuple:
        seen, done = self._look(), self.now == self.step_limit
        infos = [{"terminal_observation": row} for row in seen] if done else [{}] * self.num_envs
        if done and self.waves:
            seen = self.reset()
        return seen, np.zeros(self.num_envs, np.float32), np.full(self.num_envs, done), infos

    def get_attr(self, attr_name: str, indices: object = None) -> list:
        return [getattr(self, attr_name)] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None  # type: ignore[assignment]  # never called


class Expert(NonTrainablePolicy):
    """Answers for all seats at once, where the base class would ask one by one."""

    _choose_action = None

    def _predict(self, observation: torch.Tensor, deterministic: bool = False) -> torch.Tensor:
        return trainer.venv.labels.clone()


class Encoder(BaseFeaturesExtractor):
    def __init__(self, space: Box) -> None:
        encoder = Policy(config.policy).encoder
        super().__init__(space, encoder.features)
        self.encoder = encoder

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        parts = dict(zip(rig.sensors, rows.split(widths, dim=1), strict=True))
        return self.encoder({**parts, "command": parts["command"][:, 0].long()})


def episodes_of(number: int) -> list:
    """Those of our own round."""
    if number == 0:
        return demonstration_episodes(config, towns)
    practice = replace(config, hours=config.algorithm["hours"], seed=config.seed + (number << 32))
    return demonstration_episodes(practice, towns, Purpose.PRACTICE)


def drive(observation: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.from_numpy(learner.predict(flat(observation).numpy(), deterministic=True)[0]) * scale


torch.set_num_threads(int(threads))
torch.manual_seed(config.seed)
datasets.disable_progress_bars()
towns, rng = training_towns(config), np.random.default_rng(config.seed)
gate, rounds = config.algorithm["gate"], config.validation.rounds
round_steps = -(-config.steps // rounds)
learner = ActorCriticPolicy(
    observations, actions, lambda _: 0.0, {"pi": list(config.policy["head"]["hidden"]), "vf": []},
    activation_fn=torch.nn.ReLU, log_std_init=-2, features_extractor_class=Encoder,
)  # fmt: skip
silent = logger.configure("log", format_strs=[])
cloning = BC(
    observation_space=observations, action_space=actions, rng=rng, policy=learner, device="cpu",
    batch_size=config.sampling.batch_size, custom_logger=silent,
    optimizer_kwargs={"lr": config.algorithm["learning_rate"], "fused": True},
)  # fmt: skip
schedule = torch.optim.lr_scheduler.LambdaLR(
    cloning.optimizer, lambda step: warm_then_cosine(step % round_steps, round_steps)
)
warm = Seats(episodes_of(0)[:1])  # loads the kernels
warm.reset()
trainer = SimpleDAggerTrainer(
    venv=warm, scratch_dir="scratch", expert_policy=Expert(observations, actions), rng=rng,
    beta_schedule=lambda number: gate["first"] * gate["decay"] ** (number - 1) if number else 1.0,
    bc_trainer=cloning, custom_logger=silent,
)  # fmt: skip
learning = {
    "n_batches": round_steps,
    "log_rollouts_venv": None,
    "progress_bar": False,
    "on_batch_end": schedule.step,
}

labels, driven, began, cpu_began = 0, 0, time.monotonic(), time.process_time()
for number in range(rounds):
    trainer.venv = seats = Seats(episodes_of(number))
    trainer.train(seats.steps, rollout_round_min_timesteps=seats.steps, bc_train_kwargs=learning)
    labels, driven = labels + seats.steps, driven + seats.driven
figures = {"seconds": time.monotonic() - began, "cpu_seconds": time.process_time() - cpu_began}

test = {name: getattr(config, name) for name in ("towns", "test_towns", "episodes")}
summary = drive_il.evaluate(drive, sensors=config.policy["sensors"], out="test", **test).summary
figures |= {"labels": labels, "repeated": max(labels - driven, 0), "success_rate": summary["success_rate"]}
print(json.dumps({**figures, "weights": sum(weights.numel() for weights in learner.parameters())}))
