"""A policy, and its folder: weights as safetensors, and a JSON spec that includes its sensors."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.files import read_versioned, write_atomically, write_versioned
from drive_il.models import encoders, heads  # noqa: F401  (they register their parts)
from drive_il.registry import build
from drive_il.scene.scene import Control
from drive_il.sensors.rig import Rig
from drive_il.sim.driver import Observation, SensorSpecs, State

FORMAT_VERSION = 1
PARTS = ("sensors", "encoder", "head")
SPEC_FILE, WEIGHTS_FILE = "policy.json", "weights.safetensors"


class Policy(nn.Module):
    """A Driver made of the `sensors`, `encoder` and `head` that `spec` names."""

    control = Control.POLICY

    def __init__(self, spec: Mapping[str, Any], learned_in: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.spec = {part: spec[part] for part in PARTS}
        self.learned_in = dict(learned_in or {})  # the names of its training maps, by their content's key
        self.sensors: SensorSpecs = spec["sensors"]
        if self.sensors.get("command", {}).get("name") != "command":
            raise UserError("A policy needs the sensor `command`.")
        self.encoder = build("encoder", spec["encoder"], shapes=Rig(self.sensors).shapes)
        self.head = build("head", spec["head"], features=self.encoder.features)

    def forward(
        self, observation: Observation, state: State = None, first: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, State]:
        return self.head(self.encoder(observation), observation["command"]), state

    def losses(self, observation: Observation, label: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return self.head.losses(self.encoder(observation), observation["command"], label)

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
            "pixels": "rendered",
            "learned_in": self.learned_in,
            "sha256": hashlib.sha256(weights).hexdigest(),
        }
        write_versioned(folder / SPEC_FILE, FORMAT_VERSION, {**self.spec, **facts})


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
            policy = Policy(spec, spec["learned_in"])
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
