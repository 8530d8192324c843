"""The route as a navigation system would draw it: points along its lanes, with no timing."""

import torch

from drive_il.compute.kernel import kernel
from drive_il.compute.table import Array
from drive_il.registry import register
from drive_il.sensors.sensor import number, whole_number
from drive_il.world.boxes import to_local
from drive_il.world.guidance import place_on, point_on
from drive_il.world.state import World


@register("sensor", "route")
class RouteLine:
    privileged = True

    def __init__(self, points: int = 24, spacing: float = 3.0, behind: int = 4) -> None:
        self.shape = (whole_number("route", "points", points, 2, 1024), 2)
        self.spacing = number("route", "spacing", spacing, 0.1, 100)
        self.behind = whole_number("route", "behind", behind, 0, points - 2)

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        """(seats, points, 2) float32, m, x forward and y left. Point `behind` is abreast of the car."""
        points = torch.zeros((len(seats), *self.shape), device=world.device)
        arguments = (world.seats, world.bodies, world.routes, self.spacing, self.behind)
        _trace(len(seats), world.device, seats, *arguments, points)
        return points


@kernel(item_us=0.2)
def _trace(
    item: int, chosen: Array, seats: Array, bodies: Array, routes: Array, spacing: float, behind: int,
    points: Array,
) -> None:  # fmt: skip
    seat = seats[chosen[item]]
    car, line = bodies[seat.world, seat.agent], routes[seat.route[0] : seat.route[1]]
    if len(line) < 2:
        return
    seat.place = place_on(line, seat.place, car.x, car.y)  # a town's simulator does not keep it
    for index in range(points.shape[1]):
        x, y = point_on(line, seat.place + (index - behind) * spacing)
        points[item, index, 0], points[item, index, 1] = to_local(x - car.x, y - car.y, car.cos, car.sin)
