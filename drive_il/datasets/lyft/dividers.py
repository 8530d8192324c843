"""Painted lines and kerbs, from the divider types along the lanes' boundaries."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from drive_il.datasets.lyft.elements import Boundary, Lane
from drive_il.scene.geometry import directions, points_along
from drive_il.scene.roadmap import MarkingKind, Markings, Polylines

SOLID, BROKEN, KERB = MarkingKind
# By divider type: whether it is yellow, and its lines from the lane outwards.
DIVIDERS = {
    2: (True, (SOLID,)),
    3: (False, (SOLID,)),
    4: (True, (BROKEN,)),
    5: (False, (BROKEN,)),
    6: (True, (SOLID, SOLID)),
    7: (False, (SOLID, SOLID)),
    8: (True, (BROKEN, SOLID)),
    9: (True, (SOLID, BROKEN)),
    **dict.fromkeys((10, 11, 12), (False, (KERB,))),
}
WIDTH_M = 0.12
DOUBLE_APART_M = 0.24
SAME_LINE_M = 0.5  # a boundary is the paint's near edge, so two lanes' copies do not quite coincide


def build_markings(lanes: list[Lane], origin: np.ndarray) -> Markings:
    pieces, dividers = [], []
    for lane in lanes:
        for boundary, way in ((lane.left, -1), (lane.right, 1)):  # so that the lane is on its left
            for piece, divider in _pieces(boundary, boundary.points - origin):
                pieces.append(piece[::way])
                dividers.append(divider)
    whole = Polylines.of(pieces)
    outwards = Polylines(np.pad(directions(whole)[:, ::-1] * [1, -1], [(0, 0), (0, 1)]), whole.offsets)
    lines, kinds, yellows = [], [], []
    for piece in _without_copies(whole, dividers):
        yellow, strokes = DIVIDERS[dividers[piece]]
        for number, kind in enumerate(strokes):
            lines.append(whole[piece] + outwards[piece] * DOUBLE_APART_M * (number - (len(strokes) - 1) / 2))
            kinds.append(kind)
            yellows.append(yellow)
    width = np.full(len(lines), WIDTH_M, np.float32)
    return Markings(Polylines.of(lines), np.array(kinds, np.int8), np.array(yellows, bool), width)


def _pieces(boundary: Boundary, points: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """The (points, 3) line and the type of each stretch with a divider."""
    if not boundary.changes_cm:
        yield from ((points, divider) for divider in boundary.dividers[:1] if divider in DIVIDERS)
        return
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
    cuts = np.maximum.accumulate([0, *(min(cm / 100, along[-1]) for cm in boundary.changes_cm), along[-1]])
    for divider, start, end in zip(boundary.dividers, cuts, cuts[1:], strict=False):
        if divider in DIVIDERS and end > start:
            inside = slice(np.searchsorted(along, start, side="right"), np.searchsorted(along, end))
            at = np.r_[start, along[inside], end]
            yield np.column_stack([np.interp(at, along, column) for column in points.T]), divider


def _without_copies(lines: Polylines, dividers: list[int]) -> np.ndarray:
    """The numbers of the lines to keep: lanes side by side both list the paint between them."""
    line, lengths = np.arange(len(lines)), lines.lengths()
    start, middle, end = (points_along(lines, line, share * lengths, lines.points) for share in (0, 0.5, 1))
    look = {
        divider: (yellow, *map(strokes.count, MarkingKind)) for divider, (yellow, strokes) in DIVIDERS.items()
    }
    looks = [look[divider] for divider in dividers]
    marks = np.column_stack(
        [np.minimum(start, end), middle, np.maximum(start, end), np.reshape(looks, (-1, 4))]
    )
    _, nearest = KDTree(marks).query(marks, k=2, p=np.inf, distance_upper_bound=SAME_LINE_M)
    return line[(nearest.min(axis=1) >= line) | (marks[:, -1] > 0)]  # the two kerbs of a thin island stay
