"""Perception v2: a Parquet table for each component of a segment. Any of them may be absent."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from drive_il.datasets.source import Part

SEGMENT, TIME, CAMERA = "key.segment_context_name", "key.frame_timestamp_micros", "key.camera_name"
POSE, BOX, IMAGE, CALIBRATION, STATS = COMPONENTS = (
    "[VehiclePoseComponent]",
    "[LiDARBoxComponent]",
    "[CameraImageComponent]",
    "[CameraCalibrationComponent]",
    "[StatsComponent]",
)
DAMAGED = "damaged"
SEGMENT_IN_NAME = re.compile(r"\d+_\d+_\d{3}_\d+_\d{3}")
PICTURES_AT_ONCE = 8


def find_segments(files: Sequence[Path]) -> list[Part]:
    """A part's detail is its segment, and the component that each of its files holds."""
    segments: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    for path in files:
        component, names = _identify(path)
        for name in names:
            segments[name].append((component, path))
    parts = []
    for name, tables in sorted(segments.items()):
        components, paths = zip(*sorted(tables, key=lambda table: table[0] != POSE), strict=True)
        if set(components) - {CALIBRATION, STATS}:
            parts.append(Part(paths[0], (name, components), paths[1:]))
    return parts


def _identify(path: Path) -> tuple[str, list[str]]:
    """A file's component and segments. The name tells the segment of a table that is damaged or empty."""
    named = SEGMENT_IN_NAME.findall(path.stem)[-1:]
    try:
        with opened(path) as file:
            columns = file.schema_arrow.names
            prefixes = {column.partition(".")[0] for column in columns}
            found = [component for component in COMPONENTS if component in prefixes]
            if not found or SEGMENT not in columns:
                return "", []
            return found[0], list(map(str, file.read([SEGMENT])[0].unique().to_pylist())) or named
    except (ValueError, OSError):
        return DAMAGED, named


@contextmanager
def opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(
            path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        ) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the table is damaged or cut short ({str(error).strip().rstrip('.')})") from error


def read_table(path: Path, segment: str, columns: Sequence[str], optional: Sequence[str] = ()) -> pa.Table:
    """A segment's rows. An `optional` column may have nulls, and is all nulls if the file lacks it."""
    with opened(path) as file:
        present = file.schema_arrow.names
        if absent := [column for column in columns if column not in present]:
            raise ValueError(f"it has no column '{absent[0]}'")
        table = file.read([SEGMENT, *columns, *(column for column in optional if column in present)])
        table = table.filter(pc.equal(table[SEGMENT].cast(pa.string()), segment))
    for column in columns:
        if table[column].null_count:
            row = pc.index(table[column].is_null(), True).as_py() + 1
            raise ValueError(f"row {row} has no value for '{column}'")
    for column in set(optional) - set(present):
        table = table.append_column(column, pa.nulls(len(table), pa.float64()))
    return table


def numbers(table: pa.Table, *columns: str) -> np.ndarray:
    """(rows, columns) float64, with NaN for null."""
    return np.column_stack([np.asarray(table[column].to_numpy(), np.float64) for column in columns])


def matrices(table: pa.Table, column: str) -> np.ndarray:
    """(rows, 16) float64."""
    rows = table[column].to_pylist()
    if any(not isinstance(row, list) or len(row) != 16 for row in rows):
        raise ValueError(f"a row of '{column}' is not 16 numbers")
    return np.array(rows, np.float64).reshape(-1, 16)


def pictures(path: Path, segment: str, cameras: set[int]) -> Iterator[tuple[int, int, int, bytes]]:
    """The row, time, camera and JPEG of each picture from `cameras`. Row groups without any are not read."""
    column, first = f"{IMAGE}.image", 1
    with opened(path) as file:
        if column not in file.schema_arrow.names:
            raise ValueError(f"it has no column '{column}'")
        for group in range(file.num_row_groups):
            keys = file.read_row_group(group, [SEGMENT, TIME, CAMERA]).to_pylist()
            wanted = [key[SEGMENT] == segment and key[CAMERA] in cameras for key in keys]
            batches = file.iter_batches(PICTURES_AT_ONCE, [group], [column]) if any(wanted) else ()
            for row, jpeg in enumerate(jpeg for batch in batches for jpeg in batch[0].cast(pa.binary())):
                if wanted[row]:
                    yield first + row, keys[row][TIME], keys[row][CAMERA], jpeg.as_py() or b""
            first += len(keys)
