"""Run by gail_speed.py in imitation's environment, with a run's overrides. Prints its figures as JSON."""

import json
import site
import sys
import time
import warnings

site_packages, threads, *overrides = sys.argv[1:]
site.addsitedir(site_packages)  # for PyTorch and drive_il: it comes last, so imitation's own pins win
warnings.simplefilter("ignore")

import numpy as np  # noqa: E402
import torch  # noqa: E402
from gymnasium.spaces import Box  # noqa: E402
from imitation.algorithms.adversarial.gail import GAIL  # noqa: E402
from imitation.data.types import Transitions  # noqa: E402
from imitation.rewards.reward_nets import BasicRewardNet  # noqa: E402
from imitation.util import logger  # noqa: E402
from imitation.util.networks import RunningNorm  # noqa: E402
from stable_baselines3 import PPO  # noqa: E402
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

from drive_il.compute.device import CPU  # noqa: E402
from drive_il.evaluation.snapshots import snapshots  # noqa: E402
from drive_il.scene.scene import STEP_S  # noqa: E402
from drive_il.sensors.rig import Rig  # noqa: E402
from drive_il.sim.logs.simulator import LogSimulator  # noqa: E402
from drive_il.training.batches import Batches  # noqa: E402
from drive_il.training.sampling import Sampling  # noqa: E402
from drive_il.workflows.compose import compose  # noqa: E402
from drive_il.workflows.data import Data  # noqa: E402

config = compose("train", ["out=unused", *overrides])
settings, data = config.algorithm, Data(config.data)
sensors = {name: spec for name, spec in config.policy["sensors"].items() if name != "command"}
rig, steps = Rig(sensors), round(settings["seconds"] / STEP_S)
observations, actions = (
    Box(-np.inf, np.inf, (sum(size for (size,) in rig.shapes.values()),)),
    Box(-8, 8, (2,)),
)


def flat(observation):
    return (torch.cat(list(observation.values()), dim=1) / 20).numpy()


class Seats(VecEnv):
    """An environment for each seat. They restart together; until then, one that has ended repeats itself."""

    render_mode, live_steps = None, 0

    def __init__(self):
        count = settings["drives"]
        self.pool = snapshots(data.store, data.splits["train"], 4 * count, 0, settings["seconds"], 1, True)
        super().__init__(count, observations, actions)

    def reset(self):
        episodes = [self.pool[index] for index in np.random.permutation(len(self.pool))[: self.num_envs]]
        self.simulator, self.now = LogSimulator(episodes), 0
        self.simulator.reset(episodes)
        return flat(rig.observe(self.simulator.world))

    def step_async(self, chosen):
        self.live_steps += int(self.simulator.world.seats["active"].sum())
        self.simulator.step(torch.from_numpy(chosen) * torch.tensor([1.0, 0.0]))
        self.now += 1

    def step_wait(self):
        seen, done = flat(rig.observe(self.simulator.world)), self.now == steps
        infos = [{"terminal_observation": row} if done else {} for row in seen]
        return (
            self.reset() if done else seen,
            np.zeros(len(seen), np.float32),
            np.full(len(seen), done),
            infos,
        )

    def get_attr(self, attr_name, indices=None):
        return [getattr(self, attr_name)] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None  # never called


torch.set_num_threads(int(threads))
plain = Sampling(batch_size=20_000, balance=0, shift_share=0, new_speed_share=0)
shown, label = Batches(data.lessons, sensors, plain, 0, 1, CPU)[0]
shown, seats, judging = flat(shown), Seats(), settings["judging"]
batch, hidden = steps * seats.num_envs, list(config.policy["encoder"]["hidden"])
learner = PPO(
    "MlpPolicy", seats, n_steps=steps, batch_size=batch // settings["update"]["minibatches"], device="cpu",
    n_epochs=settings["update"]["epochs"], policy_kwargs={"net_arch": hidden, "activation_fn": torch.nn.ReLU},
)  # fmt: skip
moves = Transitions(
    shown, label["action"].numpy(), np.full(len(shown), {}), shown, np.zeros(len(shown), bool)
)
trainer = GAIL(
    demonstrations=moves, demo_batch_size=judging["batch_size"], n_disc_updates_per_round=judging["steps"],
    venv=seats, gen_algo=learner,
    reward_net=BasicRewardNet(observations, actions, hid_sizes=hidden, normalize_input_layer=RunningNorm),
    custom_logger=logger.configure("log", format_strs=[]),
)  # fmt: skip
trainer.train(batch)  # loads the kernels
began, seats.live_steps = time.perf_counter(), 0
trainer.train(batch * settings["iterations"])
steps = {"agent_steps": batch * settings["iterations"], "live_steps": seats.live_steps}
print(json.dumps({**steps, "loop_seconds": time.perf_counter() - began}))
