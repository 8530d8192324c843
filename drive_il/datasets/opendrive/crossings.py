"""Outlines of pedestrian crossings."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from drive_il.datasets.opendrive.document import bounded, number
from drive_il.datasets.opendrive.roads import MAX_OFFSET_M, Road
from drive_il.datasets.opendrive.signs import locate

SAME_POINT_M = 0.001


def road_crossings(road: Road) -> Iterator[np.ndarray]:
    """(corners, 3) each, on the road's surface."""
    for element in road.element.iterfind("objects/object"):
        if element.get("type") == "crosswalk":
            corners = _corners(road, element)
            corners = corners[np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1) > SAME_POINT_M]
            if len(corners) >= 3:
                yield corners


def _corners(road: Road, element: Element) -> np.ndarray:
    outline = next(element.iter("outline"), element)
    if on_road := outline.findall("cornerRoad"):
        return np.array([locate(road, corner)[0] for corner in on_road])
    if corners := outline.findall("cornerLocal"):
        local = np.array([_pair(corner, "u", "v") for corner in corners])
    else:
        local = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]) * _pair(
            element, "length", "width"
        )
    position, heading = locate(road, element)
    heading += number(element, "hdg", 0.0)
    cos, sin = np.cos(heading), np.sin(heading)
    return position + local @ np.array([[cos, sin, 0.0], [-sin, cos, 0.0]])


def _pair(element: Element, *names: str) -> list[float]:
    return [bounded(element, name, MAX_OFFSET_M, 0.0) for name in names]
