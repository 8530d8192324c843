"""Dataclasses to and from a JSON tree and a list of arrays, guided by their type annotations.

A field that is absent takes its default, so a record can gain optional fields and old files still open.
"""

import dataclasses
import hashlib
import json
import types
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drive_il.errors import UserError

Record = TypeVar("Record")

SCHEMA = pa.schema(
    [("name", pa.string()), ("dtype", pa.string()), ("shape", pa.list_(pa.int64())), ("data", pa.binary())]
)
TREE_ROW = "record"
NUMERIC_KINDS = "biuf"
MAX_RECORD_BYTES = 2**31
PLAIN = (str, int, bool)


def to_table(record: Any, omit: Sequence[str] = ()) -> pa.Table:
    """A row for each of the record's arrays, and one with all else as JSON."""
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(to_tree(record, arrays, omit=omit), allow_nan=False)
    arrays[TREE_ROW] = np.frombuffer(tree.encode(), np.uint8)
    # Arrow takes these two as they are, so a long recording is copied once.
    offsets = np.cumsum([0, *(array.nbytes for array in arrays.values())])
    if offsets[-1] >= MAX_RECORD_BYTES:
        raise UserError(f"A scene or a film is larger than the limit of {MAX_RECORD_BYTES >> 30} GiB.")
    data = np.empty(offsets[-1], np.uint8)
    for array, start in zip(arrays.values(), offsets, strict=False):
        _to_planes(array, data[start : start + array.nbytes])
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    columns = [
        list(arrays),
        [array.dtype.str for array in arrays.values()],
        [array.shape for array in arrays.values()],
        pa.Array.from_buffers(pa.binary(), len(arrays), buffers),
    ]
    return pa.table(columns, schema=SCHEMA)


def from_table(kind: type[Record], table: pa.Table, **given: Any) -> Record:
    """Raises ValueError, TypeError or LookupError if the table holds no valid `kind`."""
    arrays = {name: _from_planes(data, np.dtype(dtype), shape) for name, dtype, shape, data in _rows(table)}
    return _record(kind, json.loads(arrays.pop(TREE_ROW).tobytes()), arrays, given)


def table_digest(table: pa.Table) -> str:
    """A hash of the content, which no library's version changes."""
    digest = hashlib.sha256()
    for name, dtype, shape, data in _rows(table):
        digest.update(f"{name} {dtype} {shape}".encode())
        digest.update(data)
    return digest.hexdigest()[:32]


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    pq.write_table(table, sink, compression="zstd", **options)
    return sink.getvalue().to_pybytes()


def read_parquet(source: Path | pa.NativeFile, row_group: int = 0) -> pa.Table:
    with pq.ParquetFile(source, pre_buffer=False) as file:
        if file.metadata.row_group(row_group).total_byte_size > MAX_RECORD_BYTES:
            raise ValueError(f"a record is larger than the limit of {MAX_RECORD_BYTES >> 30} GiB")
        return file.read_row_group(row_group, use_threads=False)


def to_tree(value: Any, arrays: dict[str, np.ndarray], name: str = "", omit: Sequence[str] = ()) -> Any:
    """Plain JSON values. Each array moves into `arrays`, and leaves its name behind."""
    if type(value) in PLAIN:
        return value
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return name
    if dataclasses.is_dataclass(value):
        return {
            field.name: to_tree(getattr(value, field.name), arrays, f"{name}.{field.name}".lstrip("."))
            for field in dataclasses.fields(value)
            if field.name not in omit and not (field.default is None and getattr(value, field.name) is None)
        }
    if isinstance(value, tuple):
        return [to_tree(item, arrays, f"{name}.{index}") for index, item in enumerate(value)]
    if isinstance(value, dict):
        return json.loads(json.dumps(value, allow_nan=False, default=_plain))
    return value.item() if isinstance(value, np.generic) else value


def from_tree(kind: Any, tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    if type(tree) is kind and kind in PLAIN:
        return tree
    origin, arguments = _generic(kind)
    if origin is types.UnionType:  # X | None
        return None if tree is None else from_tree(arguments[0], tree, arrays)
    if origin is np.ndarray:
        return arrays[tree]
    if origin is tuple:
        return tuple(from_tree(arguments[0], item, arrays) for item in _expect(list, tree))
    if dataclasses.is_dataclass(kind):
        return _record(origin, tree, arrays, {})
    return float(tree) if origin is float else _expect(origin, tree)


def _record(kind: type[Record], tree: Any, arrays: dict[str, np.ndarray], given: dict[str, Any]) -> Record:
    hints = _hints(kind)  # type: ignore[arg-type]
    if unknown := _expect(dict, tree).keys() - hints.keys():
        raise ValueError(f"{kind.__name__} has no field '{min(unknown)}' in this release")
    return kind(**{name: from_tree(hints[name], branch, arrays) for name, branch in tree.items()} | given)


def _rows(table: pa.Table) -> Iterator[tuple[str, str, list[int], pa.Buffer]]:
    names, dtypes, shapes = (table[column].to_pylist() for column in ("name", "dtype", "shape"))
    return zip(names, dtypes, shapes, (data.as_buffer() for data in table["data"]), strict=True)


@cache
def _generic(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind) or kind, get_args(kind)


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _expect(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _plain(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"{type(value).__name__} cannot be stored as JSON")
    return value.tolist()


def _to_planes(array: np.ndarray, planes: np.ndarray) -> None:
    """Byte 0 of every row, then byte 1, and so on: smooth tracks compress far better this way."""
    if array.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"arrays of {array.dtype} cannot be stored")
    if array.size:
        rows = np.ascontiguousarray(array)
        planes.reshape(-1, len(rows))[:] = rows.reshape(len(rows), -1).view(np.uint8).T


def _from_planes(data: pa.Buffer, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    if dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"an array has the type {dtype}")
    planes = np.frombuffer(data, np.uint8)
    if planes.size:
        planes = planes.reshape(-1, shape[0] if shape else 1).T
    return planes.copy().view(dtype).reshape(shape)
