"""The road of a log's map, which gives only centre lines and, at best, the kerbs around them."""

import numpy as np
from scipy.spatial import Delaunay

from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import LaneKind, MarkingKind, Markings, Polylines, RoadMap
from drive_il.sensors.faces import Layer, join_faces, make_faces
from drive_il.sensors.ground import OVERLAP_M
from drive_il.sensors.materials import Material, Tag
from drive_il.sensors.paint import crossing_areas, line_faces
from drive_il.sensors.strips import essential, level_unit, only, strips

TOLERANCE_M = np.array([0.06, 0.06, 0.04, 0.1], np.float32)  # of x, y, z and width: above a survey's noise
KERB_STEP_M = 8.0  # short enough that triangles keep to the kerbs, without being told to
WIDEST_M = 60.0  # of a triangle; a longer one bridges roads that the map cuts off
CORNER_FROM = np.radians(2)
SLIVER_M = 0.005
STEP_UP_M, STEEPEST = 1.5, 0.15  # a triangle that rises by more joins two decks


class Paving:
    """A map's lines, with few points."""

    def __init__(self, road_map: RoadMap) -> None:
        self.road_map = road_map
        lanes, markings = road_map.lanes, road_map.markings
        kept = essential(lanes.centres, np.column_stack([lanes.centres.points, lanes.width]), TOLERANCE_M)
        self.centres, self.width = only(lanes.centres, kept), lanes.width[kept]
        lines = only(markings.lines, essential(markings.lines, markings.lines.points, TOLERANCE_M[:3]))
        painted = markings.kind != MarkingKind.KERB
        is_paint = painted[lines.owners()]
        self.paint = Markings(
            only(lines, is_paint), markings.kind[painted], markings.yellow[painted], markings.width[painted]
        )
        self.kerbs = _in_steps(only(lines, ~is_paint), KERB_STEP_M)
        self.crossings = _corners_of(road_map.crossings)

    def lanes(self, margin_m: float, wanted: np.ndarray) -> np.ndarray:
        """(n, 4, 3) that cover the (lanes,) wanted ones, and this much on each side."""
        return strips(self.centres, self.width + 2 * margin_m, wanted)[0]

    def flat_faces(self) -> np.ndarray:
        """What the bird's-eye view draws."""
        driven = np.isin(self.road_map.lanes.kind, (LaneKind.DRIVING, LaneKind.PARKING))
        road = self.lanes(OVERLAP_M, driven)
        if self.road_map.kerbs_bound_road:
            road = np.concatenate([road, fill_left(self.kerbs)])
        areas = join_faces(
            make_faces(road, Material.ROAD, Tag.ROAD, one_sided=False, layer=Layer.ROAD),
            crossing_areas(self.crossings),
        )
        return join_faces(without_slivers(areas), line_faces(self.paint))


def without_slivers(faces: np.ndarray) -> np.ndarray:
    """A level face with no area has no inside either, and would be drawn as a streak across the picture."""
    x, y, _ = faces["corners"].T
    one, other = x[2] - x[0] + 1j * (y[2] - y[0]), x[3] - x[1] + 1j * (y[3] - y[1])
    return faces.compress(np.abs((one * other.conj()).imag) > SLIVER_M * (np.abs(one) + np.abs(other)))


def _corners_of(outlines: Polylines) -> Polylines:
    """Without the points along their sides, which some formats add."""
    steps = level_unit(np.diff(outlines.points, axis=0))
    kept = np.ones(len(outlines.points), bool)
    kept[1:-1] = (steps[1:] * steps[:-1]).sum(axis=1) < np.cos(CORNER_FROM)
    kept[outlines.offsets[:-1]] = kept[outlines.offsets[1:] - 1] = True
    return only(outlines, kept)


def _in_steps(lines: Polylines, longest_m: float) -> Polylines:
    """With points added, so that none is further than this from the next."""
    steps = np.diff(lines.points, axis=0, append=lines.points[-1:])
    steps[lines.offsets[1:] - 1] = 0
    pieces = np.maximum(np.ceil(np.hypot(steps[:, 0], steps[:, 1]) / longest_m), 1).astype(np.int64)
    point, rank = count_off(pieces)
    points = lines.points[point] + steps[point] * (rank / pieces[point]).astype(np.float32)[:, None]
    return Polylines(points, np.concatenate([[0], np.cumsum(pieces)])[lines.offsets].astype(np.int32))


def fill_left(kerbs: Polylines) -> np.ndarray:
    """(n, 4, 3): of the triangles that join the kerbs' points, those that most corners have on their left."""
    if len(kerbs.points) < 4:
        return np.zeros((0, 4, 3))
    place = kerbs.points[:, 0] + 1j * kerbs.points[:, 1].astype(np.float64)
    # Joggling lets points repeat or lie in one line. Its seed is fixed.
    corners = Delaunay(kerbs.points[:, :2], qhull_options="QJ").simplices.T
    leaving = np.diff(place, append=0)
    leaving[kerbs.offsets[1:] - 1] = leaving[kerbs.offsets[1:] - 2]
    arriving = np.roll(leaving, 1)
    arriving[kerbs.offsets[:-1]] = leaving[kerbs.offsets[:-1]]
    at, z = place[corners], kerbs.points[corners, 2]
    inward = at.mean(axis=0) - at
    before, after = ((inward * step[corners].conj()).imag > 0 for step in (arriving, leaving))
    turns_left = ((leaving * arriving.conj()).imag > 0)[corners]
    votes = np.where(turns_left, before & after, before | after).sum(axis=0)
    run, rise = np.abs(at - np.roll(at, 1, axis=0)), np.abs(z - np.roll(z, 1, axis=0))
    sound = ((run < WIDEST_M) & (rise < STEP_UP_M + STEEPEST * run)).all(axis=0)
    return kerbs.points[corners[[0, 1, 2, 2]][:, (votes >= 2) & sound].T]
