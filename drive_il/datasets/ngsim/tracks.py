"""Tracks from a batch of sorted rows: vehicles told apart, gaps kept, and defaults for what is missing."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from drive_il.datasets.ngsim import motion
from drive_il.datasets.ngsim.motion import Spans
from drive_il.datasets.ngsim.sites import LANE_WIDTH_M, Site
from drive_il.datasets.ngsim.survey import FASTEST_MPS, REVERSE_M, USUAL_SIZES, Survey
from drive_il.scene.geometry import count_off
from drive_il.scene.scene import STEP_S, AgentKind, Tracks

KINDS = np.array([AgentKind.CAR, AgentKind.CYCLIST, AgentKind.CAR, AgentKind.TRUCK])  # by v_Class
TRUCK, TRUCK_LENGTH_M = 3, 7.5
SOUTH = 4
HEADINGS = np.array([np.nan, -np.pi / 2, 0, np.pi / 2, np.pi])  # by Direction: none, east, north, west, south
LONGEST_ABSENCE_S = 120.0
JUMP_M = 15.0  # beyond what top speed explains
LANE_CHANGE_STEPS = 10  # each way, twice over
OUTERMOST_LANE = 9
MARK_SPACING_M = 2.5
# Where a vehicle's front was, every few metres. Lanes are built from these.
MARK = np.dtype(
    [
        ("front", "c8"), ("heading", "f4"), ("length", "f4"), ("width", "f4"), ("lane", "i1"),
        ("junction", "i1"), ("begins", "?"),
    ]
)  # fmt: skip


@dataclass(frozen=True)
class Traffic:
    tracks: Tracks  # with steps from `first_step`
    first_step: int
    marks: np.ndarray  # MARK, span after span
    without_size: int  # vehicles


def traffic_of(rows: np.ndarray, survey: Survey, site: Site, two_way: bool) -> Traffic:
    agent = _agents(rows, survey, two_way)
    ids, kind, size, without_size = _describe(rows, agent, survey)
    source, step, front = _at_every_step(rows, agent, survey)
    rows, agent = rows if survey.period == 1 else rows.take(source), agent[source]
    begins = (np.diff(agent, prepend=-1) != 0) | (np.diff(step, prepend=0) != 1)
    spans, length = Spans(begins), size[agent, 0]
    if np.isnan(rows["across"][0]):
        front = front.real + 1j * _lane_middles(rows, spans, site)
    speed = motion.speeds(front, spans, two_way)
    heading = motion.headings(front, spans, speed, length, _resting_headings(rows, front, two_way), two_way)
    centre = motion.centres(front, heading, length, two_way)
    marked = _marked(spans, speed)
    alone = spans.first == spans.last
    speed[alone] = np.nan_to_num(rows["speed"][alone] * survey.speed_m).clip(0, FASTEST_MPS)
    states = np.column_stack([centre.real, centre.imag, np.zeros(len(step)), heading, speed])
    marks = np.zeros(len(marked), MARK)
    marks["front"], marks["heading"], marks["begins"] = front[marked], heading[marked], begins[marked]
    marks["length"], marks["width"] = size[agent[marked], :2].T
    marks["lane"], marks["junction"] = rows["lane"][marked], rows["junction"][marked]
    first_step = int(step.min())
    tracks = Tracks.of_rows(ids, kind, size, agent, step - first_step, states)
    return Traffic(tracks, first_step, marks, without_size)


def _agents(rows: np.ndarray, survey: Survey, two_way: bool) -> np.ndarray:
    """(rows,) counted from 0. An id passes to a new agent where one vehicle cannot have made both rows."""
    elapsed = np.diff(rows["step"]) * STEP_S
    forward, aside = (np.nan_to_num(np.diff(rows[name])) * survey.position_m for name in ("along", "across"))
    resized = (np.diff(rows["length"]) != 0) & (elapsed > 1.5 * survey.period * STEP_S)
    new = (np.diff(rows["vehicle"]) != 0) | (np.diff(rows["total"]) != 0) | resized
    new |= (elapsed > LONGEST_ABSENCE_S) | (np.hypot(forward, aside) > JUMP_M + FASTEST_MPS * elapsed)
    if not two_way:
        new |= forward < -REVERSE_M
    return np.concatenate([[0], np.cumsum(new)])


def _describe(
    rows: np.ndarray, agent: np.ndarray, survey: Survey
) -> tuple[list[str], np.ndarray, np.ndarray, int]:
    """Each agent's id, kind and size, and the number of those whose size is a default."""
    starts = np.flatnonzero(np.diff(agent, prepend=-1))
    given = np.column_stack([_medians(rows[name], agent, starts) for name in ("length", "width")])
    given *= survey.size_m
    code = _medians(rows["kind"], agent, starts).astype(int)
    code[(code == 0) & (given[:, 0] > TRUCK_LENGTH_M)] = TRUCK
    size = USUAL_SIZES[code]
    size[:, :2] = np.where(given > 0, given, size[:, :2])
    uses: Counter[int] = Counter()
    ids = []
    for vehicle in rows["vehicle"][starts].tolist():
        uses[vehicle] += 1
        ids.append(str(vehicle) if uses[vehicle] == 1 else f"{vehicle}#{uses[vehicle]}")
    return ids, KINDS[code], size, int((given == 0).any(axis=1).sum())


def _medians(values: np.ndarray, agent: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(agents,) of the values above 0, or 0."""
    medians = values[starts].astype(np.float64)
    ends = np.append(starts[1:], len(values))
    for uneven in np.unique(agent[values != values[starts][agent]]):
        own = np.sort(values[starts[uneven] : ends[uneven]])
        medians[uneven] = own[(np.searchsorted(own, 0, "right") + len(own)) // 2]
    return medians


def _at_every_step(
    rows: np.ndarray, agent: np.ndarray, survey: Survey
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row at or before each step, the step, and the front as x + iy in metres. Gaps stay gaps."""
    front = (rows["along"].astype(np.float64) - 1j * np.nan_to_num(rows["across"])) * survey.position_m
    if survey.period == 1:
        return np.arange(len(rows)), rows["step"], front
    gap = np.diff(rows["step"], append=0)
    counts = np.where((np.diff(agent, append=-1) == 0) & (gap <= survey.period), gap, 1)
    source, rank = count_off(counts)
    return (
        source,
        rows["step"][source] + rank,
        np.interp(source + rank / counts[source], np.arange(len(rows)), front),
    )


def _lane_middles(rows: np.ndarray, spans: Spans, site: Site) -> np.ndarray:
    """(rows,) y for a file without Local_X. A change of lane takes four seconds."""
    slot = slots(rows["lane"], site)
    slot = np.where((slot >= 1) & (slot <= OUTERMOST_LANE), slot, 1)
    y = (slot - 0.5) * LANE_WIDTH_M * np.where(rows["direction"] == SOUTH, 1, -1)
    return spans.mean(spans.mean(y, LANE_CHANGE_STEPS), LANE_CHANGE_STEPS)


def slots(lane: np.ndarray, site: Site) -> np.ndarray:
    """Lane_ID, but a ramp takes that of the lane that it is in line with."""
    slot = lane.astype(np.int64)
    for ramp, onward in site.in_line_with.items():
        slot[lane == ramp] = onward
    return slot


def _resting_headings(rows: np.ndarray, front: np.ndarray, two_way: bool) -> np.ndarray:
    """By Direction, or else by the side of the road."""
    if not two_way:
        return np.zeros(len(rows))
    return np.where(rows["direction"] > 0, HEADINGS[rows["direction"]], np.pi * (front.imag > 0))


def _marked(spans: Spans, speed: np.ndarray) -> np.ndarray:
    driven = np.cumsum(speed * STEP_S)
    passed = (driven - driven[spans.first]) // MARK_SPACING_M
    ends = (spans.index == spans.first) | (spans.index == spans.last)
    return np.flatnonzero(ends | (np.diff(passed, prepend=0) > 0))
