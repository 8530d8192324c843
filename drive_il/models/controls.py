"""Small policies on the sensor `neighbours`, which work the pedals, the wheel or both."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import distributions, nn
from torch.nn import functional

from drive_il.drivers.following import FITTED, LAWS, NO_ONE_M, Situation, within_reason
from drive_il.errors import UserError, unknown
from drive_il.models.heads import Label, require
from drive_il.models.layers import Stack, dense_layers
from drive_il.registry import register
from drive_il.sensors.neighbours import LEFT_LANE, OWN_LANE, RIGHT_LANE, Around
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation, State

SIGHTS = {"leader": 4, "lane": 3, "beside": 10}  # and the features of each
STEERINGS = ("lane", "lanes", "nudge", "wheel")
GENTLE = 0.5  # of a braking choice, up to which it is as fine as accelerating
UNDECIDED, DECISIVE = 0.25, 10.0  # a choice of lane counts from the first on, and then grows so steeply
# The speeds, gaps and closing speeds among which a law is asked. They go beyond what logs usually show.
COLLOCATION = ((0.0, 30.0), (0.5, 100.0), (-6.0, 6.0))
LAW_RATE = 10.0  # times the network's


def of_leader(speed: torch.Tensor, gap: torch.Tensor, leader_speed: torch.Tensor) -> torch.Tensor:
    """(rows, 4) from three of (rows, 1)."""
    closing, gap = (speed - leader_speed) * (gap < NO_ONE_M), gap.clamp(0.5, 100)
    return torch.cat(
        [speed / 8 - 1, (gap / 15).log(), closing / 3, (closing.relu().square() / (2 * gap)).log1p()], 1
    )


@register("encoder", "around")
class AroundEncoder(nn.Module):
    """What it `sees` of `neighbours`, on fixed scales, and any other sensors on a signed logarithmic one."""

    def __init__(
        self, sensors: Mapping[str, Sensor], sees: Sequence[str], hidden: Sequence[int] = ()
    ) -> None:
        super().__init__()
        require("around", sensors, "neighbours")
        for sight in set(sees) - set(SIGHTS):
            raise unknown("sight of the encoder 'around':", str(sight), SIGHTS)
        self.sees, self.others = list(sees), sorted(set(sensors) - {"neighbours", "speed", "command"})
        inputs = sum(SIGHTS[sight] for sight in sees) + sum(
            math.prod(sensors[name].shape) for name in self.others
        )
        self.layers, self.features = dense_layers([inputs, *hidden]), [inputs, *hidden][-1]

    def forward(self, observation: Observation) -> torch.Tensor:
        around, own, parts = Around.of(observation["neighbours"]), slice(OWN_LANE, OWN_LANE + 1), []
        if "leader" in self.sees:
            parts.append(of_leader(around.speed, around.leader_gap[:, own], around.leader_speed[:, own]))
        if "lane" in self.sees:
            parts += [
                2 * around.centre[:, own],
                2 * around.drift,
                ((around.limit - around.speed) / 4).clamp(max=3),
            ]
        if "beside" in self.sees:
            gaps, speeds = (
                (around.leader_gap, around.follower_gap),
                (around.leader_speed, around.follower_speed),
            )
            near = [2 * (-gap[:, ::2].clamp(min=0) / 40).exp() for gap in gaps]
            closing = [
                one * (around.speed - speed[:, ::2]) / 10 for one, speed in zip(near, speeds, strict=True)
            ]
            parts += [around.exists[:, ::2], *near, *closing]
        others = [observation[name].flatten(1) for name in self.others]
        return self.layers(
            torch.cat([*parts, *(values.abs().log1p().copysign(values) for values in others)], dim=1)
        )


@register("head", "controls")
class ControlsHead(nn.Module):
    """A Gaussian over a choice from -1 to 1 for each control that it has. It acts on the mean.

    `pedals` are the most m/s² of acceleration and braking; with none, it keeps the speed limit. `steering`:
    `lane` follows its lane; `lanes` chooses between that and those beside it; `nudge` adds up to `grip` m/s²
    sideways to following its lane; `wheel` has that alone. A choice is cut at ±1, or `squashed` by tanh.
    """

    def __init__(
        self, features: int, sensors: Mapping[str, Sensor], hidden: Sequence[int] = (),
        pedals: Sequence[float] | None = (3.0, 8.0), steering: str = "lane", grip: float = 5.0,
        noise: float = 0.4, levels: int = 0, squashed: bool = False,
    ) -> None:  # fmt: skip
        super().__init__()
        require("controls", sensors, "neighbours")
        if steering not in STEERINGS:
            raise unknown("steering", str(steering), STEERINGS)
        self.pedals, self.steering, self.grip, self.levels = pedals, steering, grip, levels
        self.controls = bool(pedals) + (steering != "lane")
        if not self.controls or (pedals and not 0 < pedals[0] <= pedals[1]) or not min(grip, noise) > 0:
            raise UserError(
                "The head 'controls' needs pedals such as [3,8] or steering, and a grip and noise above 0."
            )
        if levels and (self.controls > 1 or levels < 2):
            raise UserError("The head 'controls' can have 2 or more levels, and then only one control.")
        self.layers = Stack(features, hidden, levels or self.controls, 0.0)
        self.squashed, self.feedback = squashed, ["neighbours"] * (steering == "lanes")
        self.layers[-1].get_parameter("weight").data *= 0.1  # so that it starts by doing little
        if not levels:
            self.log_noise = nn.Parameter(torch.full((self.controls,), math.log(noise)))

    def _outputs(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        raw = self.layers(features, observation["command"])
        return raw.tanh() if self.squashed else raw

    def distribution(self, features: torch.Tensor, observation: Observation) -> distributions.Distribution:
        """With `levels`, it is over so many evenly spaced choices."""
        outputs = self._outputs(features, observation)
        if self.levels:
            return distributions.Categorical(logits=outputs, validate_args=False)
        normal = distributions.Normal(outputs, self.log_noise.exp(), validate_args=False)
        return distributions.Independent(normal, 1, validate_args=False)

    @torch.no_grad()
    def narrow(self, most_noise: float) -> None:
        if not self.levels:
            self.log_noise.clamp_(max=math.log(most_noise))

    def _wheel(self, around: Around) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """(rows,) curvatures: at a choice of 0, and what 1 and -1 add to that."""
        own, full = around.steering[:, OWN_LANE], self.grip / (around.speed[:, 0] + 2).square()
        if self.steering == "lanes":
            sides = (around.steering - own[:, None]) * around.exists
            return own, sides[:, LEFT_LANE], sides[:, RIGHT_LANE]
        return own * (self.steering != "wheel"), full, -full

    def act_on(
        self, choice: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        around = Around.of(observation["neighbours"])
        choice = (2 * choice[:, None] / (self.levels - 1) - 1 if self.levels else choice).clamp(-1, 1)
        (curvature, left, right), (pedal, wheel) = self._wheel(around), (choice[:, 0], choice[:, -1])
        if self.steering == "lanes":  # a wish that is only half there would leave the car on the line
            wheel = wheel.sign() * (DECISIVE * (wheel.abs() - UNDECIDED)).clamp(0, 1)
        if self.steering != "lane":
            curvature = curvature + wheel.relu() * left + (-wheel).relu() * right
        if self.pedals:
            up, down = self.pedals
            acceleration = up * pedal - (down - up) / (1 - GENTLE) * (-pedal - GENTLE).relu()
        else:
            acceleration = (around.limit - around.speed)[:, 0].clamp(-3, 2)
        return torch.stack([acceleration, curvature], dim=1), None

    def choice_of(self, action: torch.Tensor, observation: Observation) -> torch.Tensor:
        parts = []
        if self.pedals:
            (up, down), acceleration = self.pedals, action[:, 0]
            hard = (-acceleration - up * GENTLE).relu()
            parts.append((acceleration + hard) / up - hard / (up + (down - up) / (1 - GENTLE)))
        if self.steering != "lane":
            straight_on, left, right = self._wheel(Around.of(observation["neighbours"]))
            more = action[:, 1] - straight_on
            span = torch.where(more > 0, left, -right)
            share = more * span / (span.square() + 1e-10)
            parts.append(share.sign() * (share.abs() > UNDECIDED) if self.steering == "lanes" else share)
        choice = torch.stack(parts, dim=1).clamp(-1, 1)
        return ((choice[:, 0] + 1) / 2 * (self.levels - 1)).round().long() if self.levels else choice

    def forward(self, features: torch.Tensor, observation: Observation) -> torch.Tensor:
        outputs = self._outputs(features, observation)
        return self.act_on(outputs.argmax(dim=1) if self.levels else outputs, observation, None)[0]

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        """The noise is left as it is, for exploring."""
        outputs, wanted = (
            self._outputs(features, observation),
            self.choice_of(label["action"], observation),
        )
        return {"choice": (functional.cross_entropy if self.levels else functional.mse_loss)(outputs, wanted)}


@register("head", "physics")
class PhysicsHead(ControlsHead):
    """Physics-informed car following (Mo et al., 2021), after an encoder `around` that sees only the leader.

    The data have the weight `trust`. The rest goes to agreeing with a `law` in made-up situations. The law's
    parameters are learned too: from that agreement, and from the data.
    """

    def __init__(
        self,
        features: int,
        sensors: Mapping[str, Sensor],
        hidden: Sequence[int],
        law: str = "idm",
        trust: float = 0.7,
    ) -> None:
        super().__init__(features, sensors, hidden)
        if law not in FITTED[:-1]:
            raise unknown("law", str(law), FITTED[:-1])
        if features != SIGHTS["leader"] or not 0 < trust <= 1:
            raise UserError(
                "The head 'physics' needs an encoder that only sees [leader], and a trust from 0 to 1."
            )
        self.law, self.trust = law, trust
        self.adjustment = nn.Parameter(torch.zeros(len(LAWS[law].parameters)))  # of their logarithms

    def values(self) -> torch.Tensor:
        usual, least, greatest = self.adjustment.new_tensor(list(LAWS[self.law].parameters.values())).T
        return (usual * (LAW_RATE * self.adjustment).exp()).clamp(least, greatest)

    def _by_law(self, speed: torch.Tensor, gap: torch.Tensor, leader_speed: torch.Tensor) -> torch.Tensor:
        """(rows, 1) choices."""
        now = Situation(speed, gap, leader_speed, 0.0, 0.0, NO_ONE_M)
        return self.choice_of(within_reason(LAWS[self.law].function(now, self.values().unbind())), {})

    def losses(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> dict[str, torch.Tensor]:
        around, own = Around.of(observation["neighbours"]), slice(OWN_LANE, OWN_LANE + 1)
        by_law = self._by_law(around.speed, around.leader_gap[:, own], around.leader_speed[:, own])
        low, high = features.new_tensor(COLLOCATION).T
        shares = torch.rand(len(features), 3, device=features.device).pow(features.new_tensor([1.5, 2, 1]))
        speed, gap, closing = low.lerp(high, shares).split(1, dim=1)
        made_up = speed, gap, (speed - closing).relu()
        guess = self.layers(of_leader(*made_up), observation["command"])
        return {
            "data": self.trust * super().losses(features, observation, label)["choice"],
            "physics": (1 - self.trust) * functional.mse_loss(guess, self._by_law(*made_up)),
            "law": functional.mse_loss(by_law, self.choice_of(label["action"], observation)),
        }
