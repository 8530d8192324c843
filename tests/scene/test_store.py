import dataclasses
import json
import pickle

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from sample_scenes import sample_map, sample_scene

from drive_il.errors import UserError
from drive_il.scene import store as store_module
from drive_il.scene.codec import from_table, to_table
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore


def assert_same(one, other):
    assert type(one) is type(other)
    if isinstance(one, np.ndarray):
        assert (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes())
    elif dataclasses.is_dataclass(one):
        assert_same(tuple(vars(one).values()), tuple(vars(other).values()))
    elif isinstance(one, tuple):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    else:
        assert one == other


@pytest.fixture
def scenes():
    return [
        sample_scene(sample_map(), 0, info={"score": 0.1, "infractions": [{"kind": "red"}]}),
        sample_scene(sample_map(), 1, steps=9, weather="WetNoon", appearance_seed=2**63 + 1, id="é, ="),
        Scene("bare", "opendrive", 0, sample_map("other")),
    ]


@pytest.fixture
def folder(tmp_path, scenes):
    SceneStore.open_for_writing(tmp_path / "store").append(scenes[:1])
    SceneStore.open_for_writing(tmp_path / "store").append(scenes[1:])
    return tmp_path / "store"


def test_scenes_come_back_exactly(folder, scenes):
    store = SceneStore(folder)
    assert_same(tuple(store), tuple(scenes))
    assert_same(store[-1], scenes[-1])
    assert [scene.id for scene in pickle.loads(pickle.dumps(store))[1:]] == ["é, =", "bare"]
    assert store[0].tracks.states.flags.writeable


def test_a_scene_is_a_row_group_and_equal_maps_are_stored_once(folder):
    groups = [pq.read_metadata(path).num_row_groups for path in sorted(folder.glob("*.parquet"))]
    assert groups == [1, 1, 1, 2]  # two files of maps, then two of scenes
    store = SceneStore(folder)
    assert store[0].road_map is store[1].road_map is store.road_maps()[store.entries[0].map_key]


def test_listing_reads_no_shard_and_damage_shows_on_first_use(folder, scenes):
    shard = folder / SceneStore(folder).entries[1].file
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    store = SceneStore(folder)
    assert [(entry.steps, entry.seat_steps, entry.map_name) for entry in store.entries] == [
        (6, 6, "crossroads"), (9, 9, "crossroads"), (0, 0, "other"),
    ]  # fmt: skip
    assert store.entries[0].info == store[0].info == scenes[0].info
    with pytest.raises(UserError, match=f"{shard.name} is damaged: its checksum"):
        store[1]


def test_a_write_that_stops_before_the_manifest_leaves_the_shorter_store(folder, scenes, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store_module, "write_versioned", stop)
        SceneStore.open_for_writing(folder).append([sample_scene(sample_map("lost"))])
    assert_same(tuple(SceneStore(folder)), tuple(scenes))
    later = sample_scene(sample_map("later"), 5)
    SceneStore.open_for_writing(folder).append([later])
    assert_same(tuple(SceneStore(folder)), (*scenes, later))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(version=99), "Upgrade"),
        (lambda manifest: manifest.pop("scenes"), "damaged"),
        (lambda manifest: manifest["scenes"][0].update(steps="six"), "damaged"),
        (lambda manifest: manifest["scenes"][0].update(map_key="0"), "map is not listed"),
        (lambda manifest: manifest["scenes"][0].update(row_group=8), "damaged"),
        (lambda manifest: manifest["scenes"][0].update(file="../a.parquet"), "no file that it lists"),
        (lambda manifest: manifest["files"][0].update(name="../a.parquet"), "outside"),
        (lambda manifest: manifest["files"][0].update(size=1), "its size"),
    ],
)
def test_a_bad_manifest_is_refused(folder, change, cause):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=cause):
        SceneStore(folder)[0]


def test_missing_stores_and_shards_are_refused(folder):
    with pytest.raises(UserError, match="does not exist"):
        SceneStore(folder / "nothing")
    next(folder.glob("scenes-*")).unlink()
    with pytest.raises(UserError, match="is missing"):
        SceneStore(folder)


def test_writing_is_refused_among_other_files_and_to_a_reader(folder, scenes):
    with pytest.raises(UserError, match="holds other files"):
        SceneStore.open_for_writing(folder.parent)
    with pytest.raises(ValueError, match="opened for reading"):
        SceneStore(folder).append(scenes)


def test_numpy_scalars_are_stored_as_plain_numbers(tmp_path):
    scene = sample_scene(sample_map(), steps=np.int32(6), info={"won": np.True_, "score": np.float32(0.5)})
    SceneStore.open_for_writing(tmp_path).append([scene])
    assert SceneStore(tmp_path)[0].info == {"won": True, "score": 0.5}


@dataclasses.dataclass
class Old:
    values: np.ndarray


@dataclasses.dataclass
class New(Old):
    nested: Old | None = None


NUMBERS = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes()


@given(arrays.arrays(NUMBERS, arrays.array_shapes(min_dims=0, min_side=0)))
def test_any_array_survives_and_old_records_open_as_new(values):
    assert_same(from_table(New, to_table(Old(values))), New(values))
    assert_same(from_table(New, to_table(New(values, Old(values.T)))), New(values, Old(values.T)))
