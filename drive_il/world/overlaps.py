"""Find where cars on different lanes could touch: lanes that cross, join or part."""

from collections import defaultdict
from itertools import permutations

import numpy as np
from scipy.spatial import KDTree

from drive_il.world.boxes import STOREY_M, boxes_overlap, to_local
from drive_il.world.dynamics import REAR_AXLE_M
from drive_il.world.roads import FAR, OVERLAP, distances_along, extremes, positions, ranges

FOOTPRINT_M = (5.6, 2.4)  # the largest car, with a margin for steering error
TAIL_M = 3.5  # a car's tail is off a lane once its middle is this far beyond the end
LATE_GATE_M = 15.0  # cars wait at a lane's start, unless its first conflict is further on than this


def find_overlaps(
    lanes: np.ndarray, points: np.ndarray, links: np.ndarray, driving: np.ndarray
) -> np.ndarray:
    """The OVERLAP table. Fills in the lanes' `conflicts`, `forks`, `gate` and `clear`."""
    count = len(lanes)
    forking, joining = _sharing(links, count), _sharing(links[:, ::-1], count)
    candidates = driving & (lanes["in_junction"] > 0)
    candidates[np.concatenate([forking, joining]) // count] = True
    point, other_point = _touching(lanes, points, np.flatnonzero(candidates[points["lane"]]))

    owner = points["lane"].astype(np.int64)
    pairs, pair = np.unique(owner[point] * count + owner[other_point], return_inverse=True)
    lane, other = np.divmod(pairs, count)
    distance = distances_along(lanes, points)
    start, end = extremes(pair, distance[point], len(pairs))
    _, other_end = extremes(pair, distance[other_point], len(pairs))
    other_end += np.where(other_end > lanes["length"][other] - 0.5, TAIL_M, 1.0)

    fork = np.isin(pairs, forking)
    crossing = (lanes["in_junction"][lane] > 0) & (lanes["in_junction"][other] > 0)
    conflict = (crossing | np.isin(pairs, joining)) & ~fork & ~np.isin(pairs, _in_sequence(lanes, links))
    gate, _ = extremes(lane[conflict], start[conflict], count)
    _, clear = extremes(lane[conflict], end[conflict], count)
    lanes["gate"] = np.where(gate > LATE_GATE_M, gate, 0)
    lanes["clear"] = np.where(gate < FAR, clear, 0)
    lanes["conflicts"] = ranges(lane[conflict], count)
    lanes["forks"] = ranges(lane[fork], count) + conflict.sum()
    overlaps = np.zeros(len(pairs), OVERLAP)
    overlaps["other"], overlaps["end"], overlaps["other_end"] = other, end + 1.0, other_end
    return np.concatenate([overlaps[conflict], overlaps[fork]], dtype=OVERLAP)


def _touching(lanes: np.ndarray, points: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of the chosen points, in both orders and on different lanes, at which two cars would touch."""
    xyz = positions(points)
    near = KDTree(xyz[chosen, :2]).query_pairs(float(np.hypot(*FOOTPRINT_M)), output_type="ndarray")
    a, b = chosen[near].T
    keep = (points["lane"][a] != points["lane"][b]) & (np.abs(xyz[a, 2] - xyz[b, 2]) < STOREY_M)
    a, b = a[keep], b[keep]

    # In a bend a car points where the lane did at its rear axle.
    first = lanes["first_point"][points["lane"]]
    back = np.rint(REAR_AXLE_M / lanes["spacing"][points["lane"]] + 0.5).astype(int)
    axle = np.maximum(np.arange(len(points)) - back, first)
    cos, sin = points["cos"][axle], points["sin"][axle]
    ahead, left = to_local(xyz[b, 0] - xyz[a, 0], xyz[b, 1] - xyz[a, 1], cos[a], sin[a])
    hit = boxes_overlap(ahead, left, *to_local(cos[b], sin[b], cos[a], sin[a]), FOOTPRINT_M, FOOTPRINT_M)
    return np.concatenate([a[hit], b[hit]]), np.concatenate([b[hit], a[hit]])


def _following(links: np.ndarray) -> dict[int, list[int]]:
    following = defaultdict(list)
    for before, after in links.tolist():
        following[before].append(after)
    return following


def _sharing(links: np.ndarray, count: int) -> np.ndarray:
    """`a * count + b` for the lanes a and b that follow one and the same lane."""
    groups = _following(links).values()
    return np.array([a * count + b for group in groups for a, b in permutations(group, 2)], np.int64)


def _in_sequence(lanes: np.ndarray, links: np.ndarray) -> np.ndarray:
    """`a * count + b` for lanes within a car's length of each other along the road, and for a = b."""
    following, length, count = _following(links), lanes["length"].tolist(), len(lanes)
    pairs = set()
    for lane in list(following):
        pending = [(after, 0.0) for after in following[lane]]
        while pending:
            after, gap = pending.pop()
            if lane * count + after not in pairs:
                pairs |= {lane * count + after, after * count + lane}
                if gap + length[after] < FOOTPRINT_M[0] + 1.6:
                    pending += [(further, gap + length[after]) for further in following[after]]
    return np.array(sorted(pairs), np.int64)
