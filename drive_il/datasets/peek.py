"""Look into a protobuf message where it lies in a file, reading only the keys on the way."""

from collections.abc import Iterator
from typing import BinaryIO

VARINT, DOUBLE, BYTES, FLOAT = 0, 1, 2, 5  # the wire types
MOST_FIELDS = 4096  # to look through in one message
LONGEST_TEXT = 256


def fields(file: BinaryIO, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number and wire type, and where its value starts and stops, as far as they make sense."""
    for _ in range(MOST_FIELDS):
        file.seek(at)
        head = file.read(min(20, end - at))
        key, start = _varint(head, 0)
        value, after = _varint(head, start)
        stop = {VARINT: after, DOUBLE: start + 8, BYTES: after + value, FLOAT: start + 4}.get(key & 7)
        if key < 8 or stop is None or at + stop > end:
            return
        yield key >> 3, key & 7, at + (after if key & 7 == BYTES else start), at + stop
        at += stop


def first_text(file: BinaryIO, start: int, stop: int, depth: int) -> str:
    """The string in field 1 of field 1 of …, `depth` times over; empty if there is none."""
    for _ in range(depth):
        spans = (field[2:] for field in fields(file, start, stop) if field[:2] == (1, BYTES))
        start, stop = next(spans, (0, 0))
    file.seek(start)
    return file.read(min(stop - start, LONGEST_TEXT)).decode(errors="replace")


def _varint(head: bytes, start: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(head[start:]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, start + place + 1
    return 0, len(head) + 1
