"""What a policy does not know: noise in its labels (aleatoric), and its own ignorance (epistemic).

It only watches, so the policy learns and drives as it would without. Actions are acceleration in m/s² and
curvature in 1/m.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from drive_il.errors import UserError
from drive_il.models import novelty
from drive_il.models.alarm import Alarm
from drive_il.models.encoders import SPEED_SCALE
from drive_il.models.heads import ACTION_SCALE, Label, rows_of, scaled
from drive_il.models.layers import Branches, Stack
from drive_il.registry import register
from drive_il.scene.scene import Command
from drive_il.sim.driver import Observation, feasible

# The seconds over which the alarm averages each. A new place shows slowly, and an obstacle at once.
SIGNALS = {"disagreement": 0.5, "texture": 0.5, "layout": 0.5, "place": 2.0, "ahead": 0.2}
LEAST_SPREAD = 0.01  # in units of ACTION_SCALE


class Opinion(NamedTuple):
    """One member's view of a step."""

    head: Any
    features: torch.Tensor


class Doubts(NamedTuple):
    """Spreads are (rows, 2) standard deviations, as calibrated."""

    actions: torch.Tensor  # (members, rows, 2)
    aleatoric: torch.Tensor
    epistemic: torch.Tensor


class Uncertainty(nn.Module):
    """A head that has no `spread` of its own is given one, which learns the size of its errors."""

    scale: torch.Tensor  # (2,) the factor on both spreads
    tails: torch.Tensor  # (2,) the degrees of freedom of the Student's t that errors follow

    def __init__(self, policy: Any, share: float) -> None:
        super().__init__()
        own = getattr(policy.head, "spread", None)
        self.noise = None if own else Stack(policy.features + len(Command) + 3, [64], 2, 0)
        self.novelty, self.alarm = novelty.Novelty(), Alarm(list(SIGNALS.values()), share)
        self.register_buffer("scale", torch.ones(2))
        self.register_buffer("tails", torch.full((2,), 30.0))

    def opinions(self, policy: Any, features: torch.Tensor, observation: Observation) -> Sequence[Opinion]:
        """Given the policy's own features."""
        raise NotImplementedError

    @contextmanager
    def consulting(self, policy: Any) -> Iterator[None]:
        """Opinions are asked for and used within it."""
        yield

    def _noise(self, features: torch.Tensor, observation: Observation, action: torch.Tensor) -> torch.Tensor:
        assert self.noise is not None
        command, speed = observation["command"], observation.get("speed", 0 * action[:, :1]) / SPEED_SCALE
        inputs = torch.cat(
            [features, functional.one_hot(command, len(Command)), speed, scaled(action)], dim=1
        )
        return (functional.softplus(self.noise(inputs, command)) + LEAST_SPREAD) * action.new_tensor(
            ACTION_SCALE
        )

    def doubts(
        self, policy: Any, features: torch.Tensor, observation: Observation, own: torch.Tensor | None = None
    ) -> Doubts:
        """The variance is the members' mean variance, plus that of their actions. `own` spares finding it."""
        with self.consulting(policy):
            opinions = self.opinions(policy, features, observation)
            known = [own] if own is not None and isinstance(self, Ensemble) else []
            actions = feasible(
                torch.stack(known + [head(seen, observation) for head, seen in opinions[len(known) :]])
            )
            if self.noise is None:
                spreads = torch.stack([head.spread(seen, observation) for head, seen in opinions])
                aleatoric = spreads.square().mean(dim=0).sqrt()
            else:
                aleatoric = self._noise(features, observation, actions[0])
        epistemic = (actions.var(dim=0) + 1e-12).sqrt()  # its gradient is finite where all agree
        return Doubts(actions, self.scale * aleatoric, self.scale * epistemic)

    def signals(self, doubts: Doubts, described: Sequence[torch.Tensor]) -> torch.Tensor:
        """(rows, SIGNALS), given what `novelty.describe` made of the step."""
        disagreement = (scaled(doubts.epistemic / self.scale).norm(dim=1, keepdim=True) + 0.05).log()
        return torch.cat([disagreement, self.novelty(described)], dim=1)

    def best_for_the_worst(
        self, policy: Any, features: torch.Tensor, observation: Observation, doubts: Doubts
    ) -> torch.Tensor:
        """(rows, 2): of the members' actions and their mean, that of least worst cost (Filos et al., 2020).

        A cost is the head's own, or else the negative log-likelihood under a Gaussian about its action.
        """
        plans = torch.cat([doubts.actions, doubts.actions.mean(dim=0, keepdim=True)])
        if hasattr(policy.head, "cost"):
            with self.consulting(policy):
                opinions = self.opinions(policy, features, observation)
                costs = torch.stack([head.cost(seen, observation, plans) for head, seen in opinions])
        else:
            costs = ((plans - doubts.actions[:, None]) / doubts.aleatoric).square().sum(dim=3)
        regrets = costs - costs.amin(dim=1, keepdim=True)
        return plans[regrets.amax(dim=0).argmin(dim=0), torch.arange(len(features), device=features.device)]

    def losses(
        self, policy: Any, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        """`features` are detached. The errors' Laplace likelihood is not swayed by a few wild ones."""
        if self.noise is None:
            return {}
        with torch.no_grad():
            action = feasible(policy.head(features, observation))
        size = scaled(self._noise(features, observation, action)) / 2**0.5
        return {
            "noise": 0.1
            * (scaled(action - label["action"]).abs() / size + (2 * size / LEAST_SPREAD).log()).mean()
        }


@register("uncertainty", "ensemble")
class Ensemble(Uncertainty):
    """The policy's head, and more from other weights. With `whole`, each has its own encoder too."""

    def __init__(
        self, policy: Any, make: Callable[[str], nn.Module], members: int, share: float = 0.03,
        whole: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(policy, share)
        if whole and policy.memory is not None:
            raise UserError("An ensemble of whole networks cannot have a memory. Set its whole=false.")
        self.heads = nn.ModuleList(make("head") for _ in range(members - 1))
        self.encoders = nn.ModuleList(make("encoder") for _ in self.heads if whole)

    def _others(self, features: torch.Tensor, observation: Observation) -> list[Opinion]:
        seen = [encoder(observation) for encoder in self.encoders] or [features] * len(self.heads)
        return list(map(Opinion, self.heads, seen))

    def opinions(self, policy: Any, features: torch.Tensor, observation: Observation) -> Sequence[Opinion]:
        return [Opinion(policy.head, features), *self._others(features, observation)]

    def losses(
        self, policy: Any, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        """Heads on one encoder each learn from half of a batch, which is quicker and sets them apart."""
        each: list[Any] = []
        for number, (head, seen) in enumerate(self._others(features, observation)):
            rows = slice(None) if self.encoders or len(seen) < 2 else slice(number % 2, None, 2)
            each.append(
                sum(head.losses(seen[rows], rows_of(observation, rows), rows_of(label, rows)).values())
            )
        return {**super().losses(policy, features, observation, label), "members": torch.stack(each).mean()}


@register("uncertainty", "dropout")
class Dropout(Uncertainty):
    """MC dropout (Gal and Ghahramani, 2016): the policy `members` times, with its dropout left on.

    The masks are the same at every step. Behind a memory, only the head's are drawn.
    """

    def __init__(
        self, policy: Any, make: Callable[[str], nn.Module], members: int, share: float = 0.03
    ) -> None:
        super().__init__(policy, share)
        self.members, self.in_encoder = members, policy.memory is None and bool(_dropping(policy.encoder))
        if not (self.in_encoder or _dropping(policy.head)):
            raise UserError(
                "The uncertainty 'dropout' needs a policy with dropout, such as +policy.head.dropout=0.2."
            )

    @contextmanager
    def consulting(self, policy: Any) -> Iterator[None]:
        layers, device = _dropping(policy.head) + _dropping(policy.encoder), self.scale.device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            (torch.cuda if device.type == "cuda" else torch.default_generator).manual_seed(0)
            for layer in layers:
                layer.training = True  # `train` would reach the batch norms within
            try:
                yield
            finally:
                for layer in layers:
                    layer.training = policy.training

    def opinions(self, policy: Any, features: torch.Tensor, observation: Observation) -> Sequence[Opinion]:
        return [
            Opinion(policy.head, policy.encoder(observation) if self.in_encoder else features)
            for _ in range(self.members)
        ]


def _dropping(part: nn.Module) -> list[nn.Module]:
    return [
        layer
        for layer in part.modules()
        if isinstance(layer, nn.Dropout) or (isinstance(layer, Branches) and layer.dropout)
    ]
