"""Encoders: from an observation to one vector of features."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.sensors.sensor import Sensor

SPEED_SCALE = 5.0  # m/s


def dense_layers(sizes: Sequence[int]) -> nn.Sequential:
    return nn.Sequential(
        *(layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True)))
    )


class ImageNet(nn.Module):
    """Convolutions given as (channels, kernel, stride), then one dense layer."""

    def __init__(
        self,
        shape: Sequence[int],
        convolutions: Sequence[Sequence[int]],
        features: int,
        rows: Sequence[float],
    ) -> None:
        super().__init__()
        self.rows = slice(*(round(share * shape[0]) for share in rows))
        height, width, channels = len(range(shape[0])[self.rows]), *shape[1:]
        layers: list[nn.Module] = []
        for wider, size, stride in convolutions:
            padding = (size - stride + 1) // 2
            layers += [
                nn.Conv2d(channels, wider, size, stride, padding, bias=False),
                nn.BatchNorm2d(wider),
                nn.ReLU(inplace=True),
            ]
            height, width = ((side + 2 * padding - size) // stride + 1 for side in (height, width))
            channels = wider
            if min(height, width) < 1:
                raise UserError(
                    f"A picture of {shape[1]}×{shape[0]} is too small for the encoder's convolutions."
                )
        self.convolutions = nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dense = nn.Sequential(
            nn.Linear(height * width * channels, features, bias=False),
            nn.BatchNorm1d(features),
            nn.ReLU(inplace=True),
        )

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        """(batch, height, width, channels) bytes to (batch, features)."""
        scaled = pictures[:, self.rows].float().sub_(110).mul_(1 / 64).permute(0, 3, 1, 2)
        return self.dense(self.convolutions(scaled).permute(0, 2, 3, 1).flatten(1))


@register("encoder", "cnn")
class CnnEncoder(nn.Module):
    """A small network for each picture and one for the speed, side by side. The command is for the head.

    `rows` are the top and the bottom of what it looks at, as shares of a picture's height.
    """

    def __init__(
        self,
        sensors: Mapping[str, Sensor],
        convolutions: Sequence[Sequence[int]],
        image_features: int,
        speed_features: int,
        rows: Sequence[float] = (0, 1),
    ) -> None:
        super().__init__()
        shapes = {name: sensor.shape for name, sensor in sensors.items()}
        pictures = {name: shape for name, shape in shapes.items() if len(shape) == 3}
        unread = sorted(set(shapes) - {*pictures, "speed", "command"})
        if unread or "speed" not in shapes:
            raise UserError(
                f"The encoder 'cnn' needs `speed`, and reads only pictures besides: {sorted(shapes)}."
            )
        self.names = list(pictures)
        self.images = nn.ModuleList(
            ImageNet(shape, convolutions, image_features, rows) for shape in pictures.values()
        )
        self.speed = dense_layers([1, speed_features])
        self.features = len(pictures) * image_features + speed_features

    def forward(self, observation: Mapping[str, torch.Tensor]) -> torch.Tensor:
        seen = [net(observation[name]) for name, net in zip(self.names, self.images, strict=True)]
        return torch.cat([*seen, self.speed(observation["speed"] * (2 / SPEED_SCALE) - 2)], dim=1)
