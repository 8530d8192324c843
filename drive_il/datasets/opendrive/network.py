"""The graph of driving lanes."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from drive_il.datasets.opendrive.document import blame_road, integer
from drive_il.datasets.opendrive.roads import Road
from drive_il.datasets.opendrive.strips import LaneKey, Strip
from drive_il.scene.roadmap import LaneKind

ENDS = {"predecessor": False, "successor": True}
SAME_LEVEL_M = 3.0
SAME_WAY_COSINE = 0.7


class Spot(NamedTuple):
    lane: int
    distance: float


class LaneEnd(NamedTuple):
    key: LaneKey
    at_end: bool  # where s is greatest


Contact = tuple[LaneEnd, LaneEnd]


class Network:
    """Lanes are numbered by their place in `strips`."""

    def __init__(self, root: Element, roads: dict[str, Road], strips: list[Strip]) -> None:
        self.roads = roads
        self.strips = strips
        self.driving = {strip.key: i for i, strip in enumerate(strips) if strip.kind == LaneKind.DRIVING}
        self._by_section: dict[tuple[str, int], list[int]] = {}
        for key, lane in self.driving.items():
            self._by_section.setdefault((key.road, key.section), []).append(lane)
        contacts = [*_lane_contacts(roads), *_junction_contacts(root, roads)]
        self.links = sorted({link for contact in contacts if (link := self._link(*contact))})
        self.successors: list[list[int]] = [[] for _ in strips]
        self.predecessors: list[list[int]] = [[] for _ in strips]
        for lane, following in self.links:
            self.successors[lane].append(following)
            self.predecessors[following].append(lane)

    def junction(self, lane: int) -> str | None:
        return self.strips[lane].road.junction

    def enters_junction(self, lane: int, following: int) -> bool:
        return self.junction(following) not in (None, self.junction(lane))

    def spots_across(self, road: Road, s: float) -> list[Spot]:
        """Where each driving lane of a road passes s."""
        lanes = self._by_section.get((road.id, road.section_at(s)), [])
        return [Spot(lane, self.strips[lane].distance_at(s)) for lane in lanes]

    def spots_near(self, position: np.ndarray, heading: float, reach: float) -> list[tuple[float, Spot]]:
        """Lanes within reach that run roughly along `heading`: the gap to each and its nearest spot."""
        lanes, low, high = self._boxes
        found = []
        for lane in lanes[((low - reach < position[:2]) & (position[:2] < high + reach)).all(axis=1)]:
            strip = self.strips[lane]
            dx, dy, dz = (strip.points - position).T
            gaps = np.hypot(dx, dy)
            gaps[(np.cos(strip.headings - heading) < SAME_WAY_COSINE) | (np.abs(dz) > SAME_LEVEL_M)] = np.inf
            nearest = gaps.argmin()
            if gaps[nearest] < reach:
                found.append((float(gaps[nearest]), Spot(int(lane), float(strip.distances[nearest]))))
        return sorted(found)

    @cached_property
    def _boxes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lanes = np.array(list(self.driving.values()))
        outlines = [self.strips[lane].points[:, :2] for lane in lanes]
        return lanes, np.array([xy.min(0) for xy in outlines]), np.array([xy.max(0) for xy in outlines])

    def _link(self, one: LaneEnd, other: LaneEnd) -> tuple[int, int] | None:
        """The two lanes in the order of travel, if traffic can pass from one to the other."""
        if one.key not in self.driving or other.key not in self.driving:
            return None
        first, second = self.driving[one.key], self.driving[other.key]
        first_leaves = self.strips[first].forward == one.at_end
        if first_leaves == (self.strips[second].forward == other.at_end):
            return None
        return (first, second) if first_leaves else (second, first)


def _road_end(road: Road, at_end: bool, lane_id: int) -> LaneEnd:
    return LaneEnd(LaneKey(road.id, len(road.sections) - 1 if at_end else 0, lane_id), at_end)


def _lane_contacts(roads: dict[str, Road]) -> Iterator[Contact]:
    for road in roads.values():
        with blame_road(road.id):
            for index, section in enumerate(road.sections):
                for lane in section.iterfind("*/lane"):
                    for link in lane.iterfind("link/*"):
                        if link.tag in ENDS:
                            here = LaneEnd(LaneKey(road.id, index, integer(lane, "id")), ENDS[link.tag])
                            if there := _linked_end(roads, here, link):
                                yield here, there


def _linked_end(roads: dict[str, Road], here: LaneEnd, link: Element) -> LaneEnd | None:
    road, lane_id = roads[here.key.road], integer(link, "id")
    section = here.key.section + (1 if here.at_end else -1)
    if 0 <= section < len(road.sections):
        return LaneEnd(LaneKey(road.id, section, lane_id), not here.at_end)
    road_link = road.element.find(f"link/{link.tag}")
    if road_link is None or road_link.get("elementType", "road") != "road":
        return None
    other = roads.get(road_link.get("elementId", ""))
    if other is None:
        return None
    ends = _named_ends(road_link)
    return _road_end(other, _closest_ends(road, [here.at_end], other, ends)[1], lane_id)


def _junction_contacts(root: Element, roads: dict[str, Road]) -> Iterator[Contact]:
    for junction in root.iterfind("junction"):
        for connection in junction.iterfind("connection"):
            incoming = roads.get(connection.get("incomingRoad", ""))
            other = roads.get(connection.get("connectingRoad") or connection.get("linkedRoad", ""))
            if incoming is None or other is None:
                continue
            incoming_ends = _ends_at(incoming, junction.get("id"))
            at_end, other_at_end = _closest_ends(incoming, incoming_ends, other, _named_ends(connection))
            for link in connection.iterfind("laneLink"):
                yield (
                    _road_end(incoming, at_end, integer(link, "from")),
                    _road_end(other, other_at_end, integer(link, "to")),
                )


def _named_ends(link: Element) -> list[bool]:
    return {"start": [False], "end": [True]}.get(link.get("contactPoint", ""), [False, True])


def _ends_at(road: Road, junction_id: str | None) -> list[bool]:
    """The ends of a road that may touch a junction."""
    ends = [
        ENDS[link.tag]
        for link in road.element.iterfind("link/*")
        if link.tag in ENDS and (link.get("elementType"), link.get("elementId")) == ("junction", junction_id)
    ]
    return ends or [False, True]


def _closest_ends(road: Road, ends: list[bool], other: Road, other_ends: list[bool]) -> tuple[bool, bool]:
    """Settles by distance what the file leaves open, as for a road with both ends at one junction."""

    def gap(pair: tuple[bool, bool]) -> float:
        here, there = road.place(road.length * pair[0], 0)[0], other.place(other.length * pair[1], 0)[0]
        return float(np.linalg.norm(here - there))

    pairs = [(end, other_end) for end in ends for other_end in other_ends]
    return pairs[0] if len(pairs) == 1 else min(pairs, key=gap)
