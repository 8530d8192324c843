"""The side-by-side lanes of one direction of a road, fitted to where vehicles drove.

Everything is in the carriageway's own frame, as complex numbers: along the road + i × to the left.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from drive_il.datasets.ngsim.sites import LANE_WIDTH_M, Site
from drive_il.datasets.ngsim.tracks import slots

STATION_M = 5.0
END_MARGIN_M = 2.0
SNAP_M = 15.0  # a lane that ends this near the carriageway's end is taken to reach it
BEND_STATIONS, THROUGH_BEND_STATIONS = 1.5, 3.0  # standard deviations of the smoothing
FULL_TRUST_MARKS = 20  # at a station
PULL_MARKS = 2.0  # how strongly a through lane keeps to its usual place where few vehicles drove
SAME_PLACE_M, WIDEST_M = 1.0, 5.0  # between the middles of lanes that adjoin
NARROWEST_M = {False: 3.3, True: 2.7}  # on a freeway, and on a two-way street
GRAZED_M = 0.9  # a through lane's vehicles lie so far from its usual place only if they all kept to its edge
STRAY_M = 3.5  # from the lane's middle
SHOULDER_M, CLEARANCE_M, SHOULDER_STATIONS = 0.5, 0.3, 4
BIN_M, PEAK_BINS, PEAK_SPACING_M, FAINTEST_PEAK = 0.1, 4.0, 2.8, 0.01


@dataclass(frozen=True)
class Carriageway:
    """Strips are its lanes from left to right, over all of its length."""

    turn: complex  # multiplies a point of its frame into the map's
    stations: np.ndarray  # (stations,) metres along
    label: np.ndarray  # (strips, stations - 1) Lane_ID between two stations; 0 where the strip is absent
    edges: np.ndarray  # (2, strips, stations) left and right
    beside: np.ndarray  # (2, strips, stations - 1) the strip that adjoins on the left and right, else -1
    shoulders: np.ndarray  # (2, strips, stations) the width beyond each edge that holds every box
    strip: np.ndarray  # (marks,) -1 for a stray
    cell: np.ndarray  # (marks,) between which stations


def fit_carriageway(
    marks: np.ndarray, turn: complex, lane: np.ndarray, site: Site, two_way: bool, bounded: tuple[bool, bool]
) -> Carriageway:
    """`lane` is each mark's, above 0. `bounded` says whether a junction lies at its start, and at its end."""
    at = marks["front"] * np.complex64(turn.conjugate())
    front, aside, rear = at.real, at.imag, at.real - marks["length"]
    start = front.min() if bounded[0] else rear.min() - END_MARGIN_M
    end = max(front.max() + (0 if bounded[1] else END_MARGIN_M), start + 1)
    stations = np.linspace(float(start), float(end), max(2, round((end - start) / STATION_M) + 1))
    cell = (np.searchsorted(stations, front) - 1).clip(0, len(stations) - 2)
    slot = slots(lane, site)
    members = [np.flatnonzero(slot == number) for number in np.unique(slot)]
    members.sort(key=lambda own: -np.median(aside[own]))
    strip = np.empty(len(marks), np.int32)
    numbers = slot[[own[0] for own in members]]
    through = numbers <= site.through_lanes
    middles, labels = [], []
    for number, own in enumerate(members):
        strip[own] = number
        usual = (0.5 - numbers[number]) * LANE_WIDTH_M
        if through[number] and GRAZED_M < abs(np.median(aside[own]) - usual) < LANE_WIDTH_M / 2:
            middles.append(np.full(len(stations), usual))
        else:
            middles.append(_middle(stations, front[own], aside[own], through[number]))
        reach = (-np.inf, np.inf) if through[number] else (rear[own].min(), front[own].max())
        labels.append(_labels(stations, cell[own], lane[own], *reach))
    middle, label = np.array(middles), np.array(labels)
    support = np.array([len(own) for own in members]) / (label > 0).sum(axis=1)
    _spread(middle, _at_stations(label > 0), np.lexsort([-support, ~through]), NARROWEST_M[two_way])
    beside = _neighbours(middle, label > 0)
    edges = _edges(middle, beside)
    strip[np.abs(aside - middle[strip, cell]) > STRAY_M + (0 if two_way else LANE_WIDTH_M)] = -1
    return Carriageway(
        turn, stations, label, edges, beside, _shoulders(edges, marks, aside, strip, cell), strip, cell
    )


def crowded_lines(aside: np.ndarray) -> np.ndarray:
    """The middles of the lanes from left to right, for marks without Lane_ID."""
    bins = ((aside.max() - aside) / BIN_M).astype(np.int64)
    density = _blur(np.bincount(bins).astype(np.float64), PEAK_BINS)
    padded = np.pad(density, 1)
    tops = np.flatnonzero(
        (density >= padded[:-2]) & (density > padded[2:]) & (density > FAINTEST_PEAK * density.max())
    )
    taken, peaks, reach = np.zeros(len(density), bool), [], round(PEAK_SPACING_M / BIN_M)
    for top in tops[np.argsort(-density[tops])]:
        if not taken[top]:
            taken[max(top - reach, 0) : top + reach] = True
            peaks.append(top)
    return aside.max() - (np.sort(peaks) + 0.5) * BIN_M


def _blur(values: np.ndarray, deviation: float) -> np.ndarray:
    reach = int(4 * deviation)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    return np.convolve(values, kernel / kernel.sum())[reach:-reach]


def _middle(stations: np.ndarray, front: np.ndarray, aside: np.ndarray, through: bool) -> np.ndarray:
    """(stations,) smoothed medians, which those who change lane do not move."""
    nearest = np.searchsorted((stations[1:] + stations[:-1]) / 2, front)
    counts = np.bincount(nearest, minlength=len(stations))
    span = float(np.ptp(aside)) + 1
    in_order = np.sort(nearest * span + (aside - aside.min()))  # by station, and then across
    seen, ends = np.flatnonzero(counts), np.cumsum(counts)
    medians = np.zeros(len(stations))
    medians[seen] = in_order[(ends - (counts + 1) // 2)[seen]] - seen * span + aside.min()
    deviation, trust = (
        THROUGH_BEND_STATIONS if through else BEND_STATIONS,
        np.minimum(counts, FULL_TRUST_MARKS),
    )
    total, weight = _blur(medians * trust, deviation), _blur(trust, deviation)
    if through:
        pull = PULL_MARKS * (1 - weight / FULL_TRUST_MARKS)
        return (total + pull * np.median(aside)) / (weight + pull)
    return np.interp(stations, stations[seen], total[seen] / weight[seen])


def _labels(stations: np.ndarray, cell: np.ndarray, lane: np.ndarray, start: float, end: float) -> np.ndarray:
    """(stations - 1,) the commonest Lane_ID from `start` to `end`, and 0 beyond."""
    names, name = np.unique(lane, return_inverse=True)
    votes = np.bincount(cell * len(names) + name, minlength=(len(stations) - 1) * len(names))
    seen = np.unique(cell)
    following = seen[np.searchsorted(seen, np.arange(len(stations) - 1)).clip(max=len(seen) - 1)]
    label = names[votes.reshape(-1, len(names)).argmax(axis=1)[following]]
    if start > stations[0] + SNAP_M:
        label[stations[1:] < start] = 0
    if end < stations[-1] - SNAP_M:
        label[stations[:-1] > end] = 0
    return label


def _at_stations(cells: np.ndarray) -> np.ndarray:
    """(strips, stations) bool: either cell beside the station is set."""
    stations = np.zeros((len(cells), cells.shape[1] + 1), bool)
    stations[:, 1:] = cells
    stations[:, :-1] |= cells
    return stations


def _spread(middle: np.ndarray, present: np.ndarray, order: np.ndarray, narrowest: float) -> None:
    """Merging vehicles are off their lane's middle: move each lane clear of those earlier in `order`."""
    index = np.arange(middle.shape[1])
    for known, moved in itertools.combinations(order, 2):
        side, both = 1 if moved < known else -1, present[known] & present[moved]
        apart = side * (middle[moved] - middle[known])[both]
        if len(apart) and apart.min() < narrowest and np.median(apart) > SAME_PLACE_M:
            middle[moved] += side * np.interp(index, index[both], np.maximum(narrowest - apart, 0))


def _neighbours(middle: np.ndarray, present: np.ndarray) -> np.ndarray:
    beside = np.full((2, *present.shape), -1)
    between = (middle[:, 1:] + middle[:, :-1]) / 2
    for left, right in itertools.combinations(range(len(middle)), 2):
        apart = between[left] - between[right]
        adjoin = present[left] & present[right] & (apart > 2 * SAME_PLACE_M) & (apart < WIDEST_M)
        adjoin &= (beside[1, left] < 0) & (beside[0, right] < 0)
        beside[1, left, adjoin], beside[0, right, adjoin] = right, left
    return beside


def _edges(middle: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """Half way to a neighbour. A side that never has one mirrors the other, up to the usual width."""
    index = np.arange(middle.shape[1])
    half = np.full((2, *middle.shape), np.nan)
    for side, strip in np.argwhere((beside >= 0).any(axis=2)):
        other = np.maximum(np.append(beside[side, strip], -1), np.append(-1, beside[side, strip]))
        known = index[other >= 0]
        half[side, strip] = np.interp(
            index, known, np.abs(middle[strip, known] - middle[other[known], known]) / 2
        )
    half = np.where(np.isnan(half), np.fmin(half[::-1], LANE_WIDTH_M / 2), half)
    return np.array([middle + half[0], middle - half[1]])


def _shoulders(
    edges: np.ndarray, marks: np.ndarray, aside: np.ndarray, strip: np.ndarray, cell: np.ndarray
) -> np.ndarray:
    kept = strip >= 0
    strip, cell, aside, half = strip[kept], cell[kept], aside[kept], marks["width"][kept] / 2
    count, window = edges.shape[2], 2 * SHOULDER_STATIONS + 1
    needed = np.full((2, edges.shape[1], count + window - 1), SHOULDER_M)
    for side, sign in enumerate((1, -1)):
        overhang = sign * (aside - edges[side, strip, cell]) + half + CLEARANCE_M
        np.maximum.at(needed[side].ravel(), strip * needed.shape[2] + cell + SHOULDER_STATIONS, overhang)
    widest = np.max([needed[..., shift : shift + count] for shift in range(window)], axis=0)
    taper = 0.05 * STATION_M * np.arange(count)  # so that the outer edge has no steps
    widest = np.maximum.accumulate(widest + taper, axis=2) - taper
    return np.maximum.accumulate((widest - taper)[..., ::-1], axis=2)[..., ::-1] + taper
