from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from waymo_messages import encode, framed, jpeg, mean_colour
from waymo_scenes import assert_same_angle, crossroads, expected_files, read_all, read_sound, states_at

from drive_il.datasets.source import Options
from drive_il.scene.scene import AgentKind

NAME = "123_0000_000_0020_000"
STEPS = (0, 1, 2, 4)  # a frame was dropped
MOUNT = [1, 0, 0, 1.5, 0, 1, 0, 0, 0, 0, 1, 2, 0, 0, 0, 1]
TYPES = {"CAR": "vehicle", "TRUCK": "vehicle", "CYCLIST": "cyclist", "PEDESTRIAN": "pedestrian"}


def micros(step):
    return 1_600_000_000_000_000 + 100_020 * step


def pose(step):
    """Heading north at 10 m/s."""
    return [0.0, -1, 0, 100, 1, 0, 0, 200 + step, 0, 0, 1, 5, 0, 0, 0, 1]


def frame(step, **changes):
    box = {"x": 10, "y": 2, "z": 0.9, "length": 1.8, "width": 0.6, "height": 1.8, "heading": 0.5}
    calibration = {"camera": 1, "intrinsic": [40, 40, 16, 8], "extrinsic": {"values": MOUNT}}
    fields = {
        "context": {"name": NAME, "calibrations": [calibration]},
        "micros": micros(step),
        "pose": {"values": pose(step)},
        "images": [{"camera": camera, "jpeg": jpeg((50 * step, 0, 0))} for camera in (4, 1)],
        "labels": [
            {"id": "bike", "type": 4, "box": box, "velocity": {"x": 3, "y": 4}},
            {"id": "post", "type": 3, "box": box},
        ],
    }
    return encode("Frame", **fields | changes)


def write_tables(folder, components=("vehicle_pose", "lidar_box", "camera_image", "camera_calibration")):
    """The frames above, last first, and without the cyclist's speed."""
    timed = [{"key.frame_timestamp_micros": micros(step), "step": step} for step in reversed(STEPS)]
    box = {"box.center.x": 10.0, "box.center.y": 2.0, "box.center.z": 0.9, "box.heading": 0.5, "type": 4}
    box |= {"box.size.x": 1.8, "box.size.y": 0.6, "box.size.z": 1.8, "speed.x": None}
    lens = {"intrinsic.f_u": 40.0, "intrinsic.f_v": 40.0, "intrinsic.c_u": 16.0, "intrinsic.c_v": 8.0}
    tables = {
        "vehicle_pose": (
            "VehiclePose",
            [{**r, "world_from_vehicle.transform": pose(r["step"])} for r in timed],
        ),
        "lidar_box": ("LiDARBox", [{**r, "key.laser_object_id": "bike", **box} for r in timed]),
        "camera_image": (
            "CameraImage",
            [
                {**r, "key.camera_name": c, "image": jpeg((50 * r["step"], 0, 0))}
                for c in (4, 1)
                for r in timed
            ],
        ),
        "camera_calibration": (
            "CameraCalibration",
            [{"key.camera_name": 1, "extrinsic.transform": MOUNT, **lens}],
        ),
    }
    for component in components:
        prefix, rows = tables[component]
        table = pa.Table.from_pylist([{"key.segment_context_name": NAME, **row} for row in rows])
        names = [
            key if key.startswith("key.") else f"[{prefix}Component].{key}" for key in table.column_names
        ]
        path = folder / "validation" / component / f"{NAME}.parquet"
        path.parent.mkdir(parents=True)
        pq.write_table(table.rename_columns(names), path, row_group_size=3)


def write_frames(folder):
    (folder / "validation").mkdir()
    (folder / "validation" / "segment").write_bytes(framed(*map(frame, STEPS)))


@pytest.mark.parametrize(("write", "bike_speed"), [(write_frames, 5), (write_tables, 10)])
def test_boxes_and_the_ego_are_placed_in_the_world(tmp_path, write, bike_speed):
    write(tmp_path)
    (scene,) = read_sound(tmp_path, Options(cameras=("front",), size=(16, 8)))
    assert (scene.source, scene.id, scene.split, scene.steps) == ("waymo_perception", NAME, "validation", 5)
    assert (scene.tracks.ids, scene.ego) == (("bike", "ego"), 1)
    assert scene.tracks.kind.tolist() == [AgentKind.CYCLIST, AgentKind.CAR] and not states_at(scene, 3)
    np.testing.assert_allclose(scene.tracks.size[0], [1.8, 0.6, 1.8], rtol=1e-6)
    np.testing.assert_allclose(
        states_at(scene, 1)["bike"], [98, 211, 5, np.pi / 2 + 0.5, bike_speed], rtol=1e-6
    )
    np.testing.assert_allclose(states_at(scene, 1)["ego"], [100, 202.4, 5, np.pi / 2, 10], rtol=1e-6)
    (film,) = scene.footage.films
    assert scene.footage.time == pytest.approx([0, 0.1, 0.2, 0.4]) and scene.footage.action is None
    assert [mean_colour(film[row])[0] for row in range(4)] == pytest.approx([0, 50, 100, 200], abs=3)
    assert film.intrinsics.tolist() == [20, 20, 8, 4] and film.mount[:3, 3] == pytest.approx([0.1, 0, 2])


def test_the_offset_lines_the_world_up_with_the_map(tmp_path):
    (tmp_path / "segment").write_bytes(
        framed(frame(0, features=crossroads(), offset={"x": 1, "y": 2, "z": 3}))
    )
    (scene,) = read_sound(tmp_path)
    assert len(scene.road_map.lanes) == 8
    np.testing.assert_allclose(states_at(scene, 0)["bike"][:3], [99, 212, 8])


def test_a_damaged_segment_keeps_its_sound_frames(tmp_path):
    records = (
        frame(0),
        frame(1, images=[{"camera": 1, "jpeg": b"none"}]),
        frame(2, pose={}),
        frame(3),
        frame(4),
    )
    (tmp_path / "segment").write_bytes(framed(*records)[:-9])
    (scene,), (error,) = read_all(tmp_path)
    assert scene.footage.time == pytest.approx([0, 0.1, 0.3])
    assert scene.footage.film("front").frames.tolist() == [0, 2]
    for fault in (
        "record 2, camera front: the picture",
        "record 3: it is not a Frame",
        "record 5: the file ends",
    ):
        assert f"{tmp_path / 'segment'}, {fault}" in error


@pytest.mark.parametrize(
    ("components", "has", "lack"),
    [
        (["vehicle_pose"], {"tracks"}, "lidar_box"),
        (["vehicle_pose", "lidar_box"], {"tracks"}, "camera_image"),
        (["camera_image", "lidar_box"], {"cameras"}, "vehicle_pose"),
    ],
)
def test_any_component_may_be_absent(tmp_path, components, has, lack):
    write_tables(tmp_path, components)
    (scene,) = read_sound(tmp_path)
    assert (scene.has, scene.steps) == (has, 5) and f"has no {lack}" in scene.info["notes"][0]


def test_boxes_alone_are_refused(tmp_path):
    write_tables(tmp_path, ["lidar_box"])
    scenes, (error,) = read_all(tmp_path)
    assert not scenes and "vehicle_pose" in error


def test_a_cut_table_is_named_and_the_others_are_read(tmp_path):
    write_tables(tmp_path)
    path = tmp_path / "validation" / "camera_image" / f"{NAME}.parquet"
    path.write_bytes(path.read_bytes()[:-100])
    (scene,), (error,) = read_all(tmp_path)
    assert scene.has == {"tracks"} and error.startswith(f"{path}: the table is damaged or cut short")


def test_every_sample_matches_its_expected_values(samples):
    files, scenes = expected_files(samples / "waymo_perception"), read_sound(samples / "waymo_perception")
    segments = {file["context"]: file for file in files.values() if "context" in file}
    assert len(scenes) == 5
    for scene in scenes:
        wanted = segments[scene.id]
        assert scene.steps == wanted.get("records", wanted.get("rows"))
        objects = Counter(wanted.get("objects", {})) + Counter(vehicle=1)
        del objects["sign"]
        assert Counter(TYPES[AgentKind(kind).name] for kind in scene.tracks.kind) == objects
        for moment in wanted["frames"]:
            check_frame(scene, moment)
        for camera in wanted.get("calibrations", []):
            film = scene.footage.film(camera["name"].lower())
            assert film.intrinsics == pytest.approx(camera["intrinsic"][:4], abs=1e-3)
            assert film.mount[:3, 3] + [1.4, 0, 0] == pytest.approx(camera["position"], abs=1e-3)
            assert [scene.info[key] for key in ("time_of_day", "location", "weather")] == wanted["stats"]


def check_frame(scene, wanted):
    states = states_at(scene, wanted["index"])
    x, y, _, yaw, speed = states["ego"]
    assert [x - 1.4 * np.cos(yaw), y - 1.4 * np.sin(yaw)] == pytest.approx(
        wanted["ego_xyz_yaw"][:2], abs=0.01
    )
    assert_same_angle(yaw, wanted["ego_xyz_yaw"][3])
    if "labels" not in wanted:
        return
    assert speed == pytest.approx(wanted["ego_speed"], abs=1e-3)
    assert len(states) == 1 + sum(count for kind, count in wanted["labels"].items() if kind != "sign")
    for label in (label for kind, label in wanted["fastest"].items() if kind != "sign"):
        x, y, _, heading, speed = states[label["id"]]
        assert [x, y, speed] == pytest.approx(
            [*label["world_xy_heading"][:2], np.hypot(*label["velocity"])], abs=2e-3
        )
        assert_same_angle(heading, label["world_xy_heading"][2])
    for camera, (*sizes, colour) in wanted["images"].items():
        film = scene.footage.film(camera.lower())
        assert [film.width, film.height, len(film[wanted["index"]])] == sizes
        assert mean_colour(film[wanted["index"]]) == pytest.approx(colour, abs=1.5)  # decoders differ


def test_the_synthetic_segment_has_the_agents_of_its_motion_scene(samples):
    (segment,) = read_sound(samples / "waymo_perception/v1/individual_files/training", Options(cameras=()))
    shard = samples / "waymo_motion/uncompressed/scenario/training_20s/training_20s.tfrecord-00000-of-01000"
    motion = next(scene for scene in read_sound(shard) if scene.id == "49c341dce1f65cdb")
    assert segment.road_map.lanes.ids == motion.road_map.lanes.ids and segment.steps == motion.steps
    ego = motion.tracks.ids[motion.ego]
    for step in range(motion.steps):
        wanted = states_at(motion, step)
        found = {
            name.removeprefix("track-").replace("ego", ego): s for name, s in states_at(segment, step).items()
        }
        assert {name for name, s in wanted.items() if np.hypot(*(s - wanted[ego])[:2]) < 73} <= set(found)
        error = np.array([state - wanted[name] for name, state in found.items()])
        assert np.abs(error[:, [0, 1, 2, 4]]).max() < 0.01 and np.abs(np.sin(error[:, 3] / 2)).max() < 1e-3
