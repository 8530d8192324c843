"""What Stable-Baselines3 lacks: our policies' eyes, hands and rewards; pre-training; a filtered replay."""

import collections
import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnvWrapper
from torch import nn
from torch.nn import functional

from drive_il.algorithms.experience import COLLISIONS, OFF_ROAD, Experience
from drive_il.errors import UserError
from drive_il.models.policy import Policy
from drive_il.sim.gymnasium import DrivingVectorEnv
from drive_il.sim.gymnasium_sb3 import StableBaselinesEnv
from drive_il.sim.gymnasium_worlds import to_shares, to_units, venue_of
from drive_il.sim.protocol import Episode

CRASHES = [kind.name.lower() for kind in (*COLLISIONS, *OFF_ROAD)]
# Of the expert's action over all others (Hester et al., 2018); and its random share.
MARGIN, STRAYING = (0.8, 0.2)
RECENT_EPISODES = 100
_BUFFERS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class AsPolicy(VecEnvWrapper):
    """Observations are the encoder's features, and actions are the head's choices."""

    def __init__(self, environment: StableBaselinesEnv, policy: Policy, rewards: nn.ModuleDict) -> None:
        head, self.policy, self.rewards = policy.head, copy.deepcopy(policy).cpu().eval(), rewards
        choices = spaces.Discrete(head.levels) if head.levels else spaces.Box(-1, 1, (head.controls,))
        super().__init__(environment, spaces.Box(-np.inf, np.inf, (policy.features,)), choices)
        self.earned, self.crashes = list[float](), list[bool]()

    def _features(self, observation: Mapping[str, Any]) -> np.ndarray:
        return self.policy.encoder(
            {name: torch.as_tensor(values) for name, values in observation.items()}
        ).numpy()

    def _look(self, observation: Mapping[str, np.ndarray], infos: Sequence[Mapping[str, Any]]) -> np.ndarray:
        self._seen, self._infos = (
            {name: torch.from_numpy(values) for name, values in observation.items()},
            infos,
        )
        return self._features(self._seen)

    def experts_choices(self) -> np.ndarray:
        action = to_units(np.stack([info["expert_action"] for info in self._infos]))
        return self.policy.head.choice_of(torch.from_numpy(action), self._seen).numpy()

    def reset(self) -> np.ndarray:
        return self._look(self.venv.reset(), self.venv.reset_infos)

    def step_async(self, actions: np.ndarray) -> None:
        self._action = self.policy.head.act_on(torch.from_numpy(actions), self._seen, None)[0].float()
        self.venv.step_async(to_shares(self._action.numpy()))

    def step_wait(self) -> Any:
        observation, _, ended, infos = self.venv.step_wait()
        crashed = torch.tensor([info.get("ending") in CRASHES for info in infos])
        nothing = torch.zeros(len(infos))
        step = Experience(self._seen, nothing, nothing, nothing, self._action, nothing, crashed, crashed)
        reward = sum((term(nothing, None, step) for term in self.rewards.values()), nothing).numpy()
        for world in np.flatnonzero(
            ended
        ):  # the road goes on beyond the goal, so that is no more final than a time limit
            last = {
                name: np.asarray(values)[None]
                for name, values in infos[world]["terminal_observation"].items()
            }
            infos[world] |= {
                "terminal_observation": self._features(last)[0],
                "TimeLimit.truncated": not crashed[world],
            }
            self.crashes.append(bool(crashed[world]))
        self.earned.append(float(reward.mean()))
        return self._look(observation, infos), reward, ended, infos


def task_environment(
    pool: Sequence[Episode], count: int, hold: int, policy: Policy, rewards: nn.ModuleDict
) -> AsPolicy:
    if any(episode.seats != 1 for episode in pool):
        raise UserError("Stable-Baselines3 drives one car in each world, and these episodes have several.")
    options: dict[str, Any] = {"sensors": policy.training_sensors, "repeat": hold, "ends_on": CRASHES}
    worlds = DrivingVectorEnv(venue_of(pool), count, autoreset_mode="SameStep", **options)
    return AsPolicy(StableBaselinesEnv(worlds), policy, rewards)


class FilteredReplay(ReplayBuffer):
    """An episode enters as it ends, unless its return is in the worst `dropped` share (Xia et al., 2016)."""

    def __init__(self, *arguments: Any, n_envs: int, dropped: float, **options: Any) -> None:
        super().__init__(*arguments, n_envs=1, **options)
        self.dropped, self.returns = dropped, collections.deque[float](maxlen=RECENT_EPISODES)
        self.under_way: dict[int, list[tuple[Any, ...]]] = collections.defaultdict(list)

    def add(self, *columns: Any) -> None:
        for world, step in enumerate(zip(*columns, strict=True)):
            self.under_way[world].append(step)
            if step[4]:
                steps = self.under_way.pop(world)
                self.returns.append(sum(float(one[3]) for one in steps))
                if self.returns[-1] >= np.quantile(self.returns, self.dropped):
                    for *values, info in steps:
                        super().add(*map(np.asarray, values), [info])


class _PatientDQN(sb3.DQN):
    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if self.replay_buffer.size():  # a filtered one is empty until an episode has ended
            super().train(gradient_steps, batch_size)


class Learner:
    def __init__(
        self,
        method: str,
        environment: AsPolicy,
        policy: Policy,
        options: Mapping[str, Any],
        dropped: float,
        seed: int,
    ) -> None:
        hidden = [
            layer.out_features for layer in policy.head.layers.modules() if isinstance(layer, nn.Linear)
        ][:-1]
        settings = {"policy_kwargs": {"net_arch": hidden, "optimizer_kwargs": {"fused": True}}, **options}
        if dropped:
            settings |= {"replay_buffer_class": FilteredReplay, "replay_buffer_kwargs": {"dropped": dropped}}
        kind = {"dqn": _PatientDQN, "ddpg": sb3.DDPG, "td3": sb3.TD3}[method]
        try:
            self.model = model = kind("MlpPolicy", environment, seed=seed, device="cpu", **settings)
        except (TypeError, ValueError, AssertionError) as error:
            raise UserError(f"Stable-Baselines3 refuses algorithm.options: {error}") from error
        model.set_logger(Logger(None, []))  # its own would leave a folder behind
        self.network = model.q_net if method == "dqn" else model.actor
        parts = [model.policy] if method == "dqn" else [model.actor, model.critic]
        self._optimizers = [part.optimizer for part in parts]

    def begin_round(self, environment: AsPolicy, seed: int) -> None:
        """All that follows depends on the seed and on `state_dict` alone."""
        set_random_seed(seed)
        environment.seed(seed)
        self.model.set_env(environment)
        self.model.action_space.seed(seed)
        getattr(self.model.replay_buffer, "under_way", {}).clear()

    def learn(self, actions: int, noise: float) -> dict[str, float]:
        """`noise` is DQN's share of random actions, or the spread of the others'."""
        model, environment = self.model, self.model.get_env()
        if isinstance(model, sb3.DQN):
            model.exploration_schedule, model.exploration_rate = (lambda _: noise), noise
        else:
            shape = (environment.num_envs, *model.action_space.shape)
            model.action_noise = NormalActionNoise(np.zeros(shape[1:]), np.full(shape[1:], noise))
        environment.earned.clear()
        environment.crashes.clear()
        model.learn(actions, reset_num_timesteps=False, log_interval=None)
        crash_rate = sum(environment.crashes) / max(len(environment.crashes), 1)
        return {"reward": float(np.mean(environment.earned)), "crash_rate": crash_rate}

    def pretrain(self, actions: int, steps: int) -> None:
        """Fit DQN to the expert's actions, by the TD error and a margin. They stay in its replay."""
        model, environment, shown = self.model, self.model.get_env(), []
        features = environment.reset()
        for _ in range(-(-actions // environment.num_envs)):
            advice = environment.experts_choices()
            straying = np.random.random(len(advice)) < STRAYING
            taken = np.where(straying, np.random.randint(model.action_space.n, size=len(advice)), advice)
            after, reward, ended, infos = environment.step(taken)
            reached = np.stack(
                [info.get("terminal_observation", one) for info, one in zip(infos, after, strict=True)]
            )
            model.replay_buffer.add(features, reached, taken, reward, ended, infos)
            shown.append((features, advice))
            features = after
        states, advice = (torch.from_numpy(np.concatenate(part)) for part in zip(*shown, strict=True))
        margins, optimizer = (
            MARGIN * (1 - functional.one_hot(advice, int(model.action_space.n))),
            self._optimizers[0],
        )
        for step in range(steps):
            model.train(1, model.batch_size)
            rows = torch.randint(len(advice), (model.batch_size,))
            values = model.q_net(states[rows])
            optimizer.zero_grad()
            (
                (values + margins[rows]).amax(dim=1) - values.gather(1, advice[rows, None])[:, 0]
            ).mean().backward()
            optimizer.step()
            if step % 20 == 0:
                model.q_net_target.load_state_dict(model.q_net.state_dict())
        model.learning_starts = 0
        getattr(model.replay_buffer, "under_way", {}).clear()

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values, so that loading it runs no code."""
        model, replay = self.model, self.model.replay_buffer
        return {
            "networks": model.policy.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
            "replay": {
                name: torch.from_numpy(getattr(replay, name)[: replay.size()]).clone() for name in _BUFFERS
            },
            "place": (replay.pos, replay.full, list(getattr(replay, "returns", ()))),
            "counts": (
                model.num_timesteps,
                model._n_updates,
                getattr(model, "_n_calls", 0),
                model.learning_starts,
            ),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        model, replay = self.model, self.model.replay_buffer
        model.policy.load_state_dict(state["networks"])
        for optimizer, own in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(own)
        for name, values in state["replay"].items():
            getattr(replay, name)[: len(values)] = values.numpy()
        replay.pos, replay.full, returns = state["place"]
        getattr(replay, "returns", []).extend(returns)
        model.num_timesteps, model._n_updates, model._n_calls, model.learning_starts = state["counts"]
