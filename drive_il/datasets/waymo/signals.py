"""Lights and stop signs, and where they hold their lanes. Lights come first, by their lanes' ids."""

from typing import NamedTuple

import numpy as np

from drive_il.datasets.waymo.features import STOP_SIGN, Features, LightStates, rows_of
from drive_il.datasets.waymo.nearness import OTHER_LEVEL_M, distances_along, headings, nearest_alike
from drive_il.scene.roadmap import LaneKind, Lanes, Light, Polylines, SignalKind, Signals, StopLines

# By Waymo's state: unknown, three arrows, three plain lights, and two that flash and so hold nobody for long.
COLOURS = np.array([Light.OFF, *[Light.RED, Light.YELLOW, Light.GREEN] * 2, Light.OFF, Light.OFF], np.int8)
MOST_SIGNALS = 500  # of each kind
KERB_REACH_M, POLE_FROM_KERB_M, POLE_FROM_LANE_M = 25.0, 0.6, 2.5
POLE_SPREAD = 0.2  # the poles of one approach stand in a row, this much closer together than their lanes
SIGN_ASIDE_M, SIGN_ALONG_M = 9.0, 9.0  # how far from a lane's start a sign without lanes may stand
SAME_LINE_M = 1.0


class _Found(NamedTuple):
    position: np.ndarray  # (signals, 3)
    facing: np.ndarray  # (signals, 2) unit vectors of the traffic
    signal: np.ndarray  # (stop lines,)
    lane: np.ndarray
    distance: np.ndarray


def colours_of(lights: LightStates, steps: int, signals: int) -> np.ndarray | None:
    """(steps, signals) int8, Light; None if no light is ever seen."""
    if not len(lights.lane):
        return None
    colours = np.zeros((steps, signals), np.int8)
    state = np.where((lights.state >= 0) & (lights.state < len(COLOURS)), lights.state, 0)
    colours[lights.step, np.searchsorted(np.unique(lights.lane), lights.lane)] = COLOURS[state]
    return colours


def signals_of(
    features: Features, lights: LightStates | None, origin: np.ndarray, lanes: Lanes, lane_ids: np.ndarray,
    units: np.ndarray, kerbs: Polylines,
) -> tuple[Signals, StopLines]:  # fmt: skip
    """`units` are (points, 2) unit vectors along the lanes."""
    lit_ids, seen = np.unique(lights.lane if lights else lane_ids[:0], return_index=True)
    sign_rows = np.flatnonzero((features.types == STOP_SIGN) & (features.counts > 0))
    if max(len(lit_ids), len(sign_rows)) > MOST_SIGNALS:
        raise ValueError(f"it has more lights or stop signs than the limit of {MOST_SIGNALS}")
    stop_points = ((lights.stop_point[seen] if lights else np.zeros((0, 3))) - origin).astype(np.float32)
    lit = _lights(rows_of(lane_ids, lit_ids), stop_points, lanes.centres, units, kerbs)
    governed = features.governed.T
    ties = np.column_stack([rows_of(features.ids[sign_rows], governed[0]), rows_of(lane_ids, governed[1])])
    feet = features.lines(sign_rows, origin)
    signs = _signs(feet.points[feet.offsets[:-1]], ties[(ties >= 0).all(axis=1)], lanes, units)
    signs = signs._replace(signal=signs.signal + len(lit_ids))
    position, facing, signal, lane, distance = map(np.concatenate, zip(lit, signs, strict=True))
    count, kept = len(position), lanes.kind[lane] == LaneKind.DRIVING
    signals = Signals(
        kind=np.where(np.arange(count) < len(lit_ids), SignalKind.LIGHT, SignalKind.STOP).astype(np.int8),
        position=position,
        heading=np.arctan2(facing[:, 1], facing[:, 0]),
        painted=np.zeros(count, bool),
        speed=np.zeros(count, np.float32),
        group=np.full(count, -1, np.int32),
        phase=np.full(count, -1, np.int32),
    )
    return signals, StopLines(lane[kept].astype(np.int32), distance[kept], signal[kept].astype(np.int32))


def _lights(
    lane: np.ndarray, stop_points: np.ndarray, centres: Polylines, units: np.ndarray, kerbs: Polylines
) -> _Found:
    """Waymo gives no poles, so each stands behind the kerb to the right of its stop point."""
    mapped = np.flatnonzero(lane >= 0)
    distance = distances_along(centres.points, centres.offsets, lane[mapped], stop_points[mapped])
    at_start = mapped[distance < SAME_LINE_M]
    facing = _facing(stop_points, at_start, centres.offsets[lane[at_start]], centres, units)
    along_kerbs = headings(kerbs.points, kerbs.offsets)
    kerb = nearest_alike(kerbs.points, along_kerbs, stop_points, facing, KERB_REACH_M, 0.7, True)
    poles, found = stop_points + POLE_FROM_LANE_M * _right_of(facing), kerb >= 0
    across = np.linalg.norm(kerbs.points[kerb[found]] - stop_points[found], axis=1, keepdims=True)
    behind = POLE_FROM_KERB_M + POLE_SPREAD * np.maximum(
        _widest(across, kerbs.points[kerb[found]]) - across, 0
    )
    poles[found] = kerbs.points[kerb[found]] + behind * _right_of(along_kerbs[kerb[found]])
    return _Found(poles, facing, mapped, lane[mapped], distance)


def _widest(across: np.ndarray, feet: np.ndarray) -> np.ndarray:
    """(lights, 1) the most of `across` among the lights whose feet are close together."""
    close = np.linalg.norm(feet[:, None] - feet, axis=2) < SIGN_ALONG_M
    return (close * across.T).max(axis=1, keepdims=True, initial=0)


def _signs(feet: np.ndarray, ties: np.ndarray, lanes: Lanes, units: np.ndarray) -> _Found:
    """`ties` are (n, 2) signs and their lanes. A sign holds a lane at its start, unless it is by its end."""
    centres = lanes.centres
    untied = np.flatnonzero(np.bincount(ties[:, 0], minlength=len(feet)) == 0)
    sign, lane = _lanes_beside(feet[untied], lanes, units)
    sign, lane = np.concatenate([ties[:, 0], untied[sign]]), np.concatenate([ties[:, 1], lane])
    ends = np.column_stack([centres.offsets[lane], centres.offsets[lane + 1] - 1])
    to_start, to_end = np.linalg.norm(centres.points[ends] - feet[sign, None], axis=2).T
    at = np.where(2 * to_end < to_start, ends[:, 1], ends[:, 0])
    facing = _facing(feet, sign, at, centres, units)
    return _Found(
        feet, facing, sign, lane, distances_along(centres.points, centres.offsets, lane, centres.points[at])
    )


def _lanes_beside(feet: np.ndarray, lanes: Lanes, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Signs and lanes: those that enter a junction where a sign stands to their right."""
    lane = np.flatnonzero(lanes.junction >= 0)
    if not (len(lane) and len(feet)):
        return lane[:0], lane[:0]
    first = lanes.centres.offsets[lane]
    starts, (cos, sin) = lanes.centres.points[first], units[first].T
    x, y, z = np.moveaxis(feet[:, None] - starts, 2, 0)
    ahead, right = x * cos + y * sin, x * sin - y * cos
    beside = (
        (np.abs(ahead) < SIGN_ALONG_M)
        & (right > 0)
        & (right < SIGN_ASIDE_M)
        & (np.abs(z) < 2 * OTHER_LEVEL_M)
    )
    best = np.where(beside, ahead**2 + right**2, np.inf).argmin(axis=1)
    alike = cos * cos[best, None] + sin * sin[best, None] > 0.9
    abreast = np.abs(ahead - ahead[np.arange(len(feet)), best, None]) < 3 * SAME_LINE_M
    sign, column = np.nonzero(beside & alike & abreast)
    return sign, lane[column]


def _facing(
    places: np.ndarray, known: np.ndarray, points: np.ndarray, centres: Polylines, units: np.ndarray
) -> np.ndarray:
    """(places, 2) along the lanes: at `points` for the `known` places, else at the nearest, else +x."""
    facing = np.zeros((len(places), 2), np.float32)
    facing[:, 0], facing[known] = 1, units[points]
    rest = np.flatnonzero(np.bincount(known, minlength=len(places)) == 0)
    nearest = nearest_alike(centres.points, units, places[rest], facing[rest], KERB_REACH_M, -2.0, False)
    facing[rest[nearest >= 0]] = units[nearest[nearest >= 0]]
    return facing


def _right_of(units: np.ndarray) -> np.ndarray:
    """(n, 3) level unit vectors."""
    return np.column_stack([units[:, 1], -units[:, 0], np.zeros(len(units), np.float32)])
