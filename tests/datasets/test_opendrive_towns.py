"""The reader against CARLA, on real maps."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import shapely

from drive_il.datasets.opendrive import read_opendrive
from drive_il.scene.roadmap import LaneKind, SignalKind

MAPS = [
    *(f"Town{number}" for number in ("01", "02", "03", "04", "05", "06", "10HD")),
    "other/fabriksgatan_traffic_lights",
    "other/highway_example_with_merge_and_split",
    "other/simple_3way_intersection_lht",
]


@pytest.fixture(scope="module", params=MAPS)
def town(request, carla_towns):
    path = carla_towns / f"{request.param}.xodr"
    expected = json.loads((path.parent / "expected.json").read_text())["maps"][path.name]
    return SimpleNamespace(path=path, road_map=read_opendrive(path), expected=expected)


@pytest.fixture(scope="module")
def carla_map(town):
    return pytest.importorskip("carla").Map(town.path.stem, town.path.read_text())


def test_counts(town):
    road_map, expected = town.road_map, town.expected
    assert (road_map.lanes.kind == LaneKind.DRIVING).sum() == expected["driving_lanes"]
    assert len(road_map.lanes.links) == expected["lane_links"]
    assert road_map.driving_length == pytest.approx(expected["driving_length_centre_m"], rel=0.002)
    assert road_map.left_hand_traffic == (expected["lht_roads"] > 0)
    kinds = np.bincount(road_map.signals.kind, minlength=len(SignalKind))
    assert kinds[SignalKind.LIGHT] == expected["light_ids"]
    assert kinds[SignalKind.STOP] == expected["stop_ids"] + expected["stop_stencil_objects"]
    assert kinds[SignalKind.YIELD] == expected["yield_ids"]
    assert kinds[SignalKind.SPEED] >= expected["speed_sign_ids"]  # it counts only those named Speed_<km/h>


def test_sample_waypoints(town):
    lanes = town.road_map.lanes
    for road, section, lane_id, _, x, y, z, yaw, width in town.expected["waypoints"]:
        lane = lanes.ids.index(f"{road}/{section}/{lane_id}")
        points, here = lanes.centres[lane], lanes.centres.owners() == lane
        line, distances = shapely.LineString(points), lanes.centres.distances()[here]
        along = line.project(shapely.Point(x, -y))
        assert line.interpolate(along).coords[0] == pytest.approx((x, -y, z), abs=0.02)
        assert np.interp(along, distances, lanes.width[here]) == pytest.approx(width, abs=0.02)
        dx, dy, _ = np.diff(points, axis=0)[np.searchsorted(distances[1:-1], along)]
        assert np.cos(np.arctan2(dy, dx) + np.radians(yaw)) > 0.99


def test_linked_lanes_meet(town):
    centres, links = town.road_map.lanes.centres, town.road_map.lanes.links
    ends, starts = centres.offsets[links[:, 0] + 1] - 1, centres.offsets[links[:, 1]]
    gaps = np.linalg.norm(centres.points[ends] - centres.points[starts], axis=1)
    # Town03's file merges two lanes of road 1608 without tapering either.
    assert (gaps > 0.05).sum() == (town.path.stem == "Town03")


def test_lane_centres_are_carla_s(town, carla_map):
    lanes = town.road_map.lanes
    lines = {name: shapely.LineString(lanes.centres[lane]) for lane, name in enumerate(lanes.ids)}
    waypoints = carla_map.generate_waypoints(1.7)
    ours = [lines[f"{w.road_id}/{w.section_id}/{w.lane_id}"] for w in waypoints]
    theirs = shapely.points([(w.transform.location.x, -w.transform.location.y) for w in waypoints])
    assert shapely.distance(ours, theirs).max() < 0.02


def test_lanes_that_carla_gives_a_light_stop_for_it(town, carla_map):
    road_map = town.road_map
    lines, signals = road_map.stop_lines, road_map.signals
    signal_of = {
        tuple(map(int, road_map.lanes.ids[lane].split("/")[::2])): signal
        for lane, signal in zip(lines.lane, lines.signal, strict=True)
    }
    lit = {key for key, signal in signal_of.items() if signals.kind[signal] == SignalKind.LIGHT}
    assert bool(lit) == (town.expected["light_ids"] > 0)
    for landmark in carla_map.get_all_landmarks_of_type("1000001"):
        for lane_id, _ in landmark.get_lane_validities():
            waypoint = carla_map.get_waypoint_xodr(landmark.road_id, lane_id, landmark.s) if lane_id else None
            if waypoint and waypoint.is_junction:
                assert (landmark.road_id, lane_id) in lit
                heading = signals.heading[signal_of[landmark.road_id, lane_id]]
                assert np.cos(heading + np.radians(waypoint.transform.rotation.yaw)) > 0.9


def test_crossings_are_carla_s(town, carla_map):
    crossings = town.road_map.crossings
    theirs = np.array([(corner.x, -corner.y) for corner in carla_map.get_crosswalks()]).reshape(-1, 2)
    assert len(theirs) == len(crossings.points) + len(crossings)  # CARLA repeats each first corner
    gaps = np.linalg.norm(crossings.points[:, None, :2] - theirs, axis=2).min(axis=1, initial=np.inf)
    # CARLA moves an object by its road's lane offset, which OpenDRIVE does not, so not all agree.
    assert (gaps < 0.02).sum() >= len(gaps) / 2
