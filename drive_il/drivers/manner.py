"""How the expert would drive for a passenger whose preference lies between -1, gentle, and 1, brisk."""

from typing import NamedTuple

import numpy as np
import torch

from drive_il.compute.elementwise import Value, where
from drive_il.drivers.expert import HEADWAY_S
from drive_il.drivers.laws import idm

NAMED = {"gentle": -1.0, "default": 0.0, "brisk": 1.0}


class Manner(NamedTuple):
    headway: Value  # seconds
    haste: Value  # the factor on the expert's free speed
    vigour: Value  # and on its acceleration, when that is positive

    @classmethod
    def of(cls, preference: Value) -> "Manner":
        """At 0 it is the expert's own."""
        return cls(HEADWAY_S / 1.6**preference, 1.15**preference, 1.35**preference)

    def invigorated(self, acceleration: Value) -> Value:
        return where(acceleration > 0, acceleration * self.vigour, acceleration)

    def acceleration(self, speed: Value, free_speed: Value, room: Value, leader_speed: Value) -> Value:
        """In m/s², from the car's speed and the three values of a label's `pace`."""
        return self.invigorated(idm(speed, free_speed * self.haste, self.headway, room, leader_speed))

    def accelerations(self, speed: np.ndarray, pace: np.ndarray) -> np.ndarray:
        """The same, of (steps,) speeds and (steps, 3) paces. Its fields may be arrays that broadcast."""
        manner = Manner(*map(torch.as_tensor, self))
        return manner.acceleration(torch.tensor(speed), *torch.tensor(pace).unbind(dim=1)).numpy()
