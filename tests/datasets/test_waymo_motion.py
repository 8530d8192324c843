from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from waymo_messages import encode, framed, records_of, walk_scenario
from waymo_scenes import (
    FAR,
    assert_same_angle,
    crossroads,
    expected_files,
    point,
    read_all,
    read_sound,
    scenario,
    states_at,
)

from drive_il.datasets.waymo.motion import decode_scenario, scene_of
from drive_il.datasets.waymo.nearness import groups_of
from drive_il.scene.roadmap import LaneKind, Light, MarkingKind, SignalKind
from drive_il.scene.scene import AgentKind

TYPES = {"CAR": "vehicle", "TRUCK": "vehicle", "CYCLIST": "cyclist", "PEDESTRIAN": "pedestrian"}
SPLITS = {"training": "train", "training_20s": "train", "validation": "validation", "testing": "test"}


@pytest.fixture
def read(tmp_path):
    def read_one(record):
        (tmp_path / "shard").write_bytes(framed(record))
        (scene,) = read_sound(tmp_path)
        return scene

    return read_one


def links_of(lanes):
    return {(lanes.ids[before], lanes.ids[after]) for before, after in lanes.links}


def test_tracks_stand_on_the_ground_with_one_size_and_their_gaps(read):
    scene = read(scenario())
    tracks = scene.tracks
    assert (tracks.ids, scene.ego, scene.steps) == (("11", "12"), 1, 5)
    assert tracks.kind.tolist() == [AgentKind.CYCLIST, AgentKind.CAR]
    assert tracks.spans.tolist() == [[0, 0, 2], [0, 3, 2], [1, 0, 5]]
    np.testing.assert_allclose(tracks.size, [[2, 0.5, 1.8], [5, 2, 2]])
    np.testing.assert_allclose(states_at(scene, 4)["12"], [*(FAR - [26, 0, 0]), 0.1, 10], atol=1e-5, rtol=0)
    assert "never seen" in scene.info["notes"][0]


@pytest.mark.parametrize("linked", [True, False])
def test_links_junctions_and_stop_lines_are_found_with_or_without_a_graph(read, linked):
    scene = read(scenario(features=crossroads(linked)))
    road_map, lanes, stops = scene.road_map, scene.road_map.lanes, scene.road_map.stop_lines
    assert links_of(lanes) == {("1", "2"), ("2", "3"), ("4", "5"), ("5", "6")}
    assert lanes.junction.tolist() == [-1, 0, -1, -1, 0, -1, -1, -1]
    assert road_map.signals.kind.tolist() == [SignalKind.LIGHT, SignalKind.STOP]
    assert (stops.lane.tolist(), stops.signal.tolist(), stops.distance.tolist()) == ([1, 4], [0, 1], [1, 0])
    np.testing.assert_allclose(road_map.signals.heading, [0, np.pi / 2])
    np.testing.assert_allclose(road_map.signals.position + road_map.origin - FAR, [[-7, -3.6, 0], [3, -9, 0]])
    assert scene.lights.T.tolist() == [[Light.GREEN, Light.YELLOW, Light.RED, Light.OFF, Light.OFF], [0] * 5]


def test_lanes_and_paint_keep_what_the_map_says(read):
    road_map = read(scenario()).road_map
    lanes, markings = road_map.lanes, road_map.markings
    assert lanes.speed_limit[0] == pytest.approx(11.176) and lanes.speed_limit[-1] == 0
    assert lanes.kind[-1] == LaneKind.SHOULDER
    assert lanes.left[0] == 6 and lanes.right[6] == -1  # it is said to run beside too little of that lane
    assert markings.kind.tolist() == [MarkingKind.SOLID, MarkingKind.SOLID, MarkingKind.KERB]
    assert markings.yellow.tolist() == [True, True, False]
    assert [markings.lines[row][0, 1] for row in range(3)] == pytest.approx([5.42, 5.18, -3])
    assert len(road_map.crossings[0]) == 4 and road_map.kerbs_bound_road


def test_an_overpass_is_no_junction(read):
    assert (read(scenario(features=crossroads(bridge=6))).road_map.lanes.junction == -1).all()


def test_a_lane_of_one_point_heads_the_way_of_its_feeder(read):
    features = [*crossroads(), {"id": 30, "lane": {"points": [point(0, 40)]}}]
    features[5]["lane"]["exits"] = [30]
    lanes = read(scenario(features=features)).road_map.lanes
    assert ("6", "30") in links_of(lanes)
    np.testing.assert_allclose(np.diff(lanes.centres[8], axis=0), [[0, 0.005, 0]], atol=1e-5)


def test_lights_need_no_map(read):
    scene = read(scenario(features=[]))
    assert scene.has == {"tracks", "lights"} and not len(scene.road_map.stop_lines.lane)


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=25))
def test_groups_are_connected_components(pairs):
    pairs = np.array(pairs, np.int64).reshape(-1, 2)
    _, wanted = connected_components(
        coo_array((np.ones(len(pairs)), tuple(pairs.T)), (20, 20)), directed=False
    )
    found = groups_of(20, pairs)
    assert ((found[:, None] == found) == (wanted[:, None] == wanted)).all()


def example(future_seen, without=""):
    """A padded row and the ego; a light that changes its slot; and a lane with padding after it."""
    lists = {"state/id": [-1.0, 7.0], "state/type": [-1.0, 1.0], "state/is_sdc": [-1, 1]}
    lists |= {"state/tracks_to_predict": [-1, 1], "state/objects_of_interest": [-1, 0]}
    for period, steps in {"past": range(10), "current": [10], "future": range(11, 91)}.items():
        seen = int(future_seen or period != "future")
        lists[f"state/{period}/valid"] = [0] * len(steps) + [seen] * len(steps)
        for key in ("x", "y", "z", "length", "width", "height", "bbox_yaw", "velocity_x", "velocity_y"):
            lists[f"state/{period}/{key}"] = [-1.0] * len(steps) + [
                float(s if key == "x" else 2) for s in steps
            ]
        for key, value in {"valid": seen, "id": 5, "state": 4, "x": 3.0, "y": 2.0, "z": 1.0}.items():
            slots = [value if slot == step % 2 else type(value)(-1) for step in steps for slot in range(2)]
            lists[f"traffic_light_state/{period}/{key}"] = slots
    lists["roadgraph_samples/xyz"] = [-1.0, 2, 1, 9, 2, 1, -1, -1, -1]
    for key, values in {"valid": [1, 1, 0], "id": [5, 5, -1], "type": [2, 2, -1]}.items():
        lists[f"roadgraph_samples/{key}"] = values
    entries = [
        {"key": key, "value": {"floats" if isinstance(values[0], float) else "integers": {"values": values}}}
        for key, values in lists.items()
        if key != without
    ]
    entries.append({"key": "scenario/id", "value": {"texts": {"values": [b"abc"]}}})
    return encode("Example", features={"entries": entries})


@pytest.mark.parametrize(("future_seen", "steps"), [(True, 91), (False, 11)])
def test_an_example_drops_its_padding_and_regroups_its_lights(read, future_seen, steps):
    scene = read(example(future_seen))
    assert (scene.id, scene.steps, scene.tracks.ids, scene.ego) == ("abc", steps, ("7",), 0)
    np.testing.assert_allclose(states_at(scene, steps - 1)["7"], [steps - 1, 2, 1, 2, 8**0.5], rtol=1e-6)
    assert scene.lights.tolist() == [[Light.RED]] * steps
    assert scene.road_map.stop_lines.distance == pytest.approx([4]) and "notes" not in scene.info


def test_an_example_that_lacks_a_list_is_refused(tmp_path):
    (tmp_path / "shard").write_bytes(framed(example(True, without="state/past/y")))
    assert read_all(tmp_path) == ([], [f"{tmp_path / 'shard'}, record 1: it has no 'state/past/y'."])


def test_every_sample_matches_its_expected_values(samples):
    for name, file in expected_files(samples / "waymo_motion").items():
        path = samples / "waymo_motion" / name
        for scene, wanted in zip(read_sound(path), file["scenarios"], strict=True):
            assert (scene.id, scene.source, scene.steps) == (wanted["id"], "waymo_motion", wanted["steps"])
            assert (scene.split, scene.info["format"]) == (SPLITS[path.parent.name], file["format"])
            assert scene.info["current_step"] == wanted["current"]
            check_tracks(scene, wanted)
            check_map(scene, wanted)


def check_tracks(scene, wanted):
    tracks, now = scene.tracks, states_at(scene, wanted["current"])
    ego = tracks.ids[scene.ego]
    assert (ego, len(tracks.states), len(now)) == (
        str(wanted["ego_id"]),
        wanted["valid_states"],
        wanted["valid_now"],
    )
    if scene.split != "test":  # where some tracks are never seen
        assert Counter(TYPES[AgentKind(kind).name] for kind in tracks.kind) == wanted["agents"]
    assert np.abs(tracks.states[:, 3]).max() <= np.float32(np.pi)
    for key, step in {"ego_first": 0, "ego_current": wanted["current"], "ego_last": scene.steps - 1}.items():
        x, y, _, heading, speed = states_at(scene, step)[ego]
        found = [x, y, speed, *tracks.size[scene.ego, :2]]
        np.testing.assert_allclose(found, np.delete(wanted[key], 2), atol=2e-3, rtol=0)
        assert_same_angle(heading, wanted[key][2])
    if wanted.get("nearest_now"):
        other, distance = wanted["nearest_now"]
        assert np.linalg.norm((now[str(other)] - now[ego])[:2]) == pytest.approx(distance, abs=2e-3)


def check_map(scene, wanted):
    road_map, states = scene.road_map, Counter(wanted["light_states"])
    for colour, name in {Light.RED: "stop", Light.YELLOW: "caution", Light.GREEN: "go"}.items():
        found = 0 if scene.lights is None else (scene.lights == colour).sum()
        assert found == states[name] + states[f"arrow_{name}"]
    if "map" in wanted:
        counts = Counter(wanted["map"])
        limits = set(np.round(np.unique(road_map.lanes.speed_limit) / 0.44704).tolist())
        assert limits == set(wanted["speed_limits_mph"] or [0])
    else:
        types = Counter(wanted["roadgraph_features_by_type"])
        counts = {
            "lane": sum(types[kind] for kind in "0123"),
            "stop_sign": types["17"],
            "crosswalk": types["18"],
        }
        assert road_map.kerbs_bound_road == (wanted["roadgraph_valid"] < wanted["roadgraph_slots"])
    signs = (road_map.signals.kind == SignalKind.STOP).sum()
    assert (len(road_map.lanes), signs) == (counts["lane"], counts["stop_sign"])
    assert len(road_map.crossings) == counts["crosswalk"]


@pytest.fixture
def real_shard(samples):
    return samples / "waymo_motion/uncompressed/scenario/training/training.tfrecord-00000-of-01000"


def test_real_records_decode_as_protobuf_decodes_them(real_shard):
    for record in records_of(real_shard):
        states, points, exits, lights = walk_scenario(record)
        motion = decode_scenario(record)
        features, seen = motion.features, motion.lights
        assert np.array_equal(motion.boxes.values, states[states[..., -1] == 1][:, :-1])
        assert np.array_equal(features.exits, exits)
        assert (
            np.column_stack([seen.step, seen.lane, seen.state, seen.stop_point]).tolist() == lights.tolist()
        )
        lines = dict(
            zip(features.ids, np.split(features.points, np.cumsum(features.counts)[:-1]), strict=True)
        )
        assert (features.counts > 0).sum() == len(points)
        assert all(np.array_equal(lines[name], line) for (_, name), line in points.items())
        road_map = scene_of(motion, real_shard).road_map
        for row, name in enumerate(road_map.lanes.ids):
            assert (
                np.abs(road_map.lanes.centres[row] + road_map.origin - points["lane", int(name)]).max() < 0.01
            )


def test_links_found_by_touch_are_the_recorded_ones(real_shard):
    for motion in map(decode_scenario, records_of(real_shard)):
        bare = replace(motion, features=replace(motion.features, exits=motion.features.exits[:0]))
        found, recorded = (links_of(scene_of(each, real_shard).road_map.lanes) for each in (bare, motion))
        assert found == recorded and len(found) == len(motion.features.exits)


def test_a_map_of_tiny_points_and_many_exits_outgrows_the_first_guess_of_room(read):
    lane = {"points": [{"x": 0.5 * step} for step in range(3000)], "exits": [2] * 100}
    lanes = read(scenario(features=[{"id": 1, "lane": lane}], moments=[])).road_map.lanes
    assert np.array_equal(np.diff(lanes.centres.points, axis=0), [[0.5, 0, 0]] * 2999)
