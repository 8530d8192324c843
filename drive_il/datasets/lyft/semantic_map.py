"""The one city that all prediction scenes share, decoded once in a process."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from drive_il.datasets.lyft.dividers import build_markings
from drive_il.datasets.lyft.elements import CROSSWALK, Elements, read_elements
from drive_il.datasets.lyft.lanes import build_lanes
from drive_il.datasets.lyft.signals import Faces, build_signals
from drive_il.errors import UserError
from drive_il.scene.geometry import count_off, points_along
from drive_il.scene.roadmap import Polylines, RoadMap

NAME = "lyft_palo_alto"
MAX_BYTES = 1 << 26
MAX_LANES_KM = 20_000
SHORTEST_M = 0.005
GROUND_SPACING_M = 2.0
GROUND_REACH_M = 20.0


@dataclass(frozen=True)
class City:
    road_map: RoadMap
    faces: Faces
    surface: KDTree  # of points along the lanes
    notes: tuple[str, ...]

    def ground(self, points: np.ndarray) -> np.ndarray:
        """(n,) the height of the lane nearest each of (n, 3) points, or NaN far from any.

        A point's own rough height tells a bridge from the road under it.
        """
        distance, nearest = self.surface.query(points, distance_upper_bound=GROUND_REACH_M)
        return np.where(np.isfinite(distance), self.surface.data[nearest % self.surface.n, 2], np.nan)


def read_city(map_file: Path, meta_file: Path) -> City:
    try:
        versions = tuple((stat.st_mtime_ns, stat.st_size) for stat in (map_file.stat(), meta_file.stat()))
        if max(size for _, size in versions) > MAX_BYTES:
            raise UserError(f"{map_file} or {meta_file} is over {MAX_BYTES >> 20} MB, so it is not Lyft's.")
        return _read_city(map_file, meta_file, versions)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}.") from error


@functools.lru_cache(maxsize=2)
def _read_city(map_file: Path, meta_file: Path, versions: tuple) -> City:
    """`versions` is there for the cache, so that a replaced file is read again."""
    world_to_ecef = _world_to_ecef(meta_file)
    try:
        return _build(read_elements(map_file.read_bytes(), world_to_ecef), map_file)
    except ValueError as error:
        raise UserError(f"{map_file} is cut, damaged or not Lyft's semantic map: {error}.") from error


def _world_to_ecef(meta_file: Path) -> np.ndarray:
    try:
        matrix = np.array(json.loads(meta_file.read_bytes())["world_to_ecef"], float).reshape(4, 4)
    except (ValueError, KeyError, TypeError, RecursionError, OverflowError) as error:
        raise UserError(f"{meta_file} is damaged: it has no 4×4 world_to_ecef ({error}).") from error
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix) - 1) > 0.01:
        raise UserError(f"{meta_file} is damaged: its world_to_ecef is not a rotation and a shift.")
    return matrix


def _build(elements: Elements, map_file: Path) -> City:
    lengths = [(_length(lane.left.points), _length(lane.right.points)) for lane in elements.lanes]
    lanes = [lane for lane, sides in zip(elements.lanes, lengths, strict=True) if min(sides) > SHORTEST_M]
    if not lanes or sum(map(max, lengths)) > 1000 * MAX_LANES_KM:
        raise ValueError(f"it has no lanes, or over {MAX_LANES_KM:,} km of them")
    origin = np.rint(np.mean([lane.left.points[0] for lane in lanes], axis=0))
    built, broken_links = build_lanes(lanes, elements, origin)
    signals, stop_lines, faces = build_signals(lanes, built, elements, origin)
    markings, crossings = build_markings(lanes, origin), _crossings(elements, origin)
    road_map = RoadMap(
        NAME,
        origin,
        built,
        markings,
        crossings,
        signals,
        stop_lines,
        left_hand_traffic=False,
        kerbs_bound_road=False,
    )
    left_out = {
        "lanes without two boundaries": len(elements.lanes) - len(lanes),
        "links to lanes that are absent or start elsewhere": broken_links,
    }
    notes = tuple(f"{map_file}: left out {count} {what}." for what, count in left_out.items() if count)
    return City(road_map, faces, _surface(built.centres), notes)


def _length(points: np.ndarray) -> float:
    return np.hypot(*(points[1:, :2] - points[:-1, :2]).T).sum()


def _crossings(elements: Elements, origin: np.ndarray) -> Polylines:
    shapes = (control.points - origin for control in elements.controls.values() if control.kind == CROSSWALK)
    outlines = (shape[:-1] if np.array_equal(shape[:1], shape[-1:]) else shape for shape in shapes)
    return Polylines.of([outline for outline in outlines if len(outline) >= 3])


def _surface(centres: Polylines) -> KDTree:
    lane, rank = count_off(np.ceil(centres.lengths() / GROUND_SPACING_M).astype(int) + 1)
    return KDTree(points_along(centres, lane, rank * GROUND_SPACING_M, centres.points))
