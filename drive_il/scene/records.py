"""A store's record files: maps, scenes and films, one after another, each with a checksum of its own."""

import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from drive_il.scene.codec import MAX_RECORD_BYTES
from drive_il.scene.index import Place, StoredFile, extending

FILE_BYTES = 2**30
SHARED_MAPS = 4096


def read_record(folder: Path, files: tuple[StoredFile, ...], place: Place) -> bytes:
    """Raises ValueError if the record is damaged."""
    size = next((file.size for file in files if file.name == place.file), 0)
    if not (0 <= place.offset <= size - place.size and 0 < place.size <= MAX_RECORD_BYTES):
        raise ValueError("the index places a record in no file that the manifest lists")
    with (folder / place.file).open("rb") as file:
        file.seek(place.offset)
        content = file.read(place.size)
    if zlib.crc32(content) != place.crc32:
        raise ValueError("its checksum is not the index's")
    return content


def remember_map(maps: dict[str, Place], key: str, place: Place) -> None:
    """Keeps the maps that were used last, since some logs have a map for every scene."""
    maps.pop(key, None)
    maps[key] = place
    if len(maps) > SHARED_MAPS:
        del maps[next(iter(maps))]


class RecordWriter(ExitStack):
    """Adds records after those that the manifest counts. `files` and `maps` hold once it is closed."""

    def __init__(self, folder: Path, files: tuple[StoredFile, ...], maps: dict[str, Place]) -> None:
        super().__init__()
        self.folder, self.files, self.maps = folder, list(files), dict(maps)
        self._file: BinaryIO | None = None

    def add(self, content: bytes) -> Place:
        if not self.files or self.files[-1].size >= FILE_BYTES:
            self.files.append(StoredFile(f"records-{len(self.files):05d}.bin", 0))
            self._file = None
        last = self.files[-1]
        self._file = self._file or self.enter_context(extending(self.folder, last))
        self._file.write(content)
        self.files[-1] = StoredFile(last.name, last.size + len(content))
        return Place(last.name, last.size, len(content), zlib.crc32(content))

    def add_map(self, key: str, content: Callable[[], bytes]) -> Place:
        """A map that is already there is not written again."""
        place = self.maps.get(key) or self.add(content())
        remember_map(self.maps, key, place)
        return place
