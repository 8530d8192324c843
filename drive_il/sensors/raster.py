"""Scan conversion of convex quadrilaterals, for every sensor that draws.

A corner is (u·d, v·d, d): its column u and row v, with pixel centres at whole numbers, and its depth d.
An edge is then a plane through the eye, so nothing has to be clipped. A team's member owns every
`team`-th row. Every index is clamped in a way that also holds for NaN.

A pixel of the camera's z-buffer is one int32 key: the bits of its inverse depth, the lowest of which give
way to a code for what is there. The larger key wins, so the order of drawing does not matter.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from drive_il.compute.kernel import inline
from drive_il.compute.table import Array

f32, i32, u32, u64 = np.float32, np.int32, np.uint32, np.uint64
i64: Any = np.int64  # in kernels, `int` would keep a narrow type narrow
Real = Any  # float32 in kernels
Line = tuple[Real, Real]  # a value in column 0 of a row, and its change per column
Vector = tuple[Real, Real, Real]
Quad = tuple[Vector, Vector, Vector, Vector]

ZERO, HALF, ONE, HUGE = f32(0), f32(0.5), f32(1), f32(1e30)
NEAR_M = f32(0.05)
SEAM = f32(0.002)  # pixels of overlap, so that rounding opens no crack between neighbours
SHADE_BITS = 4  # of a code; the 7 above them are the material
CODE_MASK = (1 << (SHADE_BITS + 7)) - 1
STENCIL_SIDE = 32


class Canvas(NamedTuple):
    width: int
    height: int
    member: int
    team: int


class Outline(NamedTuple):
    """A quadrilateral's bounds on the image plane."""

    left: Real
    right: Real
    top: Real
    bottom: Real
    nearest: Real  # inverse depth


@inline
def larger(a: Real, b: Real) -> Real:
    """`b` if either is NaN."""
    return a if a > b else b


@inline
def smaller(a: Real, b: Real) -> Real:
    return a if a < b else b


@inline
def plus(a: Vector, b: Vector, times: Real) -> Vector:
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times


@inline
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scaled(a: Vector, times: Real) -> Vector:
    return a[0] * times, a[1] * times, a[2] * times


@inline
def dot(a: Vector, b: Vector) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def pixels_between(low: Real, high: Real, count: int) -> tuple[int, int]:
    """The range of those of `count` pixels whose centres lie in (low, high]."""
    first = smaller(larger(low + ONE, ZERO), f32(count))
    end = smaller(larger(high + ONE, ZERO), f32(count))
    return int(first), int(end)


@inline
def first_own_row(canvas: Canvas, row: int) -> int:
    return row if canvas.team == 1 else row + (canvas.member - row) % canvas.team


@inline
def _include(box: Outline, a: Vector, b: Vector) -> Outline:
    """Grow the box by corner a, and by the place where the edge to b crosses the near plane."""
    if (a[2] > NEAR_M) != (b[2] > NEAR_M):
        crossing = plus(a, minus(b, a), (NEAR_M - a[2]) / (b[2] - a[2]))
        box = _grown(box, crossing, ONE / NEAR_M)
    return _grown(box, a, ONE / a[2]) if a[2] > NEAR_M else box


@inline
def _grown(box: Outline, corner: Vector, inverse_depth: Real) -> Outline:
    u, v = corner[0] * inverse_depth, corner[1] * inverse_depth
    return Outline(
        smaller(u, box.left), larger(u, box.right), smaller(v, box.top), larger(v, box.bottom),
        larger(inverse_depth, box.nearest),
    )  # fmt: skip


@inline
def outline_of(quad: Quad) -> Outline:
    box = _include(Outline(HUGE, -HUGE, HUGE, -HUGE, ZERO), quad[0], quad[1])
    return _include(_include(_include(box, quad[1], quad[2]), quad[2], quad[3]), quad[3], quad[0])


@inline
def rows_of(box: Outline, thin: bool, canvas: Canvas) -> tuple[int, int]:
    """The range of rows to draw. A thin shape gets one even where it falls between two."""
    if not (box.right > -HALF and box.left < f32(canvas.width) - HALF):
        return 0, 0
    middle, least = (box.top + box.bottom) * HALF, HALF if thin else ZERO
    top, bottom = smaller(box.top, middle - least), larger(box.bottom, middle + least)
    return pixels_between(top, bottom, canvas.height)


@inline
def _edge(a: Vector, b: Vector, turn: Real) -> Vector:
    """The slope du/dv of an edge, and its column in row 0 as a left bound and as a right one."""
    across, down, constant = cross(a, minus(b, a))
    if not abs(across) > abs(down) * f32(1e-5):
        return ZERO, -HUGE, HUGE  # level: the range of rows stands in for it
    per_column = -ONE / across
    start = constant * per_column
    is_left = across * turn > ZERO
    return down * per_column, start - SEAM if is_left else -HUGE, HUGE if is_left else start + SEAM


@inline
def edges_of(quad: Quad) -> tuple[Quad, Vector]:
    """The four edges, and the inverse depth as a plane: per column, per row, and at pixel (0, 0)."""
    normal = cross(minus(quad[2], quad[0]), minus(quad[3], quad[1]))
    turn = dot(normal, plus(quad[0], quad[1], ONE)) * HALF
    a, b, c, d = quad
    edges = _edge(a, b, turn), _edge(b, c, turn), _edge(c, d, turn), _edge(d, a, turn)
    return edges, scaled(normal, ONE / turn)


@inline
def span_of(edges: Quad, box: Outline, thin: bool, v: Real) -> tuple[Real, Real, Real]:
    """Where row v enters and leaves the shape, and the share of that which the shape really covers.

    A thin shape is widened to an unbroken line along its first edge.
    """
    a, b, c, d = edges[0][0] * v, edges[1][0] * v, edges[2][0] * v, edges[3][0] * v
    low = larger(larger(a + edges[0][1], b + edges[1][1]), larger(c + edges[2][1], d + edges[3][1]))
    high = smaller(smaller(a + edges[0][2], b + edges[1][2]), smaller(c + edges[2][2], d + edges[3][2]))
    if not thin:
        return low, high, ONE
    if box.bottom - box.top < ONE:
        low, high, reach, cover = box.left, box.right, HALF, box.bottom - box.top
    else:
        reach = larger(abs(edges[0][0]) * HALF, HALF)
        cover = (high - low) * HALF / reach
    middle = (low + high) * HALF
    low = larger(smaller(low, middle - reach), box.left - HALF)
    return low, smaller(larger(high, middle + reach), box.right + HALF), cover


@inline
def key_of(inverse_depth: Real, code: int | np.int32) -> np.int32:
    return i32(i32(f32(inverse_depth).view(np.int32) & i32(~CODE_MASK)) | i32(code))


@inline
def inverse_depth_of(key: np.int32) -> Real:
    return i32(key & i32(~CODE_MASK)).view(np.float32)


@inline
def along_row(plane: Vector, v: Real) -> Line:
    return plane[1] * v + plane[2], plane[0]


@inline
def _at(line: Line, column: int) -> Real:
    return line[0] + line[1] * f32(i32(column))


@inline
def fill_plain(keys: Array, first: int, end: int, depth: Line, nearest: Real, code: int) -> None:
    """`keys` is one row. `nearest` holds back a widened shape, whose plane may be seen edge-on."""
    for u in range(first, end):
        keys[u64(u)] = max(keys[u64(u)], key_of(smaller(_at(depth, u), nearest), code))


@inline
def texture_planes(quad: Quad, rows: Real, columns: Real) -> tuple[Vector, Vector]:
    """A parallelogram's own row and column, each divided by depth. Corner 0 is top left, 1 bottom left."""
    down, across = minus(quad[1], quad[0]), minus(quad[3], quad[0])
    scale = ONE / dot(quad[0], cross(down, across))
    return scaled(cross(across, quad[0]), rows * scale), scaled(cross(quad[0], down), columns * scale)


@inline
def fill_windows(
    keys: Array, first: int, end: int, lines: tuple[Line, Line, Line], wall: int, glass: int
) -> None:
    """`lines` are the depth's and the texture's planes. A bay is 4 by 4 texels, the middle ones glass."""
    for u in range(first, end):
        inverse_depth = _at(lines[0], u)
        metres = ONE / inverse_depth
        down, across = i32(_at(lines[1], u) * metres + ONE), i32(_at(lines[2], u) * metres + ONE)
        code = i32(glass) if i32(down & across & 2) else i32(wall)
        keys[u64(u)] = max(keys[u64(u)], key_of(inverse_depth, code))


@inline
def fill_stencil(
    keys: Array,
    first: int,
    end: int,
    lines: tuple[Line, Line, Line],
    stencil: Array,
    code: int,
    code_step: int,
) -> None:
    """A texel of 0 is a hole. One of n is drawn with the code that lies n - 1 steps on."""
    last = f32(STENCIL_SIDE - 1)
    for u in range(first, end):
        inverse_depth = _at(lines[0], u)
        metres = ONE / inverse_depth
        down = smaller(larger(_at(lines[1], u) * metres, ZERO), last)
        across = smaller(larger(_at(lines[2], u) * metres, ZERO), last)
        texel = i64(stencil[u32(down), u32(across)])
        key = key_of(inverse_depth, code + (texel - 1) * code_step)
        keys[u64(u)] = max(keys[u64(u)], i32(key * (texel > 0)))


@inline
def snapped(value: Real) -> Real:
    return f32(math.floor(value + HALF))
