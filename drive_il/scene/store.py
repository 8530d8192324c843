"""The scene store: a folder of Parquet shards and a manifest. docs/scenes.md gives the format."""

import hashlib
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload
from weakref import WeakKeyDictionary, WeakValueDictionary

import pyarrow as pa
import pyarrow.parquet as pq

from drive_il.errors import UserError
from drive_il.files import PARTIAL_SUFFIX, read_versioned, write_atomically, write_versioned
from drive_il.scene.codec import SCHEMA, Record, from_table, from_tree, to_table, to_tree
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Scene

MANIFEST = "manifest.json"
VERSION = 2  # 1 lacks only fields that have defaults
MAX_MANIFEST_BYTES = 2**30
MAX_RECORD_BYTES = 2**31
RECENT_MAPS = 64
FILE_NAME = re.compile(r"\w[\w.-]{0,200}")
DAMAGE = (ValueError, TypeError, LookupError, OverflowError, RecursionError, pa.ArrowException)

_map_keys: WeakKeyDictionary[RoadMap, str] = WeakKeyDictionary()


@dataclass(frozen=True)
class Entry:
    """What the manifest knows of a scene."""

    id: str
    source: str
    steps: int
    seat_steps: int  # the sum of its drives' steps
    weather: str
    map_name: str
    map_key: str
    info: dict[str, Any]
    file: str
    row_group: int
    split: str | None = None
    has: tuple[str, ...] | None = None  # as Scene.has
    track_rows: int = 0
    frames: int = 0  # of its footage
    cameras: tuple[str, ...] = ()


@dataclass(frozen=True)
class StoredMap:
    key: str
    file: str
    row_group: int


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    files: tuple[StoredFile, ...]
    maps: tuple[StoredMap, ...]
    scenes: tuple[Entry, ...]


def map_key(road_map: RoadMap) -> str:
    """A hash of the map's content, worked out once for each object."""
    if road_map not in _map_keys:
        digest = hashlib.sha256()
        for row in to_table(road_map).to_pylist():
            digest.update(f"{row['name']} {row['dtype']} {row['shape']}".encode())
            digest.update(row["data"])
        _map_keys[road_map] = digest.hexdigest()[:32]
    return _map_keys[road_map]


class SceneStore(Sequence[Scene]):
    """Scenes on disk, each read when it is asked for. One process writes to a store at a time."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._writable = False
        self._footers: dict[str, pq.FileMetaData] = {}  # of the files whose checksums have passed
        # A map lives while a scene uses it or it was read lately, since logs have a map for every scene.
        self._live_maps: WeakValueDictionary[str, RoadMap] = WeakValueDictionary()
        self._recent_maps: deque[RoadMap] = deque(maxlen=RECENT_MAPS)
        self._adopt(_read_manifest(self.path))

    @classmethod
    def open_for_writing(cls, path: str | Path, beside: Sequence[str] = ()) -> "SceneStore":
        """Creates a store in a folder that is new, or empty but for the files `beside`; or reopens one."""
        path = Path(path)
        if not (path / MANIFEST).exists():
            try:
                if path.exists() and {file.name for file in path.iterdir()} - {
                    MANIFEST + PARTIAL_SUFFIX,
                    *beside,
                }:
                    raise UserError(
                        f"{path} holds other files and no scene store. Move them, or use another folder."
                    )
                _write_manifest(path, Manifest((), (), ()))
            except OSError as error:
                raise UserError(f"{path} cannot hold a scene store: {error.strerror}.") from error
        store = cls(path)
        store._writable = True
        return store

    def append(self, scenes: Sequence[Scene]) -> None:
        """Writes one shard, and one file of new maps. The scenes count once the manifest is replaced."""
        if not self._writable:
            raise ValueError("the store was opened for reading; use SceneStore.open_for_writing")
        if not scenes:
            return
        shard, maps_file = (f"{kind}-{len(self):07d}.parquet" for kind in ("scenes", "maps"))
        entries = tuple(_entry(scene, shard, index) for index, scene in enumerate(scenes))
        used = {map_key(scene.road_map): scene.road_map for scene in scenes}
        new_maps = {key: road_map for key, road_map in used.items() if key not in self._maps}
        files = [self._write(shard, (to_table(scene, omit=["road_map"]) for scene in scenes))]
        if new_maps:
            files.append(self._write(maps_file, map(to_table, new_maps.values())))
        manifest = Manifest(
            files=(*self._files.values(), *files),
            maps=(*self._maps.values(), *(StoredMap(key, maps_file, i) for i, key in enumerate(new_maps))),
            scenes=(*self.entries, *entries),
        )
        _write_manifest(self.path, manifest)
        self._adopt(manifest)

    def road_map(self, key: str) -> RoadMap:
        road_map = self._live_maps.get(key)
        if road_map is None:
            road_map = self._live_maps[key] = self._read(RoadMap, self._maps[key])
            self._recent_maps.append(road_map)
            _map_keys[road_map] = key
        return road_map

    def road_maps(self) -> dict[str, RoadMap]:
        return {key: self.road_map(key) for key in self._maps}

    def fingerprint(self) -> str:
        """Changes whenever the content does, since the manifest holds every file's checksum."""
        return _sha256(self.path / MANIFEST)

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Scene: ...
    @overload
    def __getitem__(self, index: slice) -> list[Scene]: ...
    def __getitem__(self, index: int | slice) -> Scene | list[Scene]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        entry = self.entries[index]
        return self._read(Scene, entry, road_map=self.road_map(entry.map_key))

    def __iter__(self) -> Iterator[Scene]:
        return (self[index] for index in range(len(self)))

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """Another process gets a reader of its own."""
        return SceneStore, (self.path,)

    def __repr__(self) -> str:
        return f"<SceneStore of {len(self)} scenes on {len(self._maps)} maps at {self.path}>"

    def _adopt(self, manifest: Manifest) -> None:
        self.entries = list(manifest.scenes)
        self._files = {file.name: file for file in manifest.files}
        self._maps = {stored.key: stored for stored in manifest.maps}

    def _write(self, name: str, tables: Iterable[pa.Table]) -> StoredFile:
        sink = pa.BufferOutputStream()
        options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
        with pq.ParquetWriter(sink, SCHEMA, **options) as writer:
            for table in tables:
                writer.write_table(table)
        content = sink.getvalue().to_pybytes()
        write_atomically(self.path / name, content)
        return StoredFile(name, len(content), hashlib.sha256(content).hexdigest())

    def _read(self, kind: type[Record], place: Entry | StoredMap, **omitted: Any) -> Record:
        path = self.path / place.file
        try:
            if place.file not in self._footers:
                if _sha256(path) != self._files[place.file].sha256:
                    raise ValueError("its checksum is not the manifest's")
                self._footers[place.file] = pq.read_metadata(path)
            footer = self._footers[place.file]
            if footer.row_group(place.row_group).total_byte_size > MAX_RECORD_BYTES:
                raise ValueError(f"a record is larger than the limit of {MAX_RECORD_BYTES >> 30} GiB")
            with pq.ParquetFile(path, metadata=footer, pre_buffer=False) as file:
                return from_table(kind, file.read_row_group(place.row_group, use_threads=False), **omitted)
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror or error}.") from error
        except DAMAGE as error:
            raise UserError(f"{path} is damaged: {error}.") from error


def _entry(scene: Scene, file: str, row_group: int) -> Entry:
    entry = Entry(
        id=scene.id,
        source=scene.source,
        steps=scene.steps,
        seat_steps=sum(drive.steps for drive in scene.drives),
        weather=scene.weather,
        map_name=scene.road_map.name,
        map_key=map_key(scene.road_map),
        info=scene.info,
        file=file,
        row_group=row_group,
        split=scene.split,
        has=tuple(sorted(scene.has)),
        track_rows=len(scene.tracks.states) if scene.tracks else 0,
        frames=len(scene.footage.time) if scene.footage else 0,
        cameras=tuple(film.camera for film in scene.footage.films) if scene.footage else (),
    )
    # As a reader will see it, so that a value which cannot be stored fails before anything is written.
    return from_tree(Entry, to_tree(entry, {}), {})


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    content = {name: [vars(item) for item in items] for name, items in vars(manifest).items()}
    write_versioned(folder / MANIFEST, VERSION, content)


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        raise UserError(f"{folder} is not a scene store: {cause}.")
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_MANIFEST_BYTES >> 30} GiB.")
    content = read_versioned(path, VERSION)
    del content["version"]
    try:
        manifest: Manifest = from_tree(Manifest, content, {})
        _check_references(manifest)
    except DAMAGE as error:
        raise UserError(f"{path} is damaged: {error}.") from error
    for file in manifest.files:
        if not (folder / file.name).is_file():
            raise UserError(f"{folder / file.name} is missing from the store.")
        if (folder / file.name).stat().st_size != file.size:
            raise UserError(f"{folder / file.name} is damaged: its size is not the manifest's.")
    return manifest


def _check_references(manifest: Manifest) -> None:
    files, maps = {file.name for file in manifest.files}, {stored.key for stored in manifest.maps}
    for name in files:
        if not FILE_NAME.fullmatch(name):
            raise ValueError(f"it names {name[:200]!r}, which is outside the store's folder")
    places: list[Entry | StoredMap] = [*manifest.maps, *manifest.scenes]
    if any(place.file not in files or place.row_group < 0 for place in places):
        raise ValueError("it places a scene or a map in no file that it lists")
    if any(entry.map_key not in maps for entry in manifest.scenes):
        raise ValueError("a scene's map is not listed")
