"""What an open-loop test leaves beside its summary: each frame's prediction, and a few of the pictures."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drive_il.errors import UserError
from drive_il.files import write_atomically
from drive_il.runs.folder import Run

FILE = "predictions.parquet"


def write_predictions(run: Run, columns: Mapping[str, np.ndarray | list]) -> None:
    """docs/recorded-frames.md lists the columns."""
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(dict(columns)), sink)
    write_atomically(run.path / FILE, sink.getvalue().to_pybytes())


def read_predictions(run: Run) -> dict[str, np.ndarray]:
    try:
        table = pq.ParquetFile(run.path / FILE).read()
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"{run.path / FILE} is missing or damaged: {error}") from error
    return {name: table[name].to_numpy() for name in table.column_names}
