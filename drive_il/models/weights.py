"""A network on disk: weights as safetensors, beside a JSON spec from which it is built again."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import safetensors
import safetensors.torch
import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.files import read_versioned, write_atomically, write_versioned

Network = TypeVar("Network", bound=nn.Module)

WEIGHTS_FILE = "weights.safetensors"
# What PyTorch and the parts raise on settings of the wrong shape.
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, RuntimeError, ZeroDivisionError)


def weights_of(network: nn.Module) -> bytes:
    return safetensors.torch.save(
        {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    )


def save_weights(network: nn.Module, spec_file: Path, version: int, spec: Mapping[str, Any]) -> None:
    weights = weights_of(network)
    write_atomically(spec_file.with_name(WEIGHTS_FILE), weights)
    write_versioned(spec_file, version, {**spec, "sha256": hashlib.sha256(weights).hexdigest()})


def load_weights(path: Path, kind: str, version: int, make: Callable[[dict[str, Any]], Network]) -> Network:
    """From `kind`.json, in `path` or in its folder `kind`. It is on the CPU, and in evaluation mode."""
    name = f"{kind}.json"
    folder = next((folder for folder in (path, path / kind) if (folder / name).is_file()), None)
    if folder is None:
        raise UserError(f"{path} holds no trained {kind}: there is no {kind}/{name} in it.")
    spec = read_versioned(folder / name, version)
    try:
        weights = (folder / WEIGHTS_FILE).read_bytes()
        if hashlib.sha256(weights).hexdigest() != spec["sha256"]:
            raise UserError(f"{folder / WEIGHTS_FILE} is damaged: its checksum is not the one in {name}.")
        with torch.device("meta"):  # a spec can ask for no memory that its weights do not fill
            network = make(spec)
        network.load_state_dict(safetensors.torch.load(weights), assign=True)
    except (OSError, *MALFORMED, safetensors.SafetensorError) as error:
        raise UserError(f"The {kind} in {folder} cannot be loaded: {error!r}") from error
    return network.eval()
