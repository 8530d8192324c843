"""Side tasks: further things that an encoder must tell from its picture while it learns to drive."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import nn
from torch.nn import functional

from drive_il.errors import UserError
from drive_il.models.encoders import SPEED_SCALE
from drive_il.models.heads import Label, require
from drive_il.models.layers import Stack
from drive_il.models.pictures import PictureEncoder
from drive_il.registry import register
from drive_il.sensors.camera import Camera
from drive_il.sensors.materials import Tag
from drive_il.sensors.sensor import Sensor
from drive_il.sim.driver import Observation

# Class 0 is all else.
CLASSES = (
    (Tag.ROAD,), (Tag.ROAD_LINE,), (Tag.SIDEWALK,), (Tag.CAR, Tag.TRUCK),
    (Tag.TRAFFIC_LIGHT, Tag.TRAFFIC_SIGN), (Tag.PEDESTRIAN, Tag.RIDER, Tag.BICYCLE),
)  # fmt: skip
_CLASS_OF_TAG = [sum(number * (tag in tags) for number, tags in enumerate(CLASSES, 1)) for tag in range(256)]
USUAL_M, FAR_M = 15.0, 100.0


@register("task", "speed")
class SpeedTask(nn.Module):
    """The speed from the picture alone, so that features hold why a car stands (Codevilla et al., 2019)."""

    def __init__(
        self, part: PictureEncoder, sensors: Mapping[str, Sensor], hidden: Sequence[int], weight: float,
        dropout: float = 0.0,
    ) -> None:  # fmt: skip
        super().__init__()
        require("speed", sensors, "speed")
        self.layers, self.weight = Stack(part.features, hidden, 1, dropout), weight

    def forward(
        self, feature_map: torch.Tensor, features: torch.Tensor, observation: Observation, label: Label
    ) -> torch.Tensor:
        guess = self.layers(features, observation["command"])
        # Training gives some samples another speed, which their pictures do not show.
        return self.weight * functional.l1_loss(guess, label.get("speed", observation["speed"]) / SPEED_SCALE)


class PictureTask(nn.Module):
    """Values for each pixel of a picture `shrink` times smaller than the camera's, from the feature map.

    With `hidden` channels, a convolution comes first, and each cell of the map tells 2 × 2 pixels. It learns
    from a `share` of each batch.
    """

    mode: str  # of the camera that labels it
    outputs: int
    label: str
    weight: float
    share: float
    rows: slice
    size: tuple[int, int]

    def __init__(
        self, part: PictureEncoder, sensors: Mapping[str, Sensor], weight: float, shrink: int,
        hidden: int = 0,
        share: float = 1.0,
    ) -> None:  # fmt: skip
        super().__init__()
        camera = sensors[part.reads]
        if not isinstance(camera, Camera):
            raise UserError(f"A task on each pixel needs a camera, and '{part.reads}' is none.")
        height, width = (max(side // shrink, 1) for side in camera.shape[:2])
        self.label = f"{part.reads}_{'classes' if self.mode == 'semantic' else self.mode}"
        self.weight, self.share = weight, share
        self.rows = slice(part.rows.start // shrink, -(-part.rows.stop // shrink))
        self.size = (len(range(height)[self.rows]), width)
        self.label_sensors = {
            self.label: {**camera.placing, "width": width, "height": height, "mode": self.mode}
        }
        self.classify: nn.Module = nn.Conv2d(
            hidden or part.map_shape[0], self.outputs * (4 if hidden else 1), 1
        )
        if hidden:
            first = nn.Conv2d(part.map_shape[0], hidden, 3, padding=1)
            self.classify = nn.Sequential(first, nn.ReLU(inplace=True), self.classify, nn.PixelShuffle(2))

    def pixels(self, feature_map: torch.Tensor) -> torch.Tensor:
        """(rows, outputs, height, width)."""
        coarse = self.classify(feature_map)
        return (
            coarse
            if coarse.shape[2:] == self.size
            else functional.interpolate(coarse, self.size, mode="bilinear")
        )

    def loss(self, pixels: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def forward(
        self, feature_map: torch.Tensor, features: torch.Tensor, observation: Observation, label: Label
    ) -> torch.Tensor:
        count = math.ceil(self.share * len(feature_map))
        some = feature_map.movedim(1, 3)[:count].movedim(3, 1)  # so its gradient keeps the channels last
        return self.weight * self.loss(self.pixels(some), observation[self.label][:count, self.rows])


@register("task", "segmentation")
class SegmentationTask(PictureTask):
    """The CLASSES (Xu et al., 2017)."""

    mode, outputs = "semantic", 1 + len(CLASSES)

    def loss(self, pixels: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(
            pixels, pixels.new_tensor(_CLASS_OF_TAG, dtype=torch.long)[truth.long()]
        )

    def read(self, feature_map: torch.Tensor) -> torch.Tensor:
        """(rows, height, width) classes."""
        return self.pixels(feature_map).argmax(dim=1)


@register("task", "depth")
class DepthTask(PictureTask):
    """The logarithm of the depth, up to FAR_M."""

    mode, outputs = "depth", 1

    def loss(self, pixels: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        return functional.l1_loss(pixels[:, 0], (truth.clamp(0.1, FAR_M) / USUAL_M).log())

    def read(self, feature_map: torch.Tensor) -> torch.Tensor:
        """(rows, height, width) metres."""
        return USUAL_M * self.pixels(feature_map)[:, 0].exp()
