"""Draws a town from a seed: its streets, its junctions and who gives way."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from random import Random

from scipy.sparse import coo_array, csgraph

from drive_il.datasets.towns import grid
from drive_il.datasets.towns.curves import MAX_RADIUS, Curve, Pose, rounded
from drive_il.datasets.towns.grid import Cell, Chain, Site, Skeleton
from drive_il.datasets.towns.junctions import STRAIGHT, Intersection, Roundabout
from drive_il.datasets.towns.network import Control, Port, Road, Town, Widths

MIN_ROAD_LENGTH = {1: 35.0, 2: 45.0}  # m, by lanes each way
STRAIGHT_APPROACH = 5.0  # m before a junction
MAX_AVENUE_SHARE = 0.35  # of the streets' length
SPEED_SIGN_SHARE = 0.2  # of the streets
STOP_SHARE = 0.25  # of the intersections; the others have lights
GAP_GROWTH = 3.0  # m by which the smallest block grows after each town that does not fit

Node = Intersection | Roundabout
LanesByArm = dict[int, int]


def plan_town(seed: int, blocks: int) -> Town:
    """The first town drawn from the seed that has room for its roads and no lane out of reach."""
    rng = Random(seed)
    widths = Widths(lane=round(rng.uniform(3.5, 4.0), 2), sidewalk=round(rng.uniform(2.5, 4.0), 2))
    for attempt in count():
        skeleton = _varied_skeleton(rng, blocks)
        min_gap = min(grid.MIN_GAP + GAP_GROWTH * attempt, grid.MAX_GAP)
        town = _draw_town(rng, widths, skeleton, grid.place_cells(rng, blocks, skeleton.roundabouts, min_gap))
        if _has_room(town) and _is_connected(town):
            break
    return town


def _varied_skeleton(rng: Random, blocks: int) -> Skeleton:
    """One without a street that returns to its own junction, and with every feature if there is room."""
    while True:
        skeleton = grid.draw_skeleton(rng, blocks)
        shapes = {len(arms) for cell, arms in _arms(skeleton).items() if cell not in skeleton.roundabouts}
        complete = blocks == 2 or (shapes == {3, 4} and skeleton.avenues)
        mostly_narrow = _span(skeleton.avenues) <= MAX_AVENUE_SHARE * _span(skeleton.chains)
        if complete and mostly_narrow and all(chain[0] != chain[-1] for chain in skeleton.chains):
            return skeleton


def _span(chains: Iterable[Chain]) -> int:
    """Their length, in blocks."""
    return sum(len(chain) - 1 for chain in chains)


def _ends(chain: Chain) -> list[tuple[Cell, int]]:
    """The junction and its arm, at the chain's start and at its end."""
    return [(cell, grid.side_towards(cell, other)) for cell, other in (chain[:2], chain[:-3:-1])]


def _lanes(skeleton: Skeleton, chain: Chain) -> int:
    return 2 if chain in skeleton.avenues else 1


def _arms(skeleton: Skeleton) -> dict[Cell, LanesByArm]:
    arms: dict[Cell, LanesByArm] = defaultdict(dict)
    for chain in skeleton.chains:
        for cell, side in _ends(chain):
            arms[cell][side] = _lanes(skeleton, chain)
    return arms


def _draw_town(rng: Random, widths: Widths, skeleton: Skeleton, sites: dict[Cell, Site]) -> Town:
    nodes = _draw_nodes(rng, widths, skeleton, sites)
    town = Town(widths, roads=[], junctions=[])
    ports: dict[Cell, dict[int, Port]] = defaultdict(dict)
    signposted = rng.sample(skeleton.chains, math.ceil(SPEED_SIGN_SHARE * len(skeleton.chains)))
    for chain in skeleton.chains:
        start, end = (_mouth(nodes[cell], side) for cell, side in _ends(chain))
        bends = [sites[cell].point for cell in chain[1:-1]]
        road = _draw_street(rng, widths, _lanes(skeleton, chain), start, bends, end.reversed())
        road = replace(road, speed_signs=chain in signposted)
        town.roads.append(road)
        for (cell, side), at_start in zip(_ends(chain), (True, False), strict=True):
            ports[cell][side] = Port(road, at_start)
    for cell, arms in ports.items():
        roads, junctions = nodes[cell].build(arms)
        town.roads.extend(roads)
        town.junctions.extend(junctions)
    return town


def _mouth(node: Node, side: int) -> Pose:
    """Where a street leaves a junction."""
    return Pose(node.site.point, node.site.direction(side)).moved(node.setback(side))


def _draw_nodes(rng: Random, widths: Widths, skeleton: Skeleton, sites: dict[Cell, Site]) -> dict[Cell, Node]:
    arms = _arms(skeleton)
    nodes: dict[Cell, Node] = {
        cell: Roundabout(sites[cell], widths, rng.uniform(20, 22)) for cell in sorted(skeleton.roundabouts)
    }
    # Stop signs go to the quietest junctions, and the busiest always has crosswalks.
    quiet_first = sorted(
        (cell for cell in arms if cell not in nodes),
        key=lambda cell: max(arms[cell].values()) + rng.gauss(0, 0.5),
    )
    for rank, cell in enumerate(quiet_first):
        lanes = arms[cell]
        control = Control.STOP if rank < round(STOP_SHARE * len(quiet_first)) else Control.LIGHT
        controlled = _stopping_arms(rng, lanes) if control is Control.STOP else sorted(lanes)
        crosswalks = len(controlled) == len(lanes) and (cell == quiet_first[-1] or rng.random() < 0.5)
        nodes[cell] = Intersection(
            sites[cell], widths, lanes, rng.uniform(5, 8), control, controlled, crosswalks
        )
    return nodes


def _stopping_arms(rng: Random, lanes: LanesByArm) -> list[int]:
    """Every arm, or all but the widest road that goes straight through."""
    sides = sorted(lanes)
    through = [(side, side + STRAIGHT) for side in sides if side + STRAIGHT in lanes]
    major = max(through, key=lambda pair: lanes[pair[0]] + lanes[pair[1]] + rng.random())
    minor = [side for side in sides if side not in major]
    all_way = max(lanes.values()) == 1 and rng.random() < 0.4
    return sides if all_way else minor


def _draw_street(
    rng: Random, widths: Widths, lanes: int, start: Pose, bends: list[complex], end: Pose
) -> Road:
    corner_radius = widths.to_kerb(lanes) + widths.sidewalk + rng.triangular(2, 28, 2)
    return Road(
        _street_curve(start, bends or _bow(rng, start, end), end, corner_radius),
        lanes,
        speed_kmh=50 if lanes > 1 else rng.choice((30, 40, 40, 50)),
        solid_centre=rng.random() < 0.3,
    )


def _bow(rng: Random, start: Pose, end: Pose) -> list[complex]:
    """Now and then a point beside the middle of a long street, to curve it."""
    chord = end.point - start.point
    if abs(chord) < 65 or rng.random() > 0.35:
        return []
    return [start.point + chord * complex(0.5, rng.uniform(-0.08, 0.08))]


def _street_curve(start: Pose, bends: list[complex], end: Pose, corner_radius: float) -> Curve:
    points = [start.point, *bends, end.point]
    # These two make the street meet each junction along the junction's axis.
    first = start.moved(abs(points[1] - points[0]) * 0.3).point
    last = end.moved(-abs(points[-1] - points[-2]) * 0.3).point
    return rounded(
        [start.point, first, *bends, last, end.point],
        lambda turn: corner_radius if turn > math.pi / 4 else MAX_RADIUS,
        STRAIGHT_APPROACH,
    )


def _has_room(town: Town) -> bool:
    """Streets are long enough, and no bend is so tight that its inner sidewalk folds over."""
    return all(
        road.curve.length >= MIN_ROAD_LENGTH[road.lanes]
        and max(abs(piece.curvature) for piece in road.curve.pieces)
        < 1 / (town.widths.to_kerb(road.lanes) + town.widths.sidewalk + 1.5)
        for road in town.roads
        if not road.ring
    )


def _is_connected(town: Town) -> bool:
    """Every lane leads to every other, with no lane change. A lane is named by the port that it leads to."""
    numbers: dict[tuple[Port, int], int] = defaultdict(count().__next__)
    sources, targets = [], []
    for junction in town.junctions:
        for connector in junction.connectors:
            far_end = Port(connector.target.road, not connector.target.at_start)
            sources.append(numbers[connector.source, connector.source_lane])
            targets.append(numbers[far_end, connector.target_lane])
    graph = coo_array(([1] * len(sources), (sources, targets)), shape=(len(numbers), len(numbers)))
    return csgraph.connected_components(graph, connection="strong", return_labels=False) == 1
