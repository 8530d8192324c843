"""Make a RoadMap ready for the traffic and the referee."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, dijkstra

from drive_il.errors import UserError
from drive_il.scene.roadmap import LaneKind, Polylines, RoadMap, SignalKind, once_per_map
from drive_il.world.grid import sort_into_grid
from drive_il.world.overlaps import find_overlaps
from drive_il.world.pool import join_tables
from drive_il.world.roads import (
    CELL_M,
    FAR,
    LANE,
    POINT,
    SHORTEST_REFUGE_M,
    SIGNAL,
    STOP_LINE,
    MapPool,
    Ring,
    distances_along,
    extremes,
    positions,
    ranges,
)
from drive_il.world.scenery import place_props
from drive_il.world.walkways import find_crossing_sites, join_sidewalks

Network = dict[str, np.ndarray]  # one map's share of each table in MapPool

BEND_ACCELERATION = 2.8  # m/s² sideways
EASING = 1.5  # m/s², when slowing for a bend or a limit
SLOWEST_BEND = 3.0  # m/s
# From 14 m/s, a car that cannot stop for yellow is through before red.
SPEED_AT_SIGNAL = {SignalKind.LIGHT: 14.0, SignalKind.YIELD: 5.0}
BLEND_M = 25.0
WIDEST_GAP_M = 12.0  # three lanes; a map with a wider one is broken
NARROW_HALF_WIDTH_M = 1.25
PAVED = (LaneKind.DRIVING, LaneKind.PARKING)  # a car may be on these, so they have cells and are in the grid
SPACING_M = {LaneKind.DRIVING: 1.0, LaneKind.PARKING: 1.0, LaneKind.SIDEWALK: 2.0}


def pool_of(road_maps: Sequence[RoadMap], device: torch.device) -> MapPool:
    return MapPool(**join_tables([network_of(road_map) for road_map in road_maps], device))


@once_per_map
def network_of(road_map: RoadMap) -> Network:
    """Lanes keep the numbers that they have in the RoadMap."""
    lanes, points = _sample(road_map)
    kind = road_map.lanes.kind
    driving = kind == LaneKind.DRIVING
    links = _link(road_map, lanes)
    overlaps = find_overlaps(lanes, points, road_map.lanes.links, driving)
    stop_lines = _place_signals(road_map, lanes, points)
    _ease_speeds(lanes, points)
    _mark_rings(road_map.lanes.links, road_map.lanes.junction, lanes)
    _mark_lasting(road_map, lanes, points, driving)
    _allow_changes(road_map, lanes, points)
    sidewalks = join_sidewalks(lanes, points, kind)
    sites, crossed = find_crossing_sites(lanes, points, driving, sidewalks, road_map.crossings)

    paved = np.flatnonzero(np.isin(kind, PAVED)[points["lane"]])
    point_grid, point_order, point_starts = sort_into_grid(positions(points)[paved, :2], 4.0)
    props = place_props(road_map)
    props = props[props["solid"] > 0]
    prop_grid, prop_order, prop_starts = sort_into_grid(positions(props)[:, :2], 16.0)
    unfed = np.diff(lanes["predecessors"])[:, 0] == 0
    wide = points["half_width"][lanes["first_point"]] > NARROW_HALF_WIDTH_M
    return {
        "lanes": lanes,
        "points": points,
        "links": links,
        "overlaps": overlaps,
        "sources": np.flatnonzero(unfed & wide & (lanes["lasting"] > 0)).astype(np.int32),
        "sites": sites,
        "crossed": crossed,
        "signals": _phase_lights(road_map),
        "stop_lines": stop_lines,
        "point_grid": point_grid,
        "point_starts": point_starts,
        "point_order": paved[point_order].astype(np.int32),
        "props": props,
        "prop_grid": prop_grid,
        "prop_starts": prop_starts,
        "prop_order": prop_order,
    }


def _close_gaps(road_map: RoadMap) -> Polylines:
    """Bend lanes to meet where a map links them across a sideways step, as where a lane opens or ends."""
    centres, links = road_map.lanes.centres, road_map.lanes.links
    points, distance = centres.points.copy(), centres.distances()
    gaps = points[centres.offsets[links[:, 1]]] - points[centres.offsets[links[:, 0] + 1] - 1]
    width = np.linalg.norm(gaps, axis=1)
    for link in np.flatnonzero(width > 0.3):
        before, after = links[link]
        if width[link] > WIDEST_GAP_M:
            names = f"{road_map.lanes.ids[before]} and {road_map.lanes.ids[after]}"
            raise UserError(
                f"The map {road_map.name} links lanes {names}, but they end {width[link]:.0f} m apart."
            )
        forks = (links[:, 0] == before).sum() > 1
        rows = slice(*centres.offsets[[after, after + 1] if forks else [before, before + 1]])
        length = max(distance[rows][-1], 1e-3)
        share = np.clip(
            1 - (distance[rows] if forks else length - distance[rows]) / min(length, BLEND_M), 0, 1
        )
        points[rows] += (-1 if forks else 1) * (share * share * (3 - 2 * share))[:, None] * gaps[link]
    return Polylines(points, centres.offsets)


def _sample(road_map: RoadMap) -> tuple[np.ndarray, np.ndarray]:
    source = replace(road_map.lanes, centres=_close_gaps(road_map))
    length = np.maximum(source.centres.lengths(), 1e-3)
    spacing = np.array([SPACING_M.get(kind, FAR) for kind in LaneKind])[source.kind]
    segments = np.ceil(length / spacing).astype(int)
    cells = np.where(np.isin(source.kind, PAVED), length // CELL_M + 2, 0)
    lanes = np.zeros(len(source), LANE)
    lanes["length"], lanes["segments"], lanes["spacing"] = length, segments, length / segments
    lanes["first_point"] = np.cumsum(segments + 1) - segments - 1
    lanes["first_cell"] = np.cumsum(cells) - cells
    lanes["in_junction"] = source.junction >= 0
    lanes["gate"], lanes["signal"], lanes["signal_kind"], lanes["joins"] = FAR, -1, -1, -1

    points = np.zeros((segments + 1).sum(), POINT)
    points["lane"], points["site"] = np.repeat(np.arange(len(source)), segments + 1), -1
    # Laid end to end with gaps, all lanes are resampled by one interpolation.
    start = np.cumsum(length + 1) - length
    ends = lanes["first_point"] + segments
    given = source.centres.distances() + start[source.centres.owners()]
    wanted = np.minimum(
        distances_along(lanes, points) + start[points["lane"]],
        given[source.centres.offsets[1:] - 1][points["lane"]],
    )
    x, y, z = (np.interp(wanted, given, column) for column in source.centres.points.T)
    heading = np.arctan2(np.diff(y, append=0), np.diff(x, append=0))
    heading[ends] = heading[ends - 1]
    points["x"], points["y"], points["z"] = x, y, z
    points["cos"], points["sin"] = np.cos(heading), np.sin(heading)
    points["half_width"] = np.interp(wanted, given, source.width) / 2
    points["speed"] = np.interp(wanted, given, source.speed_limit)
    return lanes, points


def _link(road_map: RoadMap, lanes: np.ndarray) -> np.ndarray:
    forward = np.unique(road_map.lanes.links, axis=0)
    backward = np.unique(forward[:, ::-1], axis=0)
    lanes["successors"] = ranges(forward[:, 0], len(lanes))
    lanes["predecessors"] = ranges(backward[:, 0], len(lanes)) + len(forward)
    return np.concatenate([forward[:, 1], backward[:, 1]]).astype(np.int32)


def _place_signals(road_map: RoadMap, lanes: np.ndarray, points: np.ndarray) -> np.ndarray:
    lane, distance, signal = (
        road_map.stop_lines.lane,
        road_map.stop_lines.distance,
        road_map.stop_lines.signal,
    )
    distance = np.clip(distance, 0, lanes["length"][lane])
    lanes["gate"][lane] = np.minimum(lanes["gate"][lane], distance)
    lanes["clear"][lane] = np.maximum(lanes["clear"][lane], distance)
    lanes["signal"][lane], lanes["signal_kind"][lane] = signal, road_map.signals.kind[signal]

    at = lanes["first_point"][lane] + (distance / lanes["spacing"][lane]).astype(int)
    for kind, speed in SPEED_AT_SIGNAL.items():
        slowed = at[road_map.signals.kind[signal] == kind]
        points["speed"][slowed] = np.minimum(points["speed"][slowed], speed)
    stop_lines = np.zeros(len(lane), STOP_LINE)
    for name in ("x", "y", "z", "cos", "sin", "half_width"):
        stop_lines[name] = points[name][at]
    stop_lines["signal"], stop_lines["signal_kind"] = signal, road_map.signals.kind[signal]
    return stop_lines


def _ease_speeds(lanes: np.ndarray, points: np.ndarray) -> None:
    owner, index = points["lane"], np.arange(len(points))
    first = lanes["first_point"][owner]
    before, after = np.maximum(index - 1, first), np.minimum(index + 1, first + lanes["segments"][owner] - 1)
    direction = points["cos"] + 1j * points["sin"]
    span = np.maximum((after - before) * lanes["spacing"][owner], 1.0)
    curvature = np.abs(np.angle(direction[after] / direction[before])) / span
    in_bend = np.maximum(np.sqrt(BEND_ACCELERATION / np.maximum(curvature, 1e-6)), SLOWEST_BEND)
    # v² + 2bs may not fall along a lane; the offset keeps each lane's running minimum to itself.
    credit = 2 * EASING * distances_along(lanes, points) + owner * FAR
    energy = np.minimum(points["speed"], in_bend).astype(np.float64) ** 2 + credit
    points["speed"] = np.sqrt(np.maximum(np.minimum.accumulate(energy[::-1])[::-1] - credit, 1.0))
    lanes["entry_speed"] = points["speed"][lanes["first_point"]]


def _graph(links: np.ndarray, count: int) -> csr_matrix:
    return csr_matrix((np.ones(len(links)), tuple(links.T)), shape=(count, count))


def _on_loop(graph: csr_matrix) -> np.ndarray:
    _, component = connected_components(graph, connection="strong")
    return (np.bincount(component)[component] > 1) | (graph.diagonal() > 0)


def _mark_rings(links: np.ndarray, junction: np.ndarray, lanes: np.ndarray) -> None:
    no_refuge = (lanes["in_junction"] > 0) | (lanes["length"] < SHORTEST_REFUGE_M)
    in_ring = _on_loop(_graph(links[no_refuge[links].all(axis=1)], len(lanes)))
    round_about = links[in_ring[links].all(axis=1)]
    rings, ring = connected_components(_graph(round_about, len(lanes)))
    lowest, _ = extremes(ring[junction >= 0], junction[junction >= 0], rings)
    before, after = round_about.T
    lanes["in_ring"] = in_ring
    lanes["in_ring"][after[(junction[before] == lowest[ring[before]]) & (junction[after] < 0)]] = Ring.SEAM


def _mark_lasting(road_map: RoadMap, lanes: np.ndarray, points: np.ndarray, driving: np.ndarray) -> None:
    """Lanes that lead to a loop other than a roundabout; on a map without loops, to its edge."""
    backward = _graph(road_map.lanes.links[:, ::-1], len(lanes))
    goals = _on_loop(backward) & (lanes["in_ring"] == 0)
    if not goals.any():
        wide_end = points["half_width"][lanes["first_point"] + lanes["segments"]] > NARROW_HALF_WIDTH_M
        goals = driving & wide_end & (np.diff(lanes["successors"])[:, 0] == 0)
    if goals.any():
        lanes["lasting"] = np.isfinite(dijkstra(backward, indices=np.flatnonzero(goals), min_only=True))


def open_lanes(lanes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(lanes,) bool: wide, lasting and outside junctions."""
    narrowest, _ = extremes(points["lane"], points["half_width"], len(lanes))
    return (lanes["in_junction"] == 0) & (lanes["lasting"] > 0) & (narrowest > NARROW_HALF_WIDTH_M)


def _allow_changes(road_map: RoadMap, lanes: np.ndarray, points: np.ndarray) -> None:
    allowed = open_lanes(lanes, points) & (lanes["gate"] == FAR)
    for side, beside in (("left", road_map.lanes.left), ("right", road_map.lanes.right)):
        lanes[side] = np.where(allowed & allowed[beside], beside, -1)


def _phase_lights(road_map: RoadMap) -> np.ndarray:
    group, phase = road_map.signals.group, road_map.signals.phase
    _, last_phase = extremes(group + 1, phase, len(group) + 1)
    signals = np.zeros(len(group), SIGNAL)
    signals["group"], signals["phase"] = group, phase
    signals["phases"] = np.where(group >= 0, last_phase[group + 1] + 1, 0)
    return signals
