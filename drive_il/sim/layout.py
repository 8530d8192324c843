"""A Layout: just where an episode's cars start and how fast, in place of random places at rest."""

from dataclasses import dataclass

import numpy as np

from drive_il.compute.table import record
from drive_il.world.limits import Limits
from drive_il.world.routes import Route

START = record(lane=np.int32, distance=np.float32, speed=np.float32)


@dataclass(frozen=True, eq=False)
class Layout:
    starts: np.ndarray  # (seats + vehicles,) START
    routes: tuple[Route, ...]  # for each seat, from its start
    limits: Limits
    handover: int = 0  # steps for which the expert drives, whatever the seats' drivers do
    # If above 0, all cars have one size, and they and the expert follow by the textbook IDM with this noise,
    # in m/s² over a second.
    noise: float = 0.0
