"""Stores of version 1: a manifest that lists everything, and Parquet files with a row group a record."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from drive_il.scene.codec import from_tree, read_parquet
from drive_il.scene.index import MANIFEST, Entry, Place, check_file


@dataclass(frozen=True)
class _File:
    name: str
    size: int
    sha256: str


class VersionOne:
    def __init__(self, folder: Path, manifest: dict[str, Any]) -> None:
        """Raises ValueError, TypeError or LookupError if the manifest is damaged."""
        self.folder, self.fingerprint = folder, _sha256(folder / MANIFEST)
        self.files = {file.name: file for file in from_tree(tuple[_File, ...], manifest["files"], {})}
        self._checked: set[str] = set()
        for file in self.files.values():
            check_file(folder, file.name, file.size)
        maps = {stored["key"]: self._take_place(stored) for stored in manifest["maps"]}
        self.entries: list[Entry] = []
        for scene in manifest["scenes"]:
            if scene["map_key"] not in maps:
                raise ValueError("a scene's map is not listed")
            scene["places"] = [maps[scene["map_key"]], self._take_place(scene)]
            self.entries.append(from_tree(Entry, scene, {}))

    def table(self, place: Place) -> pa.Table:
        path = self.folder / place.file
        if place.file not in self._checked:
            if _sha256(path) != self.files[place.file].sha256:
                raise ValueError("its checksum is not the manifest's")
            self._checked.add(place.file)
        return read_parquet(path, place.offset)

    def _take_place(self, item: dict[str, Any]) -> dict[str, Any]:
        if item["file"] not in self.files or item["row_group"] < 0:
            raise ValueError("it places a scene or a map in no file that it lists")
        return {"file": item.pop("file"), "offset": item.pop("row_group"), "size": 0, "crc32": 0}


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
