"""A pinhole camera on the seat's car: RGB, CARLA's semantic classes, or depth."""

import functools
import math
from typing import NamedTuple

import numpy as np
import torch

from drive_il.compute.kernel import helper, inline, team_kernel
from drive_il.compute.table import Array, Record, Table
from drive_il.errors import unknown
from drive_il.registry import register
from drive_il.sensors.atlas import Stage, is_placed, stage_of
from drive_il.sensors.develop import (
    PALETTE_SIZE,
    add_cut_outs,
    add_rain,
    blur,
    blur_weight,
    colour_in,
    haze_per_metre,
    mix_palette,
    sunlight,
    write_rgb,
)
from drive_il.sensors.draw import Mode, View, draw_agents, draw_background, draw_things
from drive_il.sensors.faces import DETAIL_FOCAL_PX
from drive_il.sensors.impairment import impaired
from drive_il.sensors.landscape import Landscape, grade_under, landscape_of
from drive_il.sensors.materials import DAYLIGHTS, SWATCHES
from drive_il.sensors.raster import CODE_MASK, HALF, ONE, ZERO, Canvas, Real, i64, inverse_depth_of, smaller
from drive_il.sensors.sensor import number, whole_number
from drive_il.sensors.shapes import build_shapes
from drive_il.sensors.stencils import draw_stencils
from drive_il.world.state import World

f32, u64 = np.float32, np.uint64

MAX_SIDE_PX = 4096
SKY_DEPTH_M = f32(1000)  # as in CARLA
MOUNTED_ON_M = f32(4.9)  # the length of the simulator's own car, for which mounting points are given
DRAW, COLOUR, BLUR, WRITE = range(4)  # the stages of a frame
# On a CPU, a team draws several frames in turn, so that its scratch space stays in the cache.
FRAMES_PER_TEAM = 16

Eye = tuple[tuple[Real, Real, Real], Real, Real, Real, Real]  # its place; cos and sin of heading and pitch


class Lens(NamedTuple):
    width: int
    height: int
    focal: Real  # pixels
    x: Real
    y: Real
    z: Real
    yaw_cos: Real
    yaw_sin: Real
    pitch: Real
    mode: int


class Kit(NamedTuple):
    """What is the same for every map."""

    shape_starts: Array
    stencils: Array
    swatches: Array
    daylights: Array


class Scratch(NamedTuple):
    keys: Array  # (teams, pixels) int32
    key_rows: Array  # the same memory, as (teams, height, width)
    colours: Array  # (teams, pixels) int32
    palettes: Array  # (teams, PALETTE_SIZE) int32


@register("sensor", "camera")
class Camera:
    """Mounted at x forward, y left and z up, in metres from the ground under the middle of the car.

    Angles are degrees: `fov` is horizontal, `yaw` turns left and `pitch` looks up.
    """

    def __init__(
        self, width: int = 160, height: int = 64, fov: float = 100, x: float = 0.5, y: float = 0,
        z: float = 1.6, yaw: float = 0, pitch: float = 0, mode: str = "rgb",
    ) -> None:  # fmt: skip
        modes = [known.name.lower() for known in Mode]
        if mode not in modes:
            raise unknown("camera mode", str(mode), modes)
        self.placing = {"name": "camera", "fov": fov, "x": x, "y": y, "z": z, "yaw": yaw, "pitch": pitch}
        check = functools.partial(number, "camera")
        width = whole_number("camera", "width", width, 1, MAX_SIDE_PX)
        height = whole_number("camera", "height", height, 1, MAX_SIDE_PX)
        focal = width / 2 / math.tan(math.radians(check("fov", fov, 1, 170)) / 2)
        mount = check("x", x, -200, 200), check("y", y, -200, 200), check("z", z, 0.1, 200)
        yaw, pitch = math.radians(check("yaw", yaw, -360, 360)), math.radians(check("pitch", pitch, -90, 90))
        optics = map(f32, (focal, *mount, math.cos(yaw), math.sin(yaw), pitch))
        self.lens = Lens._make((width, height, *optics, modes.index(mode)))
        self.shape = (height, width, 3) if mode == "rgb" else (height, width)
        self.privileged = mode != "rgb"

    def observe(self, world: World, seats: torch.Tensor, augment: bool) -> torch.Tensor:
        return impaired(
            world, seats, self.lens, world.cameras or functools.partial(self._render, world, augment)
        )

    def _render(self, world: World, augment: bool, lens: Lens, seats: torch.Tensor) -> torch.Tensor:
        device, count, pixels = world.device, len(seats), lens.width * lens.height
        teams, threads = count, torch.get_num_threads()
        if device.type == "cpu":
            teams = min(count, threads * math.ceil(count / threads / FRAMES_PER_TEAM))
        keys, colours, palettes = (
            torch.empty((teams, size), dtype=torch.int32, device=device)
            for size in (pixels, pixels, PALETTE_SIZE)
        )
        scratch = Scratch(keys, keys.view(teams, *self.shape[:2]), colours, palettes)
        # Both outputs have one type in every mode, so that the kernel is compiled once.
        is_depth, values = lens.mode == Mode.DEPTH, math.prod(self.shape)
        image = torch.empty((count, 1 if is_depth else values), dtype=torch.uint8, device=device)
        depth = torch.empty((count, values if is_depth else 1), dtype=torch.float32, device=device)
        render(
            teams,
            device,
            stage_of(world),
            landscape_of(world),
            seats,
            lens,
            _kit(device),
            scratch,
            bool(augment),
            image,
            depth,
        )
        return (depth if is_depth else image).view(count, *self.shape)


@functools.cache
def _kit(device: torch.device) -> Kit:
    shape_starts, stencils = (
        torch.from_numpy(array).to(device) for array in (build_shapes()[1], draw_stencils())
    )
    return Kit(shape_starts, stencils, Table(SWATCHES, device), Table(DAYLIGHTS, device))


@inline
def eye_of(lens: Lens, ego: Record, maps: Landscape, map_index: int) -> Eye:
    """The car tilts with the road. What a sideways camera would see of that as roll is left out."""
    # On a log's vehicle of any length, the camera keeps its distance from the nearer bumper.
    longer = (ego.length - MOUNTED_ON_M) * HALF if maps.land[map_index].logged else ZERO
    x = lens.x + longer if lens.x >= ZERO else lens.x - longer
    slope = f32(math.atan(grade_under(maps, map_index, ego)))
    slope_cos, slope_sin = f32(math.cos(slope)), f32(math.sin(slope))
    ahead, up = x * slope_cos - lens.z * slope_sin, x * slope_sin + lens.z * slope_cos
    eye = ego.x + ahead * ego.cos - lens.y * ego.sin, ego.y + ahead * ego.sin + lens.y * ego.cos, ego.z + up
    cos, sin = (
        ego.cos * lens.yaw_cos - ego.sin * lens.yaw_sin,
        ego.sin * lens.yaw_cos + ego.cos * lens.yaw_sin,
    )
    pitch = lens.pitch + slope * lens.yaw_cos
    return eye, cos, sin, f32(math.cos(pitch)), f32(math.sin(pitch))


@inline
def _view(lens: Lens, eye: Eye, daylight: Record, appearance: int, canvas: Canvas) -> View:
    place, cos, sin, pitch_cos, pitch_sin = eye
    sun, ambient = sunlight(daylight, appearance)
    detail = smaller(f32(DETAIL_FOCAL_PX) / lens.focal, ONE)
    return View(place, cos, sin, pitch_cos, pitch_sin, lens.focal, detail, sun, ambient, lens.mode, canvas)


@helper
def _draw(
    keys: Array, stage: Stage, maps: Landscape, seat: Record, lens: Lens, kit: Kit, canvas: Canvas
) -> None:
    setting, ego = stage.settings[seat.world], stage.bodies[seat.world, seat.agent]
    daylight, appearance = kit.daylights[setting.weather], i64(setting.appearance)
    land = maps.land[setting.map]
    view = _view(lens, eye_of(lens, ego, maps, setting.map), daylight, appearance, canvas)
    floor = ego.z if land.blank else land.floor
    draw_background(keys, view, floor, land.blank != 0, haze_per_metre(daylight, appearance))
    if is_placed(ego) and abs(ego.cos) + abs(ego.sin) < 2:
        draw_things(keys, kit.stencils, stage, maps, seat.world, view)
        draw_agents(keys, kit.stencils, kit.shape_starts, stage, maps, seat, view)


@team_kernel(stages=(WRITE + 1) * FRAMES_PER_TEAM, item_us=200)
def render(
    item: int, turn: int, member: int, team: int, stage: Stage, maps: Landscape, seats: Array, lens: Lens,
    kit: Kit, scratch: Scratch, augment: bool, image: Array, depth: Array,
) -> None:  # fmt: skip
    frame, step = item + turn // (WRITE + 1) * len(scratch.keys), turn % (WRITE + 1)
    if frame >= len(seats):
        return
    seat = stage.seats[seats[frame]]
    setting = stage.settings[seat.world]
    daylight, appearance = kit.daylights[setting.weather], i64(setting.appearance)
    keys, colours, palette = scratch.keys[item], scratch.colours[item], scratch.palettes[item]
    canvas, softness = Canvas(lens.width, lens.height, member, team), blur_weight(appearance, augment)
    if step == DRAW:
        rows = scratch.key_rows[item]
        _draw(rows, stage, maps, seat, lens, kit, canvas)
        if lens.mode == Mode.RGB:
            mix_palette(palette, kit.swatches, daylight, appearance, augment, member, team)
            add_rain(rows, canvas, daylight, appearance, setting.step)
            if augment:
                add_cut_outs(rows, canvas, appearance)
    elif lens.mode == Mode.RGB:
        if step == COLOUR:
            colour_in(colours, keys, palette, haze_per_metre(daylight, appearance), member, team)
        elif step == BLUR and softness:
            blur(keys, colours, canvas, softness)
        elif step == WRITE:
            write_rgb(image[frame], keys if softness else colours, appearance, augment, member, team)
    elif step == WRITE and lens.mode == Mode.SEMANTIC:
        for pixel in range(member, len(keys), team):
            image[frame, u64(pixel)] = keys[u64(pixel)] & CODE_MASK
    elif step == WRITE:
        for pixel in range(member, len(keys), team):
            depth[frame, u64(pixel)] = smaller(ONE / inverse_depth_of(keys[u64(pixel)]), SKY_DEPTH_M)
