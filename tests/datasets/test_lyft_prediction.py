import json
import pickle
import shutil
import subprocess
import sys

import numcodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lyft_files import (
    BUS,
    CAR,
    PEDESTRIAN,
    START_NS,
    UNKNOWN,
    agent,
    read_all,
    track,
    write_array,
    write_zarr,
)

from drive_il.datasets.lyft import LyftPrediction
from drive_il.datasets.lyft.motion import unflipped, wrapped
from drive_il.datasets.lyft.zarr import ZarrArray
from drive_il.datasets.source import Options
from drive_il.errors import UserError
from drive_il.scene.roadmap import Light
from drive_il.scene.scene import AgentKind

SOURCE = LyftPrediction()


@pytest.fixture(scope="module")
def sample(samples):
    (scene,) = read_all(SOURCE, samples / "lyft_prediction" / "scenes" / "sample.zarr")
    return scene, json.loads((samples / "lyft_prediction" / "expected.json").read_text())


def scene_of(tmp_path, **content):
    (scene,) = read_all(SOURCE, write_zarr(tmp_path / "train.zarr", **content))
    return scene


def test_the_sample_has_l5kits_counts_and_ego(sample):
    scene, expected = sample
    counts = expected["counts"]
    assert (scene.steps, scene.ego, scene.split, scene.info["notes"]) == (counts["frames"], 0, None, [])
    assert scene.id == f"{expected['scene']['host']}-{expected['ego'][0]['timestamp']}"
    assert len(scene.tracks.ids) - 1 == counts["tracks_kept_at_0_5"]
    assert len(scene.tracks.states) - scene.steps == counts["agent_rows_kept_at_0_5"]
    assert scene.info["clutter_rows"] == expected["agent_rows_by_label"]["PERCEPTION_LABEL_UNKNOWN"]
    _, ego = track(scene, "ego")
    for pose in expected["ego"]:
        assert ego[pose["frame"], :4] == pytest.approx([*pose["translation"], pose["yaw"]], abs=1e-3)
    assert np.hypot(*np.diff(ego[:, :2], axis=0).T).sum() == pytest.approx(
        expected["ego_path_length_xy_m"], abs=0.01
    )
    assert ego[:, 4].mean() == pytest.approx(expected["ego_mean_speed_mps"], abs=0.02)


def test_the_sample_has_l5kits_agents(sample):
    scene, expected = sample
    for row in expected["agents"]:
        name, label = str(row["track_id"]), row["label"].removeprefix("PERCEPTION_LABEL_")
        if label == "UNKNOWN":
            assert name not in scene.tracks.ids
            continue
        steps, states = track(scene, name)
        (state,) = states[steps == row["frame"]]
        assert state[[0, 1, 3]] == pytest.approx([*row["centroid"], row["yaw"]], abs=1e-3)
        assert scene.tracks.kind[scene.tracks.ids.index(name)] == AgentKind[label]
        if any(row["velocity"]):
            assert state[4] == pytest.approx(np.hypot(*row["velocity"]), abs=1e-3)


def test_the_sample_has_l5kits_map_and_lights(sample):
    scene, expected = sample
    road_map, known = scene.road_map, expected["synthetic_map"]
    lanes = road_map.lanes
    assert len(lanes) == known["by_kind"]["lane"]
    assert lanes.speed_limit == pytest.approx(known["speed_limit_mps"], abs=1e-4)
    for lane in known["lanes"]:
        number, names = lanes.ids.index(lane["id"]), [*lanes.ids, ""]
        for point, end in ((0, "first"), (-1, "last")):
            sides = np.array([lane[f"left_{end}"], lane[f"right_{end}"]])
            assert lanes.centres[number][point] + road_map.origin == pytest.approx(
                sides.mean(axis=0), abs=0.002
            )
            width = lanes.width[lanes.centres.owners() == number][point]
            assert width == pytest.approx(np.linalg.norm(sides[0] - sides[1]), abs=0.01)
        assert [names[after] for before, after in lanes.links if before == number] == lane["ahead"]
        assert (names[lanes.left[number]], names[lanes.right[number]]) == (lane["left"], lane["right"])
        assert (number in road_map.stop_lines.lane) == bool(lane["traffic_controls"])
    assert road_map.crossings[0] + road_map.origin == pytest.approx(
        np.array(known["crosswalk_xwk0"]), abs=0.002
    )
    (signal,) = road_map.stop_lines.signal[road_map.stop_lines.lane == lanes.ids.index("L1_2")]
    assert "+Y8k" in expected["traffic_lights"]["active_faces_frame_20"]
    assert scene.lights[20, signal] == Light[known["face_colours"]["+Y8k"]]


def test_a_scene_has_one_id_wherever_it_is_and_a_named_split_comes_first(tmp_path):
    root = tmp_path / "test"
    write_zarr(root / "train_full.zarr", scenes=45, steps=range(3))
    write_zarr(root / "sample.zarr", scenes=2, steps=range(3))
    write_zarr(root / "validate.zarr", steps=range(1, 3))
    scenes = read_all(SOURCE, root)
    assert [scene.split for scene in scenes] == ["train"] * 45 + ["validation", None, None]
    assert len({scene.id for scene in scenes[:46]}) == 46
    assert [scene.id for scene in scenes[46:]] == [f"host-a001-{START_NS}", scenes[1].id]
    parts = SOURCE.find(list((root / "train_full.zarr").rglob("*/*")))
    assert [part.detail for part in parts] == [(0, 20), (20, 40), (40, 45)]


def test_a_track_has_one_kind_and_size_and_no_clutter(tmp_path):
    def agents(step):
        label = UNKNOWN if step == 5 else CAR if step < 2 else BUS
        length = {3: 2.0, 4: 30.0}.get(step, 11.0)
        return [
            agent(7, (step, 4), label=label, extent=(length, 2.5, 3)),
            agent(2, (0, 9), label=UNKNOWN),
            agent(3, (0, -9), extent=(0.4, 1.7, 1.5)),
        ]

    scene = scene_of(tmp_path, agents=agents)
    assert scene.tracks.ids == ("ego", "3", "7")
    assert scene.tracks.kind.tolist() == [AgentKind.CAR, AgentKind.CAR, AgentKind.TRUCK]
    assert scene.tracks.size[1:] == pytest.approx(np.array([[3, 1.7, 1.5], [11, 2.5, 3]]))
    assert track(scene, "7")[0].tolist() == [0, 1, 2, 3, 4, 6, 7, 8, 9]
    assert scene.info["clutter_rows"] == 11


def test_first_speeds_and_flipped_yaws_are_mended(tmp_path):
    def agents(step):
        return [
            agent(1, (1.2 * step, 4), np.pi * (step < 7), (12 * (step > 1), 0)),
            agent(2, (20, 8), 0.5 + np.pi * (step == 3), (1.5 * (step == 8), 0)),
            agent(3, (-0.1 * step, -4), 0, (-1, 0)),
            agent(4, (0, 9), np.pi / 2 * (-1) ** step, label=PEDESTRIAN),
        ]

    scene = scene_of(tmp_path, agents=agents)
    driving, parked, reversing, walker = (track(scene, name)[1] for name in "1234")
    assert driving[:, 3:] == pytest.approx(np.tile([0, 12], (10, 1)), abs=1e-4)
    assert parked[:, 3] == pytest.approx(0.5, abs=1e-4)
    assert not parked[:8, 4].any()
    assert not reversing[:, 3].any()
    assert walker[:2, 3] == pytest.approx([np.pi / 2, -np.pi / 2])


@given(st.lists(st.booleans(), min_size=1, max_size=60), st.floats(-4, 4), st.floats(-0.15, 0.15))
def test_a_moving_car_points_ahead_however_its_box_flips(flips, first, turn):
    yaw = first + turn * np.arange(len(flips))
    velocity = 5 * np.column_stack([np.cos(yaw), np.sin(yaw)])
    mended = unflipped(wrapped(yaw + np.pi * np.array(flips)), velocity, np.arange(len(flips)) == 0)
    assert wrapped(mended - yaw) == pytest.approx(0, abs=1e-9)


def test_dropped_frames_leave_a_gap_and_bad_rows_a_note(tmp_path):
    def agents(step):
        return [agent(1, (np.nan if step == 1 else step, 4))] * (2 if step == 6 else 1)

    scene = scene_of(tmp_path, steps=[0, 1, 2, 5, 6], agents=agents)
    steps, ego = track(scene, "ego")
    assert (scene.steps, steps.tolist(), track(scene, "1")[0].tolist()) == (7, [0, 1, 2, 5, 6], [0, 2, 5, 6])
    assert ego[:, 4] == pytest.approx(10)
    assert "agents: left out 2 rows" in scene.info["notes"][-1]


def test_an_early_release_without_agents_lights_or_map_is_read(tmp_path):
    scene = scene_of(tmp_path, agents=lambda step: [], early=True, ego_z=271.4)
    assert (scene.tracks.ids, scene.has) == (("ego",), {"tracks"})
    assert track(scene, "ego")[1][:, 2] == pytest.approx(271.4)
    assert "semantic_map.pb or meta.json" in scene.info["notes"][0]
    assert "without traffic lights" in scene.info["notes"][1]


@pytest.mark.parametrize("keep", [None, 0, 10, -1])
def test_a_missing_or_cut_chunk_names_its_file_and_scene_and_spares_the_rest(tmp_path, keep):
    folder = write_zarr(tmp_path / "train.zarr", scenes=3, steps=range(16))
    chunk = folder / "agents" / "1"
    chunk.unlink() if keep is None else chunk.write_bytes(chunk.read_bytes()[:keep])
    (part,), sound = SOURCE.find(list(folder.rglob("*/*"))), []
    with pytest.raises(UserError, match="scene 1: ") as error:
        sound.extend(SOURCE.read(part, Options()))
    assert str(chunk) in str(error.value)
    assert len(sound) == 2


@pytest.mark.parametrize("lost", ["scenes/.zarray", "frames/.zarray", "agents"])
def test_a_download_that_lacks_an_array_is_told_so(tmp_path, lost):
    folder = write_zarr(tmp_path / "train.zarr")
    shutil.move(folder / lost, tmp_path / "lost")
    with pytest.raises(UserError, match=r"\.zarray: No such file"):
        read_all(SOURCE, folder)


@pytest.mark.parametrize(
    "change",
    [
        {"compressor": {"id": "pickle"}},
        {"filters": [{"id": "pickle"}]},
        {"dtype": [["track_id", "|O"]]},
        {"dtype": [["track_id", "<u8"]]},
        {"dtype": "<f8"},
        {"chunks": [10**12]},
        {"chunks": [0]},
        {"shape": [3, 3]},
        {"shape": ["many"]},
    ],
)
def test_a_strange_header_is_refused_before_any_chunk_is_opened(tmp_path, change):
    folder = write_zarr(tmp_path / "train.zarr")
    header = folder / "agents" / ".zarray"
    header.write_text(json.dumps(json.loads(header.read_text()) | change))
    (folder / "agents" / "0").write_bytes(pickle.dumps("rows"))
    with pytest.raises(UserError, match=r"agents.\.zarray"):
        read_all(SOURCE, folder)


@given(
    st.integers(1, 40), st.integers(0, 100), st.integers(0, 100),
    st.sampled_from([numcodecs.Blosc(), numcodecs.Zlib(), numcodecs.GZip()]),
)  # fmt: skip
def test_any_run_of_rows_is_read_across_chunks(tmp_path_factory, chunk, one, other, codec):
    rows, folder = np.array([(n, n / 2) for n in range(100)], "<i8, <f4"), tmp_path_factory.mktemp("array")
    write_array(folder, rows, chunk, codec)
    start, stop = sorted([one, other])
    assert ZarrArray(folder, {}).read(start, stop).tolist() == rows[start:stop].tolist()


def test_registering_loads_nothing_heavy():
    code = "import sys, drive_il.datasets.lyft; print({'numba', 'scipy', 'numcodecs'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
