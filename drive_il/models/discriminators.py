"""Networks that tell the demonstrators' moves from a learner's. A higher score is more like theirs."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from drive_il.models.layers import dense_layers
from drive_il.registry import register


class Moves(NamedTuple):
    """Standardised steps. The last two have no columns unless the discriminator is `in_context`."""

    state: torch.Tensor  # (rows, features)
    action: torch.Tensor  # (rows, 2): acceleration and turn rate
    next_state: torch.Tensor  # (rows, features)
    log_chance: torch.Tensor  # (rows, 1): that the policy gives the action

    @property
    def pairs(self) -> torch.Tensor:
        return torch.cat([self.state, self.action], dim=1)

    def rows(self, wanted: torch.Tensor) -> "Moves":
        return Moves(*(part.index_select(0, wanted) for part in self))


def scorer(inputs: int, hidden: Sequence[int], outputs: int = 1) -> nn.Sequential:
    sizes = [inputs, *hidden]
    return nn.Sequential(dense_layers(sizes), nn.Linear(sizes[-1], outputs))


@register("discriminator", "gail")
class Discriminator(nn.Module):
    """The log-odds of "demonstrated", by cross-entropy (Ho and Ermon, 2016).

    `noise` is added to its inputs while it learns, so that it cannot win by a detail or by heart.
    """

    in_context = False  # it reads the next state, and the policy's chance of the action

    def __init__(self, features: int, discount: float, hidden: Sequence[int], noise: float = 0.0) -> None:
        super().__init__()
        self.layers, self.noise = scorer(features + 2, hidden), noise

    def forward(self, moves: Moves) -> torch.Tensor:
        """(rows,) scores."""
        return self.layers(moves.pairs)[:, 0]

    def loss(self, shown: Moves, own: Moves) -> torch.Tensor:
        """Both have as many rows."""
        shown_scores, own_scores = self(self._blurred(shown, own)).chunk(2)
        return functional.softplus(-shown_scores).mean() + functional.softplus(own_scores).mean()

    def _blurred(self, shown: Moves, own: Moves) -> Moves:
        both = Moves(*map(torch.cat, zip(shown, own, strict=True)))
        if not self.noise:
            return both
        state, action = (part + self.noise * torch.randn_like(part) for part in both[:2])
        return both._replace(state=state, action=action)


@register("discriminator", "wasserstein")
class Wasserstein(Discriminator):
    """A critic whose slope is held near 1 between the two, by `penalty` (Gulrajani et al., 2017)."""

    def __init__(
        self, features: int, discount: float, hidden: Sequence[int], noise: float = 0.0, penalty: float = 2.0
    ) -> None:
        super().__init__(features, discount, hidden, noise)
        self.penalty = penalty

    def loss(self, shown: Moves, own: Moves) -> torch.Tensor:
        shown_scores, own_scores = self(self._blurred(shown, own)).chunk(2)
        between = torch.lerp(shown.pairs, own.pairs, torch.rand_like(own.state[:, :1])).requires_grad_()
        (slope,) = torch.autograd.grad(self.layers(between).sum(), between, create_graph=True)
        return (own_scores - shown_scores).mean() + self.penalty * (slope.norm(dim=1) - 1).square().mean()


@register("discriminator", "airl")
class Airl(Discriminator):
    """A reward, plus a shaping term, less the policy's log-chance (Fu et al., 2018).

    With `state_only`, the reward does not see the action, which transfers best to other dynamics.
    """

    in_context = True

    def __init__(
        self, features: int, discount: float, hidden: Sequence[int], noise: float = 0.0,
        state_only: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(features, discount, hidden, noise)
        self.potential, self.discount, self.state_only = scorer(features, hidden), discount, state_only

    def reward(self, moves: Moves) -> torch.Tensor:
        return super().forward(moves._replace(action=moves.action * (not self.state_only)))

    def reusable(self, moves: Moves) -> torch.Tensor:
        """The scores for another policy, or in another place."""
        return self.reward(moves) - moves.log_chance[:, 0]

    def forward(self, moves: Moves) -> torch.Tensor:
        shaping = self.discount * self.potential(moves.next_state) - self.potential(moves.state)
        return self.reusable(moves) + shaping[:, 0]
