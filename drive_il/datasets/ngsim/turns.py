"""Lanes for what vehicles did between the carriageways: through junctions, round corners, into driveways."""

from collections import Counter, defaultdict

import numpy as np

from drive_il.datasets.ngsim.network import Lane, Network
from drive_il.scene.roadmap import LaneKind

TURN_WIDTH_M = 4.5  # a box sweeps more than a lane in a turn
POINT_SPACING_M = 2.0
NEAR_END_M = 8.0  # along a lane: a path that leaves or joins it so near its end is linked to it
RARE = 0.1  # of the commonest path between two carriageways; a rarer one was a change of lane
MAX_AVERAGED = 50
CELL_M, COVERED_M = 1.0, 2.0
FEWEST_UNCOVERED = 3  # marks


def add_turns(network: Network, marks: np.ndarray, on_lane: np.ndarray, on_way: np.ndarray) -> None:
    """`on_lane` and `on_way` are each mark's lane and carriageway; the lane is -1 off them."""
    span, placed = np.cumsum(marks["begins"]), np.flatnonzero(on_lane >= 0)
    before, after = placed[:-1], placed[1:]
    moved = (span[before] == span[after]) & (on_way[before] != on_way[after])
    paths: dict[tuple[int, int, int, int], list[np.ndarray]] = defaultdict(list)
    for leaves, joins in zip(before[moved], after[moved], strict=True):
        paths[on_way[leaves], on_way[joins], on_lane[leaves], on_lane[joins]].append(
            marks[leaves : joins + 1]
        )
    commonest: Counter[tuple[int, int]] = Counter()
    for ends, alike in paths.items():
        commonest[ends[:2]] = max(commonest[ends[:2]], len(alike))
    for ends, alike in sorted(paths.items(), key=lambda item: item[0]):
        if len(alike) >= RARE * commonest[ends[:2]]:
            _connect(network, ends[2], ends[3], alike[:MAX_AVERAGED])
    _cover_the_rest(network, marks, on_lane < 0)


def _connect(network: Network, leaves: int, joins: int, paths: list[np.ndarray]) -> None:
    """The median path, if it runs from one lane's end to the other's start; else the most usual one."""
    count = _point_count(float(np.median([_length(path["front"]) for path in paths])))
    alike = np.array([_resampled(path["front"], count) for path in paths])
    points = np.median(alike.real, axis=0) + 1j * np.median(alike.imag, axis=0)
    source, target = network.lanes[leaves], network.lanes[joins]
    offsets = np.array([source.points[-1] - points[0], target.points[0] - points[-1]])
    linked = np.abs(offsets) < NEAR_END_M
    if not linked.all():
        points = alike[np.abs(alike - points).sum(axis=1).argmin()]
    start, end = np.where(linked, [source.points[-1], target.points[0]], points[[0, -1]])
    if abs(end - start) > CELL_M:
        inner = points[1:-1][(np.abs(points[1:-1] - start) > CELL_M) & (np.abs(points[1:-1] - end) > CELL_M)]
        ahead = [
            _is_past(inner, source.points[-2:]) | ~linked[0],
            _is_past(inner, target.points[1::-1]) | ~linked[1],
        ]
        line = np.concatenate([[start], inner[ahead[0] & ahead[1]], [end]])
        number = _add_path(network, f"{source.name}>{target.name}", line, paths[0])
        network.links += [
            link for link, holds in zip([(leaves, number), (number, joins)], linked, strict=True) if holds
        ]
    elif linked.all():
        network.links.append((leaves, joins))


def _is_past(points: np.ndarray, segment: np.ndarray) -> np.ndarray:
    return ((points - segment[1]) * np.conjugate(segment[1] - segment[0])).real > 0


def _cover_the_rest(network: Network, marks: np.ndarray, loose: np.ndarray) -> None:
    """A stretch that no lane holds becomes an unlinked lane, the longest first."""
    if not loose.any():
        return
    covered = set[complex]().union(
        *(_cells(lane.points) for lane in network.lanes if lane.kind == LaneKind.DRIVING)
    )
    chosen = np.flatnonzero(loose)
    stretches = np.split(chosen, np.flatnonzero((np.diff(chosen) > 1) | marks["begins"][chosen[1:]]) + 1)
    cell = np.round(marks["front"] / CELL_M)
    for stretch in sorted(stretches, key=len, reverse=True):
        if sum(place not in covered for place in cell[stretch].tolist()) >= FEWEST_UNCOVERED:
            path = marks[stretch]
            rear = path["front"][0] - path["length"][0] * np.exp(1j * path["heading"][0])
            number = _add_path(network, "path", np.concatenate([[rear], path["front"]]), path)
            covered |= _cells(network.lanes[number].points)


def _cells(line: np.ndarray) -> set[complex]:
    """The squares of a grid that lie near the line."""
    reach = np.arange(-COVERED_M, COVERED_M + CELL_M, CELL_M)
    around = (reach[:, None] + 1j * reach).ravel()
    points = _resampled(line, _point_count(2 * _length(line)))
    return set(np.round((points[:, None] + around[np.abs(around) <= COVERED_M]) / CELL_M).ravel().tolist())


def _add_path(network: Network, name: str, line: np.ndarray, marks: np.ndarray) -> int:
    points = _resampled(line, _point_count(_length(line)))
    for _ in range(2):
        points[1:-1] = (points[:-2] + 2 * points[1:-1] + points[2:]) / 4
    junctions = marks["junction"][marks["junction"] > 0]
    junction = int(np.bincount(junctions).argmax()) if len(junctions) else -1
    return network.add(Lane(name, points, np.full(len(points), TURN_WIDTH_M), junction=junction))


def _length(line: np.ndarray) -> float:
    return float(np.abs(np.diff(line)).sum())


def _point_count(length: float) -> int:
    return 2 + int(length / POINT_SPACING_M)


def _resampled(line: np.ndarray, count: int) -> np.ndarray:
    distance = np.concatenate([[0], np.cumsum(np.abs(np.diff(line)), dtype=np.float64)])
    return np.interp(np.linspace(0, distance[-1], count), distance, line)
