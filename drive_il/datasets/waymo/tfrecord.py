"""TFRecord files: records back to back, each with a checksum of its length and one of its content."""

import os
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import google_crc32c

from drive_il.errors import UserError

HEADER = struct.Struct("<QI")
FOOTER = struct.Struct("<I")
LARGEST_RECORD = 256 << 20  # a Perception frame with its lidar is under 10 MB
FAULTS_SHOWN = 5


class Record(NamedTuple):
    number: int  # counted from 1
    start: int  # of the content, in the file
    stop: int


class FramingError(ValueError):
    """Neither this record nor any after it can be read."""

    def __init__(self, record: Record, cause: str) -> None:
        super().__init__(cause)
        self.record = record


class Faults:
    """What is wrong with a part, kept until all that is sound has been read."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, where: object, cause: object) -> None:
        self.messages.append(f"{where}: {str(cause).rstrip('.')}.")

    @contextmanager
    def at(self, where: object) -> Iterator[None]:
        """Decoders and a Scene's own checks refuse bad values with ValueError."""
        try:
            yield
        except ValueError as error:
            self.add(where, error)
        except OSError as error:
            self.add(where, error.strerror or error)
        except UserError as error:
            self.messages.append(str(error))

    def report(self) -> None:
        if self.messages:
            more = len(self.messages) - FAULTS_SHOWN
            raise UserError(" ".join(self.messages[:FAULTS_SHOWN] + [f"And {more} more."] * (more > 0)))


def place(path: Path, record: Record) -> str:
    return f"{path}, record {record.number}"


def checksum(content: bytes) -> int:
    crc = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def stated_length(header: bytes) -> int | None:
    """None if these bytes are no record's header."""
    if len(header) < HEADER.size:
        return None
    length, stated = HEADER.unpack(header)
    return length if stated == checksum(header[:8]) else None


def index(file: BinaryIO) -> Iterator[Record]:
    """Where the records lie, from their headers alone."""
    size, at, number = os.fstat(file.fileno()).st_size, 0, 1
    while at < size or number == 1:
        file.seek(at)
        length, start = stated_length(file.read(HEADER.size)), at + HEADER.size
        record = Record(number, start, start + (length or 0))
        if length is None and start <= size:
            raise FramingError(record, "its header's checksum is wrong, so the rest of the file is lost")
        if record.stop + FOOTER.size > size:
            raise FramingError(record, "the file ends inside it, so the download was cut short")
        yield record
        at, number = record.stop + FOOTER.size, number + 1


def content(file: BinaryIO, record: Record) -> bytes:
    if record.stop - record.start > LARGEST_RECORD:
        raise ValueError(f"it is larger than the limit of {LARGEST_RECORD >> 20} MB")
    file.seek(record.start)
    payload = file.read(record.stop - record.start)
    if file.read(FOOTER.size) != FOOTER.pack(checksum(payload)):
        raise ValueError("its checksum is wrong, so the file is damaged")
    return payload


def read(path: Path, faults: Faults, within: range = range(1 << 63)) -> Iterator[tuple[str, bytes]]:
    """The place and content of each sound record whose header starts `within` those bytes of the file."""
    with faults.at(path), path.open("rb", buffering=0) as file:
        try:
            for record in index(file):
                if record.start - HEADER.size >= within.stop:
                    return
                if record.start - HEADER.size >= within.start:
                    with faults.at(place(path, record)):
                        yield place(path, record), content(file, record)
        except FramingError as error:
            if error.record.start - HEADER.size in within:
                faults.add(place(path, error.record), error)


def check_framing(path: Path) -> None:
    """Raises UserError if the headers do not lead to the end of the file."""
    with path.open("rb", buffering=0) as file:
        try:
            deque(index(file), maxlen=0)
        except FramingError as error:
            raise UserError(f"{place(path, error.record)}: {error}.") from error
