"""The World: the whole state of many simulated worlds, at fixed shapes, updated in place.

Metres, seconds and radians, in each world's map frame: right-handed, heading counter-clockwise from +x.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from drive_il.compute.table import Table, record
from drive_il.scene.roadmap import RoadMap

f32, i32, i8 = np.float32, np.int32, np.int8

SENSOR_RANGE_M = 80.0  # no sensor shows an agent beyond this, so recordings may leave such agents out

SETTING = record(
    map=i32,  # into World.road_maps
    active=i8,
    weather=i8,  # into WEATHERS
    appearance=i32,  # seeds the light and the colours
    step=i32,
    agents=i32,  # slots from this one on are empty
    seats=i32,  # the first agents have them
    grip=f32,
    seed=i32,
)

BODY = record(
    x=f32,
    y=f32,
    z=f32,  # of the ground under the middle of the box
    heading=f32,
    cos=f32,
    sin=f32,
    speed=f32,  # never negative
    length=f32,
    width=f32,
    height=f32,
    look=i32,  # seeds its colours; negative for an obstacle, which is no road user
    kind=i8,  # AgentKind, or 0 in an empty slot
    braking=i8,  # its brake lights are on
    control=i8,  # Control
    acceleration=f32,  # as the lagging actuators deliver them
    curvature=f32,
)

SEAT = record(
    world=i32,
    agent=i32,
    active=i8,
    command=i8,  # Command
    route=(i32, 2),  # a range of World.routes
    place=f32,  # along it, counted in points
)


class World:
    """What sensors can see. A simulator fills it by stepping; a training batch, from stored scenes."""

    def __init__(
        self, road_maps: Sequence[RoadMap], worlds: int, agents: int, seats: int, device: torch.device
    ) -> None:
        self.road_maps, self.device = tuple(road_maps), device
        self.cameras: Any = None  # `(lens, seats) → pictures`, if someone else than the renderer serves them
        self.settings = Table.zeros(SETTING, worlds, device)
        self.bodies = Table.zeros(BODY, (worlds, agents), device)
        self.seats = Table.zeros(SEAT, seats, device)
        signals = max(1, *(len(road_map.signals) for road_map in road_maps))
        self.lights = torch.zeros((worlds, signals), dtype=torch.int8, device=device)  # Light
        self.routes = torch.zeros((1, 2), device=device)  # x and y of the seats' routes, a metre apart
        # (worlds, 2): each one's camera fault and its first step. None if no world has one.
        self.faults: torch.Tensor | None = None
        # Given numbers of steps back, it tells the (seats, steps, 2) x and y of the seats' cars then.
        self.past: Callable[[range], torch.Tensor] | None = None

    def set_routes(self, lines: Sequence[np.ndarray | None]) -> None:
        """For each seat, its (points, 3) route or None."""
        flat = [np.zeros((0, 2), f32) if line is None else line[:, :2] for line in lines]
        edges = torch.tensor([0, *map(len, flat)]).cumsum(dim=0)
        self.seats["route"][:] = torch.stack([edges[:-1], edges[1:]], dim=1)
        self.routes = torch.from_numpy(np.concatenate([*flat, np.zeros((1, 2), f32)])).to(self.device)
