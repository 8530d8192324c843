"""The scene store: a folder of records, an index and a manifest. docs/scenes.md gives the format."""

import functools
import hashlib
import json
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, overload
from weakref import WeakKeyDictionary, WeakValueDictionary

import pyarrow as pa

from drive_il.errors import UserError
from drive_il.files import PARTIAL_SUFFIX, read_versioned
from drive_il.inline import ShownInline
from drive_il.scene.codec import (
    MAX_RECORD_BYTES,
    Record,
    from_table,
    from_tree,
    read_parquet,
    table_digest,
    to_parquet,
    to_table,
    to_tree,
)
from drive_il.scene.footage import Film
from drive_il.scene.index import (
    MANIFEST,
    VERSION,
    Entry,
    Index,
    Manifest,
    Place,
    StoredFile,
    check_file,
    reading,
    write_manifest,
)
from drive_il.scene.records import RecordWriter, read_record, remember_map
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Scene
from drive_il.scene.store_v1 import VersionOne

MAX_MANIFEST_BYTES = 2**30
RECENT_MAPS = 64

Item = TypeVar("Item")

_map_keys: WeakKeyDictionary[RoadMap, str] = WeakKeyDictionary()


def map_key(road_map: RoadMap) -> str:
    """A hash of the map's content, worked out once for each object."""
    if road_map not in _map_keys:
        _map_keys[road_map] = table_digest(to_table(road_map))
    return _map_keys[road_map]


class SceneStore(Sequence[Scene], ShownInline):
    """Scenes on disk, each read when it is asked for. One process writes to a store at a time."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._writable = False
        self._index, self._old = _open(self.path)
        self._map_places: dict[str, Place] = {}
        self._shared_maps: dict[str, Place] | None = None
        # A map lives while a scene uses it or it was read lately, since logs have a map for every scene.
        self._live_maps: WeakValueDictionary[str, RoadMap] = WeakValueDictionary()
        self._recent_maps: deque[RoadMap] = deque(maxlen=RECENT_MAPS)

    @classmethod
    def open_for_writing(cls, path: str | Path, beside: Sequence[str] = ()) -> "SceneStore":
        """Creates a store in a folder that is new, or empty but for the files `beside`; or reopens one."""
        path, allowed = Path(path), {MANIFEST + PARTIAL_SUFFIX, *beside}
        if not (path / MANIFEST).exists():
            try:
                if path.exists() and {file.name for file in path.iterdir()} - allowed:
                    raise UserError(
                        f"{path} holds other files and no scene store. Move them, or use another folder."
                    )
                write_manifest(path, Manifest())
            except OSError as error:
                raise UserError(f"{path} cannot hold a scene store: {error.strerror}.") from error
        store = cls(path)
        store._writable = True
        return store

    @property
    def entries(self) -> Sequence[Entry]:
        return self._old.entries if self._old else self._index

    def scene(self, index: int, cameras: Collection[str] | None = None) -> Scene:
        """With the films of `cameras` alone, and the others unread. None gives them all."""
        entry = self.entries[index]
        map_place, place, *film_places = entry.places
        road_map = self._road_map(entry.map_key, map_place)
        scene = self._read(Scene, place, f"the scene {entry.id}", road_map=road_map, info=entry.info)
        films = tuple(
            self._read(Film, film_place, f"the camera {camera} of the scene {entry.id}")
            for camera, film_place in zip(entry.cameras, film_places, strict=True)
            if cameras is None or camera in cameras
        )
        if not (films and scene.footage):
            return scene
        with reading(self.path / entry.file):
            return replace(scene, footage=replace(scene.footage, films=films))

    def road_map(self, key: str) -> RoadMap:
        if key not in self._map_places:
            self._map_places = {entry.map_key: entry.places[0] for entry in self.entries}
        return self._road_map(key, self._map_places[key])

    def road_maps(self) -> dict[str, RoadMap]:
        return {entry.map_key: self._road_map(entry.map_key, entry.places[0]) for entry in self.entries}

    def fingerprint(self) -> str:
        """A hash of the scenes and their order."""
        return self._old.fingerprint if self._old else self._index.manifest.fingerprint

    def append(self, scenes: Iterable[Scene]) -> None:
        """Holds one scene in memory at a time. All of them count, or none."""
        self._prepare()
        self._add(scenes, _write_scene)

    def copy_from(self, other: "SceneStore", entries: Iterable[Entry]) -> None:
        """Appends scenes of another store of this version, without decoding them."""

        def copy(entry: Entry, writer: RecordWriter) -> Entry:
            map_place = writer.add_map(entry.map_key, lambda: other._bytes(entry.places[0]))
            places = [writer.add(other._bytes(place)) for place in entry.places[1:]]
            return replace(entry, places=(map_place, *places))

        self._prepare()
        self._add(entries, copy)

    def keep(self, indices: Iterable[int]) -> None:
        """Leaves these scenes alone, in this order. The space of the others is not given back."""
        self._prepare()
        before = self._index
        name = "index-1.jsonl" if before.path.name == "index-0.jsonl" else "index-0.jsonl"
        after = Index(self.path, Manifest(StoredFile(name, 0)))
        after.commit((before[index] for index in indices), before.manifest.files)
        self._index = after
        before.path.unlink(missing_ok=True)

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Scene: ...
    @overload
    def __getitem__(self, index: slice) -> list[Scene]: ...
    def __getitem__(self, index: int | slice) -> Scene | list[Scene]:
        if isinstance(index, slice):
            return [self.scene(i) for i in range(len(self))[index]]
        return self.scene(index)

    def __iter__(self) -> Iterator[Scene]:
        return (self.scene(index) for index in range(len(self)))

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Another process gets a reader of its own."""
        return SceneStore, (self.path,)

    def __repr__(self) -> str:
        return f"<SceneStore of {len(self)} scenes at {self.path}>"

    def _prepare(self) -> None:
        if not self._writable:
            raise ValueError("the store was opened for reading; use SceneStore.open_for_writing")
        if old := self._old:  # it is rewritten in today's format, and stays as it was until that is done
            self._add(iter(self), _write_scene)
            self._old, self._map_places = None, {}
            for name in old.files.keys() - {file.name for file in self._index.manifest.files}:
                (self.path / name).unlink()

    def _add(self, items: Iterable[Item], write: Callable[[Item, RecordWriter], Entry]) -> None:
        if self._shared_maps is None:
            self._shared_maps = {}
            for entry in self._index:
                remember_map(self._shared_maps, entry.map_key, entry.places[0])
        with RecordWriter(self.path, self._index.manifest.files, self._shared_maps) as writer:
            entries = [write(item, writer) for item in items]
        if entries:
            self._index.commit(entries, tuple(writer.files))
            self._shared_maps = writer.maps

    def _road_map(self, key: str, place: Place) -> RoadMap:
        road_map = self._live_maps.get(key)
        if road_map is None:
            road_map = self._live_maps[key] = self._read(RoadMap, place, f"the map {key}")
            self._recent_maps.append(road_map)
            _map_keys[road_map] = key
        return road_map

    def _bytes(self, place: Place) -> bytes:
        return read_record(self.path, self._index.manifest.files, place)

    def _read(self, kind: type[Record], place: Place, what: str, **given: Any) -> Record:
        with reading(f"{self.path / place.file}, at {what},"):
            table = self._old.table(place) if self._old else read_parquet(pa.BufferReader(self._bytes(place)))
            return from_table(kind, table, **given)


def _write_scene(scene: Scene, writer: RecordWriter) -> Entry:
    map_table = functools.cache(lambda: to_table(scene.road_map))
    key = _map_keys[scene.road_map] = _map_keys.get(scene.road_map) or table_digest(map_table())
    places = [writer.add_map(key, lambda: to_parquet(map_table()))]
    info = to_tree(scene.info, {})
    # Notes name files, so they change when a download is moved.
    digest = hashlib.sha256(json.dumps([key, {**info, "notes": None}]).encode())
    footage, films = scene.footage, scene.footage.films if scene.footage else ()
    for film in films:
        if film.jpegs.nbytes > 0.99 * MAX_RECORD_BYTES:
            raise UserError(
                f"The camera {film.camera} of the scene {scene.id} has more than the limit of "
                f"{MAX_RECORD_BYTES >> 30} GiB of pictures. Convert it with a smaller --size."
            )
    bare = replace(scene, footage=replace(footage, films=())) if footage else scene
    for record in (bare, *films):
        table = to_table(record, omit=["road_map", "info"])
        digest.update(table_digest(table).encode())
        places.append(writer.add(to_parquet(table)))
    entry = Entry(
        id=scene.id,
        source=scene.source,
        steps=scene.steps,
        seat_steps=sum(drive.steps for drive in scene.drives),
        unlabelled=sum(int((~drive.labelled).sum()) for drive in scene.drives if drive.labelled is not None),
        weather=scene.weather,
        map_name=scene.road_map.name,
        map_key=key,
        info=info,
        places=tuple(places),
        digest=digest.hexdigest()[:32],
        split=scene.split,
        has=tuple(sorted(scene.has)),
        track_rows=len(scene.tracks.states) if scene.tracks else 0,
        frames=len(footage.time) if footage else 0,
        cameras=tuple(film.camera for film in films),
    )
    # As a reader will see it, so that a value which cannot be stored fails before the scene counts.
    return from_tree(Entry, to_tree(entry, {}), {})


def _open(folder: Path) -> tuple[Index, VersionOne | None]:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        raise UserError(f"{folder} is not a scene store: {cause}.")
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_MANIFEST_BYTES >> 30} GiB.")
    content = read_versioned(path, VERSION)
    with reading(path):
        if content.pop("version") == 1:
            return Index(folder, Manifest()), VersionOne(folder, content)
        if missing := vars(Manifest()).keys() - content.keys():
            raise ValueError(f"it has no '{min(missing)}'")
        manifest: Manifest = from_tree(Manifest, content, {})
        for file in (manifest.index, *manifest.files):
            check_file(folder, file.name, file.size)
    return Index(folder, manifest), None
