"""A map from where vehicles drove, since the download has none."""

from collections.abc import Iterator

import numpy as np

from drive_il.datasets.ngsim.carriageways import crowded_lines, fit_carriageway
from drive_il.datasets.ngsim.network import Network
from drive_il.datasets.ngsim.sites import LANE_WIDTH_M, Site
from drive_il.datasets.ngsim.turns import add_turns
from drive_il.scene.roadmap import RoadMap

ALONG_RAD, ACROSS_RAD = 0.35, 0.6  # how far a heading may be off the main road, and off square to it
STREET_GAP_M = 12.0  # between cross streets
SHORTEST_STREET_M = 6.0


def road_map_of(name: str, marks: np.ndarray, site: Site, two_way: bool) -> RoadMap:
    network = Network()
    if two_way:
        _add_streets(network, marks, site)
    else:
        marks = marks[marks["lane"] > 0] if 0 < np.count_nonzero(marks["lane"]) < len(marks) else marks
        lane = marks["lane"] if marks["lane"].any() else _freeway_lanes(marks["front"].imag)
        network.add_carriageway(fit_carriageway(marks, 1 + 0j, lane, site, False, (False, False)), "")
    return network.road_map(name)


def _freeway_lanes(y: np.ndarray) -> np.ndarray:
    """Numbered as NGSIM would, from the road's left edge."""
    lines = crowded_lines(y)
    # A lane that vehicles only passed through is a gap of two widths.
    skipped = np.round(-np.diff(lines) / LANE_WIDTH_M) == 2
    lines = -np.sort(-np.append(lines, (lines[1:] + lines[:-1])[skipped] / 2))
    rank = np.arange(len(lines))
    numbers = np.maximum(np.round(0.5 - lines / LANE_WIDTH_M), 1)
    return (np.maximum.accumulate(numbers - rank) + rank).astype(np.int64)[_nearest(lines, y)]


def _add_streets(network: Network, marks: np.ndarray, site: Site) -> None:
    on_lane, on_way = np.full((2, len(marks)), -1, np.int32)
    in_junction = marks["junction"] > 0
    after_junction = np.roll(in_junction, 1) & ~marks["begins"]
    before_junction = np.roll(in_junction & ~marks["begins"], -1)
    for number, (prefix, turn, members, lane) in enumerate([*_main_road(marks), *_cross_streets(marks)]):
        bounded = bool(after_junction[members].any()), bool(before_junction[members].any())
        way = fit_carriageway(marks.take(members), turn, lane, site, True, bounded)
        on_lane[members], on_way[members] = network.add_carriageway(way, prefix), number
    add_turns(network, marks, on_lane, on_way)


Group = tuple[str, complex, np.ndarray, np.ndarray]  # prefix of its ids, direction, marks, and their lanes


def _main_road(marks: np.ndarray) -> Iterator[Group]:
    """Each direction, from one junction to the next."""
    x, junction = marks["front"].real, marks["junction"]
    crossings = np.sort([np.median(x[junction == number]) for number in np.unique(junction[junction > 0])])
    usable = (junction == 0) & ((marks["lane"] > 0) | (not marks["lane"].any()))
    for prefix, turn in (("north-", 1 + 0j), ("south-", -1 + 0j)):
        heading_so = np.flatnonzero(usable & (np.cos(marks["heading"]) * turn.real > np.cos(ALONG_RAD)))
        section = np.searchsorted(crossings, x[heading_so])
        for number in np.unique(section):
            members = heading_so[section == number]
            lane = marks["lane"][members]
            yield prefix, turn, members, lane if lane.any() else _lanes_across(marks[members], turn)


def _cross_streets(marks: np.ndarray) -> Iterator[Group]:
    """Each direction on each side of the main road. Their lanes are told by where vehicles crowd."""
    x, y, outside = marks["front"].real, marks["front"].imag, marks["junction"] == 0
    for prefix, sign in (("west-", 1), ("east-", -1)):
        heading_so = outside & (np.sin(marks["heading"]) * sign > np.cos(ACROSS_RAD))
        for side in [heading_so] if outside.all() else [heading_so & (y > 0), heading_so & (y <= 0)]:
            in_order = np.flatnonzero(side)[np.argsort(x[side])]
            for members in np.split(in_order, np.flatnonzero(np.diff(x[in_order]) > STREET_GAP_M) + 1):
                if len(members) and np.ptp(y[members]) >= SHORTEST_STREET_M:
                    turn = complex(np.exp(1j * float(np.median(marks["heading"][members]))))
                    yield prefix, turn, members, _lanes_across(marks[members], turn)


def _lanes_across(marks: np.ndarray, turn: complex) -> np.ndarray:
    aside = (marks["front"] * turn.conjugate()).imag
    return _nearest(crowded_lines(aside), aside) + 1


def _nearest(lines: np.ndarray, aside: np.ndarray) -> np.ndarray:
    return np.searchsorted(-(lines[1:] + lines[:-1]) / 2, -aside)
