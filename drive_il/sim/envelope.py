"""A legal and safety envelope, which has the last word on any driver's acceleration."""

import torch

from drive_il.sensors.neighbours import OWN_LANE, Around
from drive_il.sim.driver import Driver, Observation, Sharing, State, act, attach
from drive_il.sim.protocol import Simulator
from drive_il.world.dynamics import MAX_BRAKING

RESPONSE_S = 0.5
# m/s²: the least that it can count on, and the most that it must expect.
OWN_BRAKING, THEIR_BRAKING = (4.0, 8.0)
MARGIN_M = 1.0
SLOWING = 2.5  # m/s² at most, down to a limit
NOTICED = 0.1  # m/s²: a smaller correction does not count as an intervention
REASONS = ("gap", "limit")


def safe_acceleration(speed: torch.Tensor, gap: torch.Tensor, leader_speed: torch.Tensor) -> torch.Tensor:
    """The most after RESPONSE_S of which it could stop behind a leader that brakes hard (RSS)."""
    room = gap - MARGIN_M + leader_speed.square() / (2 * THEIR_BRAKING) - speed * RESPONSE_S / 2
    half = OWN_BRAKING * RESPONSE_S / 2
    later = (half * half + 2 * OWN_BRAKING * room).clamp(min=0).sqrt() - half
    return ((later - speed) / RESPONSE_S).clamp(min=-MAX_BRAKING)


class Enveloped:
    """A Driver. It reads true states, as a second and independent set of sensors would have to give them."""

    def __init__(self, driver: Driver) -> None:
        self.driver, self.control = driver, driver.control
        self.sensors = {**driver.sensors, "envelope": {"name": "neighbours"}}
        self.gauges: dict[str, torch.Tensor] = {}

    @property
    def sharing(self) -> Sharing | None:
        return getattr(self.driver, "sharing", None)

    def attach(self, simulator: Simulator) -> None:
        attach(self.driver, simulator)

    def __call__(
        self, observation: Observation, state: State, first: torch.Tensor
    ) -> tuple[torch.Tensor, State]:
        around = Around.of(observation["envelope"])
        seen = {name: values for name, values in observation.items() if name != "envelope"}
        action, state = act(self.driver, seen, state, first)
        speed, wanted = around.speed[:, 0], action[:, 0].nan_to_num(-MAX_BRAKING)
        for_gap = safe_acceleration(speed, around.leader_gap[:, OWN_LANE], around.leader_speed[:, OWN_LANE])
        for_limit = ((around.limit[:, 0] - speed) / RESPONSE_S).clamp(min=-SLOWING)
        action[:, 0] = wanted.minimum(for_gap).minimum(for_limit)
        intervened = (wanted - action[:, 0] > NOTICED) & ((speed > 0) | (wanted > 0))
        reasons = intervened & (for_gap <= for_limit), intervened & (for_gap > for_limit)
        self.gauges = {
            **getattr(self.driver, "gauges", {}),
            **{f"envelope_{name}": reason for name, reason in zip(REASONS, reasons, strict=True)},
        }
        return action, state
