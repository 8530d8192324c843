"""Lanes and their graph, from the two boundaries that the semantic map gives each."""

import numpy as np

from drive_il.datasets.lyft.elements import Elements, Lane
from drive_il.scene.geometry import directions, points_along
from drive_il.scene.roadmap import LaneKind, Lanes, Polylines

FINEST_M = 0.25
NARROWEST_M = 0.1
WIDEST_LINK_M = 10.0


def build_lanes(lanes: list[Lane], elements: Elements, origin: np.ndarray) -> tuple[Lanes, int]:
    """Also counts the links left out, since they lead to no lane or to one that starts elsewhere."""
    left = Polylines.of([lane.left.points - origin for lane in lanes])
    right = Polylines.of([lane.right.points - origin for lane in lanes])
    centres, width = _centres(left, right)
    start, end = centres.points[centres.offsets[:-1]], centres.points[centres.offsets[1:] - 1]
    driving = np.array([not lane.bikes_only for lane in lanes])
    numbers = {lane.id: number for number, lane in enumerate(lanes)}

    pairs = [(number, numbers.get(after, -1)) for number, lane in enumerate(lanes) for after in lane.ahead]
    links = np.array(pairs, np.int32).reshape(-1, 2)
    meet = (links[:, 1] >= 0) & (
        np.linalg.norm(start[links[:, 1]] - end[links[:, 0]], axis=1) < WIDEST_LINK_M
    )

    beside = np.array([[numbers.get(other, -1) for other in lane.changes] for lane in lanes], np.int32).T
    same_way = ((end - start)[beside] * (end - start)).sum(axis=2) > 0
    beside = np.where(same_way & driving & driving[beside], beside, -1)

    limits = np.array([elements.speed_limits.get(lane.parent, (0, 0))[lane.backward] for lane in lanes])
    built = Lanes(
        ids=tuple(lane.id for lane in lanes),
        centres=centres,
        width=width,
        speed_limit=limits.astype(np.float32)[centres.owners()],
        kind=np.where(driving, LaneKind.DRIVING, LaneKind.SHOULDER).astype(np.int8),
        junction=_junctions(lanes, elements.junctions),
        left=np.ascontiguousarray(beside[0]),
        right=np.ascontiguousarray(beside[1]),
        links=links[meet & driving[links].all(axis=1)],
    )
    return built, int((~meet).sum())


def _centres(left: Polylines, right: Polylines) -> tuple[Polylines, np.ndarray]:
    """The lines midway, with a point wherever either boundary has one, and their (points,) widths."""
    cells = np.ceil(np.maximum(left.lengths(), right.lengths()) / FINEST_M).astype(np.int64)
    first_cell = np.cumsum(cells + 1) - cells - 1
    corners = [
        first_cell[side.owners()] + np.rint(side.distances() * (cells / side.lengths())[side.owners()])
        for side in (left, right)
    ]
    cell = np.unique(np.concatenate(corners))
    lane = np.searchsorted(first_cell, cell, side="right") - 1
    share = (cell - first_cell[lane]) / cells[lane]
    on_left, on_right = (
        points_along(side, lane, share * side.lengths()[lane], side.points) for side in (left, right)
    )
    offsets = np.searchsorted(lane, np.arange(len(cells) + 1)).astype(np.int32)
    centres = Polylines(((on_left + on_right) / 2).astype(np.float32), offsets)
    along, across = directions(centres), on_left - on_right
    width = np.abs(along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0])
    return centres, np.maximum(width, NARROWEST_M).astype(np.float32)


def _junctions(lanes: list[Lane], junctions: dict[str, bool]) -> np.ndarray:
    """The map also has junctions where the number of lanes changes. Those have no turns and do not count."""
    turning = {lane.parent for lane in lanes if lane.turns}
    real = [name for name, flagged in junctions.items() if flagged or name in turning]
    numbers = {name: number for number, name in enumerate(real)}
    return np.array([numbers.get(lane.parent, -1) for lane in lanes], np.int32)
