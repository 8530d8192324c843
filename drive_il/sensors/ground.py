"""A town's surfaces as faces, in the map's frame: lanes, kerbs, paint, bridges and land."""

import numpy as np
from scipy.spatial import ConvexHull

from drive_il.scene.roadmap import LaneKind, Lanes, MarkingKind, Markings, Polylines, RoadMap
from drive_il.sensors.faces import Layer, join_faces, make_faces
from drive_il.sensors.materials import Material, Tag
from drive_il.sensors.paint import (
    PAINT_LIFT_M,
    crossing_areas,
    line_faces,
    marking_widths,
    stop_line_faces,
    zebra_faces,
    zebra_stripes,
)
from drive_il.sensors.strips import UP, fans, skirts, strips
from drive_il.world.scenery import Terrain, shape_terrain

OVERLAP_M = 0.08  # hides the cracks between lanes that are simplified differently
KERB_M = 0.13
DECK_M = 1.0
WIDEST_PLAZA_M = 45.0


def ground_faces(road_map: RoadMap) -> np.ndarray:
    terrain = shape_terrain(road_map)
    return join_faces(
        _lane_faces(road_map.lanes, terrain),
        line_faces(road_map.markings),
        _kerb_faces(road_map.markings),
        zebra_faces(zebra_stripes(road_map.crossings)),
        crossing_areas(road_map.crossings),
        stop_line_faces(road_map),
        terrain_faces(terrain),
    )


def _lane_faces(lanes: Lanes, terrain: Terrain) -> np.ndarray:
    quads, lane = strips(lanes.centres, lanes.width + 2 * OVERLAP_M, np.ones(len(lanes), bool))
    kind = lanes.kind[lane]
    raised = kind == LaneKind.SIDEWALK
    driven = (kind == LaneKind.DRIVING) | (kind == LaneKind.PARKING)
    junction = lanes.junction[lane]
    plazas, paved_over = _plazas(quads, np.where(kind == LaneKind.DRIVING, junction, -1), PAINT_LIFT_M / 2)
    aprons, _ = _plazas(quads, np.where(raised, -1, junction), 0.5)  # under the gaps between its lanes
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
        make_faces(skirts(sidewalks, KERB_M + 0.05), Material.KERB, Tag.SIDEWALK, 45),
        make_faces(skirts(decks[clearance > 0.4], DECK_M), Material.CONCRETE, Tag.BRIDGE),
        make_faces(decks[clearance > 2.5, ::-1] - DECK_M * UP, Material.CONCRETE, Tag.BRIDGE),
    )


def _plazas(quads: np.ndarray, junction: np.ndarray, uneven_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Pave each small, even junction all over, at its lowest. Returns the paving, and the quads covered."""
    outlines, covered = [], np.zeros(len(quads), bool)
    for number in np.unique(junction[junction >= 0]):
        corners = quads[junction == number].reshape(-1, 3)
        extent = np.ptp(corners, axis=0)
        if extent[:2].max() < WIDEST_PLAZA_M and extent[2] < uneven_m:
            corners[:, 2] = corners[:, 2].min()
            outlines.append(corners[ConvexHull(corners[:, :2], qhull_options="QJ").vertices])
            covered |= junction == number
    points, offsets = np.concatenate([np.zeros((0, 3)), *outlines]), np.cumsum([0, *map(len, outlines)])
    return fans(Polylines(points, offsets)), covered


def _kerb_faces(markings: Markings) -> np.ndarray:
    quads, _ = strips(markings.lines, marking_widths(markings), markings.kind == MarkingKind.KERB)
    kerbs = quads + (KERB_M + 0.01) * UP
    return join_faces(
        make_faces(kerbs, Material.KERB, Tag.SIDEWALK, 30, one_sided=False),
        make_faces(skirts(kerbs, KERB_M + 0.02), Material.KERB, Tag.SIDEWALK, 30),
    )


def terrain_faces(terrain: Terrain) -> np.ndarray:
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
