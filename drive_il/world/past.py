"""Where each seat's car has been."""

import torch

from drive_il.world.state import World

PAST_STEPS = 80


class PastRing:
    """A World's `past` while it is driven. Before its first step, a car counts as having stood there."""

    def __init__(self, world: World) -> None:
        self._own = world.seats["world"].long(), world.seats["agent"].long()
        self._columns = world.bodies["x"], world.bodies["y"]
        self._places = torch.zeros((2, PAST_STEPS + 1, len(self._own[0])), device=world.device)
        self._step = -1
        self.note()

    def note(self) -> None:
        self._step += 1
        for places, column in zip(self._places, self._columns, strict=True):
            places[self._step % (PAST_STEPS + 1)] = column[self._own]

    def forget(self, seats: torch.Tensor) -> None:
        """Those seats have new cars."""
        self._places[:, :, seats] = self._places[:, self._step % (PAST_STEPS + 1), None, seats]

    def __call__(self, steps_back: range) -> torch.Tensor:
        slots = [max(self._step - back, 0) % (PAST_STEPS + 1) for back in steps_back]
        return self._places[:, slots].permute(2, 1, 0)
