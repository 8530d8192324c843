import io
import json
import math
import shutil

import numpy as np
import pytest
from PIL import Image

from drive_il.datasets.camera_logs import PlainCameraLogs, UdacityLogs, log
from drive_il.datasets.source import Options
from drive_il.errors import UserError
from drive_il.scene.scene import Command

EVERYTHING = Options()
PLAIN = "time_s,image_front,speed_mps,curvature_per_m\n"


def read(source, folder, options=EVERYTHING):
    parts = source().find(sorted(path for path in folder.rglob("*") if path.is_file()))
    return [scene for part in parts for scene in source().read(part, options)]


def paint(path, grey):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (32, 16), (grey,) * 3).save(path)


def pixels(film, picture):
    return np.asarray(Image.open(io.BytesIO(film[picture])), float)


def udacity_log(folder, milliseconds=(0, 70, 150, 220, 900, 970), separator=",", decimal="."):
    lines = []
    for row, moment in enumerate(milliseconds):
        names = [f"{camera}_2020_01_02_03_04_05_{moment:03}.jpg" for camera in ("center", "left", "right")]
        for name in names[: 3 if row == 0 else 1]:
            paint(folder / "IMG" / name, 40 * row)
        numbers = [str(value).replace(".", decimal) for value in (0.5, 0.25, 0, 10.5 + moment / 100)]
        lines.append(separator.join([f"C:\\my data\\IMG\\{name}" for name in names] + numbers))
    (folder / "driving_log.csv").write_text("\n".join(lines))
    return folder


def plain_log(folder, text):
    (folder / "log.csv").write_text(text)
    return read(PlainCameraLogs, folder)


def test_a_udacity_log_becomes_a_scene_for_each_run_in_our_units(tmp_path):
    first, second = read(UdacityLogs, udacity_log(tmp_path))
    footage = first.footage
    assert footage.time.tolist() == [0, 0.07, 0.15, 0.22] and second.footage.time.tolist() == [0, 0.07]
    assert first.has == {"cameras", "controls"} and first.id != second.id
    assert footage.speed[0] == pytest.approx(10.5 * 1609.344 / 3600)
    right_turn = -math.tan(math.radians(12.5)) / first.info["wheelbase_m"]
    np.testing.assert_allclose(footage.action, [[4.4704, right_turn]] * 4, rtol=1e-5)
    assert footage.controls[0].tolist() == [0.5, 0.25, 0]
    assert {film.camera: len(film) for film in footage.films} == {"front": 4, "left": 1, "right": 1}
    assert pixels(second.footage.film("front"), 1).mean() == pytest.approx(200, abs=2)
    assert (
        "line 2: the left picture 'IMG/left_2020_01_02_03_04_05_070.jpg' is missing, as are 2 more"
        in (first.info["notes"][0])
    )


@pytest.mark.parametrize(("separator", "decimal"), [(", ", "."), (", ", ","), (";", ","), ("\t", ".")])
def test_other_builds_and_locales_give_the_same_scenes(tmp_path, separator, decimal):
    clean = read(UdacityLogs, udacity_log(tmp_path))
    other = read(UdacityLogs, udacity_log(tmp_path, separator=separator, decimal=decimal))
    assert [scene.id for scene in other] == [scene.id for scene in clean]
    np.testing.assert_array_equal(other[0].footage.controls, clean[0].footage.controls)


def test_decimal_commas_between_bare_commas_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 1 has 10 fields, not 7.*ambiguous"):
        read(UdacityLogs, udacity_log(tmp_path, decimal=","))


def test_a_zipped_log_is_read_with_its_pictures(tmp_path):
    (tmp_path / "data").mkdir()
    clean = read(UdacityLogs, udacity_log(tmp_path / "data"))
    shutil.make_archive(str(tmp_path / "zipped" / "data"), "zip", tmp_path, "data")
    zipped = read(UdacityLogs, tmp_path / "zipped")
    assert [(scene.id, len(scene.footage.films[0])) for scene in zipped] == [
        (clean[0].id, 4),
        (clean[1].id, 2),
    ]


def test_a_damaged_picture_is_named_unless_its_camera_is_not_wanted(tmp_path):
    next(udacity_log(tmp_path).glob("IMG/left*")).write_bytes(b"no picture")
    with pytest.raises(UserError, match=r"line 1, 'IMG/left_.*damaged"):
        read(UdacityLogs, tmp_path)
    scene = read(UdacityLogs, tmp_path, Options(("front",), (16, 8)))[0]
    assert [pixels(film, 0).shape for film in scene.footage.films] == [(8, 16, 3)] and not scene.info["notes"]


def test_every_udacity_sample_matches_its_expected_values(samples):
    expected = json.loads((samples / "udacity" / "expected.json").read_text())
    del expected["conventions"]
    for name, wanted in expected.items():
        runs = [scene.footage for scene in read(UdacityLogs, samples / "udacity" / name)]
        controls, speed = (
            np.concatenate([getattr(run, part) for run in runs]) for part in ("controls", "speed")
        )
        assert (len(runs), len(speed)) == (wanted["breaks_over_0_5_s"] + 1, wanted["rows"])
        assert controls[:, 0].mean() == pytest.approx(wanted["steering_mean"], abs=1e-6)
        assert speed.mean() == pytest.approx(wanted["speed_mean_mps"], abs=1e-4)
        for row, end in ((0, "first"), (-1, "last")):
            logged = [wanted[end][part] for part in ("steering", "throttle", "brake", "speed")]
            np.testing.assert_allclose([*controls[row], speed[row] / 0.44704], logged, rtol=1e-6)
        if len(runs) == 1:
            assert runs[0].time[-1] == pytest.approx(wanted["span_s"])
        if "centre_images" in wanted:
            front, sides = runs[0].film("front"), wanted["rows_with_side_images"]
            assert [len(film) for film in runs[0].films] == [wanted["centre_images"], sides, sides]
            np.testing.assert_allclose(
                pixels(front, 0).mean((0, 1)), wanted["first_image_mean_rgb"], atol=0.2
            )
            sharpest = wanted["sharpest_right"]
            wheel = math.atan(runs[0].action[:, 1].min() * 2.7)
            assert wheel == pytest.approx(sharpest["wheel_angle_rad_left_positive"], abs=1e-4)
    assert not read(PlainCameraLogs, samples / "udacity")


def test_a_plain_log_takes_its_units_from_the_column_names(tmp_path):
    paint(tmp_path / "f" / "0.png", 10), paint(tmp_path / "f" / "1.png", 90), paint(tmp_path / "r.jpg", 0)
    [scene] = plain_log(
        tmp_path,
        "Command,time_ms,image_rear,image_front,speed_kmh,wheel_angle_deg,wheelbase_m,acceleration_mps2\n"
        "change left,1700000000000,,f/0.png,36,45,2.5,1.5\n"
        ",1700000000050,r.jpg,f\\1.png,72,0,2.5,-1\n",
    )
    footage = scene.footage
    assert footage.time.tolist() == [0, 0.05] and footage.speed.tolist() == [10, 20]
    np.testing.assert_allclose(footage.action, [[1.5, 0.4], [-1, 0]], rtol=1e-6)
    assert footage.command.tolist() == [Command.CHANGE_LEFT, Command.FOLLOW]
    assert [(film.camera, film.frames.tolist()) for film in footage.films] == [
        ("front", [0, 1]),
        ("rear", [1]),
    ]
    assert pixels(footage.films[0], 1).mean() == pytest.approx(90, abs=2) and not scene.info["notes"]


def test_a_long_run_is_cut_without_losing_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "MAX_FRAMES", 4)
    scenes = plain_log(tmp_path, PLAIN + "".join(f"{n},{n}.jpg,{n},0\n" for n in range(10)))
    assert [scene.footage.speed.tolist() for scene in scenes] == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]


def test_acceleration_is_the_slope_of_noisy_speed_at_uneven_times():
    rng = np.random.default_rng(0)
    time = np.cumsum(rng.uniform(0.05, 0.12, 400))
    slope = log.slope(time, 3 * np.sin(time / 2) + rng.normal(0, 0.05, 400))
    assert np.abs(slope - 1.5 * np.cos(time / 2))[6:-6].max() < 0.2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("speed_mps", "speed") + "0,a.jpg,1,0", "needs one of speed_mps, speed_kmh, speed_mph"),
        (PLAIN.replace("image_front", "file") + "0,a.jpg,1,0", "no column image_front"),
        (PLAIN.replace("curvature_per_m", "wheel_angle_rad") + "0,a.jpg,1,0", "needs a column wheelbase_m"),
        (PLAIN + "0,a.jpg,1,0\n100,b.jpg,1,0", "100 s apart. Check its unit"),
        (PLAIN + "0,a.jpg,1,0\n" * 5, "line 3: time does not advance"),
        (PLAIN + "0,a.jpg,1,0\n0.1,b.jpg,1,25", "line 3: '25' in 'curvature_per_m' is beyond"),
        (PLAIN + "0,../a.jpg,1,0", "line 2.*within the log's folder"),
        (PLAIN + "0,C:\\a.jpg,1,0", "line 2.*within the log's folder"),
        (PLAIN.replace("\n", ",command\n") + "0,a.jpg,1,0,up", "'up' in 'command' is none of follow"),
    ],
)
def test_a_plain_log_that_is_unclear_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"log\.csv.*{message}"):
        plain_log(tmp_path, text)
