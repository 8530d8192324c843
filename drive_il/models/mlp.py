"""The plainest encoder of state: every number in one row, and dense layers."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import nn
from torch.nn import functional

from drive_il.errors import UserError
from drive_il.models.layers import dense_layers
from drive_il.registry import register
from drive_il.scene.scene import Command
from drive_il.sensors.sensor import Sensor

LEAST_VARIANCE = 0.05  # so that a flag which is seldom set is not blown up


@register("encoder", "mlp")
class MlpEncoder(nn.Module):
    """Reads any sensors but pictures, and needs to know no units.

    Values are put on a signed logarithmic scale, where near things stay distinct and far ones small, and
    then standardised. The command is one-hot, or without `command` left out.
    """

    def __init__(self, sensors: Mapping[str, Sensor], hidden: Sequence[int], command: bool = True) -> None:
        super().__init__()
        if pictures := sorted(name for name, sensor in sensors.items() if len(sensor.shape) > 2):
            raise UserError(f"The encoder 'mlp' reads no pictures: {pictures}.")
        self.names = sorted(set(sensors) - {"command"})  # a saved spec need not keep their order
        self.commanded = command
        sizes = [len(Command) * command + sum(math.prod(sensors[name].shape) for name in self.names), *hidden]
        self.standardise = nn.BatchNorm1d(sizes[0], eps=LEAST_VARIANCE, affine=False)
        self.layers, self.features = dense_layers(sizes), sizes[-1]

    def forward(self, observation: Mapping[str, torch.Tensor]) -> torch.Tensor:
        command = observation["command"]
        parts = [functional.one_hot(command, len(Command)).float()] if self.commanded else []
        values = torch.cat([*parts, *(observation[name].reshape(len(command), -1) for name in self.names)], 1)
        return self.layers(self.standardise(values.abs().add_(1).log_().copysign_(values)))
