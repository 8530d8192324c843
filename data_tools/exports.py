"""Tracks and lanes as CSV tables, in the source's own frame."""

import re
from typing import BinaryIO

import pyarrow as pa
import pyarrow.csv

from drive_il.scene.scene import Scene
from drive_il.scene.tables import LANES, TRACKS, lane_table, track_table

TRACK_HEADER, LANE_HEADER = (",".join(schema.names).encode() + b"\n" for schema in (TRACKS, LANES))
DECIMALS = 4
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@]")
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_tracks(file: BinaryIO, scene: Scene) -> None:
    _write_rows(file, track_table(scene, _as_text))


def write_lanes(file: BinaryIO, scene: Scene) -> None:
    _write_rows(file, lane_table(scene, _as_text))


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text."""
    return "'" + text if FORMULA.match(text) and not NEGATIVE_NUMBER.fullmatch(text) else text


def _printed(column: pa.ChunkedArray) -> pa.Array:
    if column.type == pa.float64():
        return pa.array(column.to_numpy().round(DECIMALS) + 0.0)  # adding zero turns -0 into 0
    return column.cast(pa.int8()) if column.type == pa.bool_() else column


def _write_rows(file: BinaryIO, table: pa.Table) -> None:
    printed = pa.table(list(map(_printed, table.columns)), names=table.column_names)
    pyarrow.csv.write_csv(printed, file, pyarrow.csv.WriteOptions(include_header=False))
