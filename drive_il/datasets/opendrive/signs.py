"""Finds lights and signs, whether <signal>s or CARLA's <object>s, and the lanes that each addresses."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from drive_il.datasets.opendrive.curves import MAX_ROAD_M
from drive_il.datasets.opendrive.document import (
    METRES_PER_SECOND,
    blame_road,
    bounded,
    integer,
    number,
    speed,
)
from drive_il.datasets.opendrive.network import Network, Spot
from drive_il.datasets.opendrive.roads import MAX_OFFSET_M, Road
from drive_il.scene.roadmap import SignalKind

KINDS = {
    "1000001": SignalKind.LIGHT,
    "206": SignalKind.STOP,
    "205": SignalKind.YIELD,
    "274": SignalKind.SPEED,
}
SPEED_NAME = re.compile(r"sp+e+d_?(?:limit)?_?([1-9]\d{0,2})(?!\d)", re.IGNORECASE)
STENCIL_NAME = "Stencil_STOP"
STENCIL_REACH_M = 2.0
ROADSIDE_REACH_M = 15.0


@dataclass(frozen=True, eq=False)
class Sign:
    """A sign or a light."""

    id: str | None  # of a <signal>
    kind: SignalKind
    position: np.ndarray  # (3,)
    heading: float  # by the file's word; the lanes that it governs know better
    spots: list[Spot]  # where it applies
    speed: float = 0.0
    painted: bool = False


def find_signs(network: Network) -> list[Sign]:
    referenced: dict[str | None, list[Spot]] = {}
    for road in network.roads.values():
        with blame_road(road.id):
            for reference in road.element.iterfind("signals/signalReference"):
                referenced.setdefault(reference.get("id"), []).extend(_valid_spots(network, road, reference))
    signs: list[Sign] = []
    for road in network.roads.values():
        with blame_road(road.id):
            signs += [*_signals(network, road, referenced), *_objects(network, road)]
    return signs


def locate(road: Road, element: Element) -> tuple[np.ndarray, float]:
    """The point at an element's s and t, and the road's heading there."""
    return road.place(bounded(element, "s", MAX_ROAD_M), bounded(element, "t", MAX_OFFSET_M, 0.0))


def _signals(network: Network, road: Road, referenced: dict[str | None, list[Spot]]) -> Iterator[Sign]:
    for signal in road.element.iterfind("signals/signal"):
        kind = KINDS.get(signal.get("type", ""))
        limit = _signed_speed(signal) if kind == SignalKind.SPEED else 0.0
        if kind is None or math.isnan(limit):
            continue
        position, heading = locate(road, signal)
        if (number(signal, "t", 0.0) > 0) != road.left_hand:  # it stands beside the traffic against s
            heading += math.pi
        spots = _valid_spots(network, road, signal) + referenced.get(signal.get("id"), [])
        if kind == SignalKind.SPEED and not spots:
            spots = _roadside_spots(network, position, heading)
        painted = signal.get("name") == STENCIL_NAME
        yield Sign(signal.get("id"), kind, position, heading, spots, limit, painted)


def _signed_speed(signal: Element) -> float:
    """In m/s, or NaN. Some files give the number only as the subtype."""
    limit = speed(signal, "value", "km/h")
    if math.isnan(limit) and re.fullmatch(r"[1-9]\d{0,2}", signal.get("subtype", "")):
        return speed(signal, "subtype", "km/h")
    return limit


def _objects(network: Network, road: Road) -> Iterator[Sign]:
    for element in road.element.iterfind("objects/object"):
        name = element.get("name", "")
        named_speed = SPEED_NAME.match(name)
        if not (named_speed or name.startswith(STENCIL_NAME)):
            continue
        # An object may hang on any road nearby, so its lanes are found by position.
        position, heading = locate(road, element)
        heading += number(element, "hdg", 0.0)
        if named_speed:
            limit = int(named_speed[1]) * METRES_PER_SECOND["km/h"]
            spots = _roadside_spots(network, position, heading)
            yield Sign(None, SignalKind.SPEED, position, heading, spots, limit)
        else:
            spots = [spot for _, spot in network.spots_near(position, heading, STENCIL_REACH_M)[:1]]
            yield Sign(None, SignalKind.STOP, position, heading, spots, painted=True)


def _valid_spots(network: Network, road: Road, element: Element) -> list[Spot]:
    """By validity. Orientation, which CARLA's files reverse, only settles between two directions."""
    ranges = [sorted((integer(v, "fromLane"), integer(v, "toLane"))) for v in element.iterfind("validity")]
    spots = [
        spot
        for spot in network.spots_across(road, number(element, "s"))
        if not ranges or any(low <= network.strips[spot.lane].key.lane <= high for low, high in ranges)
    ]
    orientation = element.get("orientation")
    one_way = len({network.strips[spot.lane].forward for spot in spots}) == 1
    if orientation not in ("+", "-") or (ranges and one_way):
        return spots
    return [spot for spot in spots if network.strips[spot.lane].forward == (orientation == "+")]


def _roadside_spots(network: Network, position: np.ndarray, heading: float) -> list[Spot]:
    """The nearest lane that runs along `heading`, and those that run beside it."""
    near = network.spots_near(position, heading, ROADSIDE_REACH_M)
    if not near:
        return []
    _, nearest = near[0]
    strip = network.strips[nearest.lane]
    across = network.spots_across(strip.road, float(strip.s[strip.point_index(nearest.distance)]))
    return [spot for spot in across if network.strips[spot.lane].forward == strip.forward]
