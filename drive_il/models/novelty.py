"""How unlike its training an input looks. Members that share an encoder agree on what it misses."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from drive_il.models.pictures import PictureEncoder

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
    """(rows, values) each: the layout, and given the maps of a picture, its texture and road ahead."""
    flat = [one[:, :MOST_CHANNELS] for one in maps if one.shape[2] > 1]
    if len(flat) < 2:
        return [functional.normalize(features[:, :MOST_FEATURES])]
    layout = functional.adaptive_avg_pool2d(flat[-1], COARSE).flatten(1)
    edges = (flat[0].diff(dim=3).square().mean(dim=(2, 3)) + 1e-4).log()
    texture = torch.cat([edges, flat[0].mean(dim=(2, 3))], dim=1)
    road = torch.cat([_road_ahead(one) for one in flat[-3:-1]], dim=1)
    return [functional.normalize(layout), texture, road]


def _road_ahead(cells: torch.Tensor) -> torch.Tensor:
    height, width = cells.shape[2:]
    road = cells[:, :, height // 2 : height - height // 8, 2 * width // 5 : width - 2 * width // 5]
    return functional.adaptive_avg_pool2d(road, (min(road.shape[2], 3), min(road.shape[3], 4))).flatten(1)


def pasted(pictures: torch.Tensor) -> torch.Tensor:
    """(rows, height, width, channels), each with a scrap of another set on the road (Li et al., 2021)."""
    (count, height, width, _), device = pictures.shape, pictures.device
    nearness, wide, tall, aside, *shift = torch.rand(6, count, 1, 1).to(device)
    drop = height * (0.06 + 0.24 * nearness)  # from the horizon to its foot
    down, across = torch.arange(height, device=device)[:, None], torch.arange(width, device=device)
    above_foot, beside = height / 2 + drop - down - 0.5, across + 0.5 - width / 2 - drop * (1.6 * aside - 0.8)
    scrap = (
        (above_foot > 0)
        & (above_foot < drop * (0.4 + 0.6 * tall))
        & (beside.abs() < drop * (0.35 + 0.4 * wide))
    )
    rows, columns = (down - height * (0.125 + 0.375 * shift[0])).long(), (across - width * shift[1]).long()
    return pictures[torch.arange(count, device=device)[:, None, None] - 1, rows, columns].where(
        scrap[..., None], pictures
    )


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
    """To the principal axes, scaled by their variance to the power -`power` / 2."""

    mean: torch.Tensor
    axes: torch.Tensor

    def __init__(self, ridge: float, power: float = 1.0, size: int = MOST_FEATURES) -> None:
        super().__init__("mean", "axes")
        self.ridge, self.power, self.size = ridge, power, size

    def fit(self, values: torch.Tensor) -> None:
        self.mean, spread = values.mean(dim=0), values.std(dim=0, correction=0)
        spread = spread + 0.01 * spread.mean() + 1e-9  # a unit that never fired
        scaled = ((values - self.mean) / spread).double()
        variances, axes = torch.linalg.eigh(scaled.T @ scaled / len(values))
        axes = (axes * (variances.relu() + self.ridge) ** (-self.power / 2)).float() / spread[:, None]
        self.axes = axes[:, -self.size :].contiguous()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return (values - self.mean) @ self.axes

    def distance(self, values: torch.Tensor) -> torch.Tensor:
        """(rows,) on a logarithmic scale."""
        return (self(values).square().mean(dim=1) + 1e-6).log()


class _Spotter(_Fitted):
    """A network of one hidden layer, which tells the log-odds that something was pasted on the road."""

    HIDDEN, BATCH, RATE = 96, 256, 3e-3
    first: torch.Tensor
    bias: torch.Tensor
    second: torch.Tensor

    def __init__(self) -> None:
        super().__init__("first", "bias", "second")

    @torch.enable_grad()
    def fit(self, plain: torch.Tensor, spoilt: torch.Tensor) -> None:
        values, device = torch.cat([plain, spoilt]), plain.device
        mean, spread = values.mean(dim=0), values.std(dim=0) + 1e-3
        first, second = nn.Linear(len(mean), self.HIDDEN).to(device), nn.Linear(self.HIDDEN, 1).to(device)
        optimizer = torch.optim.AdamW([*first.parameters(), *second.parameters()], weight_decay=0.3)
        steps = max(len(plain) // 7, 1)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = self.RATE * (1 - step / steps)
            rows = torch.randint(len(values), (self.BATCH,)).to(device)
            odds = second(first((values[rows] - mean) / spread).relu())[:, 0]
            functional.binary_cross_entropy_with_logits(odds, (rows >= len(plain)).float()).backward()
            optimizer.step()
            optimizer.zero_grad()
        self.first, self.second = first.weight.detach() / spread, second.weight.detach()[0]
        self.bias = first.bias.detach() - self.first @ mean

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return functional.linear(values, self.first, self.bias).relu() @ self.second


class Novelty(_Fitted):
    """Four signals: the Mahalanobis distances from familiar frames of the first convolution's response
    (texture) and of the coarsest map (layout); the latter's cosine distance to the nearest remembered frame
    (place); and whether something odd stands on the road (ahead)."""

    remembered: torch.Tensor  # (frames, REMEMBERED_SIZE)

    def __init__(self) -> None:
        super().__init__("remembered")
        self.layouts, self.textures, self.spotter = _Whitening(1e-2), _Whitening(1e-4), _Spotter()
        self.places = _Whitening(0.1, 0.5, REMEMBERED_SIZE)

    def fit(
        self, familiar: Sequence[Sequence[torch.Tensor]], spoilt: Sequence[Sequence[torch.Tensor]]
    ) -> None:
        """To what `describe` made of batches of frames, and of the first of those when `pasted`."""
        layouts, *of_picture = (torch.cat(parts) for parts in zip(*familiar, strict=True))
        for whitening in (self.layouts, self.places):
            whitening.fit(layouts[:FITTED_FRAMES])
        self.remembered = self._place(layouts)
        if of_picture:
            self.textures.fit(of_picture[0][:FITTED_FRAMES])
            roads = torch.cat([road for *_, road in spoilt])
            self.spotter.fit(of_picture[1][: len(roads)], roads)

    def _place(self, layout: torch.Tensor) -> torch.Tensor:
        return functional.normalize(self.places(layout))

    def forward(self, described: Sequence[torch.Tensor]) -> torch.Tensor:
        """(rows, 4), on scales of their own. Without a picture, texture and ahead are 0."""
        layout = self.layouts.distance(described[0])
        place = 1 - (self._place(described[0]) @ self.remembered.T).amax(dim=1)
        if len(described) == 1:
            return torch.stack([0 * place, layout, place, 0 * place], dim=1)
        return torch.stack(
            [self.textures.distance(described[1]), layout, place, self.spotter(described[2])], dim=1
        )
