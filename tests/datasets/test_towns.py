"""Generated towns, judged by how CARLA's own parser reads them."""

import math
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

from drive_il.datasets.towns import generate_town, town_opendrive
from drive_il.datasets.towns.curves import Pose, join
from drive_il.errors import UserError
from drive_il.scene.roadmap import LaneKind, SignalKind

DEFAULT_TOWNS = [(seed, 3) for seed in range(10)]
TOWNS = [*DEFAULT_TOWNS, *((seed, 2) for seed in range(10)), (0, 5)]


class CarlaTown:
    """A town as CARLA sees it. A lane is (road id, lane id), and its ends are in the order of travel."""

    def __init__(self, seed, blocks):
        carla = pytest.importorskip("carla")
        self.seed, self.blocks = seed, blocks
        text = town_opendrive(seed, blocks)
        self.xml = ElementTree.fromstring(text)
        self.map = carla.Map("town", text)
        self.roads = {int(road.get("id")): road for road in self.xml.iter("road")}
        self.streets = [number for number, road in self.roads.items() if road.get("junction") == "-1"]
        self.links = {
            ((lane[0], lane[1]), (following.road_id, following.lane_id))
            for lane in self.lanes("driving")
            for following in self.ends(lane)[1].next(0.01)
        }

    def length(self, road):
        return float(self.roads[road].get("length"))

    def lanes(self, kind, roads=None):
        return [
            (road, int(lane.get("id")))
            for road in (self.roads if roads is None else roads)
            for lane in self.roads[road].iterfind(f".//lane[@type='{kind}']")
        ]

    def waypoints(self, lane, count):
        distances = np.linspace(1e-4, self.length(lane[0]) - 1e-4, count)
        return [self.map.get_waypoint_xodr(*lane, s) for s in distances[:: 1 if lane[1] < 0 else -1]]

    def ends(self, lane):
        return self.waypoints(lane, 2)

    def surface(self, lane, margin=0.0):
        waypoints = self.waypoints(lane, math.ceil(self.length(lane[0])) + 1)
        centres = np.array([xy(waypoint) for waypoint in waypoints]) @ [1, 1j]
        yaws = np.radians([waypoint.transform.rotation.yaw for waypoint in waypoints])
        across = 1j * np.exp(1j * yaws) * [waypoint.lane_width / 2 + margin for waypoint in waypoints]
        outline = np.concatenate([centres + across, (centres - across)[::-1]])
        return shapely.Polygon(np.column_stack([outline.real, outline.imag]))

    def lanes_each_way(self, road):
        return sum(lane < 0 for _, lane in self.lanes("driving", [road]))

    def is_ring(self, road):
        return len(self.lanes("driving", [road])) == 1

    def approaches(self):
        """Junction id -> incoming road -> its connecting roads."""
        found = defaultdict(lambda: defaultdict(list))
        for (road, _), (following, _) in self.links:
            if road in self.streets:
                found[int(self.roads[following].get("junction"))][road].append(following)
        return found


def xy(placed):
    return np.array([placed.transform.location.x, placed.transform.location.y])


def right_turn_degrees(before, after):
    return (after.transform.rotation.yaw - before.transform.rotation.yaw + 180) % 360 - 180


def count_strong_components(links, lanes):
    number = {lane: index for index, lane in enumerate(lanes)}
    ends = np.array([(number[a], number[b]) for a, b in links]).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(lanes), len(lanes)))
    return csgraph.connected_components(graph, connection="strong")[0]


@pytest.fixture(scope="module", params=TOWNS, ids=lambda town: "seed{}-blocks{}".format(*town))
def town(request):
    return CarlaTown(*request.param)


def test_every_lane_reaches_every_other(town):
    assert count_strong_components(town.links, town.lanes("driving")) == 1


def test_lane_ends_meet(town):
    for lane, following in town.links:
        end, start = town.ends(lane)[1], town.ends(following)[0]
        assert np.linalg.norm(xy(end) - xy(start)) < 0.01
        assert abs(right_turn_degrees(end, start)) < 1


def test_no_driving_lane_is_tighter_than_a_car_can_turn(town):
    for lane in town.lanes("driving"):
        points = np.array([xy(w) for w in town.waypoints(lane, math.ceil(town.length(lane[0])))]) @ [1, 1j]
        steps = np.diff(points)
        assert (np.abs(np.angle(steps[1:] / steps[:-1])) / np.abs(steps[1:]) < 1 / 6).all()


def test_sidewalks_close_round_each_block(town):
    ends = np.array([xy(end) for lane in town.lanes("sidewalk") for end in town.ends(lane)])
    touching = np.linalg.norm(ends[:, None] - ends, axis=2) < 0.01
    assert (touching.sum(axis=1) == 2).all()


def test_streets_are_long_enough_and_apart(town):
    for road in town.streets:
        assert town.length(road) >= (12 if town.is_ring(road) else {1: 35, 2: 45}[town.lanes_each_way(road)])
    surfaces = [
        town.surface(lane, -0.05)
        for kind in ("driving", "sidewalk")
        for lane in town.lanes(kind, town.streets)
    ]
    first, second = shapely.STRtree(surfaces).query(surfaces, "intersects")
    assert (first == second).all()


def test_no_lane_crosses_a_sidewalk(town):
    sidewalks = shapely.STRtree([town.surface(lane) for lane in town.lanes("sidewalk")])
    for kind, margin in (("driving", 0.1), ("shoulder", -0.1)):
        assert (
            sidewalks.query([town.surface(lane, margin) for lane in town.lanes(kind)], "intersects").size == 0
        )


def test_intersections_are_paved_without_gaps(town):
    for roads in town.approaches().values():
        if not any(map(town.is_ring, roads)):
            ways = [way for ways in roads.values() for way in ways]
            lanes = town.lanes("driving", ways) + town.lanes("shoulder", ways)
            paved = shapely.union_all([town.surface(lane, margin=0.05) for lane in lanes])
            assert shapely.Polygon(paved.exterior).area - paved.area < 0.5


def test_turns_leave_from_the_proper_lane_and_never_turn_back(town):
    after = dict(link for link in town.links if link[0][0] not in town.streets)
    for (road, lane), connector in town.links:
        if road in town.streets:
            assert after[connector][0] != road
            turn = right_turn_degrees(*town.ends(connector))
            assert abs(turn) < 120
            if abs(turn) > 35:
                assert abs(lane) == (town.lanes_each_way(road) if turn > 0 else 1)


def test_lanes_change_only_between_lanes_of_one_direction(town):
    for road, lane in town.lanes("driving", town.streets):
        allowed = str(town.ends((road, lane))[0].lane_change)
        assert allowed == ({1: "Right", 2: "Left"}[abs(lane)] if town.lanes_each_way(road) == 2 else "NONE")


def test_each_signal_stands_to_the_right_of_the_one_approach_that_it_governs(town):
    governed = defaultdict(set)
    for landmark in town.map.get_all_landmarks():
        if landmark.type != "274" and landmark.get_lane_validities() != [(0, 0)]:
            entry = town.ends((landmark.road_id, -1))[0]
            right = entry.transform.get_right_vector()
            offset = xy(landmark) - xy(entry)
            assert landmark.s == 0
            assert offset @ [right.x, right.y] > entry.lane_width / 2
            assert np.linalg.norm(offset) < 2 * entry.lane_width
            assert abs(right_turn_degrees(entry, landmark)) < 1
            governed[landmark.id].add(landmark.road_id)
    approaches = [set(ways) for roads in town.approaches().values() for ways in roads.values()]
    assert len(governed) == sum(signal.get("type") != "274" for signal in town.xml.iter("signal"))
    assert all(ways in approaches for ways in governed.values())


def test_of_two_crossing_approaches_one_gives_way_or_both_have_lights_of_their_own(town):
    kinds = {signal.get("id"): signal.get("type") for signal in town.xml.iter("signal")}
    lit_by = {
        controller.get("id"): controller[0].get("signalId") for controller in town.xml.findall("controller")
    }
    for junction, roads in town.approaches().items():
        references = {road: town.roads[ways[0]].find(".//signalReference") for road, ways in roads.items()}
        signals = [reference.get("id") for reference in references.values() if reference is not None]
        controllers = town.xml.findall(f"junction[@id='{junction}']/controller")
        lights = sorted(signal for signal in signals if kinds[signal] == "1000001")
        assert lights == sorted(lit_by[controller.get("id")] for controller in controllers)
        assert len(lights) in (0, len(roads))
        free = [
            town.ends((roads[road][0], -1))[0] for road, reference in references.items() if reference is None
        ]
        assert all(abs(right_turn_degrees(*pair)) > 179 for pair in combinations(free, 2))


def test_crosswalks_lie_inside_junctions_and_reach_both_sidewalks(town):
    corners = np.array([[point.x, point.y] for point in town.map.get_crosswalks()]).reshape(-1, 5, 2)
    streets = shapely.STRtree([town.surface(lane) for lane in town.lanes("driving", town.streets)])
    sidewalks = shapely.STRtree([town.surface(lane) for lane in town.lanes("sidewalk")])
    assert len(corners) == len(town.xml.findall(".//object[@type='crosswalk']")) > 0
    for outline in shapely.polygons(corners):
        assert 0.4 < streets.query_nearest(outline, return_distance=True)[1][0] < 0.6
        assert len(sidewalks.query(outline, "dwithin", distance=0.1)) == 2


@pytest.mark.parametrize(("seed", "blocks"), DEFAULT_TOWNS)
def test_a_default_town_has_every_feature(seed, blocks):
    town = CarlaTown(seed, blocks)
    signals = Counter(signal.get("type") for signal in town.xml.iter("signal"))
    assert set(signals) == {"1000001", "205", "206", "274"}
    assert signals["1000001"] > signals["206"]
    assert {len(roads) for roads in town.approaches().values()} == {2, 3, 4}
    assert {town.lanes_each_way(road) for road in town.streets} == {1, 2}
    assert sum(map(town.is_ring, town.streets)) == signals["205"] >= 3
    assert any(abs(right_turn_degrees(*town.ends((road, -1)))) > 60 for road in town.streets)
    assert {float(speed.get("max")) for speed in town.xml.iter("speed")} <= {30, 40, 50}


def test_the_road_map_has_the_lanes_links_and_signals_that_carla_finds(town):
    road_map = generate_town(town.seed, town.blocks)
    driving = np.flatnonzero(road_map.lanes.kind == LaneKind.DRIVING)
    assert road_map.name == f"Generated{town.seed}"
    assert len(driving) == len(town.lanes("driving"))
    assert len(road_map.lanes.links) == len(town.links)
    assert count_strong_components(road_map.lanes.links, driving) == 1
    assert len(road_map.crossings) == len(town.map.get_crosswalks()) / 5
    kinds = {
        "1000001": SignalKind.LIGHT,
        "205": SignalKind.YIELD,
        "206": SignalKind.STOP,
        "274": SignalKind.SPEED,
    }
    assert Counter(road_map.signals.kind) == Counter(kinds[s.get("type")] for s in town.xml.iter("signal"))
    assert set(road_map.stop_lines.signal) == set(np.flatnonzero(road_map.signals.kind != SignalKind.SPEED))


def test_a_fresh_process_writes_the_same_text_and_prints_nothing_else():
    script = (
        "import sys; from drive_il.datasets.towns import town_opendrive;"
        "assert 'scenariogeneration' not in sys.modules; print(town_opendrive(7), end='')"
    )
    fresh = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    town_opendrive(8)
    assert (fresh.stdout, fresh.stderr) == (town_opendrive(7), "")


def test_seeds_give_different_streets():
    starts = {
        ElementTree.fromstring(town_opendrive(seed, 2)).find(".//geometry").get("x") for seed in range(64)
    }
    assert len(starts) == 64


@pytest.mark.parametrize(
    ("seed", "blocks", "cause"), [(-1, 3, "seed"), (0, 1, "blocks"), (0, 1000, "blocks")]
)
def test_bad_arguments_are_refused(seed, blocks, cause):
    with pytest.raises(UserError, match=cause):
        town_opendrive(seed, blocks)


@given(st.floats(5, 50), st.floats(0.1, 2.5), st.sampled_from([-1, 1]))
def test_two_poses_on_a_circle_are_joined_by_that_circle(radius, angle, side):
    direction = np.exp(1j * side * angle)
    curve = join(Pose(-1j * side * radius, 1), Pose(-1j * side * radius * direction, direction))
    assert np.array(curve.pieces) == pytest.approx(np.array([[radius * angle, side / radius]]))
