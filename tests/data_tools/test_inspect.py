import csv
import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from drive_il.data_tools.inspect import inspect
from PIL import Image
from sample_scenes import sample_map, sample_scene

from drive_il.errors import UserError
from drive_il.scene.store import SceneStore

ORIGIN = np.array([500_000.0, 4_000_000.0, 30.0])


@pytest.fixture
def store(tmp_path):
    road_map = dataclasses.replace(sample_map("cross\x1b$\\roads$"), origin=ORIGIN)
    store = SceneStore.open_for_writing(tmp_path / "store")
    store.append([sample_scene(road_map, id='a, "b"')])
    store.append([sample_scene(road_map, id="=1+1", ids=("-1", "@home"))])
    return store


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_summary(store, capsys):
    inspect(store.path, True, None, None, None)
    summary = json.loads(capsys.readouterr().out)
    assert (summary["scenes"], summary["duration_s"], summary["drives"]) == (2, 1.2, 2)
    assert summary["agents"] == {"car": 2, "pedestrian": 2}
    assert [(m["driving_lanes"], m["junctions"], m["lights"]) for m in summary["maps"]] == [(8, 1, 1)]
    inspect(store.path, False, None, None, None)
    text = capsys.readouterr().out
    assert "driving lanes 8" in text and "\x1b" not in text


def test_tracks_are_in_the_source_s_frame_and_formulas_stay_text(store, tmp_path):
    inspect(store.path, False, tmp_path / "tracks.csv", None, None)
    table = rows(tmp_path / "tracks.csv")
    assert ",".join(table[0]) == "scene,agent,kind,is_ego,time,x,y,heading,speed,length,width"
    assert {tuple(row.values())[:4] for row in table} == {
        ('a, "b"', "ego", "car", "1"),
        ('a, "b"', "walker", "pedestrian", "0"),
        ("'=1+1", "-1", "car", "1"),
        ("'=1+1", "'@home", "pedestrian", "0"),
    }
    walker = np.array([list(row.values())[4:] for row in table if row["agent"] == "walker"], float)
    states = store[0].tracks.states[-3:]
    assert walker[:, 0].tolist() == [0, 0.3, 0.4]
    assert walker[:, 1:3] == pytest.approx(states[:, :2] + ORIGIN[:2], abs=1e-4)
    assert walker[:, 3:5] == pytest.approx(states[:, 3:], abs=1e-4)


def test_a_shared_map_s_lanes_are_written_once(store, tmp_path):
    inspect(store.path, False, None, tmp_path / "lanes.csv", None)
    table = rows(tmp_path / "lanes.csv")
    assert len(table) == len(store[0].road_map.lanes.width)
    assert table[0] == {
        "scene": 'a, "b"',
        "lane": "far/0/-1",
        "x": "499890",
        "y": "3999998",
        "z": "30",
        "width": "4",
    }


def test_the_picture_shows_something(store, tmp_path):
    inspect(store.path, False, None, None, tmp_path / "new" / "scene.png")
    with Image.open(tmp_path / "new" / "scene.png") as picture:
        assert picture.format == "PNG"
        assert 0.005 < (np.asarray(picture.convert("L")) < 140).mean() < 0.3


def test_a_failure_writes_and_overwrites_nothing(store, tmp_path):
    kept, new = tmp_path / "kept.csv", tmp_path / "new.csv"
    kept.write_text("mine")
    shard = store.path / store.entries[1].file
    shard.write_bytes(shard.read_bytes()[::-1])
    for outputs, cause in [
        ((new, kept, None), "already exists"),
        ((new, new, None), "of their own"),
        ((new, kept / "under.csv", None), "cannot be written"),
        ((new, None, tmp_path / "a.txt"), "must end in"),
        ((new, None, None), "damaged"),
    ]:
        with pytest.raises(UserError, match=cause):
            inspect(store.path, False, *outputs)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept.csv", "store"]
    assert kept.read_text() == "mine"


def test_nothing_heavy_is_imported():
    code = "import sys, drive_il.data_tools.inspect; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "numba", "matplotlib", "carla"} & set(modules.split())
