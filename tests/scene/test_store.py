import dataclasses
import hashlib
import io
import json
import pickle

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays
from sample_scenes import sample_map, sample_scene
from toy_logs import contents, flip, sample_footage

from drive_il.errors import UserError
from drive_il.scene import index, records
from drive_il.scene.codec import SCHEMA, from_table, to_table
from drive_il.scene.scene import Scene
from drive_il.scene.store import SceneStore, map_key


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


def test_equal_maps_are_stored_once(folder):
    store = SceneStore(folder)
    assert store.entries[0].places[0] == store.entries[1].places[0] != store.entries[2].places[0]
    assert store[0].road_map is store[1].road_map is store.road_maps()[store.entries[0].map_key]
    assert store.road_map(store.entries[2].map_key).name == "other"


def test_a_record_is_a_parquet_file_as_documented(folder, scenes):
    file, offset, size, _ = json.loads((folder / "index-0.jsonl").read_text().split("\n")[0])["places"][
        1
    ].values()
    rows = pq.read_table(io.BytesIO((folder / file).read_bytes()[offset : offset + size])).to_pylist()
    _, dtype, shape, data = next(row for row in rows if row["name"] == "tracks.states").values()
    array = np.frombuffer(data, np.uint8).reshape(-1, shape[0]).T.copy().view(dtype).reshape(shape)
    assert np.array_equal(array, scenes[0].tracks.states)


def test_damage_shows_in_its_own_scene_alone(folder, scenes):
    flip(folder, SceneStore(folder).entries[1].places[1])
    store = SceneStore(folder)
    assert [(entry.steps, entry.seat_steps, entry.map_name) for entry in store.entries] == [
        (6, 6, "crossroads"), (9, 9, "crossroads"), (0, 0, "other"),
    ]  # fmt: skip
    assert store.entries[0].info == store[0].info == scenes[0].info
    with pytest.raises(UserError, match=r"records-00000\.bin, at the scene é, =, is damaged: its checksum"):
        store[1]


def test_films_that_are_not_wanted_are_not_read(tmp_path):
    scene = sample_scene(sample_map(), footage=sample_footage(), ego=0, split="test", smoothing_s=0.5)
    store = SceneStore.open_for_writing(tmp_path)
    store.append([scene])
    assert_same(store[0], scene)
    flip(tmp_path, store.entries[0].places[3])
    assert_same(store.scene(0, cameras=["front"]).footage.films, scene.footage.films[:1])
    assert_same(store.scene(0, cameras=()).footage, dataclasses.replace(scene.footage, films=()))
    with pytest.raises(UserError, match="the camera left of the scene"):
        store[0]


def test_a_write_that_stops_before_the_manifest_leaves_the_shorter_store(folder, scenes, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index, "write_versioned", stop)
        SceneStore.open_for_writing(folder).append([sample_scene(sample_map("lost"))])
    assert_same(tuple(SceneStore(folder)), tuple(scenes))
    later = sample_scene(sample_map("later"), 5)
    SceneStore.open_for_writing(folder).append([later])
    SceneStore.open_for_writing(folder.parent / "at once").append([*scenes, later])
    assert contents(folder) == contents(folder.parent / "at once")


def test_records_spread_over_files_and_the_manifest_does_not_list_scenes(tmp_path, scenes, monkeypatch):
    monkeypatch.setattr(records, "FILE_BYTES", 3000)
    monkeypatch.setattr(records, "SHARED_MAPS", 1)
    for scene in scenes * 2:
        SceneStore.open_for_writing(tmp_path).append([scene])
    assert (
        len(list(tmp_path.glob("records-*"))) > 2 and "bare" not in (tmp_path / "manifest.json").read_text()
    )
    assert_same(tuple(SceneStore(tmp_path)), tuple(scenes * 2))


def test_the_fingerprint_follows_content_and_order_but_not_notes(tmp_path, scenes):
    def fingerprint(name, some):
        store = SceneStore.open_for_writing(tmp_path / name)
        store.append(some)
        return store.fingerprint()

    noted = [*scenes[:2], dataclasses.replace(scenes[2], info={"notes": ["/a/path"]})]
    assert fingerprint("plain", scenes) == fingerprint("noted", noted) != fingerprint("back", scenes[::-1])
    assert fingerprint("one", scenes[:1]) != fingerprint(
        "wet", [dataclasses.replace(scenes[0], weather="Wet")]
    )
    SceneStore.open_for_writing(tmp_path / "back").keep([2, 1, 0])
    assert SceneStore(tmp_path / "back").fingerprint() == SceneStore(tmp_path / "plain").fingerprint()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest.update(version=99), "Upgrade"),
        (lambda manifest: manifest.pop("index"), "damaged"),
        (lambda manifest: manifest.update(index_crc32=1), "index-0.jsonl is damaged: its checksum"),
        (lambda manifest: manifest["index"].update(size="six"), "damaged"),
        (lambda manifest: manifest["index"].update(name="../a.jsonl"), "outside"),
        (lambda manifest: manifest["files"][0].update(name="../a.bin"), "outside"),
        (lambda manifest: manifest["files"][0].update(size=10**9), "its size"),
        (lambda manifest: manifest.update(files=[]), "no file that the manifest lists"),
    ],
)
def test_a_bad_manifest_is_refused(folder, change, cause):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=cause):
        SceneStore(folder)[0]


def test_missing_stores_and_files_are_refused(folder):
    with pytest.raises(UserError, match="does not exist"):
        SceneStore(folder / "nothing")
    next(folder.glob("records-*")).unlink()
    with pytest.raises(UserError, match="is missing"):
        SceneStore(folder)


def write_version_1(folder, scenes):
    """As release 0.1.0 wrote it, for scenes on one map."""
    road_map, files, digest = scenes[0].road_map, [], hashlib.sha256()
    for row in to_table(road_map).to_pylist():
        digest.update(f"{row['name']} {row['dtype']} {row['shape']}".encode() + row["data"])
    key = digest.hexdigest()[:32]
    for name, items in (("scenes-0000000.parquet", scenes), ("maps-0000000.parquet", [road_map])):
        with pq.ParquetWriter(folder / name, SCHEMA, compression="zstd") as writer:
            for item in items:
                writer.write_table(to_table(item, omit=["road_map"]))
        content = (folder / name).read_bytes()
        files.append({"name": name, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()})
    entries = [
        {name: getattr(scene, name) for name in ("id", "source", "steps", "weather", "info")}
        | {"seat_steps": scene.steps, "map_name": road_map.name, "map_key": key}
        | {"file": files[0]["name"], "row_group": row_group}
        for row_group, scene in enumerate(scenes)
    ]
    maps = [{"key": key, "file": files[1]["name"], "row_group": 0}]
    manifest = json.dumps({"version": 1, "files": files, "maps": maps, "scenes": entries}).encode()
    (folder / "manifest.json").write_bytes(manifest)
    return key, hashlib.sha256(manifest).hexdigest()


def test_a_store_of_version_1_opens_and_grows(tmp_path, scenes):
    key, fingerprint = write_version_1(tmp_path, scenes[:2])
    store = SceneStore.open_for_writing(tmp_path)
    assert_same(tuple(store), tuple(scenes[:2]))
    assert (store.fingerprint(), map_key(sample_map()), list(store.road_maps())) == (fingerprint, key, [key])
    store.append(scenes[2:])
    assert_same(tuple(SceneStore(tmp_path)), tuple(scenes))
    assert not list(tmp_path.glob("*.parquet"))


def test_damage_to_a_store_of_version_1_is_found(tmp_path, scenes):
    write_version_1(tmp_path, scenes[:2])
    flip(tmp_path, index.Place("scenes-0000000.parquet", 0, 200, 0))
    with pytest.raises(UserError, match=r"scenes-0000000\.parquet.* its checksum"):
        SceneStore(tmp_path)[0]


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
