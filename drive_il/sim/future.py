"""A label, in the form of a sensor: where the driver of a stored scene went next."""

import numpy as np
import torch

from drive_il.compute.kernel import kernel
from drive_il.compute.table import Array
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.sensors.atlas import Stage, stage_of
from drive_il.sensors.corridor import corridors_of, project
from drive_il.sensors.sensor import whole_number
from drive_il.sim.replay import _Past
from drive_il.world.state import World


@register("sensor", "future")
class Future:
    """`points` places, `stride` steps apart, in metres from the car: along its corridor, and to the left.

    They are NaN if the drive ends sooner, or if the moment is shown otherwise than it was.
    """

    privileged = True

    def __init__(self, points: int, stride: int) -> None:
        self.shape = (whole_number("future", "points", points, 1, 1024), 2)
        self.steps = np.arange(1, self.shape[0] + 1) * whole_number("future", "stride", stride, 1, 1024)

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        drives = world.past
        if not isinstance(drives, _Past):
            raise UserError("The sensor 'future' is a label for stored drives. No driver can see it.")
        views = drives.views[seats.cpu().numpy()]
        later = np.minimum(views["moment"][:, None] + self.steps, len(drives.steps) - 1)
        known = drives.steps[later[:, -1]] == drives.steps[views["moment"]] + self.steps[-1]
        changes = [*(views[name] for name in ("left", "turn", "ahead", "faster")), views["walker"][:, 0]]
        known &= ~np.any(changes, axis=0)
        places = torch.view_as_real(torch.from_numpy(drives.places[later])).to(world.device)
        _unbend(len(seats), world.device, stage_of(world), seats, corridors_of(world, seats).lines, places)
        return places.masked_fill_(torch.from_numpy(~known).to(world.device)[:, None, None], torch.nan)


@kernel(item_us=0.3)
def _unbend(item: int, stage: Stage, seats: Array, lines: Array, places: Array) -> None:
    seat = stage.seats[seats[item]]
    car = stage.bodies[seat.world, seat.agent]
    own_along, own_left, _, _ = project(lines[item], car, car.x, car.y)
    for point in range(places.shape[1]):
        along, left, _, _ = project(lines[item], car, places[item, point, 0], places[item, point, 1])
        places[item, point, 0], places[item, point, 1] = along - own_along, left - own_left
