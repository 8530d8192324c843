"""A camera's pictures under the faults of their worlds."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from drive_il.world.faults import FAULTS
from drive_il.world.state import World

Lens = Any  # the camera's, which imports this module

MUD_COLOUR = (74.0, 56.0, 38.0)


def impaired(
    world: World, seats: torch.Tensor, lens: Lens, shoot: Callable[[Lens, torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    """What `shoot` gives for the seats. Blur and mud leave classes and depths alone."""
    pictures = shoot(lens, seats)
    if world.faults is None:
        return pictures
    worlds = world.seats["world"][seats].long()
    numbers, onsets = world.faults[worlds].unbind(dim=1)
    begun, faults = world.settings["step"][worlds] >= onsets, [None, *FAULTS.values()]
    for number in filter(None, numbers.unique().tolist()):
        fault, rows = faults[number], (numbers == number).nonzero()[:, 0]
        # CARLA mounts a camera only before the first step, so a knocked one is looked through from the start.
        spoilt = shoot(_knocked(lens, *fault.knock), seats[rows]) if fault.knock else pictures[rows]
        if fault.blur and spoilt.ndim == 4:
            spoilt = blurred(spoilt.float(), fault.blur).round().byte()
        if fault.mud and spoilt.ndim == 4:
            spoilt = _muddied(spoilt.float(), *fault.mud).round().byte()
        pictures[rows[begun[rows]]] = spoilt[begun[rows]]
    return pictures


def blurred(pictures: torch.Tensor, share: float) -> torch.Tensor:
    """Of (frames, height, width, channels) floats, by a Gaussian whose spread is a `share` of the width."""

    def smear(count: int) -> torch.Tensor:
        places = torch.arange(count, device=pictures.device) / (share * pictures.shape[2])
        return (-0.5 * (places - places[:, None]).square()).softmax(dim=1)

    planes = smear(pictures.shape[1]) @ pictures.permute(0, 3, 1, 2) @ smear(pictures.shape[2]).T
    return planes.permute(0, 2, 3, 1)


def _muddied(pictures: torch.Tensor, x: float, y: float, wide: float, tall: float) -> torch.Tensor:
    down, across = (torch.linspace(0, 1, count, device=pictures.device) for count in pictures.shape[1:3])
    away = torch.hypot((down[:, None] - y) / tall, (across - x) / wide)
    return pictures.lerp(pictures.new_tensor(MUD_COLOUR), (5 * (1.1 - away)).clamp(0, 1)[..., None])


def _knocked(lens: Lens, left: float, up: float, higher: float) -> Lens:
    yaw = math.atan2(lens.yaw_sin, lens.yaw_cos) + math.radians(left)
    moved = {
        "yaw_cos": math.cos(yaw),
        "yaw_sin": math.sin(yaw),
        "pitch": lens.pitch + math.radians(up),
        "z": max(lens.z + higher, 0.1),
    }
    return lens._replace(**{name: np.float32(value) for name, value in moved.items()})
