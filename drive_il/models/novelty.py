"""How unlike its training an input looks to a network. Members that share an encoder agree on what it misses."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from drive_il.models.pictures import PictureEncoder

# What each measures: the first convolution's response; the coarsest map; the distance to the nearest
# remembered frame; and the strangest cell of the road straight ahead.
SIGNALS = ("texture", "layout", "place", "ahead")
MOST_CHANNELS, COARSE, MOST_FEATURES = 64, (2, 5), 640
FITTED_FRAMES, REMEMBERED_SIZE = 8192, 96


def largest_picture(encoder: nn.Module) -> PictureEncoder | None:
    parts = (part for part in encoder.modules() if isinstance(part, PictureEncoder))
    return max(parts, key=lambda part: part.shape[0] * part.shape[1], default=None)


@contextlib.contextmanager
def tapped(encoder: nn.Module, kinds: tuple[type, ...] = (nn.Conv2d,)) -> Iterator[list[torch.Tensor]]:
    """Within it, the list gets the output of each layer of those kinds that reads the largest picture."""
    part, maps = largest_picture(encoder), list[torch.Tensor]()
    with contextlib.ExitStack() as hooks:
        for layer in part.modules() if part else ():
            if isinstance(layer, kinds):  # a copy, since an activation may follow in place
                hooks.callback(
                    layer.register_forward_hook(lambda _, __, out: maps.append(out.clone())).remove
                )
        yield maps


def describe(maps: Sequence[torch.Tensor], features: torch.Tensor) -> list[torch.Tensor]:
    """(rows, cells, values) each: the layout, and given the maps of a picture, its texture and road ahead."""
    flat = [one[:, :MOST_CHANNELS] for one in maps if one.shape[2] > 1]
    if len(flat) < 2:
        return [functional.normalize(features[:, :MOST_FEATURES])[:, None]]
    first, fine, coarse = flat[0], flat[-2], flat[-1]
    layout = functional.adaptive_avg_pool2d(coarse, COARSE).flatten(1)
    edges = (first.diff(dim=3).square().mean(dim=(2, 3)) + 1e-4).log()
    height, width = fine.shape[2:]
    road = fine[:, :, height // 2 :, 2 * width // 5 : width - 2 * width // 5]
    texture = torch.cat([edges, first.mean(dim=(2, 3))], dim=1)
    return [functional.normalize(layout)[:, None], texture[:, None], road.flatten(2).mT]


class _Fitted(nn.Module):
    """Its buffers take their shapes from the frames that it is fitted to, or from a file."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        for name in names:
            self.register_buffer(name, torch.zeros(0))
        self.register_load_state_dict_pre_hook(_take_shapes)


def _take_shapes(module: nn.Module, weights: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    for name, buffer in module.named_buffers(recurse=False):
        if prefix + name in weights:
            setattr(module, name, torch.empty_like(weights[prefix + name], device=buffer.device))


class _Whitening(_Fitted):
    """To each cell's principal axes, scaled by their variance to the power -`power` / 2."""

    mean: torch.Tensor
    axes: torch.Tensor

    def __init__(self, ridge: float, power: float = 1.0, size: int = MOST_FEATURES) -> None:
        super().__init__("mean", "axes")
        self.ridge, self.power, self.size = ridge, power, size

    def fit(self, values: torch.Tensor) -> None:
        self.mean, spread = values.mean(dim=0), values.std(dim=0, correction=0)
        spread = spread + 0.01 * spread.mean() + 1e-9  # a unit that never fired
        scaled = ((values - self.mean) / spread).transpose(0, 1).double()
        variances, axes = torch.linalg.eigh(scaled.mT @ scaled / len(values))
        axes = (axes * (variances[:, None].relu() + self.ridge) ** (-self.power / 2)).float() / spread[
            ..., None
        ]
        self.axes = axes[..., -self.size :].contiguous()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.einsum("rcv,cva->rca", values - self.mean, self.axes)


class Novelty(_Fitted):
    """Mahalanobis distances from the frames that it was fitted to, and the cosine distance to the nearest."""

    remembered: torch.Tensor  # (frames, REMEMBERED_SIZE) float16

    def __init__(self) -> None:
        super().__init__("remembered")
        self.gaussians = nn.ModuleList(_Whitening(ridge) for ridge in (1e-2, 1e-4, 1e-3))
        self.places = _Whitening(0.1, 0.5, REMEMBERED_SIZE)

    def fit(self, batches: Sequence[Sequence[torch.Tensor]]) -> None:
        """To what `describe` made of familiar frames."""
        described = [torch.cat(parts) for parts in zip(*batches, strict=True)]
        for whitening, values in zip(
            [self.places, *self.gaussians], [described[0], *described], strict=False
        ):
            whitening.fit(values[:FITTED_FRAMES])  # type: ignore[operator]
        self.remembered = self._place(described[0]).half()

    def _place(self, layout: torch.Tensor) -> torch.Tensor:
        return functional.normalize(self.places(layout)[:, 0])

    def forward(self, described: Sequence[torch.Tensor]) -> torch.Tensor:
        """(rows, SIGNALS), on scales of their own. Without a picture, texture and ahead are 0."""
        layout, *of_picture = (
            (whitening(values).square().mean(dim=2).amax(dim=1) + 1e-6).log()
            for whitening, values in zip(self.gaussians, described, strict=False)
        )
        texture, ahead = of_picture or (0 * layout, 0 * layout)
        place = 1 - (self._place(described[0]) @ self.remembered.float().T).amax(dim=1)
        return torch.stack([texture, layout, place, ahead], dim=1)
