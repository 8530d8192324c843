"""Small pictures for what is not a quadrilateral: discs, tree crowns, signs and painted words.

A texel of 0 is a hole, 1 is the face's material, and 2 and 3 are the two that follow it.
"""

from enum import IntEnum

import numpy as np

from drive_il.sensors.raster import STENCIL_SIDE

SPEEDS_KMH = range(5, 135, 5)
BLACK, WHITE, RED = 1, 2, 3  # on a sign


class Stencil(IntEnum):
    NONE = 0
    DISC = 1
    CROWN = 2
    PAINTED_STOP = 3
    OCTAGON = 4
    TRIANGLE = 5
    STOP = 6
    YIELD = 7
    SPEED = 8  # the first of SPEEDS_KMH


# Five rows of three bits, an octal digit a row.
_GLYPHS = {
    "0": "75557", "1": "26227", "2": "71747", "3": "71717", "4": "55711", "5": "74717", "6": "74757",
    "7": "71222", "8": "75757", "9": "75717", "S": "74717", "T": "72222", "O": "75557", "P": "75744",
}  # fmt: skip


def _word(text: str, scale_x: int, scale_y: int) -> np.ndarray:
    """(side, side) bool, with the text in the middle."""
    glyphs = [
        np.array([[int(row) >> bit & 1 for bit in (2, 1, 0)] for row in _GLYPHS[char]]) for char in text
    ]
    spaced = [np.pad(np.kron(glyph, np.ones((scale_y, scale_x))), ((0, 0), (0, 1))) for glyph in glyphs]
    ink = np.hstack(spaced)[:, :-1] > 0
    return np.pad(ink, [((STENCIL_SIDE - size) // 2, (STENCIL_SIDE - size + 1) // 2) for size in ink.shape])


def draw_stencils() -> np.ndarray:
    """(stencils, side, side) uint8."""
    down, across = (np.mgrid[:STENCIL_SIDE, :STENCIL_SIDE] + 0.5) * 2 / STENCIL_SIDE - 1
    radius, angle = np.hypot(down, across), np.arctan2(down, across)
    disc = radius < 1.02
    octagon = np.abs(down) + np.abs(across) < 1.42
    into_triangle = np.minimum(down + 0.8, (1 - down - 1.8 * np.abs(across)) / 2.06)
    crown = radius < 0.88 + 0.07 * np.sin(7 * angle) + 0.05 * np.sin(12 * angle + 1)
    in_shade = down + 0.3 * across + 0.5 * np.sin(9 * across + 2 * np.sin(7 * down)) * np.cos(8 * down) > 0.1
    ring = np.where(radius < 0.8, WHITE, RED * disc)
    speeds = [np.where(_word(str(speed), 2, 3), BLACK, ring) for speed in SPEEDS_KMH]
    stop = np.where(_word("STOP", 2, 2), WHITE, RED * octagon)
    give_way = np.where(into_triangle > 0.22, WHITE, RED * (into_triangle > 0))
    plain = [
        np.zeros_like(disc),
        disc,
        crown * (1 + in_shade),
        _word("STOP", 2, 6),
        octagon,
        into_triangle > 0,
    ]
    return np.array([*plain, stop, give_way, *speeds], np.uint8)
