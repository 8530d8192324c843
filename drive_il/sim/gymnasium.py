"""Gymnasium's single and vector environments. docs/ecosystem.md defines their reward and endings."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from drive_il.errors import UserError, unknown
from drive_il.scene.scene import STEP_S
from drive_il.sim.gymnasium_worlds import Observations, Venue, Worlds, checked_actions

RENDER_MODES = ["rgb_array"]
MAX_WORLDS = 65_536
Info = dict[str, Any]


def _metadata(worlds: Worlds, render_mode: str | None) -> dict[str, Any]:
    if render_mode not in (None, *RENDER_MODES):
        raise unknown("render_mode", str(render_mode), RENDER_MODES)
    return {"render_modes": RENDER_MODES, "render_fps": 1 / (STEP_S * worlds.repeat)}


class DrivingEnv(gymnasium.Env):
    """`options` are those of Worlds."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012  (Gymnasium reads it from the class)

    def __init__(self, venue: Venue, render_mode: str | None = None, **options: Any) -> None:
        self._worlds = worlds = Worlds(venue, 1, **options)
        self.observation_space, self.action_space = worlds.observation_space, worlds.action_space
        self.metadata, self.render_mode = _metadata(worlds, render_mode), render_mode
        self._driving = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observations, Info]:
        super().reset(seed=seed)
        self._worlds.reset([0], [self.np_random])
        self._driving = True
        return self._look()

    def step(self, action: np.ndarray) -> tuple[Observations, float, bool, bool, Info]:
        if not self._driving:
            raise ResetNeeded("No episode is under way. Call reset().")
        outcome = self._worlds.step(checked_actions(action, (2,)))
        reward, terminated, truncated = (values.item() for values in outcome)
        observation, info = self._look()
        if terminated or truncated:
            info, self._driving = info | self._worlds.verdict(0), False
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        return self._worlds.render()[0] if self.render_mode else None

    def _look(self) -> tuple[Observations, Info]:
        observation = {name: values[0] for name, values in self._worlds.observe().items()}
        return observation, {"expert_action": self._worlds.expert_actions()[0]}


class DrivingVectorEnv(VectorEnv):
    """All worlds step in one launch. It gives just what a SyncVectorEnv of DrivingEnvs would."""

    def __init__(
        self, venue: Venue, num_envs: int, render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP, **options: Any,
    ) -> None:  # fmt: skip
        if not 1 <= num_envs <= MAX_WORLDS:
            raise UserError(f"num_envs must be from 1 to {MAX_WORLDS}, not {num_envs}.")
        self._mode, self.num_envs, self.render_mode = AutoresetMode(autoreset_mode), num_envs, render_mode
        self._worlds = worlds = Worlds(venue, num_envs, **options)
        self.metadata = {**_metadata(worlds, render_mode), "autoreset_mode": self._mode}
        self.single_observation_space, self.single_action_space = (
            worlds.observation_space,
            worlds.action_space,
        )
        self.observation_space = batch_space(worlds.observation_space, num_envs)
        self.action_space = batch_space(worlds.action_space, num_envs)
        self._generators = [seeding.np_random()[0] for _ in range(num_envs)]
        self._ended, self._started = np.ones(num_envs, bool), False

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observations, Info]:
        """World i is seeded with `seed + i`. `options["reset_mask"]` limits it to some worlds."""
        count = self.num_envs
        seeds = (
            [None] * count if seed is None else range(seed, seed + count) if isinstance(seed, int) else seed
        )
        chosen = np.array((options or {}).get("reset_mask", np.ones(count)), bool)
        if len(seeds) != count or chosen.shape != (count,):
            raise UserError(f"A list of seeds, and a reset_mask, need a value for each of {count} worlds.")
        for world in np.flatnonzero(chosen).tolist():
            if seeds[world] is not None:
                self._generators[world] = seeding.np_random(seeds[world])[0]
        self._restart(chosen)
        self._ended, self._started = self._ended & ~chosen, True
        return self._worlds.observe(), self._advice(chosen)

    def step(self, actions: np.ndarray) -> tuple[Observations, np.ndarray, np.ndarray, np.ndarray, Info]:
        if not self._started or (self._mode == AutoresetMode.DISABLED and self._ended.any()):
            raise ResetNeeded("Not every world has an episode under way. Call reset().")
        reward, terminated, truncated = self._worlds.step(checked_actions(actions, self.action_space.shape))
        if self._mode == AutoresetMode.NEXT_STEP:
            reward[self._ended] = terminated[self._ended] = truncated[self._ended] = 0
            self._restart(self._ended)
        self._ended = terminated | truncated
        info = self._endings()
        if self._mode == AutoresetMode.SAME_STEP:
            self._restart(self._ended)
        everyone = np.ones(self.num_envs, bool)
        return self._worlds.observe(), reward, terminated, truncated, info | self._advice(everyone)

    def render(self) -> Any:
        return tuple(self._worlds.render()) if self.render_mode else None

    def _restart(self, chosen: np.ndarray) -> None:
        if chosen.any():
            self._worlds.reset(np.flatnonzero(chosen).tolist(), self._generators)

    def _advice(self, chosen: np.ndarray) -> Info:
        return {"expert_action": self._worlds.expert_actions() * chosen[:, None], "_expert_action": chosen}

    def _endings(self) -> Info:
        verdicts = {world: self._worlds.verdict(world) for world in np.flatnonzero(self._ended).tolist()}
        if verdicts and self._mode == AutoresetMode.SAME_STEP:
            seen, advice = self._worlds.observe(), self._worlds.expert_actions()
            verdicts = {
                world: {
                    "final_obs": {name: values[world].copy() for name, values in seen.items()},
                    "final_info": {"expert_action": advice[world], **verdict},
                }
                for world, verdict in verdicts.items()
            }
        info: Info = {}
        for world, verdict in verdicts.items():
            info = self._add_info(info, verdict, world)
        return info
