"""Show a policy the moments of a stored drive again, as they were or with something changed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from drive_il.compute.device import CPU
from drive_il.models.heads import rows_of
from drive_il.models.policy import Policy
from drive_il.scene.scene import Scene
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation
from drive_il.sim.replay import VIEW, Replay
from drive_il.world.state import World

MOST_MOMENTS = 32  # at once


class Recall:
    """A moment is the policy's `window` of steps up to it, in as many rows. Memory starts afresh."""

    def __init__(self, policy: Policy, scene: Scene, seat: int) -> None:
        self.policy, self.scene, self.seat, self._rig = policy, scene, seat, Rig(policy.sensors)
        self._replay = Replay(
            [replace(scene, drives=(scene.drives[seat],))], MOST_MOMENTS * policy.window, CPU
        )
        self._rows = 0

    def stage(self, steps: Sequence[int] | np.ndarray) -> World:
        """It may be changed before it is looked at."""
        moments = (np.asarray(steps)[:, None] + np.arange(1 - self.policy.window, 1)).clip(min=0)
        views = np.zeros(moments.size, VIEW)
        views["moment"], self._rows = moments.ravel(), moments.size
        self._replay.show(views)
        return self._replay.world

    def look(self) -> Observation:
        return self._rig.observe(self._replay.world, torch.arange(self._rows))

    def seen(self, steps: Sequence[int] | np.ndarray) -> Observation:
        self.stage(steps)
        return self.look()


def perceived(policy: Policy, observation: Observation) -> tuple[torch.Tensor, Observation]:
    """The head's features at each moment's last step, and that step's observation."""
    last = slice(policy.window - 1, None, policy.window)
    return policy.perceive(observation, None, policy.window)[0][last], rows_of(observation, last)


def decided(policy: Policy, observation: Observation) -> torch.Tensor:
    """(moments, 2) actions."""
    return policy.head(*perceived(policy, observation))
