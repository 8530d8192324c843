"""The terms of GAIL's reward. They are summed, in units of the spread of the discriminator's scores.

A term is a module built with the judge's `features` and the `policy`. One with a method `loss` is trained
beside the discriminator.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from drive_il.algorithms.experience import Experience
from drive_il.errors import UserError
from drive_il.models.discriminators import Moves, scorer
from drive_il.models.policy import Policy
from drive_il.registry import register

FORESIGHT_S = 1.5
HARD_BRAKING = (2.0, 3.0)  # m/s²: RAIL's penalty rises from none to its full size


def settled(rewards: torch.Tensor, experience: Experience, discount: float) -> torch.Tensor:
    """(rows,) rewards whose level and sign teach nothing.

    Rewards above 0 would pay for surviving, and those below it for crashing early. So a wreck goes on earning
    for ever: as much as the worst of the steps, since no demonstrator is ever seen as one. When all steps
    score alike, a crash therefore costs nothing and gains nothing.
    """
    ordinary = rewards[~experience.crashed | experience.crashed.all()]
    level, worst = ordinary.median(), ordinary.min()
    return rewards - level + experience.crashed * (worst - level) * discount / (1 - discount)


@register("reward", "imitation")
class Imitation(nn.Module):
    """The discriminator's score, standardised. With `softplus` it is -log(1 - D), as in Kuefler et al."""

    def __init__(self, features: int, policy: Policy, softplus: bool = False) -> None:
        super().__init__()
        self.softplus = softplus

    def forward(self, scores: torch.Tensor, moves: Moves, experience: Experience) -> torch.Tensor:
        """(rows,) rewards."""
        scores = functional.softplus(scores) if self.softplus else scores
        return (scores - scores.median()) / (scores.std(correction=0) + 1e-6)


@register("reward", "rail")
class Rail(nn.Module):
    """Penalties for a collision, for leaving the road and for hard braking (Bhattacharyya et al., 2019)."""

    def __init__(
        self, features: int, policy: Policy, collision: float, off_road: float, braking: float
    ) -> None:
        super().__init__()
        self.collision, self.off_road, self.braking = float(collision), float(off_road), float(braking)

    def forward(self, scores: torch.Tensor, moves: Moves, experience: Experience) -> torch.Tensor:
        (mild, hard), moving = HARD_BRAKING, experience.observation["speed"][:, 0] > 0
        hardness = ((-experience.action[:, 0] - mild) / (hard - mild)).clamp(0, 1) * moving
        crash = torch.maximum(self.collision * experience.collided, self.off_road * experience.off_road)
        return -torch.maximum(crash, self.braking * hardness)


@register("reward", "nearness")
class Nearness(nn.Module):
    """Up to `weight` as the gap that the beam ahead foretells for FORESIGHT_S later falls from `metres` to 0.

    Collisions alone are too rare to learn from where the logs' own cars all but touch.
    """

    def __init__(self, features: int, policy: Policy, weight: float, metres: float) -> None:
        super().__init__()
        if policy.training_sensors.get("beams", {}).get("name") != "beams":
            raise UserError("The reward 'nearness' needs the sensor `beams`.")
        self.weight, self.metres = float(weight), max(float(metres), 1e-3)

    def forward(self, scores: torch.Tensor, moves: Moves, experience: Experience) -> torch.Tensor:
        gap, rate = (half[:, 0] for half in experience.observation["beams"].chunk(2, dim=1))
        return -self.weight * (1 - (gap + FORESIGHT_S * rate.clamp(max=0)) / self.metres).clamp(0, 1)


@register("reward", "styles")
class Styles(nn.Module):
    """How surely a second network tells each drive's style from its moves (InfoGAIL; Li et al., 2017)."""

    def __init__(self, features: int, policy: Policy, weight: float, hidden: Sequence[int]) -> None:
        super().__init__()
        if policy.sensors.get("style", {}).get("name") != "style":
            raise UserError("The reward 'styles' needs a policy with the sensor `style`.")
        self.weight = float(weight)
        self.guess = scorer(features + 2, hidden, policy.sensors["style"].get("count", 2))

    def forward(self, scores: torch.Tensor, moves: Moves, experience: Experience) -> torch.Tensor:
        style = experience.observation["style"]
        return -self.weight * functional.cross_entropy(self.guess(moves.pairs), style, reduction="none")

    def loss(self, moves: Moves, experience: Experience, rows: torch.Tensor) -> torch.Tensor:
        """Of some `rows` of both."""
        return functional.cross_entropy(
            self.guess(moves.rows(rows).pairs), experience.observation["style"][rows]
        )
