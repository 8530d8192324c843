"""Road marks: the lines that they paint, and the lane changes that they permit."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from drive_il.datasets.opendrive.document import bounded, number
from drive_il.datasets.opendrive.roads import Section
from drive_il.datasets.opendrive.sampling import fine_grid, thin
from drive_il.scene.roadmap import MarkingKind

KINDS = {
    "solid": MarkingKind.SOLID,
    "broken": MarkingKind.BROKEN,
    "botts": MarkingKind.BROKEN,
    "curb": MarkingKind.KERB,
}
DEFAULT_WIDTH_M = 0.125
MAX_WIDTH_M = 100.0
MIN_LENGTH_M = 0.02
MAX_GAP_M = 4.0
STRIDE = 32


class Style(NamedTuple):
    kinds: tuple[MarkingKind, ...]  # its lines, in the order of rising t
    yellow: bool
    width: float


class Mark(NamedTuple):
    start: float
    end: float
    style: Style
    lane_change: str | None


class Line(NamedTuple):
    points: np.ndarray  # (n, 3)
    kind: MarkingKind
    yellow: bool
    width: float


def section_lines(section: Section) -> Iterator[Line]:
    for lane_id in section.lanes:
        for style, group in groupby(_marks(section, lane_id), key=lambda mark: mark.style):
            run = list(group)
            if not style.kinds or run[-1].end - run[0].start < MIN_LENGTH_M:
                continue
            s = fine_grid(run[0].start, run[-1].end, STRIDE)
            first, last = np.searchsorted(section.s, s[[0, -1]])
            part = slice(max(first - 1, 0), last + 1)
            for place, kind in enumerate(style.kinds):
                shift = (2 * place + 1 - len(style.kinds)) * style.width
                edge = section.points(section.edges[lane_id][1][part] + shift, part)
                points = np.column_stack([np.interp(s, section.s[part], column) for column in edge.T])
                yield Line(points[thin(points, STRIDE, MAX_GAP_M)], kind, style.yellow, style.width)


def may_change(section: Section, lane_id: int, target_id: int) -> bool:
    """Whether the mark between two adjacent lanes may be crossed over most of the section."""
    marks = _marks(section, min(lane_id, target_id, key=abs))
    barred = sum(mark.end - mark.start for mark in marks if not _permits(mark, rising=target_id > lane_id))
    return barred < (section.s[-1] - section.s[0]) / 2


def _permits(mark: Mark, rising: bool) -> bool:
    if mark.lane_change:
        return mark.lane_change in ("both", "increase" if rising else "decrease")
    return not mark.style.kinds or mark.style.kinds[0 if rising else -1] == MarkingKind.BROKEN


def _marks(section: Section, lane_id: int) -> list[Mark]:
    """The records along a lane's outer edge."""
    first, last = float(section.s[0]), float(section.s[-1])
    records = sorted(section.lanes[lane_id].iterfind("roadMark"), key=lambda mark: number(mark, "sOffset", 0))
    bounds = [min(first + max(number(record, "sOffset", 0), 0), last) for record in records] + [last]
    marks = []
    for record, start, end in zip(records, bounds, bounds[1:], strict=False):
        kinds = tuple(KINDS[word] for word in record.get("type", "").split()[:2] if word in KINDS)
        width = abs(bounded(record, "width", MAX_WIDTH_M, 0.0)) or DEFAULT_WIDTH_M
        # A double line is named from the inside out, and on the centre lane from left to right.
        style = Style(kinds if lane_id > 0 else kinds[::-1], record.get("color") == "yellow", width)
        marks.append(Mark(start, end, style, record.get("laneChange")))
    return marks
