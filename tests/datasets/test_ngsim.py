import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ngsim_text import ARTERIAL, FOOT, FREEWAY, I_80, US_101, cruise, freeway, read, scenes_of, text, vehicle

from drive_il.datasets import tables
from drive_il.datasets.ngsim import scenes, spill
from drive_il.errors import UserError
from drive_il.scene.scene import AgentKind

ROWS = freeway()
POSITIONS, SIZES = ("Local_X", "Local_Y"), ("v_Length", "v_Width")


def without(*names):
    return [name for name in FREEWAY if name not in names]


def scaled(rows, factor, *names):
    return [row | {name: row[name] * factor for name in names} for row in rows]


def notes(scene):
    return " ".join(scene.info["notes"])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    [scene] = scenes_of(tmp_path_factory.mktemp("clean"), text(ROWS))
    return scene


def test_positions_are_box_centres_in_metres_and_unsmoothed(clean):
    front = np.array([[row["Local_Y"], -row["Local_X"]] for row in ROWS]) * FOOT
    np.testing.assert_allclose(clean.tracks.states[:, :2], front - [7.5 * FOOT, 0], atol=1e-4)
    np.testing.assert_allclose(clean.tracks.size[:, :2], [[15 * FOOT, 6 * FOOT]] * 6, rtol=1e-6)
    np.testing.assert_allclose(clean.tracks.states[:, 4], np.repeat(12 + np.arange(6), 80), atol=0.4)
    assert clean.id.startswith("i-80_0400-0415_") and clean.tracks.ids == tuple("123456")
    assert (clean.info["start_ms"], clean.steps, clean.smoothing_s) == (I_80 + 500, 130, 1.2)


def test_a_file_without_noise_asks_for_no_smoothing(tmp_path):
    assert scenes_of(tmp_path, text(freeway(noise=0)))[0].smoothing_s is None


PORTAL = [
    row | {"Global_Time": f'"{row["Global_Time"]:,}"', "Location": "i-80", "Int_ID": "", "Direction": "NA"}
    for row in random.Random(0).sample(ROWS, len(ROWS))
]
ROUNDED = [row | {"Global_Time": "1.11343E+12"} for row in ROWS]


@pytest.mark.parametrize(
    "content",
    [
        text(ROWS, separator="   ", header=False),
        text(ROWS, header=False),
        text(PORTAL, [*ARTERIAL, "Location"]),
        text(ROWS, FREEWAY[::-1], ";").lower().replace(".", ","),
        text(ROUNDED),
    ],
    ids=["text", "no header", "portal", "european", "rounded time"],
)
def test_the_same_rows_in_another_form_are_the_same_scene(tmp_path, clean, content):
    [scene] = scenes_of(tmp_path, content, "trajectories-0400-0415.csv")
    assert (scene.id, scene.info["start_ms"]) == (clean.id, clean.info["start_ms"])
    np.testing.assert_array_equal(scene.tracks.states, clean.tracks.states)


def test_another_cut_of_a_recording_is_another_scene(tmp_path, clean):
    assert scenes_of(tmp_path, text(ROWS[:-1]))[0].id != clean.id


@given(st.integers(0, 99), st.integers(30, 700), st.integers(30, 700))
def test_order_repeats_and_spilling_change_nothing(tmp_path_factory, seed, run_rows, batch_rows):
    folder, rng = tmp_path_factory.mktemp("portal"), random.Random(seed)
    rows = ROWS[:240] + freeway(US_101)[:160]
    plain = scenes_of(folder, text(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK_CHARACTERS", 8000)
        for name, value in {"RUN_ROWS": run_rows, "BATCH_ROWS": batch_rows, "IDS_TOGETHER": 1}.items():
            patch.setattr(spill, name, value)
        mixed = scenes_of(folder, text(rng.sample(rows + rng.choices(rows, k=seed), len(rows) + seed)))
    assert [scene.id for scene in mixed] == [scene.id for scene in plain] and len(mixed) == 2
    assert sum(scene.info["duplicate_rows"] for scene in mixed) == seed
    for one, other in zip(mixed, plain, strict=True):
        np.testing.assert_array_equal(one.tracks.spans, other.tracks.spans)
        np.testing.assert_allclose(one.tracks.states, other.tracks.states, atol=1e-4)


def test_an_oversized_recording_goes_on_in_another_scene(tmp_path, monkeypatch):
    monkeypatch.setattr(scenes, "FULL_SCENE_ROWS", 300)
    monkeypatch.setattr(spill, "BATCH_ROWS", 1)
    monkeypatch.setattr(spill, "IDS_TOGETHER", 1)
    first, second = scenes_of(tmp_path, text(ROWS))
    assert (first.tracks.ids, second.tracks.ids) == (tuple("1234"), tuple("56"))
    assert "goes on in another" in notes(first)


def test_a_gap_stays_a_gap_and_a_reused_id_is_a_new_agent(tmp_path):
    first = cruise(7, 1)
    [scene] = scenes_of(tmp_path, text(first[:30] + first[40:] + cruise(7, 2, first_frame=100)))
    assert scene.tracks.ids == ("7", "7#2")
    assert scene.tracks.spans.tolist() == [[0, 0, 30], [0, 40, 40], [1, 99, 80]]


def test_without_frames_the_track_length_tells_two_holders_of_an_id_apart(tmp_path):
    [scene] = scenes_of(tmp_path, text(cruise(7, 1) + cruise(7, 2, steps=90), without("Frame_ID")))
    assert scene.tracks.spans.tolist() == [[0, 0, 80], [1, 0, 90]]


def test_a_thinned_and_renumbered_copy_is_interpolated(tmp_path):
    rows = cruise(1, 1, steps=81) + cruise(2, 2, first_frame=3, steps=81)
    thinned = [row | {"Frame_ID": n} for n, row in enumerate(rows[:81:5] + rows[81::5])]
    [scene], [whole] = (scenes_of(tmp_path, text(cut, header=False)) for cut in (thinned, rows))
    np.testing.assert_array_equal(scene.tracks.spans, whole.tracks.spans)
    np.testing.assert_allclose(scene.tracks.states, whole.tracks.states, atol=2e-3)


def test_heading_and_speed_hold_steady_at_standstill(tmp_path):
    speed = np.concatenate([np.linspace(10, 0, 50), np.zeros(200), np.linspace(0, 10, 50)])
    [scene] = scenes_of(tmp_path, text(vehicle(1, 1, np.cumsum(speed) / 10 - 2j, 1, noise=0.05)))
    heading, found = scene.tracks.states[:, 3:].T
    assert np.abs(heading).max() < 0.03 and np.ptp(heading[60:240]) == 0 and not found[60:240].any()
    assert np.abs(found - speed)[8:-8].max() < 0.5


def test_what_is_missing_gets_a_stated_default(tmp_path):
    rows = vehicle(1, 1, 200 + 1.5 * np.arange(120) + 0j, np.repeat([2, 3], 60), v_Class=3)
    [scene] = scenes_of(tmp_path, text(rows, without("Local_X", *SIZES)))
    y = scene.tracks.states[:, 1]
    np.testing.assert_allclose(y[[0, -1]], [-18 * FOOT, -30 * FOOT], rtol=1e-6)
    assert np.abs(np.diff(y)).max() < 0.2 and scene.tracks.kind[0] == AgentKind.TRUCK
    assert "no Local_X" in notes(scene) and "1 vehicles lack a length or width" in notes(scene)


@pytest.mark.parametrize(
    "metric", [(*POSITIONS, "v_Vel", *SIZES), POSITIONS, ("v_Vel",)], ids=["all", "positions", "speed"]
)
def test_a_copy_in_metres_is_recognised(tmp_path, clean, metric):
    [scene] = scenes_of(tmp_path, text(scaled(ROWS, FOOT, *metric)))
    np.testing.assert_allclose(scene.tracks.states, clean.tracks.states, atol=1e-3)


@pytest.mark.parametrize("factor", [1, FOOT], ids=["feet", "metres"])
def test_the_reconstructed_form_is_read_in_either_unit(tmp_path, clean, factor):
    names = [
        "Vehicle_ID",
        "Frame_ID",
        "Lane_ID",
        "Local_Y",
        "v_Vel",
        "v_Acc",
        "v_Length",
        "v_Class",
        "F",
        "L",
    ]
    rows = scaled(ROWS, factor, "Local_Y", "v_Vel", "v_Length")
    [scene] = scenes_of(tmp_path, text(rows, names, "\t", header=False), "DATA (NO MOTORCYCLES).txt")
    assert scene.id.startswith("i-80_0400-0415_") and scene.info["format"] == "reconstructed"
    np.testing.assert_allclose(scene.tracks.states[:, 0], clean.tracks.states[:, 0], atol=1e-3)


def test_a_unit_in_the_name_settles_what_is_otherwise_refused(tmp_path):
    content = text(scaled(ROWS, FOOT, "Local_Y", "v_Vel"), without("Local_X", *SIZES))
    with pytest.raises(UserError, match=r"could be feet or metres.*Local_Y_m"):
        scenes_of(tmp_path, content)
    [scene] = scenes_of(tmp_path, content.replace("Local_Y", "Local_Y_m"))
    assert scene.tracks.states[:80, 4].mean() == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(scaled(ROWS, FOOT, *POSITIONS, "v_Vel")), "size says feet; the lanes' width says metres"),
        (text(scaled(ROWS, 0.2, "v_Vel")), r"Positions change 5\S* times as fast"),
        (text(scaled(ROWS, 0.001, "Global_Time")), "line 2.*not a whole number of milliseconds"),
        (text(ROWS, without("Local_Y")), "no column Local_Y"),
        (
            text(ROWS + cruise(1, 3, 5), without("Global_Time")),
            "lines 2 and 482: vehicle 1 has two different",
        ),
        (text(ROWS, separator="  ", header=False)[:-30], r"line 480 has \d+ fields, not 18"),
        (text([*ROWS, ROWS[0] | {"Local_Y": 1e9}]), "line 482.*far outside"),
        (text(ROUNDED[:80] + ROWS[80:]), "line 2.*rounded by a spreadsheet"),
        ("", "has no rows"),
    ],
    ids=[
        "mixed units",
        "speed",
        "seconds",
        "column",
        "two recordings",
        "cut",
        "position",
        "rounded",
        "empty",
    ],
)
def test_what_is_ambiguous_or_damaged_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"trajectories-0400-0415\.txt.*{message}"):
        scenes_of(tmp_path, content, "trajectories-0400-0415.txt")


def test_one_clashing_row_is_dropped_and_named(tmp_path):
    [scene] = scenes_of(tmp_path, text([*ROWS, ROWS[9] | {"Local_Y": 1.0}]))
    assert len(scene.tracks.states) == len(ROWS) and "line 482" in notes(scene)


def test_other_tables_are_not_claimed(tmp_path):
    (tmp_path / "a.csv").write_text("vehicle_id,frame_id,x,y,lane_id\n1,2,3.5,4.5,1\n")
    (tmp_path / "b.txt").write_text(" ".join(["0.5"] * 18))
    assert not read(tmp_path / "a.csv") and not read(tmp_path / "b.txt")
