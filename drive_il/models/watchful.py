"""A policy at the wheel that tells how sure it is, and may act on that."""

import torch

from drive_il.models.alarm import SLOW, STOP
from drive_il.models.novelty import describe, tapped
from drive_il.models.policy import Policy
from drive_il.models.uncertainty import SIGNALS
from drive_il.sim.driver import SPEEDOMETER, Observation, State, feasible
from drive_il.sim.protocol import Simulator

PLANS = ("own", "mean", "worst")
PARTS = ("acceleration", "curvature")
CRAWL, SLOWING, STOPPING = 2.5, 3.0, 4.0  # m/s, m/s² and m/s²


class Watchful:
    """A Driver, for a policy with an uncertainty. `plan` is whose action it takes among the members'.

    With `fallback`, it slows to a crawl while the alarm sounds, and stops while that is at its higher level.
    """

    def __init__(self, policy: Policy, plan: str = "own", fallback: bool = False) -> None:
        assert policy.uncertainty is not None
        self.policy, self.uncertainty, self.plan, self.fallback = policy, policy.uncertainty, plan, fallback
        self.sensors, self.control = {**SPEEDOMETER, **policy.sensors}, policy.control
        self.gauges: dict[str, torch.Tensor] = {}

    def attach(self, simulator: Simulator) -> None:
        """It has this so that it is copied for each of several servers, since it keeps its gauges."""

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        policy, uncertainty, alarm = self.policy, self.uncertainty, self.uncertainty.alarm
        alarmed, driving = (None, None) if state is None else state.tensor_split([alarm.state_size], dim=1)
        with tapped(policy.encoder) as maps:
            action, features, driving = policy.step(observation, driving if policy.has_state else None, first)
        doubts = uncertainty.doubts(policy, features, observation, action)
        if self.plan == "mean":
            action = doubts.actions.mean(dim=0)
        elif self.plan == "worst":
            action = uncertainty.best_for_the_worst(policy, features, observation, doubts)
        signals = uncertainty.signals(doubts, describe(maps, features))
        doubt, alarmed = alarm(signals, alarmed)
        pairs = {"own": feasible(action), "aleatoric": doubts.aleatoric, "epistemic": doubts.epistemic}
        self.gauges = {
            **{
                f"{name}_{part}": pair[:, at] for name, pair in pairs.items() for at, part in enumerate(PARTS)
            },
            **dict(zip(SIGNALS, signals.T, strict=True)),
            "doubt": doubt,
            "alarm": alarmed[:, -1],
            **(policy.head.gauges(features, observation, action) if hasattr(policy.head, "gauges") else {}),
        }
        if self.fallback:
            action = held_back(action, alarmed[:, -1], observation["speed"][:, 0])
        return action, alarmed if driving is None else torch.cat([alarmed, driving], dim=1)


def held_back(action: torch.Tensor, level: torch.Tensor, speed: torch.Tensor) -> torch.Tensor:
    """(rows, 2) actions under (rows,) levels of alarm. It steers on, and may brake harder by itself."""
    most = torch.where(level >= STOP, -STOPPING, (2 * (CRAWL - speed)).clamp(min=-SLOWING))
    return torch.stack(
        [torch.where(level >= SLOW, action[:, 0].minimum(most), action[:, 0]), action[:, 1]], dim=1
    )
