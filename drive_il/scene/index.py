"""What a store holds and where: a small manifest, and an index with a line for each scene."""

import hashlib
import json
import os
import re
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, overload

import pyarrow as pa

from drive_il.errors import UserError
from drive_il.files import write_versioned
from drive_il.scene.codec import from_tree, to_tree

MANIFEST = "manifest.json"
VERSION = 2
MAX_LINE_BYTES = 2**24
FILE_NAME = re.compile(r"\w[\w.-]{0,200}")
DAMAGE = (ValueError, TypeError, LookupError, OverflowError, RecursionError, pa.ArrowException)


@dataclass(frozen=True)
class Place:
    """Where a record lies."""

    file: str
    offset: int  # in bytes; in a store of version 1, the row group
    size: int
    crc32: int


@dataclass(frozen=True)
class Entry:
    """What the index knows of a scene."""

    id: str
    source: str
    steps: int
    seat_steps: int  # the sum of its drives' steps
    weather: str
    map_name: str
    map_key: str
    info: dict[str, Any]
    places: tuple[Place, ...]  # of its map, of the scene itself, and of each camera's film
    digest: str = ""  # of its content, whatever file it came from or lies in
    part: str = ""  # the piece of a download that it was converted from
    split: str | None = None
    has: tuple[str, ...] | None = None  # as Scene.has; version 1 does not say
    unlabelled: int = 0  # of its seat steps
    track_rows: int = 0
    frames: int = 0  # of its footage
    cameras: tuple[str, ...] = ()

    @property
    def file(self) -> str:
        return self.places[1].file


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int  # bytes beyond it are those of a write that did not finish


@dataclass(frozen=True)
class Manifest:
    index: StoredFile = StoredFile("index-0.jsonl", 0)
    index_crc32: int = 0
    fingerprint: str = ""
    files: tuple[StoredFile, ...] = ()


@contextmanager
def reading(where: Path | str) -> Iterator[None]:
    """Turns what a bad file raises into one message."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{where} cannot be read: {error.strerror or error}.") from error
    except DAMAGE as error:
        raise UserError(f"{where} is damaged: {error}.") from error


def check_file(folder: Path, name: str, size: int) -> None:
    if not FILE_NAME.fullmatch(name):
        raise ValueError(f"it names {name[:200]!r}, which is outside the store's folder")
    if size and not (folder / name).is_file():
        raise UserError(f"{folder / name} is missing from the store.")
    if size and (folder / name).stat().st_size < size:
        raise UserError(f"{folder / name} is damaged: its size is not the manifest's.")


@contextmanager
def extending(folder: Path, stored: StoredFile) -> Iterator[BinaryIO]:
    """The file, cut back to what the manifest counts. It is on the disk when the block ends."""
    if (folder / stored.name).is_symlink():
        raise UserError(f"{folder / stored.name} is a link, and a store writes only within its folder.")
    with (folder / stored.name).open("ab") as file:
        file.truncate(stored.size)
        file.seek(stored.size)
        yield file
        file.flush()
        os.fsync(file.fileno())


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_versioned(folder / MANIFEST, VERSION, asdict(manifest))


class Index(Sequence[Entry]):
    """Each entry is parsed when it is asked for, so a scene costs 8 bytes of memory."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._starts = array("q", [0])
        if manifest.index.size:
            self._find_lines()

    @property
    def path(self) -> Path:
        return self.folder / self.manifest.index.name

    def commit(self, entries: Iterable[Entry], files: tuple[StoredFile, ...]) -> None:
        """Adds the entries, which count once the manifest is replaced."""
        crc32, fingerprint, ends = self.manifest.index_crc32, self.manifest.fingerprint, array("q")
        with extending(self.folder, self.manifest.index) as file:
            for entry in entries:
                line = json.dumps(to_tree(entry, {}), separators=(",", ":")).encode() + b"\n"
                if len(line) > MAX_LINE_BYTES:
                    raise UserError(f"The info of the scene {entry.id} exceeds {MAX_LINE_BYTES >> 20} MiB.")
                file.write(line)
                ends.append(file.tell())
                crc32 = zlib.crc32(line, crc32)
                fingerprint = hashlib.sha256((fingerprint + entry.digest).encode()).hexdigest()
            manifest = Manifest(replace(self.manifest.index, size=file.tell()), crc32, fingerprint, files)
        write_manifest(self.folder, manifest)
        self.manifest = manifest
        self._starts += ends

    def __len__(self) -> int:
        return len(self._starts) - 1

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        line = range(len(self))[index]
        with reading(self.path), self.path.open("rb", buffering=0) as file:
            file.seek(self._starts[line])
            return self._parse(file.read(self._starts[line + 1] - self._starts[line]))

    def __iter__(self) -> Iterator[Entry]:
        if len(self):
            with reading(self.path), self.path.open("rb") as file:
                for _ in range(len(self)):
                    yield self._parse(file.readline())

    def _find_lines(self) -> None:
        crc32, size = 0, self.manifest.index.size
        with reading(self.path), self.path.open("rb") as file:
            while self._starts[-1] < size and (line := file.readline(MAX_LINE_BYTES)).endswith(b"\n"):
                crc32 = zlib.crc32(line, crc32)
                self._starts.append(self._starts[-1] + len(line))
            if (self._starts[-1], crc32) != (size, self.manifest.index_crc32):
                raise ValueError("its checksum is not the manifest's")

    @staticmethod
    def _parse(line: bytes) -> Entry:
        entry: Entry = from_tree(Entry, json.loads(line), {})
        if len(entry.places) != 2 + len(entry.cameras):
            raise ValueError(f"it does not place every record of the scene {entry.id}")
        return entry
