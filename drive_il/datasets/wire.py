"""Decode many protobuf messages at once into arrays, one level of nesting a call.

The compiled loops check every length against the end of its message, and write only within their outputs.
"""

import functools
from dataclasses import dataclass

import numba
import numpy as np

from drive_il.datasets.peek import BYTES, DOUBLE, FLOAT, VARINT
from drive_il.scene.geometry import count_off

Field = tuple[int, int]  # its number, and its wire type
BROKEN = -1
_USUAL_COUNT = 2048  # a field with more values is walked twice
_KEYS = 128  # those of one byte: fields 1 to 15

compiled = numba.njit(nogil=True, cache=True)
inlined = numba.njit(forceinline=True, _nrt=False)
loop = numba.njit(nogil=True, cache=True, _nrt=False)  # without the reference counts, which cost the most


@inlined
def _byte(data: np.ndarray, at: int) -> int:
    return numba.int64(data[numba.uint64(at)])  # an unsigned index needs no test for counting from the end


@inlined
def _word(data: np.ndarray, at: int) -> int:
    return _byte(data, at) | _byte(data, at + 1) << 8 | _byte(data, at + 2) << 16 | _byte(data, at + 3) << 24


@inlined
def _double(data: np.ndarray, at: int) -> float:
    return np.int64(_word(data, at) | _word(data, at + 4) << 32).view(np.float64)


@inlined
def varint_at(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """Its value, and where it stops: past `end` if it is broken."""
    if at < end and _byte(data, at) < 128:
        return _byte(data, at), at + 1
    value = shift = 0
    while at < end and shift < 64:
        value |= (_byte(data, at) & 127) << shift
        if _byte(data, at) < 128:
            return value, at + 1
        at, shift = at + 1, shift + 7
    return 0, end + 1


@inlined
def field_at(data: np.ndarray, at: int, end: int) -> tuple[int, int, int]:
    """Its key, and where its value starts and stops: past `end` if it is broken."""
    key, start = varint_at(data, at, end)
    wire, stop = key & 7, end + 1
    if wire == DOUBLE:
        stop = start + 8
    elif wire == FLOAT:
        stop = start + 4
    elif wire == BYTES:
        length, start = varint_at(data, start, end)
        if 0 <= length <= end - start:
            stop = start + length
    elif wire == VARINT:
        stop = varint_at(data, start, end)[1]
    return key, start, stop if key >= 8 else end + 1


@loop
def _find(data: np.ndarray, spans: np.ndarray, number: int, wire: int, found: np.ndarray) -> int:
    """Counts a field's values, and fills `found` (start, stop, message) as far as it reaches."""
    count = 0
    for message in range(len(spans)):
        at, end = spans[message, 0], spans[message, 1]
        while at < end:
            key, start, at = field_at(data, at, end)
            if at > end:
                return BROKEN
            if key == number << 3 | BYTES or key == number << 3 | wire:
                if count < len(found):
                    found[count, 0], found[count, 1], found[count, 2] = start, at, message
                count += 1
    return count


@inlined
def read_row(data: np.ndarray, at: int, end: int, columns: np.ndarray, table: np.ndarray, row: int) -> bool:
    """A message's numbers, into the `columns` that their keys pick. False if it is broken."""
    for column in range(table.shape[1]):
        table[numba.uint64(row), numba.uint64(column)] = 0
    while at < end:
        key, start, at = field_at(data, at, end)
        if at > end:
            return False
        if key < _KEYS and columns[numba.uint64(key)] >= 0:
            cell = numba.uint64(row), numba.uint64(columns[numba.uint64(key)])
            if key & 7 == DOUBLE:
                table[cell] = _double(data, start)
            elif key & 7 == FLOAT:
                table[cell] = np.uint32(_word(data, start)).view(np.float32)
            else:
                table[cell] = varint_at(data, start, end)[0]
    return True


@inlined
def read_point(data: np.ndarray, at: int, end: int, points: np.ndarray, row: int) -> bool:
    """A short cut for a message that is doubles 1, 2 and 3 in order. False if it is anything else."""
    if end - at != 27:
        return False
    for axis in range(3):
        if _byte(data, at + 9 * axis) != (axis + 1) << 3 | DOUBLE:
            return False
        points[numba.uint64(row), axis] = _double(data, at + 9 * axis + 1)
    return True


@loop
def _tabulate(data: np.ndarray, spans: np.ndarray, columns: np.ndarray, table: np.ndarray) -> int:
    for message in range(len(spans)):
        if not read_row(data, spans[message, 0], spans[message, 1], columns, table, message):
            return BROKEN
    return len(spans)


@loop
def _unpack(data: np.ndarray, spans: np.ndarray, values: np.ndarray) -> int:
    """Runs of varints. `values` has room for one a byte."""
    count = 0
    for run in range(len(spans)):
        at, end = spans[run, 0], spans[run, 1]
        while at < end:
            values[count], at = varint_at(data, at, end)
            if at > end:
                return BROKEN
            count += 1
    return count


def sound(count: int) -> int:
    if count == BROKEN:
        raise ValueError("it is not a well-formed protobuf message")
    return count


@functools.cache
def columns_of(fields: tuple[Field, ...]) -> np.ndarray:
    """By key, the place of a field among `fields`, or -1."""
    columns = np.full(_KEYS, -1)
    columns[[number << 3 | wire for number, wire in fields]] = np.arange(len(fields))
    return columns


@dataclass(frozen=True)
class Messages:
    """Messages of one type, or strings, within a record. An absent field reads as zero or empty."""

    data: np.ndarray  # (bytes,) uint8
    spans: np.ndarray  # (messages, 3) int64: start, stop, and the row of the message that holds this one

    @classmethod
    def of(cls, record: bytes) -> "Messages":
        return cls(np.frombuffer(record, np.uint8), np.array([[0, len(record), 0]], np.int64))

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: np.ndarray | list[int]) -> "Messages":
        return Messages(self.data, self.spans[rows])

    @property
    def owners(self) -> np.ndarray:
        return self.spans[:, 2]

    @property
    def sizes(self) -> np.ndarray:
        return self.spans[:, 1] - self.spans[:, 0]

    def each(self, number: int, wire: int = BYTES) -> "Messages":
        """All the values of a repeated field, in order."""
        found = np.empty((len(self) + _USUAL_COUNT, 3), np.int64)
        count = sound(_find(self.data, self.spans, number, wire, found))
        if count > len(found):
            found = np.empty((count, 3), np.int64)
            _find(self.data, self.spans, number, wire, found)
        return Messages(self.data, found[:count])

    def one(self, number: int) -> "Messages":
        """A field that holds one message or string: a row for each row of this."""
        found, spans = self.each(number), np.zeros((len(self), 3), np.int64)
        spans[found.owners] = found.spans
        spans[:, 2] = np.arange(len(self))
        return Messages(self.data, spans)

    def table(self, *fields: Field, dtype: type = np.float64) -> np.ndarray:
        """(messages, fields), of fields that hold one number."""
        table: np.ndarray = np.empty((len(self), len(fields)), dtype)
        sound(_tabulate(self.data, self.spans, columns_of(fields), table))
        return table

    def integer(self, number: int) -> np.ndarray:
        """(messages,) int64, of a field that holds one."""
        return self.table((number, VARINT), dtype=np.int64)[:, 0]

    def integers(self, number: int) -> np.ndarray:
        """(values,) int64: the lists of integers, packed or not, end to end."""
        runs = self.each(number, VARINT)
        values = np.empty(runs.sizes.sum(), np.int64)
        return values[: sound(_unpack(self.data, runs.spans, values))]

    def integers_and_owners(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """As `integers`, with the (values,) row of the message that holds each."""
        runs = self.each(number, VARINT)
        run, rank = count_off(runs.sizes)
        is_last = self.data[runs.spans[run, 0] + rank] < 128  # of its varint
        return self.integers(number), runs.owners[run[is_last]]

    def reals(self, number: int, wire: int) -> np.ndarray:
        """(values,) float64: the lists of floats or doubles, packed or not, end to end."""
        content = b"".join(self.each(number, wire).contents())
        with np.errstate(invalid="ignore"):
            return np.frombuffer(content, "<f8" if wire == DOUBLE else "<f4").astype(np.float64)

    def contents(self) -> list[bytes]:
        view = self.data.data
        return [bytes(view[start:stop]) for start, stop, _ in self.spans.tolist()]

    def texts(self) -> list[str]:
        return [content.decode() for content in self.contents()]
