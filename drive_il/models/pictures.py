"""Encoders of one picture: convolutions of one's own choosing, or a backbone from timm."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import nn

from drive_il.errors import UserError, unknown
from drive_il.models.layers import dropping
from drive_il.models.pretrained import cached_weights
from drive_il.registry import register
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation

# Rows give Y, U and V from R, G and B (ITU-R BT.601).
YUV = ((0.299, 0.587, 0.114), (-0.14713, -0.28886, 0.436), (0.615, -0.51499, -0.10001))


class PictureEncoder(nn.Module):
    """It reads the first of its sensors, between `rows`: the top and the bottom, as shares of its height."""

    map_shape: tuple[int, int, int]  # channels, height and width
    features: int

    def __init__(self, sensors: Mapping[str, Sensor], rows: Sequence[float]) -> None:
        super().__init__()
        self.reads, sensor = next(iter(sensors.items()))
        if len(sensor.shape) != 3:
            raise UserError(f"The sensor '{self.reads}' gives no picture with channels, but {sensor.shape}.")
        self.rows = slice(*(round(share * sensor.shape[0]) for share in rows))
        self.shape = (len(range(sensor.shape[0])[self.rows]), *sensor.shape[1:])

    def feature_map(self, observation: Observation) -> torch.Tensor:
        """(batch, *map_shape)."""
        raise NotImplementedError

    def _end_with(self, hidden: Sequence[int], pooled: bool, batch_norm: bool, dropout: float) -> None:
        sizes = [self.map_shape[0] if pooled else math.prod(self.map_shape), *hidden]
        layers: list[nn.Module] = []
        for before, after in pairwise(sizes):
            layers += [nn.Linear(before, after, bias=not batch_norm), *[nn.BatchNorm1d(after)] * batch_norm]
            layers += [nn.ReLU(inplace=True), *dropping(dropout)]
        self.dense, self.pooled, self.features = nn.Sequential(*layers), pooled, sizes[-1]

    def from_map(self, feature_map: torch.Tensor, observation: Observation) -> torch.Tensor:
        pixels = feature_map.permute(0, 2, 3, 1)
        return self.dense(pixels.mean(dim=(1, 2)) if self.pooled else pixels.flatten(1))

    def forward(self, observation: Observation) -> torch.Tensor:
        return self.from_map(self.feature_map(observation), observation)


@register("encoder", "convolutions")
class Convolutions(PictureEncoder):
    """Each of `layers` is channels, kernel, stride and perhaps dilation. Dense layers of `hidden` follow.

    `dropout` is after the convolutions, and after the dense layers. Without `batch_norm`, many ReLUs die at
    the start of training; `elu` puts ELUs after the convolutions instead.
    """

    def __init__(
        self, sensors: Mapping[str, Sensor], layers: Sequence[Sequence[int]], hidden: Sequence[int] = (),
        rows: Sequence[float] = (0, 1), padded: bool = True, batch_norm: bool = True, yuv: bool = False,
        pooled: bool = False, dropout: Sequence[float] = (0, 0), elu: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(sensors, rows)
        (height, width, channels), self.yuv = self.shape, yuv
        self.convolutions, self.map_shape = self._stack(
            (channels, height, width), layers, padded, batch_norm, dropout[0], elu
        )
        self._end_with(hidden, pooled, batch_norm, dropout[1])

    def _stack(
        self, shape: tuple[int, int, int], layers: Sequence[Sequence[int]], padded: bool = True,
        batch_norm: bool = True, dropout: float = 0.0, elu: bool = False,
    ) -> tuple[nn.Sequential, tuple[int, int, int]]:  # fmt: skip
        """With the channels, height and width that it makes of those in `shape`."""
        (channels, height, width), activation = shape, nn.ELU if elu else nn.ReLU
        modules: list[nn.Module] = []
        for wider, size, stride, *rest in layers:
            dilation = rest[0] if rest else 1
            reach = dilation * (size - 1) + 1
            padding = (reach - stride + 1) // 2 if padded else 0
            modules.append(nn.Conv2d(channels, wider, size, stride, padding, dilation, bias=not batch_norm))
            modules += [*[nn.BatchNorm2d(wider)] * batch_norm, activation(inplace=True), *dropping(dropout)]
            height, width = ((side + 2 * padding - reach) // stride + 1 for side in (height, width))
            channels = wider
            if min(height, width) < 1:
                sides = f"{self.shape[1]}×{self.shape[0]}"
                raise UserError(f"A picture of {sides} is too small for the encoder's convolutions.")
        return nn.Sequential(*modules).to(memory_format=torch.channels_last), (channels, height, width)  # type: ignore[call-overload]

    def feature_map(self, observation: Observation) -> torch.Tensor:
        scaled = observation[self.reads][:, self.rows].to(torch.float32, copy=True).sub_(110).mul_(1 / 64)
        if self.yuv:
            scaled = scaled @ scaled.new_tensor(YUV).T
        return self.convolutions(scaled.permute(0, 3, 1, 2))


@register("encoder", "columns")
class Columns(Convolutions):
    """`channels` features for each column of the map that `layers` make, from left to right.

    Those of the whole picture follow, through `further` convolutions and dense layers of `hidden`.
    """

    def __init__(
        self, sensors: Mapping[str, Sensor], layers: Sequence[Sequence[int]], channels: int,
        further: Sequence[Sequence[int]], hidden: Sequence[int],
    ) -> None:  # fmt: skip
        super().__init__(sensors, layers)
        fine = depth, height, width = self.map_shape
        self.further, self.map_shape = self._stack(fine, further)
        self._end_with(hidden, pooled=False, batch_norm=True, dropout=0)
        self.column = nn.Sequential(
            nn.Conv2d(depth, channels, (height, 3), padding=(0, 1), bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.map_shape, self.features = fine, width * channels + self.features

    def from_map(self, feature_map: torch.Tensor, observation: Observation) -> torch.Tensor:
        columns = self.column(feature_map).permute(0, 2, 3, 1).flatten(1)
        return torch.cat([columns, super().from_map(self.further(feature_map), observation)], dim=1)


@register("encoder", "timm")
class Backbone(PictureEncoder):
    """A timm `model` up to its feature map number `stage`, and dense layers of `hidden`.

    `pretrained` weights are fetched when training starts. A saved policy holds its own.
    """

    def __init__(
        self, sensors: Mapping[str, Sensor], model: str, pretrained: bool = True, frozen: bool = False,
        stage: int = -1, hidden: Sequence[int] = (), rows: Sequence[float] = (0, 1), pooled: bool = True,
        dropout: float = 0.0,
    ) -> None:  # fmt: skip
        super().__init__(sensors, rows)
        self.model, self.stage, self.pretrained, self.frozen = model, stage, pretrained, frozen
        self.backbone = self._create(pretrained=False).requires_grad_(not frozen)
        if set(dict(self.backbone.named_buffers())) - set(self.backbone.state_dict()):
            raise UserError(f"The timm model '{model}' has buffers that a policy's file would not hold.")
        channels, facts = self.shape[2], self.backbone.pretrained_cfg
        self._mean, self._spread = (facts[key] if channels == 3 else (0.5,) for key in ("mean", "std"))
        with torch.no_grad():
            self.map_shape = self.backbone.eval()(torch.zeros(1, channels, *self.shape[:2]))[0].shape[1:]
        self._end_with(hidden, pooled, True, dropout)
        self.train()

    def _create(self, pretrained: bool) -> Any:
        import timm  # it takes seconds

        # A saved policy must not name a hub's repository or a folder, as timm would allow.
        if not (timm.is_model(self.model) and self.model.replace("_", "").replace(".", "").isalnum()):
            raise unknown("timm model", self.model, timm.list_models(self.model[:4] + "*"))
        pruning = {} if self.stage == -1 else {"feature_cls": "getter"}  # it drops the later stages
        backbone = timm.create_model(
            self.model,
            pretrained,
            in_chans=self.shape[2],
            features_only=True,
            out_indices=[self.stage],
            **pruning,
            **(cached_weights(self.model) if pretrained else {}),
        )
        return backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def load_pretrained(self) -> None:
        if not self.pretrained:
            return
        try:
            self.backbone.load_state_dict(self._create(pretrained=True).state_dict())
        except (OSError, RuntimeError) as error:
            raise UserError(
                f"The pretrained weights of '{self.model}' cannot be fetched from huggingface.co: "
                f"{str(error).splitlines()[0]} Fetch them on a machine with a network, by `drive-il download "
                f"backbones --model {self.model}`, or set the encoder's pretrained=false."
            ) from error

    def train(self, mode: bool = True) -> "Backbone":
        super().train(mode)
        self.backbone.train(mode and not self.frozen)
        return self

    def feature_map(self, observation: Observation) -> torch.Tensor:
        scaled = observation[self.reads][:, self.rows] / 255
        scaled.sub_(scaled.new_tensor(self._mean)).div_(scaled.new_tensor(self._spread))
        return self.backbone(scaled.permute(0, 3, 1, 2))[0]
