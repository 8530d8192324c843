import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from waymo_messages import encode, framed, jpeg, mean_colour
from waymo_scenes import expected_files, read_all, read_sound

from drive_il.datasets.source import Options
from drive_il.datasets.waymo.end_to_end import actions_of
from drive_il.scene.scene import Command

TIME = 0.25 * np.arange(1, 21)


def record(name, future=True):
    number = int(name.rpartition("-")[2] or 0)
    pictures = [{"camera": camera, "jpeg": jpeg((0, 10 * number, 0))} for camera in (7, 1)]
    return encode(
        "EndToEnd",
        frame={"context": {"name": name}, "images": pictures},
        past={"vx": [0, 3], "vy": [0, 4]},
        future={"x": 5 * TIME + TIME**2 / 2, "y": 0 * TIME} if future else {},
        intent=3,
    )


def shard(folder, name, *records):
    (folder / name).write_bytes(framed(*records))
    return folder / name


def test_a_sequence_is_gathered_from_every_shard_and_keeps_its_gaps(tmp_path):
    shard(tmp_path, "training_202504031202.tfrecord-0", *map(record, ["aa-012", "bb-003", "aa-009"]))
    shard(tmp_path, "training_202504031202.tfrecord-1", *map(record, ["aa-010", "aa-009"]))
    scene, other = read_sound(tmp_path, Options(cameras=("rear",)))
    footage = scene.footage
    assert (scene.id, other.id, scene.split, scene.steps) == ("aa", "bb", "train", 4)
    assert scene.has == {"cameras", "controls"} and "lack 1 of its 4" in scene.info["notes"][0]
    assert footage.time == pytest.approx([0, 0.1, 0.3]) and footage.speed.tolist() == [5] * 3
    assert (footage.command == Command.RIGHT).all() and footage.labelled.all()
    np.testing.assert_allclose(footage.action, [[1, 0]] * 3, atol=1e-5)
    (film,) = footage.films
    assert [mean_colour(film[row])[1] for row in range(3)] == pytest.approx([90, 100, 120], abs=2)


def test_frames_without_a_future_have_no_label(tmp_path):
    (scene,) = read_sound(shard(tmp_path, "test_202504211836.tfrecord-0", record("aa-001", future=False)))
    assert (scene.split, scene.footage.labelled.tolist(), scene.footage.future) == ("test", [False], None)


def test_each_fault_is_named_and_the_other_frames_stay(tmp_path):
    path = shard(tmp_path, "shard", *map(record, ["aa-001", "aa-002", "nameless-", "aa-003", "aa-004"]))
    content = bytearray(path.read_bytes()[:-20])
    content[content.index(b"aa-002") + 100] ^= 1
    path.write_bytes(content)
    (scene,), errors = read_all(path)
    assert scene.footage.time == pytest.approx([0, 0.2])
    for error, fault in zip(
        sorted(errors), ["2: its checksum", "3: its name", "5: the file ends"], strict=True
    ):
        assert error.startswith(f"{path}, record {fault}")


@given(st.floats(2, 15), st.floats(-0.3, 3), st.floats(0.001, 0.05), st.sampled_from([-1, 1]))
def test_actions_are_those_that_drew_the_future(speed, acceleration, curvature, side):
    turn = curvature * (speed * TIME + acceleration * TIME**2 / 2)
    future = np.column_stack([np.sin(turn), side * (1 - np.cos(turn))]) / curvature
    (action,) = actions_of(future[None])
    assert action[0] == pytest.approx(acceleration, abs=0.03) and action[1] == pytest.approx(side * curvature)


def test_a_standing_car_steers_straight():
    assert np.abs(actions_of(np.random.default_rng(0).normal(0, 0.002, (50, 20, 2)))).max() < 0.05


def test_every_sample_matches_its_expected_values(samples):
    scenes = {scene.id: scene for scene in read_sound(samples / "waymo_e2e")}
    files = expected_files(samples / "waymo_e2e")
    assert sum(len(scene.footage.time) for scene in scenes.values()) == sum(
        f["records"] for f in files.values()
    )
    for name, file in files.items():
        for wanted in file["frames"]:
            sequence, number = wanted["name"].split("-")
            scene, footage = scenes[sequence], scenes[sequence].footage
            (row,) = np.flatnonzero(np.isclose(10 * footage.time + scene.info["first_frame"], int(number)))
            assert scene.split[:3] == name[:3]
            assert {film.camera.upper(): [film.width, film.height] for film in footage.films} == file[
                "image_sizes"
            ]
            assert f"GO_{Command(footage.command[row]).name}" == wanted["intent"]
            assert footage.speed[row] == pytest.approx(wanted["speed"], abs=1e-3)
            assert mean_colour(footage.film("front")[row]) == pytest.approx(wanted["front_rgb"], abs=2)
            assert footage.labelled[row] == bool(wanted["future"])
            if wanted["future"]:
                ends = [wanted["future_first"], wanted["future_last"]]
                np.testing.assert_allclose(footage.future[row, [0, -1]], ends, atol=1e-3)
