"""The states and the map, which are nearly all of a Scenario's bytes, each decoded in one compiled pass.

A loop may find more rows than its output has room for. It then keeps overwriting the last, and still counts.
"""

import numpy as np

from drive_il.datasets.peek import BYTES, DOUBLE, FLOAT, VARINT
from drive_il.datasets.waymo.features import CROSSWALK, EDGE, LANE, LINE, STOP_SIGN, Features
from drive_il.datasets.wire import (
    BROKEN,
    Messages,
    columns_of,
    field_at,
    inlined,
    loop,
    read_point,
    read_row,
    sound,
    varint_at,
)

XYZ = ((1, DOUBLE), (2, DOUBLE), (3, DOUBLE))
MPH = 0.44704
_POINT = columns_of(XYZ)
_INTEGERS = columns_of(((1, VARINT), (2, VARINT), (3, VARINT)))
_STATE = columns_of(
    ((2, DOUBLE), (3, DOUBLE), (4, DOUBLE), *((n, FLOAT) for n in range(5, 11)), (11, VARINT))
)
_STATE_KEY, _VALID = 3 << 3 | BYTES, 9
# By the field of a MapFeature: the type; the fields of points, sub-type and lanes; how many sub-types.
_LAYOUT = np.zeros((9, 5), np.int64)
_LAYOUT[[3, 4, 5, 7, 8]] = [
    (LANE, 8, 2, 10, 4),
    (LINE, 2, 1, 0, 9),
    (EDGE, 2, 1, 0, 3),
    (STOP_SIGN, 2, 0, 1, 0),
    (CROSSWALK, 1, 0, 0, 0),
]
_OTHER = -1  # speed bumps and driveways have no place in a RoadMap
_LEFT, _RIGHT, _EXIT, _GOVERNS = range(4)  # how a feature is tied to a lane
_LEFT_KEY, _RIGHT_KEY, _MPH_KEY = 11 << 3 | BYTES, 12 << 3 | BYTES, 1 << 3 | DOUBLE
_POINT_BYTES = 20  # with x and y alone


def decode_states(tracks: Messages, steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The agent, the step and the (rows, 9) values of each valid state, as Boxes has them."""
    room = min(len(tracks) * steps, len(tracks.data) // 4) + 1  # a valid state takes four bytes or more
    values, places, counts = np.empty((room, _VALID)), np.empty((2, room), np.int64), np.empty(len(tracks))
    rows = sound(_walk_tracks(tracks.data, tracks.spans, np.empty((1, _VALID + 1)), values, places, counts))
    if (counts != steps).any():
        raise ValueError(f"a track does not have one state for each of the {steps} steps")
    return places[0, :rows], places[1, :rows], values[:rows]


@loop
def _walk_tracks(
    data: np.ndarray, spans: np.ndarray, state: np.ndarray, values: np.ndarray, places: np.ndarray,
    counts: np.ndarray,
) -> int:  # fmt: skip
    rows = 0
    for track in range(len(spans)):
        at, end, step = spans[track, 0], spans[track, 1], 0
        while at < end:
            key, start, at = field_at(data, at, end)
            if at > end or (key == _STATE_KEY and not read_row(data, start, at, _STATE, state, 0)):
                return BROKEN
            if key == _STATE_KEY and state[0, _VALID] != 0:
                row = min(rows, len(values) - 1)
                for column in range(_VALID):
                    values[row, column] = state[0, column]
                places[0, row], places[1, row], rows = track, step, rows + 1
            step += key == _STATE_KEY
        counts[track] = step
    return rows


def decode_features(features: Messages) -> Features:
    """From MapFeature messages."""
    heads, mph = np.zeros((len(features), 3), np.int64), np.zeros((len(features), 3))
    point_count, tie_count = len(features.data) // _POINT_BYTES, 16 * len(features)
    while True:
        points, ties = np.empty((point_count + 1, 3)), np.empty((tie_count + 1, 5), np.int64)
        point_count, tie_count = _walk_map(features.data, features.spans, heads, mph, points, ties)
        if sound(point_count) < len(points) and tie_count < len(ties):
            break
    other, first, last, how, own = ties[:tie_count].T
    table = np.array([own, other, last - first + 1, how]).T
    ids, types, counts = heads.T.copy()
    exits, governed = table[how == _EXIT, :2], table[how == _GOVERNS, :2]
    return Features(
        ids, types, counts, points[:point_count], mph[:, 0] * MPH, exits, governed, table[how <= _RIGHT]
    )


@loop
def _walk_map(
    data: np.ndarray, spans: np.ndarray, heads: np.ndarray, mph: np.ndarray, points: np.ndarray,
    ties: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """`heads`: id, type, count of points. `ties`: the id of a lane, two indices, how it is tied, to what."""
    point_count = tie_count = 0
    for feature in range(len(spans)):
        name, number, at, end = _body(data, spans[feature, 0], spans[feature, 1])
        if number == BROKEN:
            return BROKEN, 0
        kind, points_field, type_field = _LAYOUT[number, 0], _LAYOUT[number, 1], _LAYOUT[number, 2]
        lanes_field, sub_type, first_point = _LAYOUT[number, 3], 0, point_count
        while at < end:
            before = at
            key, start, at = field_at(data, at, end)
            whole = at <= end
            if whole and key == points_field << 3 | BYTES:
                row, point_count = min(point_count, len(points) - 1), point_count + 1
                whole = read_point(data, start, at, points, row) or read_row(
                    data, start, at, _POINT, points, row
                )
            elif whole and key == type_field << 3 | VARINT:
                sub_type = varint_at(data, start, at)[0]
            elif whole and kind == LANE and key == _MPH_KEY:
                read_row(data, before, at, _POINT, mph, feature)
            elif whole and kind == LANE and key in (_LEFT_KEY, _RIGHT_KEY):
                row, tie_count = min(tie_count, len(ties) - 1), tie_count + 1
                whole = read_row(data, start, at, _INTEGERS, ties, row)
                ties[row, 3], ties[row, 4] = _LEFT if key == _LEFT_KEY else _RIGHT, name
            elif whole and key in (lanes_field << 3 | BYTES, lanes_field << 3 | VARINT):
                while start < at:
                    row, tie_count = min(tie_count, len(ties) - 1), tie_count + 1
                    ties[row, 0], start = varint_at(data, start, at)
                    ties[row, 1] = ties[row, 2] = 0
                    ties[row, 3], ties[row, 4] = _EXIT if kind == LANE else _GOVERNS, name
                whole = start == at
            if not whole:
                return BROKEN, 0
        kind += sub_type if 0 <= sub_type < _LAYOUT[number, 4] else 0
        heads[feature, 0], heads[feature, 1] = name, kind if number else _OTHER
        heads[feature, 2] = point_count - first_point
    return point_count, tie_count


@inlined
def _body(data: np.ndarray, at: int, end: int) -> tuple[int, int, int, int]:
    """A MapFeature's id, and the field (0 if it is not one of ours), start and stop of what it holds."""
    name = number = first = last = 0
    while at < end:
        key, start, at = field_at(data, at, end)
        if at > end:
            return 0, BROKEN, 0, 0
        if key == 1 << 3 | VARINT:
            name = varint_at(data, start, at)[0]
        elif key & 7 == BYTES and key >> 3 < len(_LAYOUT) and _LAYOUT[key >> 3, 1]:
            number, first, last = key >> 3, start, at
    return name, number, first, last
