"""A policy, and its folder: weights as safetensors, and a JSON spec that includes its sensors."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.files import read_versioned, write_atomically, write_versioned
from drive_il.models import encoders, heads, memories, mlp, monitors, objects  # noqa: F401  (they register their parts)
from drive_il.registry import build
from drive_il.scene.scene import Control
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, SensorSpecs, State

FORMAT_VERSION = 2  # 1 has no memory or monitor
PARTS = ("sensors", "encoder", "memory", "head", "monitor")
SPEC_FILE, WEIGHTS_FILE = "policy.json", "weights.safetensors"


class Policy(nn.Module):
    """A Driver made of the PARTS that `spec` names. The memory and the monitor are optional."""

    control = Control.POLICY

    def __init__(
        self, spec: Mapping[str, Any], learned_in: Mapping[str, str] | None = None, pixels: str = "rendered"
    ) -> None:
        super().__init__()
        self.spec = {part: spec[part] for part in PARTS if spec.get(part)}
        self.pixels = pixels  # what its cameras learned from: "rendered" or "recorded"
        self.learned_in = dict(
            learned_in or {}
        )  # the names of its training maps or data, by their content's key
        self.taught_by: list[Any] | None = spec.get(
            "taught_by"
        )  # its expert's fingerprint, and top speed in km/h
        self.sensors: SensorSpecs = spec["sensors"]
        if self.sensors.get("command", {}).get("name") != "command":
            raise UserError("A policy needs the sensor `command`.")
        sensors = Rig(self.sensors).sensors
        self.encoder = build("encoder", spec["encoder"], sensors=sensors)
        self.memory, self.features = None, self.encoder.features
        if "memory" in self.spec:
            self.memory = build("memory", spec["memory"], features=self.features)
            self.features = self.memory.features
        self.head = build("head", spec["head"], features=self.features, sensors=sensors)
        self.monitor = (
            build("monitor", spec["monitor"], features=self.features) if "monitor" in self.spec else None
        )

    @property
    def window(self) -> int:
        """The consecutive steps that make one training sample."""
        return self.memory.window if self.memory else 1

    def perceive(
        self, observation: Observation, state: State = None, first: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, State]:
        """The (rows, features) that the head acts on at one step, and the state after it."""
        features = self.encoder(observation)
        if self.memory is None:
            return features, state
        if state is not None and first is not None:
            state = state * ~first[:, None]
        features, state = self.memory(features[:, None], state)
        return features[:, 0], state

    def forward(
        self, observation: Observation, state: State = None, first: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, State]:
        features, state = self.perceive(observation, state, first)
        return self.head(features, observation), state

    def _in_windows(
        self, observation: Observation, label: Mapping[str, torch.Tensor]
    ) -> tuple[torch.Tensor, Observation, Mapping[str, torch.Tensor]]:
        """The features of the rows that count, being labelled and past their burn-in, and those rows."""
        features = self.encoder(observation)
        if self.memory is None:
            return features, observation, label
        remembered = self.memory(features.unflatten(0, (-1, self.window)), None)[0].flatten(0, 1)
        counted = torch.arange(len(features), device=features.device) % self.window >= self.memory.burn_in
        counted &= label.get("labelled", True)
        return remembered[counted], _rows(observation, counted), _rows(label, counted)

    @torch.no_grad()
    def calibrate(self, batches: Iterable[tuple[Observation, Mapping[str, torch.Tensor]]]) -> None:
        """Set the monitor's threshold on batches of ordinary driving."""
        assert self.monitor is not None
        doubts = [
            self.monitor.doubt(features, seen["command"], self.head(features, seen))
            for features, seen, _ in itertools.starmap(self._in_windows, batches)
        ]
        self.monitor.calibrate(torch.cat(doubts))

    def losses(self, observation: Observation, label: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        """Rows come window after window. `label` has `action`, and may have `path`, `pace` and `labelled`."""
        features, observation, label = self._in_windows(observation, label)
        losses = self.head.losses(features, observation, label)
        if self.monitor is not None:  # it watches the policy, and must not change it
            with torch.no_grad():
                action = self.head(features, observation)
            losses["monitor"] = self.monitor.loss(
                features.detach(), observation["command"], action, label["action"]
            )
        return losses

    def weights(self) -> bytes:
        return safetensors.torch.save(
            {name: value.cpu().contiguous() for name, value in self.state_dict().items()}
        )

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.spec, sort_keys=True).encode() + self.weights()).hexdigest()

    def save(self, folder: Path) -> None:
        weights = self.weights()
        write_atomically(folder / WEIGHTS_FILE, weights)
        facts = {
            "pixels": self.pixels,
            "learned_in": self.learned_in,
            "taught_by": self.taught_by,
            "sha256": hashlib.sha256(weights).hexdigest(),
        }
        write_versioned(folder / SPEC_FILE, FORMAT_VERSION, {**self.spec, **facts})


def _rows(tensors: Mapping[str, torch.Tensor], wanted: torch.Tensor) -> dict[str, torch.Tensor]:
    return {name: values[wanted] for name, values in tensors.items()}


def load_policy(path: str | Path) -> Policy:
    """From a run's folder or a policy's own, on the CPU and ready to drive."""
    folder = next(
        (folder for folder in (Path(path), Path(path) / "policy") if (folder / SPEC_FILE).is_file()), None
    )
    if folder is None:
        raise UserError(f"{path} holds no trained policy: there is no policy/{SPEC_FILE} in it.")
    spec = read_versioned(folder / SPEC_FILE, FORMAT_VERSION)
    try:
        weights = (folder / WEIGHTS_FILE).read_bytes()
        if hashlib.sha256(weights).hexdigest() != spec["sha256"]:
            raise UserError(
                f"{folder / WEIGHTS_FILE} is damaged: its checksum is not the one in {SPEC_FILE}."
            )
        with torch.device("meta"):  # a spec can ask for no memory that its weights do not fill
            policy = Policy(spec, spec["learned_in"], spec["pixels"])
        policy.load_state_dict(safetensors.torch.load(weights), assign=True)
    except (
        OSError,
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        safetensors.SafetensorError,
    ) as error:
        raise UserError(f"The policy in {folder} cannot be loaded: {error!r}") from error
    return policy.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
