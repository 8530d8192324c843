"""Protobuf messages read by field number, without a schema. Bytes that are no message raise ValueError."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5
LONGEST_VARINT = 10


class Message:
    """One level of a message. A nested one is walked only when asked for, and an absent one is empty."""

    __slots__ = ("_fields",)

    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, list[Any]] = {}  # by tag, which is the number and the wire type
        at = 0
        while at < len(data):
            start = at
            tag, at = _varint(data, at)
            value: int | bytes
            if tag & 7 == VARINT:
                value, at = _varint(data, at)
            else:
                if tag & 7 == BYTES:
                    size, at = _varint(data, at)
                elif tag & 7 in (FIXED32, FIXED64):
                    size = 4 if tag & 7 == FIXED32 else 8
                else:
                    raise ValueError(f"no field starts at byte {start}")
                value, at = data[at : at + size], at + size
            if at > len(data) or tag < 8:
                raise ValueError(f"the field at byte {start} is not whole")
            self._fields.setdefault(tag, []).append(value)

    def numbers(self) -> set[int]:
        """Of the fields that are present, empty messages included."""
        return {tag >> 3 for tag in self._fields}

    def blobs(self, number: int) -> list[bytes]:
        return self._fields.get(number << 3 | BYTES, [])

    def blob(self, number: int) -> bytes:
        """All of the field's pieces as one, which is how messages merge and packed numbers join."""
        return b"".join(self.blobs(number))

    def message(self, number: int) -> "Message":
        return Message(self.blob(number))

    def integer(self, number: int) -> int:
        """An unsigned number, an enum or a bool."""
        return self._fields.get(number << 3 | VARINT, [0])[-1]

    def fixed32(self, number: int, code: str) -> float:
        """`code` is struct's: "f" for a float, "i" for an sfixed32."""
        return struct.unpack("<" + code, self._fields.get(number << 3 | FIXED32, [bytes(4)])[-1])[0]

    def integers(self, number: int) -> list[int]:
        """A few packed, unsigned numbers."""
        data, at, values = self.blob(number), 0, []
        while at < len(data):
            value, at = _varint(data, at)
            values.append(value)
        return values


def signed_integers(packed: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Many packed sint32 fields at once: all their (values,) int64, and how many each of the (fields,) has."""
    data = np.frombuffer(b"".join(packed), np.uint8)
    stops = np.cumsum([0, *map(len, packed)])
    ends = np.flatnonzero(data < 128)
    sizes = np.diff(ends, prepend=-1)
    if (data[stops[stops > 0] - 1] >= 128).any() or (sizes > 5).any():
        raise ValueError("a packed number is not whole, or is over 32 bits")
    values = np.zeros(len(ends), np.int64)
    for byte in range(sizes.max(initial=0)):
        longer = sizes > byte
        values[longer] = values[longer] << 7 | data[ends[longer] - byte] & 127
    return (values >> 1) ^ -(values & 1), np.diff(np.searchsorted(ends, stops))


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The value, and where the next one starts."""
    if at < len(data) and data[at] < 128:
        return data[at], at + 1
    value = 0
    for count, byte in enumerate(data[at : at + LONGEST_VARINT]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise ValueError(f"the number at byte {at} is not whole")
