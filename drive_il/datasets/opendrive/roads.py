"""Roads and their lane sections, in OpenDRIVE's own terms: s runs along a road, and t to its left."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from drive_il.datasets.opendrive.curves import MAX_ROAD_M, Cubics, ReferenceLine
from drive_il.datasets.opendrive.document import MapError, blame_road, bounded, integer, number
from drive_il.datasets.opendrive.sampling import fine_grid

MAX_LANE_LENGTH_M = 10_000_000.0
MAX_OFFSET_M = 1_000.0
MAX_HEIGHT_M = 20_000.0
MIN_SECTION_M = 0.01  # shorter ones are stretched to this, so that every lane has a direction
LANE_STRIDE = 8


class Road:
    def __init__(self, element: Element) -> None:
        self.element = element
        self.id = element.get("id", "")
        self.junction = None if element.get("junction", "-1") in ("-1", "") else element.get("junction")
        self.left_hand = element.get("rule") == "LHT"
        self.line = ReferenceLine(element.findall("planView/geometry"))
        self.length = min(number(element, "length"), self.line.end)
        self.elevation = Cubics(element.iterfind("elevationProfile/elevation"))
        self.lane_offset = Cubics(element.iterfind("lanes/laneOffset"))
        self.sections = sorted(element.iterfind("lanes/laneSection"), key=lambda found: number(found, "s"))
        if not self.sections:
            raise MapError("it has no lanes")

    def place(self, s: float, t: float) -> tuple[np.ndarray, float]:
        """The (3,) point on the road's surface, and the heading of the reference line there."""
        (point,), (heading,) = self.line(np.array([s]))
        point += 1j * t * np.exp(1j * heading)
        (height,) = self.heights(np.array([s]).clip(0, self.length))
        return np.array([point.real, point.imag, height]), float(heading)

    def heights(self, s: np.ndarray) -> np.ndarray:
        heights = self.elevation(s)
        if not (np.abs(heights) < MAX_HEIGHT_M).all():
            raise MapError(f"its elevation passes the limit of {MAX_HEIGHT_M:g} m")
        return heights

    def section_at(self, s: float) -> int:
        return sum(number(section, "s") <= s for section in self.sections[1:])

    def section_range(self, index: int) -> tuple[float, float]:
        end = number(self.sections[index + 1], "s") if index + 1 < len(self.sections) else self.length
        start = min(max(number(self.sections[index], "s"), 0.0), self.length)
        return start, max(start, min(end, self.length))


@dataclass(frozen=True, eq=False)
class Section:
    """A lane section, sampled finely."""

    road: Road
    index: int
    lanes: dict[int, Element]  # by id; 0 is the centre line, which has no width
    s: np.ndarray  # (n,)
    reference: np.ndarray  # (n, 3) points of the reference line
    leftward: np.ndarray  # (n, 3) unit vectors
    edges: dict[int, tuple[np.ndarray, np.ndarray]]  # t of each lane's inner and outer edge

    def points(self, t: np.ndarray, part: slice = slice(None)) -> np.ndarray:
        return self.reference[part] + t[:, None] * self.leftward[part]


def read_roads(root: Element) -> dict[str, Road]:
    elements = root.findall("road")
    if not elements:
        raise MapError("the map has no road")
    if sum(map(_lane_length, elements)) > MAX_LANE_LENGTH_M:
        raise MapError(f"the map has more than the limit of {MAX_LANE_LENGTH_M / 1000:,.0f} km of lanes")
    roads: dict[str, Road] = {}
    for element in elements:
        with blame_road(element.get("id")):
            road = Road(element)
            if roads.setdefault(road.id, road) is not road:
                raise MapError("two roads have this id")
    return roads


def _lane_length(road: Element) -> float:
    """An upper bound in metres, known before any costly work."""
    with blame_road(road.get("id")):
        length = bounded(road, "length", MAX_ROAD_M)
        if length < 0:
            raise MapError(f"its length is negative, {length:g}")
        drawn = sum(abs(bounded(part, "length", MAX_ROAD_M)) for part in road.iterfind("planView/geometry"))
    lanes = [len(section.findall("*/lane")) for section in road.iterfind("lanes/laneSection")]
    return max(length, drawn) * max([1, *lanes])


def sample_section(road: Road, index: int) -> Section:
    element = road.sections[index]
    start, end = road.section_range(index)
    s = fine_grid(start, max(end, start + MIN_SECTION_M), LANE_STRIDE)
    # Just inside the section, since records that start at either end may jump there.
    margin = min(1e-6, (end - start) / 2)
    inside = s.clip(start + margin, end - margin)
    points, headings = road.line(s)
    reference = np.column_stack([points.real, points.imag, road.heights(inside)])
    leftward = np.column_stack([-np.sin(headings), np.cos(headings), np.zeros_like(s)])
    lanes = {integer(lane, "id"): lane for lane in element.iterfind("*/lane")}
    edges = _edges(lanes, road.lane_offset(inside), inside - start)
    return Section(road, index, lanes, s, reference, leftward, edges)


def _edges(
    lanes: dict[int, Element], offset: np.ndarray, ds: np.ndarray
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    edges = {0: (offset, offset)}
    for side in (1, -1):
        inner = offset
        for lane_id in sorted((i for i in lanes if i * side > 0), key=abs):
            if widths := Cubics(lanes[lane_id].iterfind("width"), "sOffset"):
                outer = inner + side * np.maximum(widths(ds), 0.0)
            elif borders := Cubics(lanes[lane_id].iterfind("border"), "sOffset"):
                outer = borders(ds)
            elif lanes[lane_id].get("type") == "driving":
                raise MapError(f"lane {lane_id} has no width")
            else:
                outer = inner
            edges[lane_id] = inner, outer
            inner = outer
    if not all((np.abs(outer) < MAX_OFFSET_M).all() for _, outer in edges.values()):
        raise MapError(f"its lanes reach more than {MAX_OFFSET_M:g} m from its reference line")
    return edges
