"""What is painted on the road, as faces in the map's frame: lines, crossings and stop lines."""

import numpy as np

from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import MarkingKind, Markings, Polylines, RoadMap, SignalKind
from drive_il.sensors.faces import Layer, Style, join_faces, make_faces
from drive_il.sensors.materials import Material, Tag
from drive_il.sensors.strips import UP, between, fans, level_unit, sides_of, strips
from drive_il.world.scenery import lane_points_at, offset_xy

PAINT_LIFT_M = 0.025
DASH_M, DASH_PERIOD_M = 3.0, 6.0
STRIPE_M = 0.5
PAINT = Style.PAINT | Style.THIN


def _paint(quads: np.ndarray, material: Material | np.ndarray, reach: float, layer: int = -1) -> np.ndarray:
    lifted = quads + PAINT_LIFT_M * UP
    return make_faces(lifted, material, Tag.ROAD_LINE, reach, style=PAINT, layer=layer)


def marking_widths(markings: Markings) -> np.ndarray:
    """(points,) as they are drawn."""
    return np.maximum(markings.width, 0.1)[markings.lines.owners()]


def line_faces(markings: Markings) -> np.ndarray:
    lines, kind, width = markings.lines, markings.kind, marking_widths(markings)
    colour = np.where(markings.yellow, Material.YELLOW_PAINT, Material.WHITE_PAINT)
    quads, solid = strips(lines, width, kind == MarkingKind.SOLID)
    dashes, dashed = _dashes(lines, width, kind == MarkingKind.BROKEN)
    return join_faces(
        _paint(quads, colour[solid], 60, Layer.MARKINGS), _paint(dashes, colour[dashed], 45, Layer.MARKINGS)
    )


def _dashes(lines: Polylines, width: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `strips`, for the dashes of broken lines."""
    lengths = lines.lengths()
    counts = np.maximum(np.round(lengths / DASH_PERIOD_M), 1).astype(np.int64) * wanted
    line, rank = count_off(counts)
    if not len(line):
        return np.zeros((0, 4, 3)), line
    starts = np.concatenate([[0.0], np.cumsum(lengths + 1)])
    along, sides = lines.distances() + starts[lines.owners()], sides_of(lines, width).reshape(-1, 6)
    period = lengths[line] / counts[line]
    middle, half = starts[line] + (rank + 0.5) * period, period * DASH_M / DASH_PERIOD_M / 2
    near, far = (
        np.stack([np.interp(end, along, column) for column in sides.T], axis=1).reshape(-1, 2, 3)
        for end in (middle - half, middle + half)
    )
    return between(near, far), line


def crossing_areas(crossings: Polylines) -> np.ndarray:
    """For the bird's-eye view alone."""
    return make_faces(fans(crossings), Material.ROAD, Tag.NONE, 0, one_sided=False, layer=Layer.CROSSINGS)


def zebra_faces(stripes: np.ndarray) -> np.ndarray:
    return _paint(stripes, Material.WHITE_PAINT, 35)


def zebra_stripes(crossings: Polylines) -> np.ndarray:
    stripes = (_stripes(crossings[crossing]) for crossing in range(len(crossings)))
    return np.concatenate([np.zeros((0, 4, 3), np.float32), *stripes])


def _stripes(outline: np.ndarray) -> np.ndarray:
    """(n, 4, 3), across the outline's longest edge."""
    following = np.roll(outline, -1, axis=0)
    edges = following - outline
    axis = level_unit(edges)[np.hypot(edges[:, 0], edges[:, 1]).argmax()]
    start, end = outline @ axis, following @ axis
    middles = np.arange(start.min() + STRIPE_M, start.max() - STRIPE_M / 2, 2 * STRIPE_M)
    cuts = (middles[:, None] + (-STRIPE_M / 2, STRIPE_M / 2)).reshape(-1, 1)
    share = (cuts - start) / np.where(end == start, 1e-9, end - start)
    hits = outline + share[..., None] * edges
    across = np.where((share >= -1e-6) & (share <= 1 + 1e-6), hits @ np.cross(UP, axis), np.nan)
    ends = np.stack([np.nanargmin(across, axis=1), np.nanargmax(across, axis=1)], axis=1)
    sides = np.take_along_axis(hits, ends[..., None], axis=1)
    return np.concatenate([sides[1::2], sides[0::2, ::-1]], axis=1)


def stop_line_faces(road_map: RoadMap) -> np.ndarray:
    lines = road_map.stop_lines
    points = lane_points_at(road_map.lanes, lines.lane, lines.distance)[:, None]
    depth = np.where(road_map.signals.kind[lines.signal] == SignalKind.YIELD, 0.2, 0.45)[:, None]
    forward = depth * (-1, -1, 0, 0)
    xy = offset_xy(points, forward, points["width"] * (0.48, -0.48, -0.48, 0.48))
    return _paint(np.dstack([xy, points["z"] + forward * points["grade"]]), Material.WHITE_PAINT, 35)
