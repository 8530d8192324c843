"""From a z-buffer to an RGB picture: the palette, haze, rain, and the augmentation for training.

Colours are packed as 0xHHBBGGRR, where HH is how readily the material takes the haze's colour.
Whatever depends on colour alone is done to the palette, once a material and not once a pixel.
"""

import math

import numpy as np

from drive_il.compute.kernel import helper, inline
from drive_il.compute.random import mix, uniform
from drive_il.compute.table import Array, Record
from drive_il.sensors.materials import MATERIALS, Material
from drive_il.sensors.raster import (
    CODE_MASK,
    HALF,
    ONE,
    SHADE_BITS,
    ZERO,
    Canvas,
    Real,
    Vector,
    dot,
    first_own_row,
    inverse_depth_of,
    key_of,
    larger,
    minus,
    plus,
    scaled,
    smaller,
)

f32, i32, u32, u64 = np.float32, np.int32, np.uint32, np.uint64

HAZE = MATERIALS  # the palette's last entry
PALETTE_SIZE = 128  # every value of a code's material bits
FULL_SHADE = (1 << SHADE_BITS) - 1
# The sky is drawn this far behind its place in the haze, to lie behind everything else.
SKY_SCALE = f32(2.0**-24)
SKY_BELOW = f32(2.0**-20)  # inverse depth
USUAL_HAZE = 24  # HH of a dry surface
MAX_HUE_SHIFT = 0.17  # radians: red stays red
LUMA = (f32(0.299), f32(0.587), f32(0.114))

# What an `appearance` seeds, after one counter for each material.
SUN, LIGHT, SKY, AIR, RAIN, CONTRAST, HUE, BLUR, NOISE, CUT_OUTS = range(200, 210)


@inline
def three_shares(seed: int, counter: int) -> Vector:
    """Three independent numbers in [0, 1)."""
    bits, unit = mix(seed, counter), f32(1 / 1024)
    return f32(bits & 1023) * unit, f32((bits >> 10) & 1023) * unit, f32((bits >> 20) & 1023) * unit


@inline
def _between(low: float, high: float, share: Real) -> Real:
    return f32(low) + (f32(high) - f32(low)) * share


@inline
def _vector(values: Array) -> Vector:
    return values[0], values[1], values[2]


@helper
def sunlight(daylight: Record, appearance: int) -> tuple[Vector, Real]:
    """The direction of the sun, and the share of the light that is ambient."""
    turn, rise, diffuse = three_shares(appearance, SUN)
    azimuth, elevation = turn * f32(math.tau), daylight.elevation * _between(0.55, 1.45, rise)
    level = f32(math.cos(elevation))
    sun = level * f32(math.cos(azimuth)), level * f32(math.sin(azimuth)), f32(math.sin(elevation))
    return sun, daylight.ambient + _between(-0.13, 0.13, diffuse)


@inline
def haze_per_metre(daylight: Record, appearance: int) -> Real:
    return _between(0.4, 1.7, three_shares(appearance, AIR)[0]) / daylight.visibility


@inline
def _channel(hue: Real, saturation: Real, value: Real, sector: float) -> Real:
    place = hue * f32(1 / 60) + f32(sector + 6)
    place -= f32(6) * f32(int(place * f32(1 / 6)))
    return value - value * saturation * larger(smaller(smaller(place, f32(4) - place), ONE), ZERO)


@helper
def surface_colour(swatch: Record, appearance: int, material: int) -> Vector:
    """Red, green and blue in [0, 1], under white light."""
    a, b, c = three_shares(appearance, material)
    hue, saturation = _between(swatch.low[0], swatch.high[0], a), _between(swatch.low[1], swatch.high[1], b)
    value = _between(swatch.low[2], swatch.high[2], c)
    return (
        _channel(hue, saturation, value, 5),
        _channel(hue, saturation, value, 3),
        _channel(hue, saturation, value, 1),
    )


@inline
def _tinted(colour: Vector, seed: int, counter: int, spread: float) -> Vector:
    """Brighter or darker by up to twice `spread`, warmer or cooler by up to `spread`."""
    a, b, c = three_shares(seed, counter)
    gain, warmth = _between(1 - 2 * spread, 1 + 2 * spread, a), _between(-spread, spread, b)
    green = _between(1 - 0.3 * spread, 1 + 0.3 * spread, c)
    return scaled((colour[0] * (ONE + warmth), colour[1] * green, colour[2] * (ONE - warmth)), gain)


@inline
def _jitter(appearance: int) -> tuple[Real, Real, Real, Real]:
    """Contrast, brightness, saturation and hue shift."""
    chance, a, b = three_shares(appearance, CONTRAST)
    contrast, brightness = (_between(0.8, 1.2, a), _between(-0.12, 0.12, b)) if chance < HALF else (ONE, ZERO)
    chance, a, b = three_shares(appearance, HUE)
    if chance < f32(0.3):
        return contrast, brightness, _between(0.7, 1.3, a), _between(-MAX_HUE_SHIFT, MAX_HUE_SHIFT, b)
    return contrast, brightness, ONE, ZERO


@inline
def _jittered(colour: Vector, jitter: tuple[Real, Real, Real, Real]) -> Vector:
    contrast, brightness, saturation, hue_shift = jitter
    red, green, blue = colour
    luma, white = dot(colour, LUMA), (ONE, ONE, ONE)
    # For small angles, a turn about the grey axis is a step along the cross product with it.
    turned = plus(colour, (blue - green, red - blue, green - red), hue_shift * f32(3**-0.5))
    colour = plus(scaled(turned, saturation), white, luma * (ONE - saturation))
    return plus(scaled(colour, contrast), white, brightness)


@inline
def _byte(share: Real) -> int:
    return int(smaller(larger(share, ZERO), ONE) * f32(255) + HALF)


@helper
def mix_palette(
    palette: Array, swatches: Array, daylight: Record, appearance: int, augment: bool, member: int, team: int
) -> None:
    light = _tinted(_vector(daylight.light), appearance, LIGHT, 0.11)
    jitter = _jitter(appearance) if augment else (ONE, ZERO, ONE, ZERO)
    wet = daylight.wet * _between(0.4, 1.0, three_shares(appearance, AIR)[1])
    for material in range(member, MATERIALS + 1, team):
        haze = f32(USUAL_HAZE)
        if material == HAZE:
            colour = _tinted(_vector(daylight.horizon), appearance, LIGHT, 0.08)
        elif material == Material.SKY:
            colour = _tinted(_vector(daylight.zenith), appearance, SKY, 0.12)
        else:
            swatch = swatches[daylight.held_out, material]
            colour = surface_colour(swatch, appearance, material - swatch.faint)
            if swatch.faint:
                road = surface_colour(swatches[0, Material.ROAD.value], appearance, Material.ROAD.value)
                colour = plus(colour, minus(road, colour), HALF)
            if swatch.glows:
                haze = f32(USUAL_HAZE / 8)
            else:
                # Water darkens the ground, and mirrors the horizon more as the view flattens.
                soaked = wet * swatch.gloss
                haze += soaked * smaller(daylight.visibility * f32(0.35), f32(200))
                colour = colour[0] * light[0], colour[1] * light[1], colour[2] * light[2]
                colour = scaled(colour, ONE - f32(0.3) * soaked)
        red, green, blue = _jittered(colour, jitter)
        palette[material] = _byte(red) | _byte(green) << 8 | _byte(blue) << 16 | int(haze) << 24


@helper
def add_rain(keys: Array, canvas: Canvas, daylight: Record, appearance: int, step: int) -> None:
    """A streak takes a pixel further into the haze. Lamps, which take little haze, shine through."""
    seed, length = mix(mix(appearance, RAIN), step), canvas.height // 10 + 1
    slant = _between(-0.4, 0.4, three_shares(appearance, RAIN)[0])
    veil = haze_per_metre(daylight, appearance) * f32(9)
    for streak in range(int(daylight.rain * f32(canvas.width) * f32(0.3))):
        across, down, _ = three_shares(seed, streak)
        top = int(down * f32(canvas.height))
        for row in range(first_own_row(canvas, top), min(top + length, canvas.height), canvas.team):
            column = min(max(int(across * f32(canvas.width) + slant * f32(row - top)), 0), canvas.width - 1)
            key = keys[row, column]
            inverse_depth = inverse_depth_of(key)
            keys[row, column] = key_of(inverse_depth * veil / (inverse_depth + veil), key & CODE_MASK)


@helper
def add_cut_outs(keys: Array, canvas: Canvas, appearance: int) -> None:
    chance, count, _ = three_shares(appearance, CUT_OUTS)
    if chance >= f32(0.3):
        return
    seed, key = mix(appearance, CUT_OUTS), key_of(f32(100), Material.CUT_OUT.value << SHADE_BITS | FULL_SHADE)
    for hole in range(1 + int(count * f32(3))):
        across, down, size = three_shares(seed, hole)
        side = 1 + int(_between(0.05, 0.14, size) * f32(min(canvas.width, canvas.height)))
        left, top = int(across * f32(canvas.width)), int(down * f32(canvas.height))
        for row in range(first_own_row(canvas, top), min(top + side, canvas.height), canvas.team):
            for column in range(left, min(left + side, canvas.width)):
                keys[row, column] = key


@inline
def _blend(a: np.uint32, a_weight: np.uint32, b: np.uint32, b_weight: np.uint32) -> np.uint32:
    """Of two packed colours, red and blue in one product. The weights sum to at most 256."""
    outer = u32(u32(a & u32(0xFF00FF)) * a_weight + u32(b & u32(0xFF00FF)) * b_weight)
    green = u32(u32(a & u32(0xFF00)) * a_weight + u32(b & u32(0xFF00)) * b_weight)
    return u32(u32((outer & u32(0xFF00FF00)) | (green & u32(0xFF0000))) >> u32(8))


@inline
def colour_in(colours: Array, keys: Array, palette: Array, haze: Real, member: int, team: int) -> None:
    # Two loops, because a look-up would keep the second from being vectorised.
    for pixel in range(member, len(keys), team):
        colours[u64(pixel)] = palette[u32(keys[u64(pixel)] & CODE_MASK) >> u32(SHADE_BITS)]
    haze_colour, per_unit = u32(palette[HAZE]), haze * f32(1 / USUAL_HAZE)
    for pixel in range(member, len(keys), team):
        key, colour = keys[u64(pixel)], u32(colours[u64(pixel)])
        inverse_depth = inverse_depth_of(key)
        inverse_depth *= ONE / SKY_SCALE if inverse_depth < SKY_BELOW else ONE
        clear = inverse_depth / (inverse_depth + per_unit * f32(i32(colour >> u32(24))))
        lit = clear * (f32(i32(key & FULL_SHADE)) * f32(12) + f32(76))
        colours[u64(pixel)] = _blend(colour, u32(i32(lit)), haze_colour, u32(i32((ONE - clear) * f32(256))))


@inline
def shade_of(brightness: Real) -> int:
    """The shade bits that `colour_in` turns back into this share of the full light."""
    return int(smaller(larger(brightness * f32(256 / 12) - f32(76 / 12 - 0.5), ZERO), f32(FULL_SHADE)))


@inline
def blur_weight(appearance: int, augment: bool) -> int:
    """Of the four neighbours together, out of 256."""
    chance, strength, _ = three_shares(appearance, BLUR)
    return int(_between(40, 160, strength)) if augment and chance < f32(0.3) else 0


@inline
def _mean(a: np.uint32, b: np.uint32) -> np.uint32:
    return u32(u32(a | b) - u32(u32(u32(a ^ b) & u32(0xFEFEFEFE)) >> u32(1)))


@inline
def blur(blurred: Array, colours: Array, canvas: Canvas, weight: int) -> None:
    width = canvas.width
    for row in range(canvas.member, canvas.height, canvas.team):
        above, here = colours[max(row - 1, 0) * width :], colours[row * width :]
        below, out = colours[min(row + 1, canvas.height - 1) * width :], blurred[row * width :]
        out[0], out[width - 1] = here[0], here[width - 1]
        for left in range(width - 2):
            beside = _mean(u32(here[left]), u32(here[left + 2]))
            around = _mean(beside, _mean(u32(above[left + 1]), u32(below[left + 1])))
            out[left + 1] = _blend(u32(here[left + 1]), u32(256 - weight), around, u32(weight))


@inline
def _noisy(colour: np.uint32, bits: np.uint32, shift: int, strength: np.int32) -> np.uint8:
    """The sum of two random 4-bit numbers is near enough to a bell."""
    bell = i32(i32((bits >> u32(shift)) & u32(15)) + i32((bits >> u32(shift + 4)) & u32(15)) - i32(15))
    value = i32(i32((colour >> u32(shift)) & u32(255)) + i32(i32(i32(bell * strength) + i32(8)) >> i32(4)))
    return np.uint8(min(max(value, i32(0)), i32(255)))


@inline
def write_rgb(rgb: Array, colours: Array, appearance: int, augment: bool, member: int, team: int) -> None:
    """`rgb` is (pixels * 3,) uint8."""
    if augment and uniform(appearance, NOISE) < 0.3:
        seed = u32(mix(appearance, -NOISE))
        strength = i32(6 + seed % u32(24))
        for pixel in range(member, len(colours), team):
            bits = u32(u32(u32(pixel) + seed) * u32(0x9E3779B1))
            bits = u32(u32(bits ^ (bits >> u32(15))) * u32(0x2C1B3C6D))
            bits, colour, red = u32(bits >> u32(8)), u32(colours[u64(pixel)]), u64(3 * pixel)
            rgb[red] = _noisy(colour, bits, 0, strength)
            rgb[red + u64(1)] = _noisy(colour, bits, 8, strength)
            rgb[red + u64(2)] = _noisy(colour, bits, 16, strength)
    else:
        for pixel in range(member, len(colours), team):
            colour, red = u32(colours[u64(pixel)]), u64(3 * pixel)
            rgb[red] = np.uint8(colour)
            rgb[red + u64(1)] = np.uint8(colour >> u32(8))
            rgb[red + u64(2)] = np.uint8(colour >> u32(16))
