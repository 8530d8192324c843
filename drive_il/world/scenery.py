"""What stands beside the roads, and the land under it. Both follow from the map alone."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from drive_il.compute.table import record
from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import LaneKind, Lanes, Polylines, RoadMap, SignalKind, once_per_map

f32 = np.float32

# An upright box standing on z. A tree's box is its trunk.
PROP = record(
    x=f32, y=f32, z=f32, cos=f32, sin=f32, length=f32, width=f32, height=f32,
    signal=np.int32,  # the signal that a pole carries, else -1
    kind=np.int8,  # PropKind
    solid=np.int8,  # a car can hit it
)  # fmt: skip

# A place on a lane's centre line. `grade` is the rise per metre along (cos, sin).
LANE_POINT = record(
    x=f32, y=f32, z=f32, cos=f32, sin=f32, grade=f32, width=f32, speed_limit=f32, lane=np.int32
)  # fmt: skip

POLE_M = 0.14  # the thickness of poles and lamp posts
POLE_HEIGHT_M = 2.0
LANE_CLEARANCE_M = 0.8  # from a driving lane's edge to the middle of a pole
WALK_CLEARANCE_M = 0.85  # from a sidewalk's centre line
ACROSS_FROM_M = 6.0  # a pole this far beyond its stop line is across the junction
WAITING_BACK_M = 5.5  # from a stop line to the eyes of a driver who waits there
WIDEST_GLANCE = math.radians(38)
REPEATER_AHEAD_M = 22.0
TERRAIN_CELL_M = 8.0
MAX_TERRAIN_SIDE = 256  # cells


class PropKind(IntEnum):
    BUILDING = 0
    TREE = 1
    LAMP_POST = 2
    SIGNAL_POLE = 3


def is_logged(road_map: RoadMap) -> bool:
    """Whether a map comes with a log, so that it only sketches the road. A town's lanes are the road."""
    return road_map.kerbs_bound_road is not None or not len(road_map.lanes)


class Ruler:
    """Finds LANE_POINTs on lines. Their `lane` is the line, and they have a width if the lines are lanes."""

    def __init__(self, lines: Polylines | Lanes) -> None:
        self.lanes = lines if isinstance(lines, Lanes) else None
        self.lines = lines.centres if isinstance(lines, Lanes) else lines
        self.along = self.lines.distances()
        self.lengths = self.along[self.lines.offsets[1:] - 1]

    def at(self, line: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """(n,) at (n,) distances along (n,) lines."""
        lines, along = self.lines, self.along
        starts = np.concatenate([[0.0], np.cumsum(self.lengths + 1)])
        axis = along + np.repeat(starts[:-1], np.diff(lines.offsets))
        first = np.searchsorted(axis, distance + starts[line], side="right") - 1
        first = np.clip(first, lines.offsets[line], lines.offsets[line + 1] - 2)
        start = lines.points.take(first, axis=0)
        step = lines.points.take(first + 1, axis=0) - start
        length = np.maximum(along[first + 1] - along[first], 1e-6)
        share = np.clip((distance - along[first]) / length, 0, 1)
        points = np.zeros(len(line), LANE_POINT)
        points["x"], points["y"], points["z"] = (start + share[:, None] * step).T
        heading = np.arctan2(step[:, 1], step[:, 0])
        points["cos"], points["sin"] = np.cos(heading), np.sin(heading)
        points["grade"], points["lane"] = np.clip(step[:, 2] / length, -0.5, 0.5), line
        if self.lanes is not None:
            points["width"] = self.lanes.width[first] * (1 - share) + self.lanes.width[first + 1] * share
            points["speed_limit"] = self.lanes.speed_limit[first]
        return points

    def divide(self, counts: np.ndarray) -> np.ndarray:
        """In the middles of `counts` (lines,) equal parts of each line."""
        line, rank = count_off(counts.astype(np.int64))
        return self.at(line, (rank + 0.5) * self.lengths[line] / counts[line])

    def every(self, spacing_m: float, wanted: np.ndarray | bool = True) -> np.ndarray:
        """At most this far apart, on the (lines,) wanted ones."""
        return self.divide(np.ceil(self.lengths / spacing_m) * wanted)


def lane_points_at(lanes: Lanes, lane: np.ndarray, distance: np.ndarray) -> np.ndarray:
    return Ruler(lanes).at(lane, distance)


def sample_lanes(lanes: Lanes, counts: np.ndarray) -> np.ndarray:
    return Ruler(lanes).divide(counts)


def offset_xy(poses: np.ndarray, forward: np.ndarray | float, left: np.ndarray | float) -> np.ndarray:
    """(..., 2) places in the frames of records that have x, y, cos and sin."""
    x = poses["x"] + forward * poses["cos"] - left * poses["sin"]
    return np.stack([x, poses["y"] + forward * poses["sin"] + left * poses["cos"]], axis=-1)


def seen_from(poses: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far forward and to the left of each pose its place is. Both are records."""
    dx, dy = places["x"] - poses["x"], places["y"] - poses["y"]
    return dx * poses["cos"] + dy * poses["sin"], dy * poses["cos"] - dx * poses["sin"]


@dataclass(frozen=True, eq=False)
class Terrain:
    """Heights that follow the roads and stay under the lowest, so an overpass keeps its opening."""

    corner: np.ndarray  # (2,) x and y of heights[0, 0]
    cell_m: float
    heights: np.ndarray  # (along x, along y)
    floor: float  # the height of the plain around the map

    def height_at(self, xy: np.ndarray) -> np.ndarray:
        """(...,) at (..., 2)."""
        cells = np.moveaxis((xy - self.corner) / self.cell_m, -1, 0)
        return ndimage.map_coordinates(self.heights, cells, order=1, mode="nearest")


@once_per_map
def shape_terrain(road_map: RoadMap) -> Terrain:
    points = Ruler(road_map.lanes).every(2)
    floor = float(road_map.lanes.centres.points[:, 2].min()) - 0.05 if len(points) else 0.0
    xy = np.concatenate([offset_xy(points, 0, side * points["width"]) for side in (-0.5, 0, 0.5)])
    return terrain_under(xy, np.tile(points["z"], 3), floor, TERRAIN_CELL_M)


def terrain_under(xy: np.ndarray, z: np.ndarray, floor: float, cell_m: float) -> Terrain:
    """Of (n, 2) places on the road at (n,) heights. A large map gets larger cells."""
    if not len(z) or z.max() < floor + 0.3:
        return Terrain(np.zeros(2), cell_m, np.full((2, 2), floor), floor)
    cell_m = max(cell_m, float(np.ptp(xy, axis=0).max()) / MAX_TERRAIN_SIDE)
    border = 10
    corner = xy.min(axis=0) - border * cell_m
    cells = ((xy - corner) / cell_m).astype(int)
    lowest = np.full(cells.max(axis=0) + border + 1, np.inf)
    np.minimum.at(lowest, tuple(cells.T), z - 0.1)
    lowest = ndimage.minimum_filter(lowest, size=2)  # a corner lies under all four of its cells' roads
    open_land = np.isinf(lowest)
    cells_away, nearest = ndimage.distance_transform_edt(open_land, return_indices=True)
    falling = lowest[tuple(nearest)] - 0.25 * np.maximum(cells_away * cell_m - 24, 0)
    heights = np.where(open_land, ndimage.uniform_filter(np.maximum(falling, floor), 3), lowest)
    return Terrain(corner, cell_m, np.where(heights < floor + 0.25, floor, heights), floor)


class Discs:
    """A union of discs about points, seen from above."""

    def __init__(self, points: np.ndarray, radius: np.ndarray | float) -> None:
        radii = np.broadcast_to(radius, len(points)).astype(np.float64)
        self.reach = radii.max(initial=0.0) + 1e-3
        # Lifting each centre by this much turns every disc into a slice of a ball of one radius.
        lifted = np.column_stack([points["x"], points["y"], np.sqrt(self.reach**2 - radii**2)])
        self.tree = cKDTree(lifted, balanced_tree=False)

    def cover(self, xy: np.ndarray) -> np.ndarray:
        """(...,) bool for (..., 2)."""
        flat = np.concatenate([xy, np.zeros_like(xy[..., :1])], axis=-1)
        return np.isfinite(self.tree.query(flat, distance_upper_bound=self.reach)[0])


@once_per_map
def place_props(road_map: RoadMap) -> np.ndarray:
    """(props,) PROP. No solid one is on a sidewalk's centre line or within 0.6 m of a driving lane.

    A log's map has none: what the camera shows beside its roads is made up, so no car may hit it.
    """
    if is_logged(road_map):
        return np.zeros(0, PROP)
    lanes, terrain = road_map.lanes, shape_terrain(road_map)
    rng = np.random.default_rng(len(lanes))
    points = Ruler(lanes).every(0.8)
    kind, half = lanes.kind[points["lane"]], points["width"] / 2
    in_use = (kind == LaneKind.DRIVING) | (kind == LaneKind.SIDEWALK)
    clear = np.where(kind == LaneKind.DRIVING, half + LANE_CLEARANCE_M + 0.1, WALK_CLEARANCE_M) * in_use

    poles = _signal_poles(road_map, Discs(points[in_use], clear[in_use]))
    buildings = _buildings(lanes, terrain, Discs(points, np.maximum(half, 1.0) + 1.6), rng)
    buildings = buildings[~_enclose(buildings, poles)]
    paved = Discs(points, np.maximum(half, clear) + 0.3)
    posts = _on_verges(lanes, PropKind.LAMP_POST, 34.0, 0.5, POLE_M, terrain, paved)
    posts["height"] = 6.5
    trees = _on_verges(lanes, PropKind.TREE, 19.0, 1.5, 0.35, terrain, paved)
    trees["height"] = rng.uniform(2.8, 4.2, len(trees))
    # A crown would hide a light, and a post would be mistaken for one.
    hidden = Discs(poles, 13.0).cover(offset_xy(trees, 0, 0))
    trees = trees[~hidden & (rng.random(len(trees)) < 0.55)]
    posts = posts[~Discs(poles, 6.0).cover(offset_xy(posts, 0, 0))]
    return np.concatenate([poles, buildings, posts, trees], dtype=PROP)


def new_props(kind: PropKind, count: int, thickness: float = 0.0) -> np.ndarray:
    props = np.zeros(count, PROP)
    props["kind"], props["solid"], props["signal"] = kind, 1, -1
    props["length"] = props["width"] = thickness
    return props


def _signal_poles(road_map: RoadMap, in_the_way: Discs) -> np.ndarray:
    """A pole for each signal that is not paint, and repeaters, so that every waiting driver sees a light."""
    signals, stop_lines = road_map.signals, road_map.stop_lines
    poles = new_props(PropKind.SIGNAL_POLE, len(signals), POLE_M)
    poles["x"], poles["y"], poles["z"] = signals.position.T
    poles["cos"], poles["sin"] = np.cos(signals.heading), np.sin(signals.heading)
    poles["signal"], poles["height"] = np.arange(len(signals)), POLE_HEIGHT_M
    lit = signals.kind[stop_lines.signal] == SignalKind.LIGHT
    lines = lane_points_at(road_map.lanes, stop_lines.lane[lit], stop_lines.distance[lit])
    light = stop_lines.signal[lit]

    # A light that stands short of its stop line would be beside a waiting driver, so it moves up.
    shortfall = np.zeros(len(poles))
    np.maximum.at(shortfall, light, -0.5 - seen_from(lines, poles[light])[0])
    poles["x"], poles["y"] = offset_xy(poles, np.minimum(shortfall, 2 * WAITING_BACK_M), 0).T
    poles = _nudged(poles, in_the_way, road_map.left_hand_traffic)

    forward, left = seen_from(lines, poles[light])
    unseen = (forward < ACROSS_FROM_M) & (np.abs(np.arctan2(left, forward + WAITING_BACK_M)) > WIDEST_GLANCE)
    repeaters = poles[np.unique(light[unseen])]
    repeaters["x"], repeaters["y"] = offset_xy(repeaters, REPEATER_AHEAD_M, 0).T
    poles = np.concatenate([poles, _nudged(repeaters, in_the_way, road_map.left_hand_traffic)], dtype=PROP)
    return poles[~signals.painted[poles["signal"]]]


def _nudged(poles: np.ndarray, in_the_way: Discs, left_hand_traffic: bool) -> np.ndarray:
    """Each at the nearest free spot, by preference outward and ahead. With none, cars pass through it."""
    radii, angles = np.r_[0:2:0.2, 2:12.1:0.5], np.arange(12) * math.tau / 12
    forward, outward = np.outer(radii, np.cos(angles)).ravel(), np.outer(radii, np.sin(angles)).ravel()
    order = np.argsort(np.hypot(forward, outward) - 0.3 * outward - 0.1 * forward, kind="stable")
    left = outward if left_hand_traffic else -outward
    spots = offset_xy(poles[:, None], forward[order], left[order])
    free = ~in_the_way.cover(spots)
    poles["x"], poles["y"] = spots[np.arange(len(poles)), free.argmax(axis=1)].T
    poles["solid"] = free.any(axis=1)
    return poles


def _enclose(boxes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(boxes,) bool: one of the places is in the box, or within a metre of it."""
    boxes = boxes[:, None]
    forward, left = seen_from(boxes, places)
    return ((np.abs(forward) < boxes["length"] / 2 + 1) & (np.abs(left) < boxes["width"] / 2 + 1)).any(axis=1)


def roadsides(lanes: Lanes, spacing_m: float) -> np.ndarray:
    """LANE_POINTs on both edges of every lane outside junctions, turned to have the lane on their right."""
    ruler = Ruler(lanes)
    points = ruler.divide(np.round(ruler.lengths / spacing_m) * (lanes.junction < 0))
    turned = points.copy()
    turned["cos"], turned["sin"] = -points["cos"], -points["sin"]
    edges = np.concatenate([points, turned], dtype=LANE_POINT)
    edges["x"], edges["y"] = offset_xy(edges, 0, edges["width"] / 2).T
    return edges


def stand_back(props: np.ndarray, edges: np.ndarray, distance: np.ndarray | float) -> None:
    props["x"], props["y"] = offset_xy(edges, 0, distance).T
    props["z"], props["cos"], props["sin"] = edges["z"], edges["cos"], edges["sin"]


def spread_out(props: np.ndarray, distance: float) -> np.ndarray:
    """Without the later one of any two that are closer than `distance`."""
    pairs = cKDTree(offset_xy(props, 0, 0)).query_pairs(distance, output_type="ndarray")
    return np.delete(props, pairs[:, 1])


def _on_verges(
    lanes: Lanes, kind: PropKind, spacing_m: float, back_m: float, thickness: float, terrain: Terrain,
    paved: Discs,
) -> np.ndarray:  # fmt: skip
    edges = roadsides(lanes, spacing_m)
    props = new_props(kind, len(edges), thickness)
    stand_back(props, edges, back_m)
    xy = offset_xy(props, 0, 0)
    props["z"] = terrain.height_at(xy)
    return spread_out(props[~paved.cover(xy) & (np.abs(props["z"] - edges["z"]) < 1.5)], 5.0)


def plan_buildings(edges: np.ndarray, least_m: float, most_m: float, rng: np.random.Generator) -> np.ndarray:
    """A building of some size to the left of each edge, with its front between these distances from it."""
    props = new_props(PropKind.BUILDING, len(edges))
    props["length"], props["width"] = rng.uniform(11, 18, len(props)), rng.uniform(8, 13, len(props))
    props["height"] = 3.2 * rng.choice([1.3, 2, 2, 3, 3, 4, 5, 7], len(props))
    stand_back(props, edges, rng.uniform(least_m, most_m, len(props)) + props["width"] / 2)
    return props


def _buildings(lanes: Lanes, terrain: Terrain, paved: Discs, rng: np.random.Generator) -> np.ndarray:
    props = plan_buildings(roadsides(lanes, 19.0), 2.5, 6, rng)
    props = props[(rng.random(len(props)) < 0.88) & ~paved.cover(offset_xy(props, 0, 0))]

    forward, left = np.mgrid[-0.5:0.5:7j, -0.5:0.5:5j].reshape(2, -1)
    boxes = props[:, None]
    footprint = offset_xy(boxes, forward * boxes["length"], left * boxes["width"])
    ground = terrain.height_at(footprint)
    props["z"] = ground.min(axis=1)
    props["height"] += np.ptp(ground, axis=1)
    return spread_out(props[~paved.cover(footprint).any(axis=1) & (np.ptp(ground, axis=1) < 4)], 10.0)
