import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from toy_logs import contents, register_toys, write_files

from drive_il.datasets import conversion, journal
from drive_il.datasets.conversion import Subset, convert, open_store
from drive_il.datasets.source import Options
from drive_il.errors import UserError
from drive_il.scene import index
from drive_il.scene.store import SceneStore

FILES = {
    "a.toy": "a 1 train\nb 0 train",
    "b.toy": "c 3 test\nd 4 train",
    "c.toy": "e 5",
    "z.lossy": "d 9\nf 6",
}


@pytest.fixture
def data(tmp_path, monkeypatch):
    register_toys(monkeypatch)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    return write_files(tmp_path / "data", FILES)


def speeds(store):
    return " ".join(f"{scene.id}{scene.tracks.states[0, 4]:.0f}" for scene in store)


def test_any_number_of_workers_gives_the_same_bytes(data, tmp_path):
    assert speeds(convert(data, tmp_path / "one", workers=1)) == "a1 b0 c3 d4 e5 f6"
    convert(data, tmp_path / "two", workers=2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_a_worker_s_death_is_one_message(data, tmp_path):
    with pytest.raises(UserError, match="worker process died"):
        convert(write_files(data, {"b.toy": "c die"}), tmp_path / "out", workers=2)
    assert speeds(convert(write_files(data, FILES), tmp_path / "out")) == "a1 b0 c3 d4 e5 f6"


@pytest.mark.parametrize(("owner", "name"), [(index, "write_manifest"), (journal.Journal, "add")])
@pytest.mark.parametrize("calls", [0, 1, 3])
def test_a_stop_anywhere_loses_and_doubles_nothing(data, tmp_path, monkeypatch, owner, name, calls):
    real, left = getattr(owner, name), iter(range(calls))

    def stopping(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, name, stopping)
        convert(data, tmp_path / "stopped")
    with (tmp_path / "stopped" / journal.JOURNAL).open("a") as file:
        file.write('{"part": "half a li')
    for out in ("stopped", "whole"):
        convert(data, tmp_path / out)
    assert contents(tmp_path / "stopped") == contents(tmp_path / "whole")


def test_what_is_sound_stays_and_a_mended_file_completes_the_store(data, tmp_path):
    write_files(data, {"b.toy": "c 7\nd cut"})
    for _ in range(2):
        with pytest.raises(UserError, match=r"b\.toy, line 2 is cut"):
            convert(data, tmp_path / "out")
        assert speeds(SceneStore(tmp_path / "out")) == "a1 b0 c7 e5 d9 f6"
    mended = convert(write_files(data, {"b.toy": FILES["b.toy"]}), tmp_path / "out")
    assert speeds(mended) == "a1 b0 c3 d4 e5 f6"
    assert mended.fingerprint() == convert(data, tmp_path / "whole").fingerprint()


def test_scenes_outlive_their_files(data, tmp_path):
    convert(data, tmp_path / "out")
    (data / "a.toy").unlink()
    assert speeds(convert(write_files(data, {"d.toy": "g 7"}), tmp_path / "out")) == "a1 b0 c3 d4 e5 g7 f6"


def test_subsets_cameras_and_sizes(data, tmp_path):
    assert speeds(convert(data, tmp_path / "a", subset=Subset(split="train"))) == "a1 b0 d4"
    for _ in range(2):
        store = convert(data, tmp_path / "b", Options(("left",), (8, 4)), Subset(source="toy", scenes=3))
        assert speeds(store) == "a1 b0 c3"
    assert [(film.camera, film.width, film.height) for film in store[0].footage.films] == [("left", 8, 4)]
    with pytest.raises(UserError, match="no scene for --source tyo"):
        convert(data, tmp_path / "c", subset=Subset(source="tyo"))
    assert len(convert(data, tmp_path / "c", subset=Subset(source="toy"))) == 6


def test_a_folder_that_holds_anything_else_is_refused_untouched(data, tmp_path):
    out, other = convert(data, tmp_path / "out").path, write_files(tmp_path / "other", {"a.toy": "q 1"})
    before = contents(out), contents(other)
    for arguments, cause in [
        ((other, out), "another conversion: data was"),
        ((data, out, Options(())), "another conversion: cameras"),
        ((data, other), "not a conversion"),
        ((data, other / "a.toy"), "is a file"),
        ((other, other), "the download itself"),
        ((out, tmp_path / "new"), "store already"),
    ]:
        with pytest.raises(UserError, match=cause):
            convert(*arguments)
    with FileLock(out / journal.LOCK), pytest.raises(UserError, match="in use"):
        convert(data, out)
    assert (contents(out), contents(other)) == before


def test_a_store_within_the_download_is_not_taken_for_data(data, capsys):
    assert len(convert(data, data / "store")) == len(convert(data, data / "store")) == 6
    assert "Not read" not in capsys.readouterr().err


def test_the_cache_converts_once_and_follows_files_options_and_code(data, tmp_path, monkeypatch, capsys):
    store = open_store(data)
    assert store.path.is_relative_to(os.environ["DRIVE_IL_CACHE"]) and set(contents(data)) == set(FILES)
    assert not store[0].footage.films and open_store(store.path).path == store.path
    capsys.readouterr()
    with monkeypatch.context() as patch:
        patch.delattr(conversion, "_convert_part")
        assert open_store(data).path == store.path
    assert "b stands still" in capsys.readouterr().err
    moved = open_store(shutil.copytree(data, tmp_path / "moved"))
    assert moved.path != store.path and moved.fingerprint() == store.fingerprint()
    assert open_store(data, Options())[0].footage.films
    with monkeypatch.context() as patch:
        patch.setattr(conversion, "_readers_hash", lambda _: "edited")
        assert open_store(data).path != store.path
    assert open_store(write_files(data, {"c.toy": "e 5.5"})).fingerprint() != store.fingerprint()
