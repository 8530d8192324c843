import io
import json
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lyft_files import read_all, track
from PIL import Image

from drive_il.datasets.lyft import LyftPerception, tables
from drive_il.datasets.source import Options
from drive_il.errors import UserError
from drive_il.scene.scene import AgentKind

SOURCE = LyftPerception()
LOOKS = {"CAM_FRONT": [0.5, -0.5, 0.5, -0.5], "CAM_BACK": [0.5, -0.5, -0.5, 0.5], "LIDAR_TOP": [1, 0, 0, 0]}


def pose(x, y, z, yaw):
    return {"translation": [x, y, z], "rotation": [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]}


def write_download(root, folder="train_data", images="train_images"):
    """Two scenes. The ego drives north at 10 m/s; a bus drives west at 5 m/s, unseen in sample 3."""
    lens = [[50, 0, 32], [0, 40, 24], [0, 0, 1]]
    content = {
        "sensor": [{"token": name, "channel": name} for name in LOOKS],
        "calibrated_sensor": [
            {"token": name, "sensor_token": name, "translation": [1.5, 0.1, 1.6], "rotation": rotation}
            | {"camera_intrinsic": lens if "CAM" in name else []}
            for name, rotation in LOOKS.items()
        ],
        "category": [{"token": "bus", "name": "bus"}],
        "instance": [{"token": "bus", "category_token": "bus"}],
        "scene": [{"token": name, "name": f"host-{name}"} for name in "ab"],
        **{name: [] for name in ("sample", "sample_data", "ego_pose", "sample_annotation")},
    }
    for name in (folder, images):
        (root / name).mkdir(parents=True)
    for scene, number in [(scene, number) for number in (4, 2, 0, 5, 3, 1) for scene in "ab"]:
        token = f"{scene}{number}"
        content["sample"].append({"token": token, "scene_token": scene, "timestamp": 1.5e15 + 2e5 * number})
        for channel in LOOKS:
            name = f"{channel}_{token}"
            behind = 0.5 * ("CAM" in channel)
            content["ego_pose"].append(
                {"token": name, **pose(400, 2000 + 2 * number - behind, -18, math.pi / 2)}
            )
            content["sample_data"].append(
                {"sample_token": token, "ego_pose_token": name, "calibrated_sensor_token": channel}
                | {"is_key_frame": True, "filename": f"images/{name}.jpeg"}
            )
            Image.new("L", (64, 48), 40 * number).save(root / images / f"{name}.jpeg")
        if scene == "a" and number != 3:
            box = pose(390 - number, 2010, -16.5, (math.pi - 0.01) * (-1) ** number)
            content["sample_annotation"].append(
                {"sample_token": token, "instance_token": "bus", "size": [2.5, 12, 3], **box}
            )
    for name, records in content.items():
        (root / folder / f"{name}.json").write_text(json.dumps(records))
    return root / folder


def edit(path, change):
    records = json.loads(path.read_text())
    change(records)
    path.write_text(json.dumps(records))


def test_the_sample_matches_the_sdk(samples):
    expected = json.loads((samples / "lyft_perception" / "expected.json").read_text())
    (scene,) = read_all(SOURCE, samples / "lyft_perception")
    assert (scene.id, scene.steps, scene.split) == (expected["scene"]["name"], 1, "train")
    (ego,), axle = track(scene, "ego")[1], expected["ego_at_LIDAR_TOP"]
    ahead = 1.37 * np.array([math.cos(axle["yaw"]), math.sin(axle["yaw"])])
    assert ego[[0, 1, 3]] == pytest.approx([*(axle["translation"][:2] + ahead), axle["yaw"]], abs=1e-3)
    assert len(scene.tracks.ids) == 1 + len(expected["boxes"])
    states = scene.tracks.states + np.r_[scene.road_map.origin, 0, 0]
    for box in expected["boxes"]:
        (x, y, z), (width, length, height) = box["centre"], box["width_length_height"]
        agent = np.abs(states[:, 0] - x).argmin()
        assert states[agent, :4] == pytest.approx([x, y, z - height / 2, box["yaw"]], abs=1e-3)
        assert scene.tracks.size[agent] == pytest.approx([length, width, height])
        assert scene.tracks.kind[agent] == AgentKind.CAR
    assert "missing or empty: 7" in scene.info["notes"][0] and ".jpeg" in scene.info["notes"][0]


def test_the_samples_cameras_look_where_their_names_say(samples, tmp_path):
    folder = shutil.copytree(samples / "lyft_perception" / "train_data", tmp_path / "train_data")
    (tmp_path / "images").mkdir()
    for record in json.loads((folder / "sample_data.json").read_text()):
        if record["fileformat"] == "jpeg":
            Image.new("L", (16, 9)).save(tmp_path / record["filename"])
    (scene,) = read_all(SOURCE, tmp_path)
    degrees = {"front": 0, "front_zoomed": 0, "front_left": 60, "back_left": 120, "back": 180}
    for camera, yaw in (degrees | {"back_right": -120, "front_right": -60}).items():
        mount = scene.footage.film(camera).mount
        assert mount[:2, 0] == pytest.approx(
            [math.cos(math.radians(yaw)), math.sin(math.radians(yaw))], abs=0.05
        )
        assert mount[2, 2] > 0.98


def test_tracks_are_interpolated_but_not_across_a_gap(tmp_path):
    write_download(tmp_path)
    first, second = read_all(SOURCE, tmp_path)
    assert (first.id, first.steps, first.info["notes"], second.tracks.ids) == ("host-a", 11, [], ("ego",))
    steps, ego = track(first, "ego")
    assert ego == pytest.approx(
        np.array([[400, 2001.37 + s, -18, math.pi / 2, 10] for s in range(11)]), abs=1e-4
    )
    steps, bus = track(first, "bus")
    assert steps.tolist() == [0, 1, 2, 3, 4, 8, 9, 10]
    assert bus[:, [0, 1, 2, 4]] == pytest.approx(np.array([[390 - s / 2, 2010, -18, 5] for s in steps]))
    assert np.abs(bus[:, 3]) == pytest.approx(math.pi, abs=0.011)
    assert (first.tracks.kind[1], first.tracks.size[1].tolist()) == (AgentKind.TRUCK, [12, 2.5, 3])


@pytest.mark.parametrize(
    ("root", "folder", "images", "split"),
    [
        ("kaggle", "test_data", "test_images", "test"),
        ("lyft", "v1.01-train", "images", "train"),
        ("v1.02-train", "data", "images", "train"),
        ("test", "data", "images", None),
    ],
)
def test_pictures_are_found_chosen_and_resized(tmp_path, root, folder, images, split):
    folder = write_download(tmp_path / root, folder, images)
    (tmp_path / root / images / "CAM_BACK_a0.jpeg").write_bytes(b"not wanted, so not read")
    scene, _ = read_all(SOURCE, folder, Options(cameras=("front",), size=(32, 12)))
    (film,) = scene.footage.films
    assert (scene.split, film.camera, film.frames.tolist()) == (split, "front", list(range(6)))
    assert scene.footage.time == pytest.approx(0.2 * np.arange(6))
    assert film.intrinsics.tolist() == [25, 10, 16, 6]
    assert film.mount == pytest.approx(
        np.array([[1, 0, 0, 0.13], [0, 1, 0, 0.1], [0, 0, 1, 1.6], [0, 0, 0, 1]])
    )
    assert np.asarray(Image.open(io.BytesIO(film[3]))) == pytest.approx(np.full((12, 32, 3), 120), abs=2)


def test_a_missing_picture_is_a_note_and_no_path_leads_out_of_the_pictures(tmp_path):
    folder = write_download(tmp_path / "lyft")
    (tmp_path / "lyft" / "train_images" / "CAM_FRONT_a4.jpeg").rename(tmp_path / "outside.jpeg")
    edit(folder / "sample_data.json", lambda records: records[0].update(filename="../../outside.jpeg"))
    scene, _ = read_all(SOURCE, folder)
    assert scene.footage.film("front").frames.tolist() == [0, 1, 2, 3, 5]
    assert "outside.jpeg, of sample a4" in scene.info["notes"][0]


def test_a_sample_without_a_pose_is_left_out_with_a_note(tmp_path):
    folder = write_download(tmp_path)
    edit(folder / "sample_data.json", lambda records: records.pop(2))
    scene, _ = read_all(SOURCE, folder)
    assert track(scene, "ego")[0].tolist() == [0, 1, 2, 3, 4, 5, 6, 10]
    assert "1 samples" in scene.info["notes"][0] and "1 boxes" in scene.info["notes"][1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"instance_token": "nobody"}, r"sample_annotation\.json, record 2: .*'nobody'"),
        ({"size": [1, 2]}, r"sample_annotation\.json, record 2: .*size"),
        ({"translation": None}, r"sample_annotation\.json, record 2"),
        ({"rotation": [0, 0, 0, 0]}, r"sample_annotation\.json, scene host-a"),
    ],
)
def test_a_bad_record_is_named(tmp_path, change, message):
    folder = write_download(tmp_path)
    edit(folder / "sample_annotation.json", lambda records: records[2].update(change))
    with pytest.raises(UserError, match=message):
        read_all(SOURCE, folder)


@pytest.mark.parametrize("name", ["scene", "ego_pose"])
def test_a_cut_or_missing_table_is_named(tmp_path, name):
    table = write_download(tmp_path) / f"{name}.json"
    table.write_text(table.read_text()[:-1])
    with pytest.raises(UserError, match=rf"{name}\.json, record \d+: the file is cut"):
        read_all(SOURCE, tmp_path)
    table.unlink()
    with pytest.raises(UserError, match=rf"{name}\.json: No such file"):
        read_all(SOURCE, tmp_path)


def test_nuscenes_is_not_taken_for_lyft(tmp_path):
    edit(write_download(tmp_path) / "category.json", lambda records: records[0].update(name="vehicle.car"))
    assert read_all(SOURCE, tmp_path) == []


@given(
    st.lists(st.dictionaries(st.sampled_from("ab"), st.text('}],"é ', max_size=5))),
    st.sampled_from([None, 2]),
)
def test_a_table_is_streamed_as_json_would_load_it(tmp_path_factory, records, indent):
    path = tmp_path_factory.mktemp("table") / "table.json"
    path.write_text(json.dumps(records * 5, indent=indent, ensure_ascii=False), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK_CHARACTERS", 64)
        assert list(tables.records(path)) == records * 5
