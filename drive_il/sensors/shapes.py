"""The shapes of road users and props, as faces.

Most fill a unit box that a thing's size stretches: x and y from -0.5 to 0.5, and z from 0 to 1.
Signal heads and signs are in metres about their middle, and face -x, towards their traffic.
"""

import functools
from enum import IntEnum
from typing import Any

import numpy as np

from drive_il.scene.roadmap import Light
from drive_il.sensors.faces import FAR_M, Style, join_faces, make_faces
from drive_il.sensors.materials import Material, Tag
from drive_il.sensors.stencils import SPEEDS_KMH, Stencil

Range = tuple[float, float]
UNIT: Range = (-0.5, 0.5)
HEAD_HEIGHT_M = 1.2
PAINTS = 15  # a mask that picks among the 16 car paints
CRATES = (Material.BARK, Material.YELLOW_PAINT, Material.BARK)


class Shape(IntEnum):
    CAR = 0  # then braking
    TRUCK = 2  # then braking
    LONG_TRUCK = 4  # then braking
    CYCLIST = 6
    PEDESTRIAN = 7  # then with the left foot forward, then the right
    OBSTACLE = 10  # the first of 4
    BUILDING = 14
    TREE = 15
    LAMP_POST = 16
    POLE = 17
    ARM = 18
    PAINTED_STOP = 19
    LIGHT = 20  # one for each Light
    STOP = 24
    YIELD = 25
    SPEED = 26  # the first of SPEEDS_KMH


def _hull(x: Range, y: Range, z: Range, top_x: Range | None = None, top_y: Range | None = None) -> np.ndarray:
    """(5, 4, 3): the back, right, front, left and top of a box, whose top may be smaller or shifted."""

    def ring(x: Range, y: Range, z: float) -> np.ndarray:
        return np.array([(x[0], y[1], z), (x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z)])

    low, high = ring(x, y, z[0]), ring(top_x or x, top_y or y, z[1])
    sides = np.stack([high, low, np.roll(low, -1, axis=0), np.roll(high, -1, axis=0)], axis=1)
    return np.concatenate([sides, high[None]])


def _solid(hull: np.ndarray, material: Material, tag: Tag, reach: float = FAR_M, **fields: Any) -> np.ndarray:
    """Its sides never fall between pixels."""
    faces = make_faces(hull, material, tag, reach, **fields)
    faces["style"][:4] = Style.THIN
    return faces


def _pair(x: Range, y: Range, z: Range, side: int) -> np.ndarray:
    """(2, 4, 3): one side of a box and of its mirror image."""
    return np.stack([_hull(x, y, z)[side], _hull(x, (-y[1], -y[0]), z)[side]])


def _sprite(
    middle: tuple[float, float, float], size: Range, material: Material, tag: Tag, reach: float,
    stencil: Stencil, style: int = 0,
) -> np.ndarray:  # fmt: skip
    corners = np.array([middle, (*size, 0), middle, middle])
    style |= Style.SPRITE | Style.UNSHADED
    return make_faces(corners, material, tag, reach, style=style, one_sided=False, stencil=stencil)


def _shadow(scale: float) -> np.ndarray:
    corners = _hull(UNIT, UNIT, (0, 0.025))[4] * (scale, scale, 1)
    return make_faces(corners, Material.SHADOW, Tag.NONE, 40, one_sided=False)


def _chassis(
    tag: Tag, braking: bool, wheel: Range, lamps: Range, axles: tuple[float, ...] = (-0.3, 0.3)
) -> np.ndarray:
    """Wheels of this length and height, lamps between these heights, and the shadow."""
    parts = [_shadow(0.98)]
    for axle in axles:
        x, z = (axle - wheel[0] / 2, axle + wheel[0] / 2), (0, wheel[1])
        discs = _hull(x, (-0.505, 0.505), z)[[1, 3]]
        parts.append(make_faces(discs, Material.BLACK, tag, 35, stencil=Stencil.DISC))
        tread = _pair((axle - wheel[0] / 4, axle + wheel[0] / 4), (0.34, 0.49), z, 0 if axle < 0 else 2)
        parts.append(make_faces(tread, Material.BLACK, tag, 35))
    rear, front = (_pair((-0.504, 0.504), (0.24, 0.47), lamps, side) for side in (0, 2))
    if braking:
        parts.append(make_faces(rear, Material.BRAKE_LIGHT, tag, 50, style=Style.THIN | Style.UNSHADED))
    else:
        parts.append(make_faces(rear, Material.DIM_RED, tag, 30))
    return join_faces(*parts, make_faces(front, Material.SIGN_WHITE, tag, 30))


def _car(braking: bool) -> np.ndarray:
    cabin = _hull((-0.4, 0.24), (-0.48, 0.48), (0.6, 0.94), (-0.28, 0.09), (-0.39, 0.39))
    roof = _hull((-0.28, 0.09), (-0.39, 0.39), (0.94, 1), (-0.24, 0.05), (-0.36, 0.36))
    return join_faces(
        _solid(_hull(UNIT, UNIT, (0.16, 0.6)), Material.CAR_PAINT, Tag.CAR, choices=PAINTS),
        make_faces(cabin[:4], Material.GLASS, Tag.CAR),
        make_faces(roof[:4], Material.CAR_PAINT, Tag.CAR, 30, choices=PAINTS),
        make_faces(roof[4], Material.CAR_PAINT, Tag.CAR, choices=PAINTS),
        _chassis(Tag.CAR, braking, (0.15, 0.44), (0.43, 0.55)),
    )


def _truck(braking: bool) -> np.ndarray:
    cab = _hull((0.24, 0.5), (-0.48, 0.48), (0.5, 0.82), (0.24, 0.44))
    return join_faces(
        _solid(
            _hull((-0.5, 0.24), UNIT, (0.14, 1)), Material.CAR_PAINT, Tag.TRUCK, look_shift=4, choices=PAINTS
        ),
        _solid(_hull((0.24, 0.5), UNIT, (0.14, 0.5)), Material.CAR_PAINT, Tag.TRUCK, choices=PAINTS),
        make_faces(cab[1:4], Material.GLASS, Tag.TRUCK),
        make_faces(cab[4], Material.CAR_PAINT, Tag.TRUCK, choices=PAINTS),
        _chassis(Tag.TRUCK, braking, (0.13, 0.32), (0.2, 0.28)),
    )


def _long_truck(braking: bool) -> np.ndarray:
    """In proportion at about 15 m."""
    cab = _hull((0.36, 0.5), (-0.48, 0.48), (0.5, 0.82), (0.36, 0.48))
    trailer = _hull((-0.5, 0.35), UNIT, (0.2, 1))
    return join_faces(
        _solid(trailer, Material.CAR_PAINT, Tag.TRUCK, look_shift=4, choices=PAINTS),
        _solid(_hull((0.35, 0.5), UNIT, (0.12, 0.5)), Material.CAR_PAINT, Tag.TRUCK, choices=PAINTS),
        make_faces(cab[:4], Material.GLASS, Tag.TRUCK),
        make_faces(cab[4], Material.CAR_PAINT, Tag.TRUCK, choices=PAINTS),
        _chassis(Tag.TRUCK, braking, (0.07, 0.28), (0.22, 0.29), (-0.42, -0.34, 0.2, 0.42)),
    )


def _person(tag: Tag, depth: float, feet_z: float, stride: float) -> np.ndarray:
    """`depth` is half of the torso, from front to back."""
    torso, limb, hips = (-depth, depth), (-0.7 * depth, 0.7 * depth), (-0.36, 0.36)
    parts = [
        _solid(_hull(torso, hips, (0.47, 0.85), top_y=(-0.42, 0.42)), Material.SHIRT, tag, choices=7),
        _solid(_hull(limb, (-0.17, 0.17), (0.85, 0.97)), Material.SKIN, tag, choices=1, look_shift=8),
        make_faces(_hull(limb, (-0.17, 0.17), (0.97, 1)), Material.BLACK, tag, 15),
    ]
    for step, leg, arm in ((stride, (0.03, 0.34), (0.38, 0.52)), (-stride, (-0.34, -0.03), (-0.52, -0.38))):
        foot, hand = (limb[0] + step, limb[1] + step), (limb[0] - step / 2, limb[1] - step / 2)
        parts.append(
            _solid(_hull(foot, leg, (feet_z, 0.47), limb), Material.TROUSERS, tag, choices=3, look_shift=4)
        )
        parts.append(make_faces(_hull(hand, arm, (0.46, 0.82), limb)[:4], Material.SHIRT, tag, 15, choices=7))
    return join_faces(*parts)


def _cyclist() -> np.ndarray:
    wheels = [_hull(x, (-0.05, 0.05), (0, 0.4)) for x in ((-0.5, -0.1), (0.1, 0.5))]
    return join_faces(
        _person(Tag.RIDER, 0.09, 0.18, 0.06),
        make_faces(np.array(wheels)[:, [1, 3]], Material.BLACK, Tag.BICYCLE, stencil=Stencil.DISC),
        _solid(_hull(UNIT, (-0.05, 0.05), (0, 0.4))[[0, 2]], Material.BLACK, Tag.BICYCLE),
        _solid(_hull((-0.3, 0.3), (-0.06, 0.06), (0.36, 0.42)), Material.METAL, Tag.BICYCLE, 30),
    )


def _obstacles() -> list[np.ndarray]:
    """A striped barrier, a boulder, a stack of crates and a fallen bough."""
    stripes = [
        (_hull((-0.1, 0.1), (rank / 6 - 0.5, rank / 6 - 1 / 3), (0.45, 1)), Material.SIGN_WHITE + rank % 2)
        for rank in range(6)
    ]
    legs = [(_hull(UNIT, y, (0, 0.45), (-0.1, 0.1)), Material.METAL) for y in ((-0.48, -0.4), (0.4, 0.48))]
    waist = _hull((-0.4, 0.4), (-0.4, 0.42), (0, 0.4), UNIT, UNIT)
    boulder = [
        (waist, Material.CONCRETE),
        (_hull(UNIT, UNIT, (0.4, 1), (-0.2, 0.1), (-0.1, 0.25)), Material.METAL),
    ]
    piles = (((-0.5, -0.03), (0, 0.5)), ((0.03, 0.5), (0, 0.5)), ((-0.3, 0.2), (0.5, 1)))
    crates = [(_hull(UNIT, *pile), paint) for pile, paint in zip(piles, CRATES, strict=True)]
    bough = [
        (_hull((-0.2, 0.2), UNIT, (0, 0.35)), Material.BARK),
        (_hull(UNIT, (-0.1, 0.5), (0.1, 1), (-0.2, 0.2), (0.1, 0.35)), Material.LEAVES),
    ]
    return [
        join_faces(_shadow(1), *(_solid(hull, Material(paint), Tag.DYNAMIC) for hull, paint in parts))
        for parts in ([*stripes, *legs], boulder, crates, bough)
    ]


def _light(state: Light) -> np.ndarray:
    housing = _hull((-0.16, 0.12), (-0.22, 0.22), (-HEAD_HEIGHT_M / 2, HEAD_HEIGHT_M / 2))
    backplate = _hull((0.0, 0.02), (-0.36, 0.36), (-0.76, 0.76))[[0, 2]]
    parts = [_solid(hull, Material.BLACK, Tag.TRAFFIC_LIGHT, 90) for hull in (housing, backplate)]
    for rank, height in enumerate((-0.38, 0.0, 0.38)):
        if rank + 1 == state:
            lit = Material(Material.GREEN_LAMP + rank)
            parts.append(
                _sprite((-0.2, 0, height), (0.38, 0.38), lit, Tag.TRAFFIC_LIGHT, 90, Stencil.DISC, Style.LAMP)
            )
        else:
            lens = _hull((-0.18, 0), (-0.15, 0.15), (height - 0.15, height + 0.15))[0]
            dim = Material(Material.DIM_GREEN + rank)
            parts.append(make_faces(lens, dim, Tag.TRAFFIC_LIGHT, 20, stencil=Stencil.DISC))
    return join_faces(*parts)


def _sign(front: int, back: Stencil) -> np.ndarray:
    plate = _hull((-0.1, -0.09), (-0.45, 0.45), (-0.45, 0.45))
    return join_faces(
        make_faces(plate[0], Material.BLACK, Tag.TRAFFIC_SIGN, 70, style=Style.UNSHADED, stencil=front),
        make_faces(plate[2], Material.METAL, Tag.TRAFFIC_SIGN, 50, stencil=back),
    )


def _props() -> list[np.ndarray]:
    """From Shape.BUILDING to Shape.PAINTED_STOP."""
    box = _hull(UNIT, UNIT, (0, 1))
    walls = make_faces(box[:4], Material.WALL, Tag.BUILDING, style=Style.WINDOWS, choices=7)
    crown = _sprite((0, 0, 1.3), (11, 1.15), Material.LEAVES, Tag.VEGETATION, 110, Stencil.CROWN)
    lantern = _solid(_hull((-0.8, 0.8), (-9, 0.5), (0.98, 1)), Material.METAL, Tag.POLE, 40)
    beam = np.roll(np.concatenate([box[[1, 3, 4]], box[[4], ::-1] * (1, 1, 0)]), 1, axis=1)  # long edge first
    word = np.array([(0.5, 0.5, 0), (-0.5, 0.5, 0), (-0.5, -0.5, 0), (0.5, -0.5, 0)])
    return [
        join_faces(walls, make_faces(box[4], Material.CONCRETE, Tag.BUILDING)),
        join_faces(_solid(box[:4], Material.BARK, Tag.VEGETATION, 60), crown),
        join_faces(_solid(box[:4], Material.METAL, Tag.POLE, 50), lantern),
        _solid(box[:4], Material.METAL, Tag.POLE, 70),
        make_faces(beam, Material.METAL, Tag.POLE, 70, style=Style.THIN),
        make_faces(
            word, Material.WHITE_PAINT, Tag.ROAD_LINE, 35, style=Style.PAINT, stencil=Stencil.PAINTED_STOP
        ),
    ]


@functools.cache
def build_shapes() -> tuple[np.ndarray, np.ndarray]:
    """The FACEs of all shapes, and the (shapes + 1,) int32 start of each shape in them."""
    shapes = [
        *(vehicle(braking) for vehicle in (_car, _truck, _long_truck) for braking in (False, True)),
        _cyclist(),
        *(_person(Tag.PEDESTRIAN, 0.26, 0, stride) for stride in (0, 0.4, -0.4)),
        *_obstacles(),
        *_props(),
        *map(_light, Light),
        _sign(Stencil.STOP, Stencil.OCTAGON),
        _sign(Stencil.YIELD, Stencil.TRIANGLE),
        *(_sign(Stencil.SPEED + rank, Stencil.DISC) for rank in range(len(SPEEDS_KMH))),
    ]
    faces = join_faces(*(shape[np.argsort(-shape["reach"], kind="stable")] for shape in shapes))
    return faces, np.cumsum([0, *map(len, shapes)], dtype=np.int32)
