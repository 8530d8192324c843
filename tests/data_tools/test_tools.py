import dataclasses
import functools
import hashlib
import http.server
import json
import shutil
import threading

import numpy as np
import pytest
from drive_il.data_tools import download
from PIL import Image
from sample_scenes import sample_scene
from toy_logs import flip, register_toys, sample_footage, write_files
from xodr_text import document, lane, road, section

from drive_il.cli.main import main
from drive_il.datasets.opendrive import parse_opendrive
from drive_il.errors import UserError
from drive_il.scene.picture import scene_figure, view_of
from drive_il.scene.store import SceneStore


@pytest.fixture
def data(tmp_path, monkeypatch):
    register_toys(monkeypatch)
    return write_files(tmp_path / "data", {"a.toy": "a 1 train\nb 11 train", "b.toy": "c 11 test"})


def run(capsys, *words):
    status = main(list(map(str, words)))
    return status, *capsys.readouterr()


def test_a_download_and_its_store_have_the_same_counts(data, tmp_path, capsys):
    assert run(capsys, "convert", data, tmp_path / "out")[:2] == (
        0,
        f"{tmp_path / 'out'} holds 3 scenes (toy 3).\n",
    )
    raw, stored = (json.loads(run(capsys, "inspect", path, "--json")[1]) for path in (data, tmp_path / "out"))
    assert raw | {"path": ""} == stored | {"path": ""}
    assert (raw["splits"], raw["frames"]) == ({"toy": {"train": 2, "test": 1}}, {"front": 9, "left": 9})
    filled = {
        name: {bins["edges"][row]: count for row, count in enumerate(bins["counts"]) if count}
        for name, bins in raw["histograms"].items()
    }
    assert filled == {"speed_mps": {2: 30, 12: 60}, "track_length_s": {4: 3}, "steering": {-0.4: 3, 0.05: 6}}
    assert f"10 to 12  60  {'#' * 40}\n" in run(capsys, "inspect", data)[1]


def test_one_scene_is_picked_and_its_ego_and_frames_show(data, tmp_path, capsys):
    outputs = ("--tracks", tmp_path / "t.csv", "--picture", tmp_path / "p.png")
    assert run(capsys, "inspect", data, "--scene", "b", *outputs)[0] == 0
    assert {row[:17] for row in (tmp_path / "t.csv").read_text().splitlines()[1:]} == {'"b","me","car",1,'}
    with Image.open(tmp_path / "p.png") as picture:
        pixels = np.asarray(picture.convert("RGB"), int)
    for colour in ((255, 0, 0), (0, 0, 255)):
        assert (np.abs(pixels - colour).max(axis=2) < 8).mean() > 0.01
    status, _, complaint = run(capsys, "inspect", data, "--scene", "nobody")
    assert status == 2 and "no scene 'nobody'" in complaint


def test_a_long_road_is_cut_into_strips_and_a_city_is_cropped():
    def scene(length):
        return sample_scene(
            parse_opendrive(document(road(1, length=length, lanes=section(lane(-1)))), "road")
        )

    strips = [axes.get_xlim() for axes in scene_figure(scene(600)).subfigs[0].axes]
    assert len(strips) == 4 and strips[0][0] < 0 and strips[0][1] == strips[1][0] and strips[3][1] > 600
    assert np.ptp(view_of(scene(5000)), axis=0).max() < 70


def test_validate_lists_each_fault_of_a_download(data, capsys):
    assert run(capsys, "validate", data)[:2] == (0, f"{data} is sound. Scenes read: 3; pictures: 18.\n")
    status, listed, complaint = run(
        capsys, "validate", write_files(data, {"c.toy": "d 0\ne cut", "d.toy": "f cut"})
    )
    assert status == 2 and "has 2 faults" in complaint
    assert "c.toy, line 2" in listed and "d.toy, line 1" in listed and "note: " in listed


def test_validate_lists_each_fault_of_a_store(data, tmp_path, capsys):
    run(capsys, "convert", data, tmp_path / "out")
    store, footage = SceneStore.open_for_writing(tmp_path / "out"), sample_footage()
    footage.films[0].offsets[-1] -= 30
    store.append([dataclasses.replace(store[1], id="cut", footage=footage)])
    flip(store.path, store.entries[0].places[0])
    flip(store.path, store.entries[2].places[2])
    status, listed, _ = run(capsys, "validate", store.path)
    assert status == 2 and "at the map" in listed and "the camera front of the scene c" in listed
    assert "scene cut, camera front, frame 2: the picture is damaged" in listed


@pytest.mark.parametrize("option", ["--size=200", "--size=0x4", "--scenes=0", "--split=val"])
def test_bad_options_are_refused_before_anything_is_written(data, tmp_path, option):
    with pytest.raises(SystemExit, match="2"):
        main(["convert", str(data), str(tmp_path / "out"), option])
    assert not (tmp_path / "out").exists()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Two mirrors on this machine, which `download` is given in place of the real ones."""
    folder = write_files(
        tmp_path / "served", {"bad/A.xodr": "wrong", "good/A.xodr": "a", "good/B.xodr": "bb"}
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(
            download, "MIRRORS", [f"http://127.0.0.1:{server.server_port}/{m}" for m in ("bad", "good")]
        )
        pins = {
            name: (len(text), hashlib.sha256(text).hexdigest())
            for name, text in (("A.xodr", b"a"), ("B.xodr", b"bb"))
        }
        monkeypatch.setattr(download, "TOWNS", pins)
        yield folder
        server.shutdown()


def test_maps_are_fetched_checked_and_kept(server, tmp_path, capsys):
    out = tmp_path / "towns"
    (server / "good/B.xodr").write_text("b")
    status, shown, complaint = run(capsys, "download", "carla-towns", out)
    assert status == 2 and "CC-BY" in shown and "B.xodr could not be fetched" in complaint
    assert [file.name for file in out.iterdir()] == ["A.xodr"]
    write_files(server, {"good/A.xodr": "no longer right", "good/B.xodr": "bb"})
    assert run(capsys, "download", "carla-towns", out)[0] == 0
    assert [(out / name).read_text() for name in ("A.xodr", "B.xodr")] == ["a", "bb"]
    with pytest.raises(UserError, match="differs"):
        download.download("carla-towns", write_files(out, {"A.xodr": "my own edit"}))
    assert (out / "A.xodr").read_text() == "my own edit"


def test_the_pins_are_those_of_the_real_maps(carla_towns):
    found = {file.name: file.read_bytes() for file in carla_towns.glob("*.xodr")}
    assert {
        name: (len(text), hashlib.sha256(text).hexdigest()) for name, text in found.items()
    } == download.TOWNS


@pytest.mark.parametrize(
    ("name", "word"),
    [("waymo", "waymo.com"), ("lyft", "kaggle"), ("ngsim", "doi.org"), ("udacity", "driving_log")],
)
def test_other_data_sets_get_directions(name, word, capsys):
    status, shown, _ = run(capsys, "download", name)
    assert status == 0 and word in shown


@pytest.mark.parametrize(
    ("sample", "status"),
    [
        ("udacity/variants/windows_keyboard", 2),
        ("lyft_perception", 2),
        ("ngsim/i-80/lane1_0400-0415.csv.gz", 0),
    ],
)
def test_missing_pictures_are_faults_and_other_notes_are_not(samples, sample, status, capsys):
    assert run(capsys, "validate", samples / sample)[0] == status


def test_a_missing_map_is_a_fault(samples, tmp_path, capsys):
    alone = shutil.copytree(
        samples / "lyft_prediction" / "scenes", tmp_path / "scenes", copy_function=shutil.copyfile
    )
    status, listed, _ = run(capsys, "validate", alone)
    assert status == 2 and "semantic_map.pb" in listed


def test_nocrash_routes_are_fetched_under_their_licence(server, tmp_path, monkeypatch, capsys):
    write_files(server, {"good/Town01/routes.xml": "a", "good/Town02/routes.xml": "bb"})
    monkeypatch.setattr(download, "NOCRASH_MIRRORS", download.MIRRORS)
    pins = dict(zip(download.NOCRASH_ROUTES, download.TOWNS.values(), strict=True))
    monkeypatch.setattr(download, "NOCRASH_ROUTES", pins)
    status, shown, _ = run(capsys, "download", "nocrash", tmp_path / "out")
    assert status == 0 and "CC BY-NC 4.0" in shown
    assert (tmp_path / "out" / "nocrash_Town02.xml").read_text() == "bb"


def test_the_pins_are_those_of_the_real_nocrash_routes(carla_towns):
    for name, pin in download.NOCRASH_ROUTES.items():
        content = (carla_towns.parent / "routes" / "restricted" / name).read_bytes()
        assert (len(content), hashlib.sha256(content).hexdigest()) == pin
