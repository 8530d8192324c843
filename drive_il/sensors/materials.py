"""What surfaces are made of, the range of each one's colour, and the light of each weather."""

from enum import IntEnum

import numpy as np

from drive_il.compute.table import record
from drive_il.world.weather import WEATHERS

f32 = np.float32


class Tag(IntEnum):
    """CARLA's semantic classes, as numbered from 0.9.14 on."""

    NONE = 0  # shadows: only in RGB
    ROAD = 1
    SIDEWALK = 2
    BUILDING = 3
    POLE = 6
    TRAFFIC_LIGHT = 7
    TRAFFIC_SIGN = 8
    VEGETATION = 9
    TERRAIN = 10
    SKY = 11
    PEDESTRIAN = 12
    RIDER = 13
    CAR = 14
    TRUCK = 15
    BICYCLE = 19
    DYNAMIC = 21  # a thing that can be moved
    ROAD_LINE = 24
    BRIDGE = 26


class Material(IntEnum):
    """Where two lie at the same depth, the later one shows. Stencils count on from their face's material."""

    SKY = 0
    TERRAIN = 1
    SHOULDER = 2
    ROAD = 3
    SIDEWALK = 4
    KERB = 5
    WHITE_PAINT = 6
    FAINT_WHITE_PAINT = 7  # where a line covers under half of a pixel
    YELLOW_PAINT = 8
    FAINT_YELLOW_PAINT = 9
    SHADOW = 10
    CONCRETE = 11
    WALL = 12  # the first of 8
    WINDOW = 20
    BARK = 21
    LEAVES = 22
    DARK_LEAVES = 23
    METAL = 24
    CAR_PAINT = 25  # the first of 16
    GLASS = 41
    BLACK = 42
    SIGN_WHITE = 43
    SIGN_RED = 44
    SHIRT = 45  # the first of 8
    TROUSERS = 53  # the first of 4
    SKIN = 57  # the first of 2
    DIM_GREEN = 59
    DIM_YELLOW = 60
    DIM_RED = 61
    BRAKE_LIGHT = 62
    GREEN_LAMP = 63
    YELLOW_LAMP = 64
    RED_LAMP = 65
    CUT_OUT = 66


MATERIALS = Material.CUT_OUT + 1

# A world's colour for a material lies between `low` and `high`: hue in degrees, saturation and value.
SWATCH = record(low=(f32, 3), high=(f32, 3), gloss=f32, glows=np.int8, faint=np.int8)

Range = tuple[float, float]
Colours = tuple[Range, Range, Range]


def _vivid(low: float, high: float) -> Colours:
    return (low, high), (0.4, 0.85), (0.3, 0.78)


def _grey(low: float, high: float) -> Colours:
    return (20, 230), (0.0, 0.1), (low, high)


_HELD_OUT_HUES = (275, 320)  # violet to magenta, which no colour of a training weather has
_WALLS = [
    ((5, 25), (0.35, 0.65), (0.4, 0.8)), ((25, 55), (0.15, 0.5), (0.6, 0.95)), _grey(0.35, 0.7),
    _grey(0.7, 1.0), ((180, 230), (0.1, 0.4), (0.45, 0.9)), ((60, 170), (0.05, 0.3), (0.45, 0.85)),
    ((10, 45), (0.2, 0.5), (0.3, 0.7)), ((0, 230), (0.05, 0.35), (0.4, 0.95)),
]  # fmt: skip
_PAINTS = [
    _grey(0.85, 1.0), _grey(0.08, 0.2), _vivid(-8, 12), _vivid(205, 235), _grey(0.5, 0.8), _vivid(20, 60),
    _vivid(80, 200), _grey(0.2, 0.5),
]  # fmt: skip
_WHITE_PAINT, _YELLOW_PAINT = _grey(0.8, 1.0), ((42, 54), (0.6, 0.9), (0.78, 0.98))
_COLOURS: dict[Material, list[Colours]] = {
    Material.TERRAIN: [((35, 125), (0.25, 0.65), (0.28, 0.6))],
    Material.SHOULDER: [_grey(0.28, 0.5)],
    Material.ROAD: [((20, 230), (0.0, 0.13), (0.2, 0.48))],
    Material.SIDEWALK: [((5, 70), (0.0, 0.25), (0.52, 0.8))],
    Material.KERB: [_grey(0.6, 0.9)],
    Material.WHITE_PAINT: [_WHITE_PAINT, _WHITE_PAINT, _YELLOW_PAINT, _YELLOW_PAINT],
    Material.SHADOW: [_grey(0.06, 0.14)],
    Material.CONCRETE: [_grey(0.5, 0.75)],
    Material.WALL: _WALLS,
    Material.WINDOW: [((190, 225), (0.15, 0.5), (0.15, 0.45))],
    Material.BARK: [((20, 35), (0.35, 0.6), (0.25, 0.45))],
    Material.LEAVES: [((65, 125), (0.5, 0.75), (0.36, 0.52)), ((85, 130), (0.5, 0.8), (0.2, 0.32))],
    Material.METAL: [_grey(0.22, 0.55)],
    Material.CAR_PAINT: _PAINTS * 2,
    Material.GLASS: [((195, 220), (0.2, 0.45), (0.14, 0.3))],
    Material.BLACK: [_grey(0.05, 0.12), _grey(0.92, 1.0), ((-4, 2), (0.85, 0.95), (0.6, 0.72))],
    Material.SHIRT: _PAINTS,
    Material.TROUSERS: [_grey(0.06, 0.2), ((210, 230), (0.4, 0.7), (0.2, 0.5)), _WALLS[6], _grey(0.1, 0.8)],
    Material.SKIN: [((18, 30), (0.25, 0.45), (0.75, 0.95)), ((15, 28), (0.45, 0.65), (0.3, 0.65))],
    Material.DIM_GREEN: [((hue, hue), (0.6, 0.8), (0.16, 0.22)) for hue in (140, 45)],
    Material.DIM_RED: [((0, 0), (0.75, 0.9), (0.24, 0.32))],
    Material.BRAKE_LIGHT: [((-3, 5), (0.8, 0.92), (0.9, 1.0))],
    Material.GREEN_LAMP: [(hues, (0.85, 1.0), (0.95, 1.0)) for hues in ((130, 155), (46, 54), (-4, 3))],
    Material.CUT_OUT: [_grey(0.0, 0.5)],
}


def _swatches() -> np.ndarray:
    """(2, materials) SWATCH: for the training weathers, and for the held-out ones."""
    swatches = np.zeros((2, MATERIALS), SWATCH)
    for first, colours in _COLOURS.items():
        rows = swatches[:, first : first + len(colours)]
        rows["low"], rows["high"] = np.moveaxis(np.array(colours), -1, 0)
    for start, count in ((Material.WALL + 6, 2), (Material.CAR_PAINT + 12, 4)):
        rows = swatches[1, start : start + count]
        rows["low"], rows["high"] = (_HELD_OUT_HUES[0], 0.25, 0.4), (_HELD_OUT_HUES[1], 0.6, 0.85)
    swatches["gloss"][:, Material.SHOULDER : Material.SHADOW] = 1
    swatches["gloss"][:, Material.SIDEWALK : Material.KERB + 1] = 0.5
    swatches["glows"][:, Material.BRAKE_LIGHT :] = 1
    swatches["faint"][:, [Material.FAINT_WHITE_PAINT, Material.FAINT_YELLOW_PAINT]] = 1
    return swatches


SWATCHES = _swatches()

# The middle of what `appearance` then varies.
DAYLIGHT = record(
    elevation=f32,  # of the sun, in radians
    ambient=f32,  # the share of the light that reaches a face turned from the sun
    light=(f32, 3),  # red, green, blue; 1 leaves a colour as it is
    zenith=(f32, 3),
    horizon=(f32, 3),  # and of the haze
    visibility=f32,  # metres at which haze is half of a colour
    wet=f32,  # 0 to 1
    rain=f32,  # 0 to 1
    held_out=np.int8,
)

_DAYLIGHTS = {
    "ClearNoon": (1.05, 0.55, (1.08, 1.06, 1.0), (0.25, 0.48, 0.88), (0.74, 0.84, 0.94), 700, 0, 0),
    "CloudyNoon": (1.0, 0.78, (0.9, 0.92, 0.95), (0.56, 0.61, 0.68), (0.8, 0.82, 0.84), 400, 0, 0),
    "WetNoon": (0.95, 0.6, (1.0, 1.0, 1.0), (0.38, 0.55, 0.8), (0.8, 0.84, 0.88), 500, 0.8, 0),
    "HardRainNoon": (0.95, 0.85, (0.7, 0.73, 0.78), (0.36, 0.39, 0.44), (0.58, 0.61, 0.64), 130, 1, 1),
    "ClearSunset": (0.25, 0.55, (1.15, 0.95, 0.76), (0.28, 0.36, 0.62), (0.96, 0.72, 0.5), 500, 0, 0),
    "WetSunset": (0.2, 0.6, (1.06, 0.87, 0.74), (0.36, 0.38, 0.56), (0.92, 0.68, 0.54), 400, 0.8, 0),
    "SoftRainSunset": (0.22, 0.75, (0.88, 0.77, 0.68), (0.42, 0.41, 0.47), (0.74, 0.63, 0.54), 220, 0.9, 0.4),
}
DAYLIGHTS = np.array([(*_DAYLIGHTS[weather.name], weather.held_out) for weather in WEATHERS], DAYLIGHT)
