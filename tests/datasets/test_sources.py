import pytest
from sample_scenes import sample_map, sample_scene
from toy_logs import register_toys, write_files
from xodr_text import crossroads

from drive_il.datasets.sources import read
from drive_il.errors import UserError
from drive_il.scene.store import SceneStore


def test_a_store_is_read_directly_or_through_its_run(tmp_path):
    SceneStore.open_for_writing(tmp_path / "episodes").append([sample_scene(sample_map(), id="one")])
    assert read(str(tmp_path))[0].id == read(tmp_path / "episodes")[0].id == "one"


def test_maps_are_scenes_without_time(tmp_path):
    for name in ("b.xodr", "a.xodr", "renamed.xml"):
        (tmp_path / name).write_text(crossroads())
    assert [(scene.id, scene.steps, scene.has) for scene in read(tmp_path)] == [
        ("a", 0, {"map"}), ("b", 0, {"map"}),
    ]  # fmt: skip
    assert read(tmp_path / "renamed.xml")[0].road_map.name == "renamed"


@pytest.mark.parametrize(
    ("name", "cause"), [("gone", "No such file"), ("notes.txt", "none of"), (".", "none of")]
)
def test_anything_else_is_refused(tmp_path, name, cause):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(UserError, match=cause):
        read(tmp_path / name)


@pytest.fixture
def toys(monkeypatch):
    register_toys(monkeypatch)


def test_a_download_is_read_at_any_depth_and_a_scene_counts_once(tmp_path, toys, capsys):
    files = {"a.lossy": "x 9\nw 4", "deep/er/b.toy": "x 1\ny 0", "c.toy": "z 3", "README": "hello"}
    (write_files(tmp_path, files) / "deep" / "loop").symlink_to(tmp_path)
    scenes = read(tmp_path)
    assert [(scene.id, scene.tracks.states[0, 4]) for scene in scenes] == [
        ("z", 3),
        ("x", 1),
        ("y", 0),
        ("w", 4),
    ]
    assert [scenes[index].id for index in (2, 1, 2, -1, 0)] == ["y", "x", "y", "w", "z"]
    assert [scene.id for scene in scenes[:2] + scenes[2:]] == ["z", "x", "y", "w"]
    told = capsys.readouterr().err.splitlines()
    assert len(told) == 3 and "README" in told[0] and "y stands still" in told[1] and "x in" in told[2]


def test_sound_scenes_come_before_the_complaint(tmp_path, toys):
    scenes, found = read(write_files(tmp_path, {"a.toy": "x 1\ny cut", "b.toy": "z 1"})), []
    assert scenes and scenes[0].id == "x"
    with pytest.raises(UserError, match=r"a\.toy, line 2"):
        for scene in scenes:
            found.append(scene.id)
    assert found == ["x", "z"]


def test_many_remarks_make_few_lines(tmp_path, toys, capsys):
    lines = "\n".join(f"s{number} 0" for number in range(40))
    write_files(tmp_path, {"a.toy": lines, "a.lossy": lines} | {f"{n}.bin": "" for n in range(40)})
    assert len(read(tmp_path)) == 40
    told = capsys.readouterr().err
    assert (
        len(told.splitlines()) == 8
        and "37 more" in told
        and "35 more notes" in told
        and "left out 40" in told
    )
