"""A vector environment as Stable-Baselines3's VecEnv, which is not Gymnasium's."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.vec_env import VecEnv

from drive_il.errors import UserError


class StableBaselinesEnv(VecEnv):
    """There is one object behind all worlds, so an attribute is the same for each."""

    def __init__(self, worlds: VectorEnv) -> None:
        if worlds.metadata["autoreset_mode"] != AutoresetMode.SAME_STEP:
            raise UserError('Stable-Baselines3 needs a vector environment with autoreset_mode="SameStep".')
        self._worlds = DictInfoToList(worlds)
        super().__init__(worlds.num_envs, worlds.single_observation_space, worlds.single_action_space)

    def reset(self) -> Any:
        observation, infos = self._worlds.reset(seed=self._seeds)
        self.reset_infos = list(infos)
        self._reset_seeds()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observation, reward, terminated, truncated, infos = self._worlds.step(self._actions)
        ended = terminated | truncated
        for world in np.flatnonzero(ended):
            last = {
                "terminal_observation": infos[world]["final_obs"],
                "TimeLimit.truncated": truncated[world],
            }
            advice = {"expert_action": infos[world]["expert_action"]}  # for the observation that is returned
            infos[world] = infos[world]["final_info"] | last | advice
        return observation, reward.astype(np.float32), ended, infos

    def close(self) -> None:
        self._worlds.close()

    def get_images(self) -> Any:
        return self._worlds.render()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._worlds.unwrapped, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._worlds.unwrapped, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        result = getattr(self._worlds.unwrapped, method_name)(*args, **keywords)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
