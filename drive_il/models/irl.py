"""Maximum-entropy inverse RL (Ziebart et al. 2008), as a policy whose few weights are the reward."""

from collections.abc import Mapping

import torch
from torch import nn

from drive_il.errors import UserError, unknown
from drive_il.models.candidates import (
    CANDIDATES,
    FEATURES,
    SPEEDS,
    STRIDE,
    TIMES,
    Paths,
    action_towards,
    features_of,
)
from drive_il.models.heads import Label
from drive_il.registry import register
from drive_il.sensors.neighbours import Around, Neighbours
from drive_il.sensors.sensor import Sensor
from drive_il.sim import future  # noqa: F401  (it registers itself)
from drive_il.sim.driver import Observation, SensorSpecs

SAME_M2 = 1e-6  # candidates that fit this alike are one trajectory, as are all that keep a car at rest


@register("encoder", "candidates")
class CandidateEncoder(nn.Module):
    """The FEATURES of every candidate trajectory. It learns nothing."""

    features = CANDIDATES * len(FEATURES)

    def __init__(self, sensors: Mapping[str, Sensor]) -> None:
        super().__init__()
        if not isinstance(sensors.get("neighbours"), Neighbours):
            raise UserError("The encoder 'candidates' needs the sensor `neighbours`.")

    def forward(self, observation: Observation) -> torch.Tensor:
        return features_of(Around.of(observation["neighbours"])).flatten(1)


@register("head", "max_entropy")
class MaxEntropyHead(nn.Module):
    """A candidate's reward is weights · features, and a driver picks it in proportion to exp(reward).

    The action begins the best one. `fixed` gives weights, by name, that are not learned.
    """

    def __init__(self, features: int, sensors: Mapping[str, Sensor], fixed: Mapping[str, float]) -> None:
        super().__init__()
        if features != CandidateEncoder.features or "neighbours" not in sensors:
            raise UserError("The head 'max_entropy' needs the encoder 'candidates', and no memory.")
        for name in set(fixed) - set(FEATURES):
            raise unknown("feature", name, FEATURES)
        self.learned = nn.Parameter(torch.zeros(len(FEATURES)))
        self.fixed = [float(fixed.get(name, 0)) for name in FEATURES]
        self.free = [name not in fixed for name in FEATURES]
        self.label_sensors: SensorSpecs = {"future": {"name": "future", "points": TIMES, "stride": STRIDE}}

    @property
    def weights(self) -> torch.Tensor:
        return self.learned * self.learned.new_tensor(self.free) + self.learned.new_tensor(self.fixed)

    def readable(self) -> dict[str, float]:
        return dict(zip(FEATURES, self.weights.tolist(), strict=True))

    def log_probabilities(self, features: torch.Tensor, paths: Paths) -> torch.Tensor:
        """(rows, CANDIDATES)."""
        rewards = features.unflatten(1, (CANDIDATES, -1)) @ self.weights
        return rewards.masked_fill(~paths.possible.flatten(1), -torch.inf).log_softmax(dim=1)

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        """Its speed is the top of a parabola through the best and the two beside it, or it would jerk."""
        around = Around.of(observation["neighbours"])
        rewards = self.log_probabilities(features, Paths.of(around))
        best = CANDIDATES - 1 - rewards.flip(1).argmax(dim=1, keepdim=True)  # of equals, the least braking
        lane, rank = best // SPEEDS, best % SPEEDS
        slower, faster = (
            rewards.gather(1, best) - rewards.gather(1, lane * SPEEDS + (rank + way).clamp(0, SPEEDS - 1))
            for way in (-1, 1)
        )
        return action_towards(around, lane, rank + ((slower - faster) / (slower + faster)).nan_to_num() / 2)

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        """The demonstration counts as the candidate that fits it best, or its noise would set the weights."""
        known = observation["future"][:, 0, 0].isfinite()
        if not known.any():
            raise UserError(
                "No moment of a batch is followed by 5 s of its drive. Inverse RL needs longer drives, "
                "and sampling.shift_share=0 sampling.new_speed_share=0."
            )
        paths = Paths.of(Around.of(observation["neighbours"][known]))
        misfit = paths.errors(observation["future"][known]).square().mean(dim=2)
        driven = misfit <= misfit.amin(dim=1, keepdim=True) + SAME_M2
        chances = self.log_probabilities(features[known], paths).masked_fill(~driven, -torch.inf)
        return {"surprise": -chances.logsumexp(dim=1).mean()}
