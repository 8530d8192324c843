"""Draw a World into a camera's z-buffer: sky and plain, then the things in view, then the road users."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.random import mix
from drive_il.compute.table import Array, Record
from drive_il.scene.scene import AgentKind
from drive_il.sensors.atlas import Stage, is_sensed
from drive_il.sensors.develop import FULL_SHADE, SKY_SCALE, shade_of
from drive_il.sensors.faces import FAR_M, Style
from drive_il.sensors.landscape import Landscape, grade_under
from drive_il.sensors.materials import Material, Tag
from drive_il.sensors.raster import (
    HALF,
    HUGE,
    ONE,
    SHADE_BITS,
    STENCIL_SIDE,
    ZERO,
    Canvas,
    Quad,
    Real,
    Vector,
    along_row,
    dot,
    edges_of,
    fill_plain,
    fill_stencil,
    fill_windows,
    first_own_row,
    i64,
    key_of,
    larger,
    outline_of,
    pixels_between,
    plus,
    rows_of,
    scaled,
    smaller,
    snapped,
    span_of,
    texture_planes,
)
from drive_il.sensors.shapes import Shape
from drive_il.world.grid import items_near, rows_near

f32, u64 = np.float32, np.uint64

BAY_M = f32(3.2)  # from one window to the next, and from floor to floor
WINDOWS_REACH_M = f32(70)
LAMP_CONE = f32(0.6)  # the cosine of the widest angle from which its visor lets a lamp be seen
LONG_TRUCK_M = f32(9)
TORSO_M = f32(0.45), f32(0.6)  # at most; a log's box also takes in swinging limbs
STRIDE_M = f32(0.35)  # walked between two postures


class Mode(IntEnum):
    RGB = 0
    SEMANTIC = 1
    DEPTH = 2


class View(NamedTuple):
    """A camera in the map's frame."""

    eye: Vector
    cos: Real  # of its heading
    sin: Real
    pitch_cos: Real
    pitch_sin: Real
    focal: Real  # pixels
    detail: Real  # multiplies distances before they are held against a reach
    sun: Vector
    ambient: Real
    mode: int
    canvas: Canvas


class Placing(NamedTuple):
    """A shape's frame in the map's."""

    origin: Vector
    cos: Real
    sin: Real
    size: Vector
    grade: Real


@inline
def _project(view: View, step: Vector) -> Vector:
    """A step in the map's frame as (u·d, v·d, d)."""
    ahead, left = step[0] * view.cos + step[1] * view.sin, step[1] * view.cos - step[0] * view.sin
    depth = ahead * view.pitch_cos + step[2] * view.pitch_sin
    up = step[2] * view.pitch_cos - ahead * view.pitch_sin
    middle_u, middle_v = f32(view.canvas.width - 1) * HALF, f32(view.canvas.height - 1) * HALF
    return middle_u * depth - view.focal * left, middle_v * depth - view.focal * up, depth


@inline
def _code(view: View, material: int, tag: int, shade: int) -> int:
    return i64(material) << SHADE_BITS | shade if view.mode == Mode.RGB else i64(tag)


@inline
def _shade(view: View, towards_sun: Real) -> int:
    # Exposure follows the light on level ground, so a low sun does not make it night.
    direct = larger(towards_sun, ZERO) / larger(view.sun[2], f32(0.6))
    return shade_of(view.ambient + (ONE - view.ambient) * direct)


@helper
def draw_background(keys: Array, view: View, floor: Real, paved: bool, haze: Real) -> None:
    canvas = view.canvas
    sky = _code(view, Material.SKY.value, Tag.SKY.value, FULL_SHADE)
    material = Material.ROAD.value if paved else Material.TERRAIN.value
    plain = _code(view, material, Tag.ROAD.value if paved else Tag.TERRAIN.value, _shade(view, view.sun[2]))
    for row in range(canvas.member, canvas.height, canvas.team):
        rise = view.pitch_sin + view.pitch_cos * (f32(canvas.height - 1) * HALF - f32(row)) / view.focal
        inverse_depth = -rise / (view.eye[2] - floor)
        if rise < ZERO and f32(1e-5) < inverse_depth < f32(100):
            key = key_of(inverse_depth, plain)
        else:
            key = key_of(smaller(larger(rise * f32(5), f32(0.01)), f32(10)) * haze * SKY_SCALE, sky)
        for column in range(canvas.width):
            keys[u64(row), u64(column)] = key


@inline
def _corner(face: Record, index: int, frame: Quad) -> Vector:
    x, y, z = face.corners[index, 0], face.corners[index, 1], face.corners[index, 2]
    return plus(plus(plus(frame[3], frame[0], x), frame[1], y), frame[2], z)


@inline
def _sprite(face: Record, frame: Quad, size: Vector, view: View) -> Quad:
    u, v, depth = _corner(face, 0, frame)
    half_u, half_v = face.corners[1, 0] * size[0], face.corners[1, 1] * size[2]
    half_u, half_v = half_u * view.focal * HALF, half_v * view.focal * HALF
    if face.style & Style.LAMP and view.mode == Mode.RGB:
        # A glow spreads in the lens, so it keeps a few pixels at any distance. Whole ones keep it steady.
        least = f32(3) if depth < f32(28) else f32(2) if depth < f32(80) else ONE
        half = snapped(larger(f32(2) * half_u / depth, least)) * HALF
        u, v = snapped(u / depth - half + HALF) + half - HALF, snapped(v / depth - half + HALF) + half - HALF
        depth -= f32(0.3)
        u, v, half_u, half_v = u * depth, v * depth, half * depth, half * depth
    left, right, top, bottom = u - half_u, u + half_u, v - half_v, v + half_v
    return (left, top, depth), (left, bottom, depth), (right, bottom, depth), (right, top, depth)


@inline
def _fill(
    keys: Array, stencils: Array, view: View, face: Record, quad: Quad, code: int, bays: Vector
) -> None:
    """`bays` holds the floors and columns of a wall with windows, else zeros."""
    canvas, thin, box = view.canvas, face.style & Style.THIN != 0, outline_of(quad)
    first_row, end_row = rows_of(box, thin, canvas)
    first_row = first_own_row(canvas, first_row)
    if first_row >= end_row:
        return
    edges, depth = edges_of(quad)
    code_step = 1 << SHADE_BITS if view.mode == Mode.RGB else 0
    if face.stencil or bays[0] > ZERO:
        side = f32(STENCIL_SIDE)
        down, across = texture_planes(
            quad, side if face.stencil else bays[0], side if face.stencil else bays[1]
        )
        glass = Material.WINDOW.value << SHADE_BITS | code & FULL_SHADE
        for row in range(first_row, end_row, canvas.team):
            v = f32(row)
            low, high, _ = span_of(edges, box, False, v)
            first, end = pixels_between(low, high, canvas.width)
            lines = along_row(depth, v), along_row(down, v), along_row(across, v)
            if face.stencil:
                fill_stencil(keys[u64(row)], first, end, lines, stencils[face.stencil], code, code_step)
            else:
                fill_windows(keys[u64(row)], first, end, lines, code, glass)
        return
    is_paint = face.style & Style.PAINT != 0
    nearest, faint = HUGE if is_paint else box.nearest, code + code_step if is_paint else code
    for row in range(first_row, end_row, canvas.team):
        low, high, cover = span_of(edges, box, thin, f32(row))
        first, end = pixels_between(low, high, canvas.width)
        fill_plain(
            keys[u64(row)], first, end, along_row(depth, f32(row)), nearest, faint if cover < HALF else code
        )


@inline
def _is_shown(face: Record, eye: Vector, mode: int) -> bool:
    """`eye` is in the face's frame."""
    if not dot((face.normal[0], face.normal[1], face.normal[2]), eye) > face.offset:
        return False
    if face.style & Style.LAMP:
        return -eye[0] > LAMP_CONE * f32(math.sqrt(eye[0] * eye[0] + eye[1] * eye[1]))
    return mode == Mode.RGB or (
        face.tag != Tag.NONE and not (mode == Mode.DEPTH and face.style & Style.PAINT)
    )


@helper
def _draw_shape(
    keys: Array, stencils: Array, faces: Array, view: View, at: Placing, look: int, distance: Real
) -> None:
    """`distance` is to the shape's nearest part, as reaches count it."""
    length, width, height = at.size
    forward, left = (at.cos, at.sin, ZERO), (-at.sin, at.cos, ZERO)
    away = at.origin[0] - view.eye[0], at.origin[1] - view.eye[1], at.origin[2] - view.eye[2]
    frame = (
        _project(view, scaled((at.cos, at.sin, at.grade), length)),
        _project(view, scaled(left, width)),
        _project(view, (ZERO, ZERO, height)),
        _project(view, away),
    )
    behind = dot(away, forward)
    eye = -behind / length, -dot(away, left) / width, (behind * at.grade - away[2]) / height
    sun = dot(view.sun, forward), dot(view.sun, left), view.sun[2]
    for index in range(len(faces)):
        face = faces[index]
        if not distance < face.reach:
            break
        if not _is_shown(face, eye, view.mode):
            continue
        if face.style & Style.SPRITE:
            quad = _sprite(face, frame, at.size, view)
        else:
            quad = (
                _corner(face, 0, frame),
                _corner(face, 1, frame),
                _corner(face, 2, frame),
                _corner(face, 3, frame),
            )
        if (
            smaller(smaller(quad[0][2], quad[1][2]), smaller(quad[2][2], quad[3][2])) * view.detail
            > face.reach
        ):
            continue
        normal = face.normal[0], face.normal[1], face.normal[2]
        shade = FULL_SHADE if face.style & Style.UNSHADED else _shade(view, dot(normal, sun))
        code = _code(view, face.material + (look >> face.look_shift & face.choices), face.tag, shade)
        bays = ZERO, ZERO, ZERO
        if face.style & Style.WINDOWS and view.mode == Mode.RGB and distance < WINDOWS_REACH_M:
            wall = width if abs(normal[0]) > HALF else length
            bays = f32(4) * snapped(height / BAY_M), f32(4) * snapped(wall / BAY_M + f32(look >> 3 & 1)), ZERO
        _fill(keys, stencils, view, face, quad, code, bays)


@inline
def _wedge(view: View) -> tuple[Real, Real]:
    """The sine and cosine of half the angle that the view takes in, seen from above."""
    across = f32(view.canvas.width) * HALF
    ahead = view.focal * view.pitch_cos - f32(view.canvas.height) * HALF * abs(view.pitch_sin)
    scale = ONE / f32(math.sqrt(across * across + ahead * ahead))
    return (across * scale, ahead * scale) if ahead > ZERO else (ZERO, ZERO)


@inline
def _distance_in_view(view: View, wedge: tuple[Real, Real], x: Real, y: Real, radius: Real) -> Real:
    """To a circle on the map, or HUGE if it is out of view."""
    dx, dy = x - view.eye[0], y - view.eye[1]
    ahead, aside = dx * view.cos + dy * view.sin, abs(dy * view.cos - dx * view.sin)
    if not aside * wedge[1] - ahead * wedge[0] < radius:
        return HUGE
    return larger(f32(math.sqrt(dx * dx + dy * dy)) - radius, ZERO)


@inline
def draw_things(keys: Array, stencils: Array, stage: Stage, maps: Landscape, world: int, view: View) -> None:
    map_index, wedge = stage.settings[world].map, _wedge(view)
    base, grid = maps.bounds[map_index], maps.thing_grid[map_index]
    starts, reach = maps.thing_starts[base.thing_starts :], f32(FAR_M) + maps.land[map_index].widest
    first_row, end_row = rows_near(grid, view.eye[1], reach)
    for row in range(first_row, end_row):
        first, end = items_near(grid, starts, row, view.eye[0], reach)
        for index in range(base.things + first, base.things + end):
            thing = maps.things[index]
            distance = _distance_in_view(view, wedge, thing.x, thing.y, thing.radius)
            if distance < f32(FAR_M) and distance * view.detail < thing.reach:
                face = base.faces + thing.first
                if thing.signal >= 0:
                    face += thing.count * (stage.lights[world, thing.signal] & 3)
                size = thing.length, thing.width, thing.height
                at = Placing((thing.x, thing.y, thing.z), thing.cos, thing.sin, size, ZERO)
                faces = maps.faces[face : face + thing.count]
                _draw_shape(keys, stencils, faces, view, at, i64(thing.look), distance * view.detail)


@inline
def _shape_of(body: Record) -> int:
    if body.look < 0:
        return Shape.OBSTACLE.value + (body.look & 3)
    if body.kind == AgentKind.PEDESTRIAN:
        # The posture follows from the place, so a frame needs no history.
        beat = int((body.x * body.cos + body.y * body.sin) / STRIDE_M) & 3 if body.speed > f32(0.2) else 0
        return Shape.PEDESTRIAN.value + (beat & 1) * (1 + (beat >> 1))
    if body.kind == AgentKind.CYCLIST:
        return Shape.CYCLIST.value
    truck = Shape.LONG_TRUCK.value if body.length > LONG_TRUCK_M else Shape.TRUCK.value
    return (truck if body.kind == AgentKind.TRUCK else Shape.CAR.value) + (body.braking != 0)


@inline
def draw_agents(
    keys: Array, stencils: Array, shape_starts: Array, stage: Stage, maps: Landscape, seat: Record, view: View
) -> None:
    setting, bodies, wedge = stage.settings[seat.world], stage.bodies[seat.world], _wedge(view)
    shape_faces = maps.faces[maps.bounds[setting.map].faces :]
    for agent in range(min(setting.agents, len(bodies))):
        body = bodies[agent]
        if agent == seat.agent or not is_sensed(body, bodies[seat.agent]):
            continue
        distance = _distance_in_view(view, wedge, body.x, body.y, (body.length + body.width) * HALF)
        if distance < HUGE:
            size, shape = (body.length, body.width, body.height), _shape_of(body)
            if body.kind == AgentKind.PEDESTRIAN and maps.land[setting.map].logged:
                size = smaller(body.length, TORSO_M[0]), smaller(body.width, TORSO_M[1]), body.height
            grade = grade_under(maps, setting.map, body)
            z = bodies[seat.agent].z if maps.land[setting.map].blank else body.z
            at = Placing((body.x, body.y, z), body.cos, body.sin, size, grade)
            faces = shape_faces[shape_starts[shape] : shape_starts[shape + 1]]
            _draw_shape(keys, stencils, faces, view, at, mix(body.look, 0), distance * view.detail)
