"""A RoadMap from Waymo's map features."""

import numpy as np

from drive_il.datasets.waymo.features import CROSSWALK, EDGE, LINE, STOP_SIGN, Features, LightStates
from drive_il.datasets.waymo.lanes import lanes_of
from drive_il.datasets.waymo.nearness import headings
from drive_il.datasets.waymo.signals import signals_of
from drive_il.scene.roadmap import MarkingKind, Markings, Polylines, RoadMap

SOLID, BROKEN, KERB, NONE = MarkingKind.SOLID, MarkingKind.BROKEN, MarkingKind.KERB, -1
# By type, from LINE on: the kind of a line, that of the second if it is double, and whether it is yellow.
STYLES = np.array(
    [
        (SOLID, NONE, False),  # unknown
        (BROKEN, NONE, False),
        (SOLID, NONE, False),
        (SOLID, SOLID, False),
        (BROKEN, NONE, True),
        (BROKEN, BROKEN, True),
        (SOLID, NONE, True),
        (SOLID, SOLID, True),
        (SOLID, BROKEN, True),
    ],
    np.int8,
)
PAINT_M = 0.12  # a line's width, and the gap within a double one


def road_map_of(
    name: str, features: Features, origin: np.ndarray, lights: LightStates | None = None
) -> RoadMap:
    lanes, lane_ids, lane_headings = lanes_of(features, origin)
    types, drawn = features.types, features.counts > 1
    kerbs = features.lines(np.flatnonzero(drawn & (types >= EDGE) & (types < STOP_SIGN)), origin)
    signals, stop_lines = signals_of(features, lights, origin, lanes, lane_ids, lane_headings, kerbs)
    return RoadMap(
        name,
        origin,
        lanes,
        _markings(features, origin, kerbs),
        _crossings(features, origin),
        signals,
        stop_lines,
        left_hand_traffic=False,
        kerbs_bound_road=features.whole and len(kerbs) > 0,
    )


def _markings(features: Features, origin: np.ndarray, kerbs: Polylines) -> Markings:
    rows = np.flatnonzero((features.counts > 1) & (features.types >= LINE) & (features.types < EDGE))
    first, second, yellow = STYLES[features.types[rows] - LINE].T
    double = second != NONE
    singles, middles = features.lines(rows[~double], origin), features.lines(rows[double], origin)
    aside = np.zeros_like(middles.points)
    aside[:, :2] = headings(middles.points, middles.offsets)[:, ::-1] * np.array(
        [-PAINT_M, PAINT_M], np.float32
    )
    points = np.concatenate([singles.points, middles.points + aside, middles.points - aside, kerbs.points])
    counts = [np.diff(lines.offsets) for lines in (singles, middles, middles, kerbs)]
    lines = Polylines(points, np.cumsum(np.concatenate([[0], *counts]), dtype=np.int32))
    kind = np.concatenate([first[~double], first[double], second[double], np.full(len(kerbs), KERB, np.int8)])
    yellow = np.concatenate([yellow[~double], yellow[double], yellow[double], np.zeros(len(kerbs))]) > 0
    return Markings(lines, kind, yellow, np.full(len(lines), PAINT_M, np.float32))


def _crossings(features: Features, origin: np.ndarray) -> Polylines:
    outlines = features.lines(np.flatnonzero((features.types == CROSSWALK) & (features.counts > 2)), origin)
    first, last = outlines.offsets[:-1], outlines.offsets[1:] - 1
    closed = (outlines.points[first] == outlines.points[last]).all(axis=1)
    offsets = outlines.offsets - np.cumsum(np.concatenate([[0], closed]), dtype=np.int32)
    return Polylines(np.delete(outlines.points, last[closed], axis=0), offsets)
