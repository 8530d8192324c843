"""Ways: lines along a map's lanes, as straight on as the map allows, with a mark on them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from drive_il.compute.table import record
from drive_il.scene.roadmap import LaneKind, RoadMap, SignalKind, once_per_map
from drive_il.sim.hazards.script import AFTER_MARK, BEFORE_MARK, WAYPOINT
from drive_il.world.boxes import STOREY_M, boxes_overlap, to_local
from drive_il.world.network import EASING, network_of, open_lanes
from drive_il.world.roads import positions

# A metre apart. `distance` is along `lane`.
SPOT = record(**dict.fromkeys((*(WAYPOINT.names or ()), "half_width", "distance"), np.float64), lane=np.int32)
GIVING_WAY = (SignalKind.STOP, SignalKind.YIELD)


@dataclass(frozen=True, eq=False)
class Way:
    spots: np.ndarray  # (spots,) SPOT
    mark: int  # into `spots`
    lanes: tuple[int, ...] = ()  # all that it runs over, in order

    def covers(self, first: float, last: float) -> bool:
        return self.mark + first >= 0 and self.mark + last < len(self.spots) - 1

    def between(self, first: float, last: float) -> np.ndarray:
        """The spots from `first` to `last` metres after the mark, as far as there are any."""
        return self.spots[max(self.mark + int(first), 0) : max(self.mark + int(last) + 1, 0)]

    def at(self, along: float) -> np.ndarray:
        """The (1,) spot there, or at the nearer end."""
        return self.spots[[min(max(self.mark + int(along), 0), len(self.spots) - 1)]]

    def moved(self, metres: int) -> "Way":
        return replace(self, mark=self.mark + metres)

    def bend(self, first: float, last: float) -> float:
        """The radians between its most different headings over a stretch."""
        return float(np.ptp(self.between(first, last)["heading"]))

    def waypoints(self) -> np.ndarray:
        """(WAY_POINTS,) WAYPOINT about the mark. Its ends are repeated where it is short."""
        spots = self.spots.take(self.mark + np.arange(-BEFORE_MARK, AFTER_MARK + 1), mode="clip")
        return spots[list(WAYPOINT.names or ())].astype(WAYPOINT)


def beside(spots: np.ndarray, left: float | np.ndarray) -> np.ndarray:
    """(spots, 3) the places `left` metres to their left."""
    normal = np.stack([-np.sin(spots["heading"]), np.cos(spots["heading"]), np.zeros(len(spots))], axis=1)
    return positions(spots) + normal * np.reshape(left, (-1, 1))


class Streets:
    """What staging asks of one map. `kerb` is the side of its kerbs: 1 for left, -1 for right."""

    def __init__(self, road_map: RoadMap) -> None:
        network = network_of(road_map)
        self.lanes, self.points, self.links = network["lanes"], network["points"], network["links"]
        self.overlaps, self.props, self.groups = network["overlaps"], network["props"], road_map.signals.group
        self.kerb = 1 if road_map.left_hand_traffic else -1
        self.open = open_lanes(self.lanes, self.points)
        self._driven = self.points[road_map.lanes.kind[self.points["lane"]] == LaneKind.DRIVING]
        self._tree = KDTree(positions(self._driven))
        self._ways: dict[int, Way] = {}

    def way_through(self, lane: int) -> Way:
        """Marked at the lane's start."""
        if lane not in self._ways:
            before = self._follow([lane], "predecessors", BEFORE_MARK)[::-1]
            self._ways[lane] = self._sample(self._follow(before, "successors", AFTER_MARK), lane)
        return self._ways[lane]

    def _points_of(self, lane: int) -> np.ndarray:
        first = self.lanes["first_point"][lane]
        return self.points[first : first + self.lanes["segments"][lane] + 1]

    def _follow(self, chain: list[int], links: str, metres: float) -> list[int]:
        def demerit(lane: int) -> tuple[bool, bool, float]:
            first, last = self._points_of(lane)[[0, -1]]
            straightness = first["cos"] * last["cos"] + first["sin"] * last["sin"]
            narrow = min(first["half_width"], last["half_width"]) < 1
            return not self.lanes["lasting"][lane], narrow, -straightness

        while metres > 0:
            linked = self.links[slice(*self.lanes[links][chain[-1]])].tolist()
            if not (choices := [lane for lane in linked if lane not in chain]):
                break
            chain = [*chain, min(choices, key=demerit)]
            metres -= self.lanes["length"][chain[-1]]
        return chain

    def _sample(self, chain: list[int], marked: int) -> Way:
        lengths = self.lanes["length"][chain].astype(float)
        starts = np.cumsum(lengths) - lengths
        points = np.concatenate([self._points_of(lane) for lane in chain])
        counts = self.lanes["segments"][chain] + 1
        given = np.concatenate(list(map(np.linspace, starts, starts + lengths, counts)))
        wanted = np.arange(max(int(given[-1]) + 1, 2), dtype=float)
        spots = np.zeros(len(wanted), SPOT)
        for name in ("x", "y", "z", "half_width", "speed"):
            spots[name] = np.interp(wanted, given, points[name])
        spots["heading"] = np.unwrap(np.arctan2(np.gradient(spots["y"]), np.gradient(spots["x"])))
        credit = 2 * EASING * wanted  # drivers slow down before a slower lane begins
        spots["speed"] = np.sqrt(np.minimum.accumulate((spots["speed"] ** 2 + credit)[::-1])[::-1] - credit)
        leg = np.searchsorted(starts, wanted, side="right") - 1
        spots["lane"], spots["distance"] = np.array(chain)[leg], wanted - starts[leg]
        return Way(spots, min(int(np.ceil(starts[chain.index(marked)])), len(spots) - 1), tuple(chain))

    def in_junction(self, spots: np.ndarray) -> np.ndarray:
        return self.lanes["in_junction"][spots["lane"]] > 0

    def has_signal(self, spots: np.ndarray, kinds: tuple[int, ...]) -> bool:
        return bool(np.isin(self.lanes["signal_kind"][spots["lane"]], kinds).any())

    def lane_under(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest driving lane's POINT to each of (n, 3) places, and whether that lane covers it."""
        distance, nearest = self._tree.query(places)
        return self._driven[nearest], distance < self._driven["half_width"][nearest]

    def is_free(self, spots: np.ndarray, left: float, width: float) -> bool:
        """Whether nothing solid stands in a strip of some `width`, `left` of the spots."""
        middle = spots[len(spots) // 2]
        reach = len(spots) / 2 + abs(left) + width + 0.5 * np.hypot(self.props["length"], self.props["width"])
        near = np.hypot(self.props["x"] - middle["x"], self.props["y"] - middle["y"]) < reach
        props = self.props[near & (np.abs(self.props["z"] - middle["z"]) < 2 * STOREY_M)][:, None]
        (x, y, _), cos, sin = beside(spots, left).T, np.cos(spots["heading"]), np.sin(spots["heading"])
        pose = (
            *to_local(props["x"] - x, props["y"] - y, cos, sin),
            *to_local(props["cos"], props["sin"], cos, sin),
        )
        return not np.any(boxes_overlap(*pose, (1.2, width), (props["length"], props["width"])))


@once_per_map
def streets_of(road_map: RoadMap) -> Streets:
    return Streets(road_map)
