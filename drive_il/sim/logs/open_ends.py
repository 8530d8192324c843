"""The road goes on where the map of a section stops, so a car that is quicker than its human stays on it."""

from dataclasses import replace

import numpy as np

from drive_il.scene.roadmap import LaneKind, Polylines, RoadMap, once_per_map

RUN_OUT_M = 300.0
EDGE_M = 10.0  # a line that ends this near the furthest lane reaches the map's edge
CORRIDOR_M = 30.0  # to each side
CHORD_M = 20.0  # of a line's end, for its direction
ALIKE_COS = 0.9


def with_open_ends(road_map: RoadMap) -> RoadMap:
    """The map with the lanes and markings at its edge continued straight on. A lane that ends beside one
    that goes on, such as a ramp, still ends. Where kerbs bound the road, no end of a lane is off it."""
    return (road_map.kerbs_bound_road is False and len(road_map.lanes) > 0 and _opened(road_map)) or road_map


@once_per_map
def _opened(road_map: RoadMap) -> RoadMap | None:
    lanes, markings = road_map.lanes, road_map.markings
    ends, ways = _ends(lanes.centres)
    driving = lanes.kind == LaneKind.DRIVING
    corners = np.concatenate([ends, _flat(lanes.centres.points[lanes.centres.offsets[:-1]])])
    exits = []
    for lane in np.setdiff1d(np.flatnonzero(driving), lanes.links[:, 0]):
        local = (corners - ends[lane]) * ways[lane].conjugate()
        if not ((local.real > EDGE_M) & (np.abs(local.imag) < CORRIDOR_M)).any():
            exits.append(lane)
    if not exits:
        return None
    onward = _onward(ends, ways, ends[exits], ways[exits])
    onward[np.setdiff1d(np.flatnonzero(driving), exits)] = 0
    centres, source = _continued(lanes.centres, onward)
    lines, _ = _continued(markings.lines, _onward(*_ends(markings.lines), ends[exits], ways[exits]))
    lanes = replace(lanes, centres=centres, width=lanes.width[source], speed_limit=lanes.speed_limit[source])
    return replace(road_map, lanes=lanes, markings=replace(markings, lines=lines))


def _flat(points: np.ndarray) -> np.ndarray:
    return points[:, 0].astype(np.float64) + 1j * points[:, 1]


def _ends(lines: Polylines) -> tuple[np.ndarray, np.ndarray]:
    """(lines,) each one's last point and its unit direction there, as x + iy."""
    points, first, last = _flat(lines.points), lines.offsets[:-1], lines.offsets[1:] - 1
    along = np.cumsum(np.abs(np.diff(points, prepend=0)))
    before = np.clip(np.searchsorted(along, along[last] - CHORD_M), first, last - 1)
    return points[last], np.exp(1j * np.angle(points[last] - points[before]))


def _onward(ends: np.ndarray, ways: np.ndarray, exits: np.ndarray, exit_ways: np.ndarray) -> np.ndarray:
    """(lines,) the mean direction of the exits abreast of each line's end, to keep all parallel; or 0."""
    total = np.zeros(len(ends), complex)
    for place, way in zip(exits, exit_ways, strict=True):
        local, alike = (ends - place) * way.conjugate(), (ways * way.conjugate()).real > ALIKE_COS
        total += way * (alike & (np.abs(local.real) < EDGE_M) & (np.abs(local.imag) < CORRIDOR_M))
    return np.where(total != 0, np.exp(1j * np.angle(total)), 0)


def _continued(lines: Polylines, onward: np.ndarray) -> tuple[Polylines, np.ndarray]:
    """The lines with more points in the directions `onward`, and (points,) the old point behind each."""
    metres, going = np.arange(10.0, RUN_OUT_M + 1, 10.0), onward != 0
    counts = np.ones(len(lines.points), int)
    counts[lines.offsets[1:][going] - 1] += len(metres)
    source = np.repeat(np.arange(len(counts)), counts)
    points, shift = lines.points[source], (onward[going, None] * metres).ravel()
    points[np.diff(source, prepend=-1) == 0, :2] += np.column_stack([shift.real, shift.imag])
    return Polylines(points, np.searchsorted(source, lines.offsets).astype(np.int32)), source
