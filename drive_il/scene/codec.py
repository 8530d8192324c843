"""Dataclasses to and from a JSON tree and a list of arrays, guided by their type annotations.

A field that is absent takes its default, so a record can gain optional fields and old files still open.
"""

import dataclasses
import json
import types
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

Record = TypeVar("Record")

SCHEMA = pa.schema(
    [("name", pa.string()), ("dtype", pa.string()), ("shape", pa.list_(pa.int64())), ("data", pa.binary())]
)
TREE_ROW = "record"
NUMERIC_KINDS = "biuf"


def to_table(record: Any, omit: Sequence[str] = ()) -> pa.Table:
    """A row for each of the record's arrays, and one with all else as JSON."""
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(to_tree(record, arrays, omit=omit), allow_nan=False)
    arrays[TREE_ROW] = np.frombuffer(tree.encode(), np.uint8)
    columns = [
        list(arrays),
        [array.dtype.str for array in arrays.values()],
        [array.shape for array in arrays.values()],
        [_to_planes(array) for array in arrays.values()],
    ]
    return pa.table(columns, schema=SCHEMA)


def from_table(kind: type[Record], table: pa.Table, **omitted: Any) -> Record:
    """Raises ValueError, TypeError or LookupError if the table holds no valid `kind`."""
    described = zip(*(table[name].to_pylist() for name in ("name", "dtype", "shape")), strict=True)
    arrays = {
        name: _from_planes(data.as_buffer(), np.dtype(dtype), shape)
        for (name, dtype, shape), data in zip(described, table["data"], strict=True)
    }
    return _record(kind, json.loads(arrays.pop(TREE_ROW).tobytes()), arrays, omitted)


def to_tree(value: Any, arrays: dict[str, np.ndarray], name: str = "", omit: Sequence[str] = ()) -> Any:
    """Plain JSON values. Each array moves into `arrays`, and leaves its name behind."""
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
    origin = get_origin(kind) or kind
    if origin is types.UnionType:  # X | None
        return None if tree is None else from_tree(get_args(kind)[0], tree, arrays)
    if origin is np.ndarray:
        return arrays[tree]
    if origin is tuple:
        item_kind = get_args(kind)[0]
        return tuple(from_tree(item_kind, item, arrays) for item in _expect(list, tree))
    if dataclasses.is_dataclass(kind):
        return _record(origin, tree, arrays, {})
    return float(tree) if origin is float else _expect(origin, tree)


def _record(kind: type[Record], tree: Any, arrays: dict[str, np.ndarray], given: dict[str, Any]) -> Record:
    hints = _hints(kind)  # type: ignore[arg-type]
    if unknown := _expect(dict, tree).keys() - hints.keys():
        raise ValueError(f"{kind.__name__} has no field '{min(unknown)}' in this release")
    return kind(**{name: from_tree(hints[name], branch, arrays) for name, branch in tree.items()}, **given)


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


def _to_planes(array: np.ndarray) -> bytes:
    """Byte 0 of every row, then byte 1, and so on: smooth tracks compress far better this way."""
    if array.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"arrays of {array.dtype} cannot be stored")
    if not array.size:
        return b""
    rows = np.ascontiguousarray(array)
    return rows.reshape(len(rows), -1).view(np.uint8).T.tobytes()


def _from_planes(data: pa.Buffer, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    if dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"an array has the type {dtype}")
    planes = np.frombuffer(data, np.uint8)
    if planes.size:
        planes = planes.reshape(-1, shape[0] if shape else 1).T
    return planes.copy().view(dtype).reshape(shape)
