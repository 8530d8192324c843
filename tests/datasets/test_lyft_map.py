import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lyft_files import (
    agent,
    boundary,
    city,
    control,
    element,
    field,
    ids,
    lane,
    read_all,
    track,
    write_map,
    write_zarr,
)  # fmt: skip

from drive_il.datasets.lyft import LyftPrediction
from drive_il.errors import UserError
from drive_il.scene.roadmap import LaneKind, Light, MarkingKind, SignalKind

WEST, EAST = (0, 0, 0), (30, 0, 0)
FACES = [control("red", 11), control("yellow", 12), control("green", 13), control("arrow", 31)]
LIGHT = control("light", 29, [(40, -3, 5)], ids(3, "red", "yellow", "green"))


def scene_on(root, *elements, **content):
    write_map(root, *elements)
    (scene,) = read_all(LyftPrediction(), write_zarr(root / "scenes" / "train.zarr", **content))
    return scene


def test_the_centre_of_a_bend_is_midway_between_unlike_boundaries(tmp_path):
    def arc(radius, points):
        angle = np.linspace(0, 1, points) ** (1 if points < 40 else 2) * np.pi / 2
        return boundary(np.column_stack([radius * np.cos(angle), radius * np.sin(angle), 0 * angle]))

    road_map = scene_on(tmp_path, element("bend", 3, field(3, arc(18, 30)) + field(4, arc(22, 70)))).road_map
    assert np.linalg.norm(road_map.lanes.centres[0] + road_map.origin, axis=1) == pytest.approx(20, abs=0.02)
    assert road_map.lanes.width == pytest.approx(4, abs=0.03)


def test_lanes_get_their_links_neighbours_limits_and_junctions(tmp_path):
    scene = scene_on(
        tmp_path,
        lane(
            "a", WEST, EAST, ids(1, "road") + ids(5, "turn", "gone", "far") + ids(6, "back") + ids(7, "bike")
        ),
        lane("back", (30, 3.5, 0), (0, 3.5, 0), ids(1, "road") + field(12, 3)),
        lane("bike", (0, -3.5, 0), (30, -3.5, 0), ids(5, "turn") + field(11, field(1, 4))),
        lane("turn", EAST, (40, 10, 0), ids(1, "crossing") + field(13, 2)),
        lane("far", (90, 0, 0), (120, 0, 0), ids(1, "widening")),
        element("stub", 3, b""),
        element("road", 1, field(9, 15.0) + field(10, 11.0)),
        element("crossing", 5, b""),
        element("widening", 5, b""),
    )
    lanes = scene.road_map.lanes
    assert lanes.links.tolist() == [[0, 3]]
    assert (lanes.left == -1).all() and (lanes.right == -1).all()
    assert lanes.kind[2] == LaneKind.SHOULDER
    assert lanes.speed_limit[lanes.centres.offsets[:-1]].tolist() == [15, 11, 0, 0, 0]
    assert lanes.junction.tolist() == [-1, -1, -1, 0, -1]
    assert [note.split("semantic_map.pb: left out ")[1][:7] for note in scene.info["notes"]] == [
        "1 lanes",
        "2 links",
    ]


def test_dividers_are_split_doubled_and_drawn_once(tmp_path):
    road_map = scene_on(
        tmp_path,
        lane("east", WEST, EAST, left=([8], []), right=([3, 1, 12], [1000, 2000])),
        lane("west", (30, 3.7, 0), (0, 3.7, 0), left=([9], []), right=([12], [])),
    ).road_map
    markings = road_map.markings
    solid, broken, kerb = MarkingKind
    assert markings.kind.tolist() == [broken, solid, solid, kerb, kerb]
    assert markings.yellow.tolist() == [True, True, False, False, False]
    ends = [(markings.lines[line] + road_map.origin)[[0, -1], :2].ravel() for line in range(5)]
    expected = [[30, 1.63, 0, 1.63], [30, 1.87, 0, 1.87], [0, -1.75, 10, -1.75], [20, -1.75, 30, -1.75]]
    assert np.array(ends) == pytest.approx(np.array([*expected, [30, 5.45, 0, 5.45]]), abs=1e-4)


def test_each_lane_sees_its_own_faces_and_red_wins(tmp_path):
    lit = [["green"], ["yellow", "green"], ["red", "green", "arrow"], [], ["unmapped"]]
    scene = scene_on(
        tmp_path,
        lane("ahead", WEST, EAST, ids(8, "light", "line") + ids(5, "inside")),
        lane("left", (0, 3.5, 0), (30, 3.5, 0), ids(8, "light", "arrow")),
        lane("inside", EAST, (50, 0, 0), ids(1, "crossing") + ids(8, "green")),
        element("crossing", 5, field(4, 1)),
        control("line", 47, [(26, -2, 0), (26, 2, 0)], ids(1, "light")),
        LIGHT,
        *FACES,
        steps=range(5),
        lit=lit.__getitem__,
    )
    stops = scene.road_map.stop_lines
    assert (stops.lane.tolist(), stops.distance.tolist()) == ([0, 1], [26, 30])
    off, green, yellow, red = Light
    assert scene.lights[:, stops.signal].T.tolist() == [
        [green, yellow, red, off, off],
        [off, off, green, off, off],
    ]
    assert "no colour for 1 lit faces" in scene.info["notes"][0]


def test_signs_and_crosswalks(tmp_path):
    square = [(31, -2, 0), (34, -2, 0), (34, 2, 0), (31, 2, 0)]
    road_map = scene_on(
        tmp_path,
        lane("a", (0, 0, 1), (0, 30, 1), ids(8, "sign", "teeth")),
        control("sign", 7, [(3, 29, 3.5)]),
        control("walk", 16, [*square, square[0]]),
        control("teeth", 47, [(-2, 10, 1), (2, 10, 1)], ids(1, "walk")),
    ).road_map
    assert road_map.signals.kind.tolist() == [SignalKind.STOP]
    assert road_map.signals.position[0] + road_map.origin == pytest.approx([3, 29, 1])
    assert road_map.signals.heading == pytest.approx([np.pi / 2])
    assert road_map.stop_lines.distance.tolist() == [30]
    assert road_map.crossings[0] + road_map.origin == pytest.approx(np.array(square), abs=1e-5)


def test_agents_stand_on_the_road_at_the_egos_level(tmp_path):
    scene = scene_on(
        tmp_path,
        lane("flat", WEST, EAST),
        lane("hill", EAST, (90, 0, 3)),
        lane("bridge", (20, -20, 7), (20, 20, 7)),
        agents=lambda step: [agent(1, (20, 2)), agent(2, (70, 1)), agent(3, (0, 200))],
        ego_z=0.9,
    )
    heights = [track(scene, name)[1][0, 2] for name in ("ego", "1", "2", "3")]
    assert heights == pytest.approx([0, 0, 2, 0], abs=0.06)


def test_meta_json_is_found_beside_the_map_and_missed_by_name(tmp_path):
    scene_on(tmp_path, lane("a", WEST, EAST))
    moved = (tmp_path / "meta.json").rename(tmp_path / "semantic_map" / "meta.json")
    assert "map" in read_all(LyftPrediction(), tmp_path)[0].has
    moved.write_text('{"world_to_ecef": [[1, 0')
    with pytest.raises(UserError, match=r"meta\.json is damaged"):
        read_all(LyftPrediction(), tmp_path)
    moved.unlink()
    (scene,) = read_all(LyftPrediction(), tmp_path)
    assert scene.has == {"tracks"}
    assert "has no meta.json" in scene.info["notes"][0]


def test_a_cut_map_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match=r"semantic_map\.pb is cut"):
        scene_on(tmp_path, lane("a", WEST, EAST), LIGHT[:-3])


@given(st.data())
def test_a_damaged_map_is_read_or_refused_by_name(tmp_path_factory, data):
    content = bytearray(b"".join(city(1, 2)))
    for _ in range(3):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    try:
        assert len(scene_on(tmp_path_factory.mktemp("map"), content, steps=range(2)).road_map.lanes) <= 4
    except UserError as error:
        assert "semantic_map.pb" in str(error)


def test_all_scenes_share_one_map_of_the_real_size(tmp_path):
    write_map(tmp_path, *city())
    for name in ("train", "validate"):
        write_zarr(tmp_path / "scenes" / f"{name}.zarr", scenes=21, steps=range(2), lit=lambda step: ["r0_2"])
    scenes = read_all(LyftPrediction(), tmp_path)
    (road_map,) = {scene.road_map for scene in scenes}
    assert (len(road_map.lanes), len(road_map.lanes.links), len(road_map.signals)) == (8500, 8330, 850)
    assert len(road_map.markings.lines) == 4 * 4250
    assert road_map.driving_length == pytest.approx(8500 * 30)
    held = road_map.stop_lines.lane[scenes[-1].lights[0, road_map.stop_lines.signal] == Light.RED]
    assert [road_map.lanes.ids[lane] for lane in held] == ["0_2_0", "0_2_1"]
