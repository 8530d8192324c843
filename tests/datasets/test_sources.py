import pytest
from sample_scenes import sample_map, sample_scene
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
