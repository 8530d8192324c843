"""A policy, and its folder: weights as safetensors, and a JSON spec that includes its sensors."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.models import (  # noqa: F401  (they register their parts)
    attention,
    chauffeur,
    controls,
    distributions,
    encoders,
    irl,
    memories,
    mlp,
    modular,
    monitors,
    relevance,
    steering,
    tasks,
    turn_rate,
    uncertainty,
)
from drive_il.models.heads import Label, rows_of
from drive_il.models.jitter import Jitter
from drive_il.models.weights import load_weights, save_weights, weights_of
from drive_il.registry import build
from drive_il.scene.scene import Control
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, SensorSpecs, State

FORMAT_VERSION = 4  # 3 has no uncertainty, in 2 no memory fades, and 1 has no memory or monitor
WATCHERS = ("monitor", "uncertainty")  # they change neither what it learns nor how it drives
PARTS = ("sensors", "encoder", "memory", "head", *WATCHERS)
SPEC_FILE = "policy.json"

Decide = Callable[[torch.Tensor, Observation, State], tuple[torch.Tensor, State]]


class Policy(nn.Module):
    """A Driver made of the PARTS that `spec` names. The memory and the WATCHERS are optional."""

    control = Control.POLICY

    def __init__(
        self, spec: Mapping[str, Any], learned_in: Mapping[str, str] | None = None, pixels: str = "rendered"
    ) -> None:
        super().__init__()
        self.spec = {part: spec[part] for part in PARTS if spec.get(part)}
        self.pixels = pixels  # what its cameras learned from: "rendered" or "recorded"
        # The names of its training maps or data, by their content's key.
        self.learned_in = dict(learned_in or {})
        # Its expert's fingerprint, and top speed in km/h.
        self.taught_by: list[Any] | None = spec.get("taught_by")
        self.sensors: SensorSpecs = spec["sensors"]
        if self.sensors.get("command", {}).get("name") != "command":
            raise UserError("A policy needs the sensor `command`.")
        sensors = Rig(self.sensors).sensors

        def make(part: str) -> Any:
            """Another encoder or head."""
            return build(
                part, spec[part], sensors=sensors, **({"features": self.features} if part == "head" else {})
            )

        self.encoder = make("encoder")
        self.memory, self.features = None, self.encoder.features
        if "memory" in self.spec:
            self.memory = build("memory", spec["memory"], features=self.features)
            self.features = self.memory.features
        self.head = make("head")
        self.monitor = (
            build("monitor", spec["monitor"], features=self.features) if "monitor" in self.spec else None
        )
        self.uncertainty = (
            build("uncertainty", spec["uncertainty"], policy=self, make=make)
            if "uncertainty" in self.spec
            else None
        )
        self._jitter = Jitter(self.head)
        self.training_sensors = dict(self.sensors)  # with those that only its losses read
        for part in self.modules():
            self.also_observe(getattr(part, "label_sensors", {}))

    def also_observe(self, sensors: SensorSpecs) -> None:
        """In training."""
        for name, spec in sensors.items():
            if self.training_sensors.setdefault(name, spec) != spec:
                raise UserError(f"Training needs two different sensors that are both called '{name}'.")

    @property
    def window(self) -> int:
        """The consecutive steps that make one training sample."""
        return self.memory.window if self.memory else 1

    @property
    def explorer(self) -> Any:
        """What gives a `distribution` of choices, and can `act_on` one."""
        return self.head if hasattr(self.head, "act_on") else self._jitter

    @property
    def has_state(self) -> bool:
        return self.memory is not None or hasattr(self.head, "state_size")

    @property
    def needs(self) -> frozenset[str]:
        """The labels that it learns from, besides `action`."""
        return getattr(self.head, "needs", frozenset())

    def load_pretrained(self) -> None:
        for part in self.modules():
            if part is not self and hasattr(part, "load_pretrained"):
                part.load_pretrained()  # type: ignore[operator]

    def decide(
        self, features: torch.Tensor, observation: Observation, state: State
    ) -> tuple[torch.Tensor, State]:
        """The head's action at one step, and the state of its controller if it has one."""
        if hasattr(self.head, "state_size"):
            return self.head.step(features, observation, state)
        return self.head(features, observation), None

    def perceive(self, observation: Observation, state: State, steps: int = 1) -> tuple[torch.Tensor, State]:
        """The head's features of rows that come in runs of `steps`, and the memory's state after each run."""
        features = self.encoder(observation)
        if self.memory is None:
            return features, None
        sequence, remembering = self.memory(features.unflatten(0, (-1, steps)), self._split(state)[1])
        return sequence.flatten(0, 1), remembering

    def _split(self, state: State) -> Sequence[State]:
        """The head's, and the memory's."""
        return (None, None) if state is None else state.tensor_split([getattr(self.head, "state_size", 0)], 1)

    def step(
        self, observation: Observation, state: State = None, first: torch.Tensor | None = None,
        decide: Decide | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor, State]:  # fmt: skip
        """The actions, the features that the head acted on, and the state."""
        if state is not None and first is not None:
            state = state * ~first[:, None]
        features, remembering = self.perceive(observation, state)
        action, controlling = (decide or self.decide)(features, observation, self._split(state)[0])
        kept = [part for part in (controlling, remembering) if part is not None]
        return action, features, torch.cat(kept, dim=1) if kept else None

    def forward(
        self, observation: Observation, state: State = None, first: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, State]:
        action, _, state = self.step(observation, state, first)
        return action, state

    def _in_windows(
        self, features: torch.Tensor, observation: Observation, label: Label
    ) -> tuple[torch.Tensor, Observation, Label]:
        """The head's features of the rows that are labelled and past their burn-in, and those rows."""
        if self.memory is None:
            return features, observation, label
        remembered = self.memory(features.unflatten(0, (-1, self.window)), None)[0].flatten(0, 1)
        counted = torch.arange(len(features), device=features.device) % self.window >= self.memory.burn_in
        rows = (counted & label.get("labelled", True)).nonzero()[:, 0]
        return remembered[rows], rows_of(observation, rows), rows_of(label, rows)

    @torch.no_grad()
    def calibrate(self, batches: Iterable[tuple[Observation, Label]]) -> None:
        """Set the monitor's threshold on batches of ordinary driving."""
        assert self.monitor is not None
        doubts = [
            self.monitor.doubt(features, seen["command"], self.head(features, seen))
            for features, seen, _ in (
                self._in_windows(self.encoder(one), one, label) for one, label in batches
            )
        ]
        self.monitor.calibrate(torch.cat(doubts))

    def losses(self, observation: Observation, label: Label) -> dict[str, torch.Tensor]:
        """Rows come window after window. `label` has `action` and its `needs`, and may have more."""
        if hasattr(self.encoder, "with_losses"):
            features, side_losses = self.encoder.with_losses(observation, label)
        else:
            features, side_losses = self.encoder(observation), {}
        features, observation, label = self._in_windows(features, observation, label)
        losses = self.head.losses(features, observation, label) | side_losses
        if self.monitor is not None:  # it watches the policy, and must not change it
            with torch.no_grad():
                action = self.head(features, observation)
            losses["monitor"] = self.monitor.loss(
                features.detach(), observation["command"], action, label["action"]
            )
        if self.uncertainty is not None:
            losses |= self.uncertainty.losses(self, features.detach(), observation, label)
        return losses

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.spec, sort_keys=True).encode() + weights_of(self)).hexdigest()

    def save(self, folder: Path) -> None:
        facts = {"pixels": self.pixels, "learned_in": self.learned_in, "taught_by": self.taught_by}
        save_weights(self, folder / SPEC_FILE, FORMAT_VERSION, {**self.spec, **facts})


def load_policy(path: str | Path) -> Policy:
    """From a run's folder or a policy's own, on the CPU and ready to drive."""
    policy = load_weights(
        Path(path), "policy", FORMAT_VERSION, lambda spec: Policy(spec, spec["learned_in"], spec["pixels"])
    )
    return policy.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
