"""An encoder of state: road users, stop lines and kerbs, each placed along and across the route."""

from collections.abc import Mapping

import torch
from torch import nn

from drive_il.errors import UserError
from drive_il.models.encoders import SPEED_SCALE, dense_layers
from drive_il.registry import register
from drive_il.sensors.route import RouteLine
from drive_il.sensors.sensor import Sensor
from drive_il.sensors.vectors import Vectors

_POSE_COLUMNS = 5  # present, x, y, cos and sin
_PLACED = 10  # the numbers that `_place` makes of a pose
_STEERING_POINTS = 8  # of the route, from abreast of the car on


@register("encoder", "objects")
class ObjectEncoder(nn.Module):
    """Each row of `vectors` passes through a small network of its kind, and the greatest response counts.

    What is in the way has the same numbers in a bend as on a straight road, so few examples go far.
    """

    def __init__(self, sensors: Mapping[str, Sensor], hidden: int, features: int) -> None:
        super().__init__()
        vectors, route = sensors.get("vectors"), sensors.get("route")
        wanted = {"vectors", "route", "speed", "size", "command"}
        if set(sensors) != wanted or not isinstance(vectors, Vectors) or not isinstance(route, RouteLine):
            raise UserError(f"The encoder 'objects' reads {sorted(wanted)}, not {sorted(sensors)}.")
        self.vectors, self.route, self.features = vectors, route, features
        kinds = vectors.split(torch.empty(1, *vectors.shape))
        self.kinds = nn.ModuleDict(
            {
                name: dense_layers(
                    [rows.shape[2] - _POSE_COLUMNS + _PLACED + 3 + 3 * (name == "agents"), hidden, hidden]
                )
                for name, rows in kinds.items()
                if rows.shape[1]
            }
        )
        ahead = route.shape[0] - route.behind
        self.own = dense_layers([3 + ahead - 1 + min(ahead, _STEERING_POINTS), hidden])
        self.joined = dense_layers([hidden * (1 + len(self.kinds)), features])

    def forward(self, observation: Mapping[str, torch.Tensor]) -> torch.Tensor:
        route, speed, size = observation["route"], observation["speed"], observation["size"]
        own = torch.cat([speed / SPEED_SCALE - 1.5, (size - size.new_tensor([4.8, 2.1])) / 2], dim=1)
        step = route.diff(dim=1)
        tangent = step / step.norm(dim=2, keepdim=True).clamp(min=1e-3)
        ahead = route[:, self.route.behind :][:, :_STEERING_POINTS]
        bearing = ahead[..., 1] / (
            1 + ahead.square().sum(dim=2) / 50
        )  # in proportion to the curvature through it
        bends = torch.atan2(tangent[..., 1], tangent[..., 0])[:, self.route.behind :]
        parts = [self.own(torch.cat([own, bearing, 2 * bends], dim=1))]
        for name, rows in self.vectors.split(observation["vectors"]).items():
            if name in self.kinds:
                placed = self._place(rows, route, tangent)
                extra = (
                    _relate(rows, placed, speed, size)
                    if name == "agents"
                    else [_soft(rows[..., _POSE_COLUMNS:], 2)]
                )
                inputs = [_squash(placed), *extra, own[:, None].expand(-1, rows.shape[1], -1)]
                parts.append((self.kinds[name](torch.cat(inputs, dim=2)) * rows[..., :1]).max(dim=1).values)
        return self.joined(torch.cat(parts, dim=1))

    def _place(self, rows: torch.Tensor, route: torch.Tensor, tangent: torch.Tensor) -> torch.Tensor:
        """(batch, rows, 6): metres along the route and to its left, the cos and sin to it, and x and y."""
        xy, middles = rows[..., 1:3], (route[:, 1:] + route[:, :-1]) / 2
        nearest = (
            torch.baddbmm(middles.square().sum(dim=2)[:, None], xy, middles.mT, alpha=-2).min(dim=2).indices
        )
        index = nearest[..., None].expand(-1, -1, 2)
        back = torch.view_as_complex(tangent.gather(1, index)).conj()
        offset = torch.view_as_complex(xy - middles.gather(1, index)) * back
        heading = torch.complex(rows[..., 3], rows[..., 4]) * back
        along = offset.real + (nearest + 0.5 - self.route.behind) * self.route.spacing
        return torch.stack([along, offset.imag, heading.real, heading.imag, xy[..., 0], xy[..., 1]], dim=2)


def _soft(values: torch.Tensor, scale: float | torch.Tensor) -> torch.Tensor:
    """Linear within about `scale`, and bounded beyond."""
    return 2 * values / (values.abs() + scale)


def _squash(placed: torch.Tensor) -> torch.Tensor:
    along, left, cos, sin, x, y = placed.unbind(dim=2)
    in_lane = 1 / (1 + (left / 1.8).square().square())
    columns = [along / 30, _soft(along, 8), _soft(left, 4), _soft(left.abs(), 4) - 1, 2 * in_lane, cos, sin]
    return torch.stack([*columns, sin * _soft(left, 2), _soft(x, 8), _soft(y, 3)], dim=2)


def _relate(
    rows: torch.Tensor, placed: torch.Tensor, speed: torch.Tensor, size: torch.Tensor
) -> list[torch.Tensor]:
    """A road user's other columns, scaled; the gap to it, how fast that closes, and the braking this asks for."""
    along, _, cos, _, _, _ = placed.unbind(dim=2)
    other_speed, length, width, *flags = rows[..., _POSE_COLUMNS:].unbind(dim=2)
    gap = (along.abs() - (length + size[:, :1]) / 2).clamp(min=0)
    closing = (speed - other_speed * cos) * along.sign()
    needed = closing.clamp(min=0).square() / (2 * gap + 1)
    columns = [other_speed / SPEED_SCALE, _soft(length - 4.5, 4), width - 2, *flags]
    return [torch.stack([*columns, _soft(gap, 6) - 1, _soft(closing, 4), _soft(needed, 2)], dim=2)]
