"""The map and the road users from above, in layers, with the seat's car heading up the image."""

from typing import NamedTuple

import numpy as np
import torch

from drive_il.compute.kernel import helper, inline, team_kernel
from drive_il.compute.table import Array, Record
from drive_il.registry import register
from drive_il.scene.scene import AgentKind
from drive_il.sensors.atlas import Stage, is_placed, is_sensed, on_level, stage_of
from drive_il.sensors.faces import Layer
from drive_il.sensors.raster import (
    HALF,
    ONE,
    Canvas,
    Quad,
    Real,
    Vector,
    edges_of,
    first_own_row,
    i64,
    outline_of,
    pixels_between,
    rows_of,
    span_of,
)
from drive_il.sensors.sensor import number, whole_number
from drive_il.world.grid import items_near, rows_near
from drive_il.world.state import World

f32, u64 = np.float32, np.uint64

LAYERS = len(Layer)
MAX_SIDE_PX = 2048
STOP_LINE_DEPTH_M = f32(1)


class Framing(NamedTuple):
    per_metre: Real
    column: Real  # of the middle of the seat's car
    row: Real
    reach: Real  # metres from there to the furthest corner


@register("sensor", "birdseye")
class BirdsEye:
    """(size, size, Layer) of 0 and 255, at `resolution` metres a pixel.

    The car is in the middle column, with the share `ahead` of the image in front of it.
    """

    privileged = True

    def __init__(self, size: int = 96, resolution: float = 0.5, ahead: float = 0.75) -> None:
        size = whole_number("birdseye", "size", size, 1, MAX_SIDE_PX)
        resolution = number("birdseye", "resolution", resolution, 0.01, 10)
        ahead = number("birdseye", "ahead", ahead, 0, 1)
        reach = size * resolution * np.hypot(0.5, max(ahead, 1 - ahead))
        self.framing = Framing(f32(1 / resolution), f32(size / 2 - 0.5), f32(size * ahead - 0.5), f32(reach))
        self.shape = (size, size, LAYERS)

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        image = torch.zeros((len(seats), *self.shape), dtype=torch.uint8, device=world.device)
        draw_from_above(len(seats), world.device, stage_of(world), seats, self.framing, image)
        return image


@inline
def _pixel(framing: Framing, ego: Record, dx: Real, dy: Real) -> Vector:
    """Of a place this far from the car, in the map's frame."""
    ahead, left = dx * ego.cos + dy * ego.sin, dy * ego.cos - dx * ego.sin
    return framing.column - left * framing.per_metre, framing.row - ahead * framing.per_metre, ONE


@helper
def _fill(image: Array, canvas: Canvas, quad: Quad, layer: int) -> None:
    thin, box = layer != Layer.ROAD and layer != Layer.CROSSINGS, outline_of(quad)
    first_row, end_row = rows_of(box, thin, canvas)
    if first_row >= end_row:
        return
    edges, _ = edges_of(quad)
    for row in range(first_own_row(canvas, first_row), end_row, canvas.team):
        low, high, _ = span_of(edges, box, thin, f32(row))
        first, end = pixels_between(low, high, canvas.width)
        for column in range(first, end):
            image[u64(row), u64(column), u64(layer)] = 255


@inline
def _box(framing: Framing, ego: Record, pose: Record, length: Real, width: Real) -> Quad:
    dx, dy = pose.x - ego.x, pose.y - ego.y
    along_x, along_y = pose.cos * length * HALF, pose.sin * length * HALF
    left_x, left_y = -pose.sin * width * HALF, pose.cos * width * HALF
    a = _pixel(framing, ego, dx - along_x - left_x, dy - along_y - left_y)
    b = _pixel(framing, ego, dx + along_x - left_x, dy + along_y - left_y)
    c = _pixel(framing, ego, dx + along_x + left_x, dy + along_y + left_y)
    d = _pixel(framing, ego, dx - along_x + left_x, dy - along_y + left_y)
    # Thin shapes are widened along their first edge, which has to be the steeper one for that to be slight.
    return (a, b, c, d) if abs(b[1] - a[1]) * width > abs(c[1] - b[1]) * length else (b, c, d, a)


@inline
def _draw_patch(
    image: Array, canvas: Canvas, framing: Framing, ego: Record, patch: Record, faces: Array
) -> None:
    dx, dy = patch.x - ego.x, patch.y - ego.y
    for index in range(patch.first, patch.first + patch.count):
        face = faces[index]
        corners = face.corners
        if face.layer >= 0 and on_level(ego, patch.x + corners[0, 0], patch.y + corners[0, 1], corners[0, 2]):
            quad = (
                _pixel(framing, ego, dx + corners[0, 0], dy + corners[0, 1]),
                _pixel(framing, ego, dx + corners[1, 0], dy + corners[1, 1]),
                _pixel(framing, ego, dx + corners[2, 0], dy + corners[2, 1]),
                _pixel(framing, ego, dx + corners[3, 0], dy + corners[3, 1]),
            )
            _fill(image, canvas, quad, i64(face.layer))


@inline
def _draw_map(image: Array, canvas: Canvas, framing: Framing, ego: Record, stage: Stage, world: int) -> None:
    atlas, map_index = stage.atlas, stage.settings[world].map
    base, grid = atlas.bounds[map_index], atlas.thing_grid[map_index]
    starts, reach = atlas.thing_starts[base.thing_starts :], framing.reach + atlas.land[map_index].widest
    first_row, end_row = rows_near(grid, ego.y, reach)
    for row in range(first_row, end_row):
        first, end = items_near(grid, starts, row, ego.x, reach)
        for index in range(base.things + first, base.things + end):
            thing = atlas.things[index]
            u, v, _ = _pixel(framing, ego, thing.x - ego.x, thing.y - ego.y)
            off_middle = max(abs(u - framing.column), abs(v - framing.column))
            if thing.is_ground and off_middle < framing.column + ONE + thing.radius * framing.per_metre:
                _draw_patch(image, canvas, framing, ego, thing, atlas.faces[base.faces :])
    for index in range(base.stop_lines, atlas.bounds[map_index + 1].stop_lines):
        line = atlas.stop_lines[index]
        if max(abs(line.x - ego.x), abs(line.y - ego.y)) < reach and on_level(ego, line.x, line.y, line.z):
            layer = Layer.STOP_SIGN.value + (stage.lights[world, line.signal] & 3)
            _fill(image, canvas, _box(framing, ego, line, STOP_LINE_DEPTH_M, line.width), layer)


@team_kernel(stages=1, item_us=20)
def draw_from_above(
    frame: int, _: int, member: int, team: int, stage: Stage, seats: Array, framing: Framing, images: Array
) -> None:
    seat, image = stage.seats[seats[frame]], images[frame]
    bodies, canvas = stage.bodies[seat.world], Canvas(len(image), len(image), member, team)
    ego = bodies[seat.agent]
    if not is_placed(ego):
        return
    _draw_map(image, canvas, framing, ego, stage, seat.world)
    for agent in range(min(stage.settings[seat.world].agents, len(bodies))):
        body = bodies[agent]
        if is_sensed(body, ego) and on_level(ego, body.x, body.y, body.z):
            layer = Layer.PEDESTRIANS.value if body.kind == AgentKind.PEDESTRIAN else Layer.VEHICLES.value
            quad = _box(framing, ego, body, body.length, body.width)
            _fill(image, canvas, quad, Layer.EGO.value if agent == seat.agent else layer)
