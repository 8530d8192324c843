"""A map's surfaces as few and long faces, in the map's frame: lanes, kerbs, paint, bridges and land."""

import numpy as np
from scipy.spatial import ConvexHull

from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import (
    LaneKind,
    Lanes,
    MarkingKind,
    Markings,
    Polylines,
    RoadMap,
    SignalKind,
)
from drive_il.sensors.faces import Layer, Style, join_faces, make_faces
from drive_il.sensors.materials import Material, Tag
from drive_il.world.scenery import Terrain, lane_points_at, offset_xy, shape_terrain

UP = np.array([0, 0, 1], np.float32)
TOLERANCE_M = np.array([0.05, 0.05, 0.01], np.float32)  # of a simplified edge
LONGEST_M = 40.0  # of a face, so that the grid can find it
OVERLAP_M = 0.08  # hides the cracks between lanes that are simplified differently
PAINT_LIFT_M = 0.025
KERB_M = 0.13
DECK_M = 1.0
DASH_M, DASH_PERIOD_M = 3.0, 6.0
STRIPE_M = 0.5
WIDEST_PLAZA_M = 45.0
PAINT = Style.PAINT | Style.THIN


def ground_faces(road_map: RoadMap) -> np.ndarray:
    terrain = shape_terrain(road_map)
    return join_faces(
        _lane_faces(road_map.lanes, terrain),
        _marking_faces(road_map.markings),
        *(_crossing_faces(road_map.crossings[crossing]) for crossing in range(len(road_map.crossings))),
        _stop_line_faces(road_map),
        _terrain_faces(terrain),
    )


def _sides(lines: Polylines, width: np.ndarray) -> np.ndarray:
    """(points, 2, 3): the right and the left edge of strips about the lines."""
    index, owner = np.arange(len(lines.points)), lines.owners()
    ahead, behind = (
        np.minimum(index + 1, lines.offsets[owner + 1] - 1),
        np.maximum(index - 1, lines.offsets[owner]),
    )
    tangent = _level_unit(lines.points[ahead] - lines.points) + _level_unit(
        lines.points - lines.points[behind]
    )
    left = np.cross(UP, _level_unit(tangent)) * width[:, None] / 2
    return np.stack([lines.points - left, lines.points + left], axis=1)


def _level_unit(steps: np.ndarray) -> np.ndarray:
    return steps * (1 - UP) / np.maximum(np.hypot(steps[:, 0], steps[:, 1]), 1e-6)[:, None]


def _strips(lines: Polylines, width: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 4, 3) quads that cover the wanted lines, the right edge first, and the (n,) line of each."""
    sides, along = _sides(lines, width), lines.distances().astype(np.float32)
    first, last = lines.offsets[:-1][wanted], lines.offsets[1:][wanted] - 1
    done = [np.zeros((2, 0), np.int32)]
    while len(first):  # Halve, all at once, the runs that stray from their chords.
        run, rank = count_off(last - first)
        start, end, point = first[run], last[run], first[run] + rank
        share = (along[point] - along[start]) / np.maximum(along[end] - along[start], 1e-6)
        error = sides[start] + share[:, None, None] * (sides[end] - sides[start]) - sides[point]
        strays = np.bincount(run[np.flatnonzero(np.abs(error) > TOLERANCE_M) // 6], minlength=len(first)) > 0
        done.append(np.stack([first[~strays], last[~strays]]))
        middle = (first[strays] + last[strays]) // 2
        first, last = np.r_[first[strays], middle], np.r_[middle, last[strays]]
    first, last = np.concatenate(done, axis=1)
    pieces = np.ceil((along[last] - along[first]) / LONGEST_M).astype(np.int64)
    run, rank = count_off(pieces)
    start, step = sides[first[run]], (sides[last] - sides[first])[run] / pieces[run, None, None]
    near = start + rank[:, None, None] * step
    return _between(near, near + step), lines.owners()[first[run]]


def _between(near: np.ndarray, far: np.ndarray) -> np.ndarray:
    return np.stack([near[:, 0], far[:, 0], far[:, 1], near[:, 1]], axis=1)


def _skirts(quads: np.ndarray, drop_m: float) -> np.ndarray:
    """The walls that hang from the right and left edges, facing outward, the upper edge first."""
    tops = np.concatenate([quads[:, [1, 0]], quads[:, [3, 2]]])
    return np.concatenate([tops, tops[:, ::-1] - drop_m * UP], axis=1)


def _fan(outline: np.ndarray) -> np.ndarray:
    """(n, 4, 3) for a convex (points, 3) outline."""
    second = np.arange(1, len(outline) - 1, 2)
    return outline[
        np.stack([0 * second, second, second + 1, np.minimum(second + 2, len(outline) - 1)], axis=1)
    ]


def _lane_faces(lanes: Lanes, terrain: Terrain) -> np.ndarray:
    quads, lane = _strips(lanes.centres, lanes.width + 2 * OVERLAP_M, np.ones(len(lanes), bool))
    kind = lanes.kind[lane]
    raised = kind == LaneKind.SIDEWALK
    driven = (kind == LaneKind.DRIVING) | (kind == LaneKind.PARKING)
    junction = lanes.junction[lane]
    plazas, paved_over = _plazas(quads, np.where(kind == LaneKind.DRIVING, junction, -1), PAINT_LIFT_M / 2)
    aprons = _plazas(quads, np.where(raised, -1, junction), 0.5)[
        0
    ]  # under the gaps between a junction's lanes
    shoulders = np.concatenate([quads[~raised & ~driven], aprons]) - 0.01 * UP
    sidewalks = quads[raised] + KERB_M * UP
    decks = quads - 0.03 * UP
    clearance = (quads[..., 2] - terrain.height_at(quads[..., :2])).max(axis=1)
    return join_faces(
        make_faces(quads[driven & ~paved_over], Material.ROAD, Tag.ROAD, one_sided=False, layer=Layer.ROAD),
        make_faces(quads[paved_over], Material.ROAD, Tag.NONE, 0, one_sided=False, layer=Layer.ROAD),
        make_faces(plazas, Material.ROAD, Tag.ROAD, one_sided=False),
        make_faces(shoulders, Material.SHOULDER, Tag.ROAD, 90, one_sided=False),
        make_faces(sidewalks, Material.SIDEWALK, Tag.SIDEWALK, 110, one_sided=False),
        make_faces(_skirts(sidewalks, KERB_M + 0.05), Material.KERB, Tag.SIDEWALK, 45),
        make_faces(_skirts(decks[clearance > 0.4], DECK_M), Material.CONCRETE, Tag.BRIDGE),
        make_faces(decks[clearance > 2.5, ::-1] - DECK_M * UP, Material.CONCRETE, Tag.BRIDGE),
    )


def _plazas(quads: np.ndarray, junction: np.ndarray, uneven_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Pave each small, even junction all over, at its lowest. Returns the paving, and the quads covered."""
    pieces, covered = [np.zeros((0, 4, 3))], np.zeros(len(quads), bool)
    for number in np.unique(junction[junction >= 0]):
        corners = quads[junction == number].reshape(-1, 3)
        extent = np.ptp(corners, axis=0)
        if extent[:2].max() < WIDEST_PLAZA_M and extent[2] < uneven_m:
            corners[:, 2] = corners[:, 2].min()
            pieces.append(_fan(corners[ConvexHull(corners[:, :2], qhull_options="QJ").vertices]))
            covered |= junction == number
    return np.concatenate(pieces), covered


def _paint(quads: np.ndarray, material: Material | np.ndarray, reach: float, layer: int = -1) -> np.ndarray:
    lifted = quads + PAINT_LIFT_M * UP
    return make_faces(lifted, material, Tag.ROAD_LINE, reach, style=PAINT, layer=layer)


def _marking_faces(markings: Markings) -> np.ndarray:
    lines, kind = markings.lines, markings.kind
    width = np.maximum(markings.width, 0.1)[lines.owners()]
    colour = np.where(markings.yellow, Material.YELLOW_PAINT, Material.WHITE_PAINT)
    quads, line = _strips(lines, width, kind != MarkingKind.BROKEN)
    solid = kind[line] == MarkingKind.SOLID
    dashes, dashed = _dashes(lines, width, kind == MarkingKind.BROKEN)
    kerbs = quads[~solid] + (KERB_M + 0.01) * UP
    return join_faces(
        _paint(quads[solid], colour[line[solid]], 60, Layer.MARKINGS),
        _paint(dashes, colour[dashed], 45, Layer.MARKINGS),
        make_faces(kerbs, Material.KERB, Tag.SIDEWALK, 30, one_sided=False),
        make_faces(_skirts(kerbs, KERB_M + 0.02), Material.KERB, Tag.SIDEWALK, 30),
    )


def _dashes(lines: Polylines, width: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `_strips`, for the dashes of broken lines."""
    lengths = lines.lengths()
    counts = np.maximum(np.round(lengths / DASH_PERIOD_M), 1).astype(np.int64) * wanted
    line, rank = count_off(counts)
    if not len(line):
        return np.zeros((0, 4, 3)), line
    starts = np.concatenate([[0.0], np.cumsum(lengths + 1)])
    along, sides = lines.distances() + starts[lines.owners()], _sides(lines, width).reshape(-1, 6)
    period = lengths[line] / counts[line]
    middle, half = starts[line] + (rank + 0.5) * period, period * DASH_M / DASH_PERIOD_M / 2
    near, far = (
        np.stack([np.interp(end, along, column) for column in sides.T], axis=1).reshape(-1, 2, 3)
        for end in (middle - half, middle + half)
    )
    return _between(near, far), line


def _crossing_faces(outline: np.ndarray) -> np.ndarray:
    """Zebra stripes across the outline's longest edge, and its whole area for the bird's-eye view."""
    following = np.roll(outline, -1, axis=0)
    edges = following - outline
    axis = _level_unit(edges)[np.hypot(edges[:, 0], edges[:, 1]).argmax()]
    start, end = outline @ axis, following @ axis
    middles = np.arange(start.min() + STRIPE_M, start.max() - STRIPE_M / 2, 2 * STRIPE_M)
    cuts = (middles[:, None] + (-STRIPE_M / 2, STRIPE_M / 2)).reshape(-1, 1)
    share = (cuts - start) / np.where(end == start, 1e-9, end - start)
    hits = outline + share[..., None] * edges
    across = np.where((share >= -1e-6) & (share <= 1 + 1e-6), hits @ np.cross(UP, axis), np.nan)
    ends = np.stack([np.nanargmin(across, axis=1), np.nanargmax(across, axis=1)], axis=1)
    sides = np.take_along_axis(hits, ends[..., None], axis=1)
    stripes = np.concatenate([sides[1::2], sides[0::2, ::-1]], axis=1)
    area = make_faces(_fan(outline), Material.ROAD, Tag.NONE, 0, one_sided=False, layer=Layer.CROSSINGS)
    return join_faces(_paint(stripes, Material.WHITE_PAINT, 35), area)


def _stop_line_faces(road_map: RoadMap) -> np.ndarray:
    lines = road_map.stop_lines
    points = lane_points_at(road_map.lanes, lines.lane, lines.distance)[:, None]
    depth = np.where(road_map.signals.kind[lines.signal] == SignalKind.YIELD, 0.2, 0.45)[:, None]
    forward = depth * (-1, -1, 0, 0)
    xy = offset_xy(points, forward, points["width"] * (0.48, -0.48, -0.48, 0.48))
    return _paint(np.dstack([xy, points["z"] + forward * points["grade"]]), Material.WHITE_PAINT, 35)


def _terrain_faces(terrain: Terrain) -> np.ndarray:
    """What rises above the plain: a face for each even cell or block of 4 by 4, else two triangles."""
    xy = np.moveaxis(np.indices(terrain.heights.shape), 0, -1) * terrain.cell_m + terrain.corner
    nodes = np.dstack([xy, terrain.heights])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(terrain.heights, (0, 4), "edge"), (5, 5))
    level = np.ptp(windows[:-4:4, :-4:4], axis=(2, 3)) < 0.01
    cells, blocks = _cells(nodes), _cells(nodes[::4, ::4])
    level = level[: blocks.shape[0], : blocks.shape[1]]
    alone = np.ones(cells.shape[:2], bool)
    alone[: 4 * level.shape[0], : 4 * level.shape[1]] = ~level.repeat(4, axis=0).repeat(4, axis=1)
    quads = np.concatenate([blocks[: level.shape[0], : level.shape[1]][level], cells[alone]])
    quads = quads[quads[..., 2].max(axis=1) > terrain.floor]
    bent = np.abs(quads[..., 2] @ (1, -1, 1, -1)) > 0.02
    pieces = np.concatenate([quads[~bent], quads[bent][:, [0, 1, 2, 2]], quads[bent][:, [0, 2, 3, 3]]])
    return make_faces(pieces, Material.TERRAIN, Tag.TERRAIN)


def _cells(nodes: np.ndarray) -> np.ndarray:
    return np.stack([nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]], axis=2)
