"""Where pedestrians can walk: how sidewalks join, and where the road can be crossed."""

import numpy as np
from scipy.spatial import KDTree

from drive_il.scene.geometry import count_off
from drive_il.scene.roadmap import LaneKind, Polylines
from drive_il.world.boxes import to_local
from drive_il.world.roads import CROSSED, SITE, distances_along, extremes, positions, ranges

JOIN_M = 2.0
SITE_EVERY_POINTS = 6  # unmarked crossings are 12 m apart
WIDEST_CROSSING_M = 30.0
CLEARANCE_M = 2.0  # a lane whose centre comes this near a walk is crossed by it
KERB_MARGIN_M = 0.9


def join_sidewalks(lanes: np.ndarray, points: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """(lanes,) bool: the sidewalks that keep off the road. Fills in their `joins` and `walkable`."""
    xyz, owner = positions(points), points["lane"]
    road, walk = (np.flatnonzero(kind[owner] == k) for k in (LaneKind.DRIVING, LaneKind.SIDEWALK))
    usable = kind == LaneKind.SIDEWALK
    if len(road):
        distance, nearest = KDTree(xyz[road]).query(xyz[walk])
        usable[owner[walk[distance < points["half_width"][road[nearest]] + 0.5]]] = False
    chosen = np.flatnonzero(usable)
    ends = (lanes["first_point"][chosen, None] + lanes["segments"][chosen, None] * [0, 1]).ravel()
    distance, nearest = KDTree(xyz[ends]).query(xyz[ends], k=3, distance_upper_bound=JOIN_M)
    met = np.append(ends, -1)[nearest]
    met[np.isinf(distance) | (owner[met] == owner[ends, None])] = -1
    lanes["joins"][chosen] = met[np.arange(len(met)), np.argmax(met >= 0, axis=1)].reshape(-1, 2)
    lanes["walkable"] = usable
    return usable


def find_crossing_sites(
    lanes: np.ndarray, points: np.ndarray, driving: np.ndarray, sidewalks: np.ndarray, crossings: Polylines
) -> tuple[np.ndarray, np.ndarray]:
    """The SITE and CROSSED tables. Fills in the `site` of the points at which they start."""
    xyz, owner = positions(points), points["lane"]
    road, walk = np.flatnonzero(driving[owner]), np.flatnonzero(sidewalks[owner])
    if not len(road) or not len(walk):
        return np.zeros(0, SITE), np.zeros(0, CROSSED)
    road_tree, walk_tree = KDTree(xyz[road]), KDTree(xyz[walk])
    marked = walk[_marked_ends(crossings, walk_tree)]
    unmarked = walk[_facing_pairs(points[walk], road_tree, walk_tree)]
    start, goal = np.concatenate([unmarked, marked]).T

    site, point, along = _points_crossed(xyz[start], xyz[goal], road_tree)
    point = road[point]
    sites = np.zeros(len(start), SITE)
    sites["goal"], sites["marked"] = goal, np.arange(len(start)) >= len(unmarked)
    nearest_edge, _ = extremes(site, along - points["half_width"][point], len(sites))
    sites["kerb"] = np.maximum(nearest_edge - KERB_MARGIN_M, 0)

    keys, row = np.unique(site * len(lanes) + owner[point], return_inverse=True)
    low, high = extremes(row, distances_along(lanes, points)[point], len(keys))
    crossed = np.zeros(len(keys), CROSSED)
    crossed["lane"], crossed["distance"] = keys % len(lanes), (low + high) / 2
    crossed["half_length"] = np.maximum((high - low) / 2, 0.5)
    crossed["left_behind"] = extremes(row, along + points["half_width"][point] + 0.3, len(keys))[1]
    sites["crossed"] = ranges(keys // len(lanes), len(sites))

    at_junction = np.bincount(site, lanes["in_junction"][owner[point]], len(sites)) > 0
    offered = np.flatnonzero((np.diff(sites["crossed"])[:, 0] > 0) & ((sites["marked"] > 0) | ~at_junction))
    points["site"][start[offered]] = offered
    return sites, crossed


def _marked_ends(crossings: Polylines, walk_tree: KDTree) -> np.ndarray:
    """(sites, 2): the sidewalk points at the two ends of each marked crossing, in both orders."""
    pairs = []
    for index in range(len(crossings)):
        outline = crossings[index].astype(np.float64)
        middle = outline.mean(axis=0)
        axis = np.linalg.svd(outline - middle, full_matrices=False)[2][0]
        extent = (outline - middle) @ axis
        distance, ends = walk_tree.query(middle + np.outer([extent.min() - 1, extent.max() + 1], axis))
        if distance.max() < 4 and ends[0] != ends[1]:
            pairs += [ends, ends[::-1]]
    return np.array(pairs, int).reshape(-1, 2)


def _facing_pairs(walk: np.ndarray, road_tree: KDTree, walk_tree: KDTree) -> np.ndarray:
    """(sites, 2): some sidewalk points, each with the one straight across the road from it."""
    start = np.arange(0, len(walk), SITE_EVERY_POINTS)
    here = positions(walk[start])
    to_road, nearest = road_tree.query(here)
    offset = road_tree.data[nearest] - here
    cos, sin = walk["cos"][start], walk["sin"][start]
    side = np.sign(to_local(offset[:, 0], offset[:, 1], cos, sin)[1])
    across = np.stack([-sin * side, cos * side, 0 * side], axis=1)
    reach = np.arange(1.0, WIDEST_CROSSING_M)
    distance, met = walk_tree.query(
        here[:, None] + reach[:, None] * across[:, None], distance_upper_bound=1.3
    )
    hit = np.isfinite(distance) & (reach > to_road[:, None] + 1)
    goal = met[np.arange(len(start)), hit.argmax(axis=1)]
    return np.stack([start, goal], axis=1)[hit.any(axis=1)]


def _points_crossed(start: np.ndarray, goal: np.ndarray, road_tree: KDTree) -> tuple[np.ndarray, ...]:
    """For each road point near a walk: the walk's number, the point's, and how far along the walk it is."""
    length = np.linalg.norm(goal - start, axis=1)
    samples = np.ceil(length).astype(int) + 1
    site, rank = count_off(samples)
    share = rank / (samples[site] - 1)
    on_walks = KDTree(start[site] + share[:, None] * (goal - start)[site])
    near = on_walks.sparse_distance_matrix(road_tree, CLEARANCE_M, output_type="ndarray")
    site, point = site[near["i"]], near["j"]
    along = ((road_tree.data[point] - start[site]) * (goal - start)[site]).sum(axis=1) / length[site]
    return site, point, along
