"""Scenes and results as pandas data frames."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from drive_il.datasets.sources import read
from drive_il.extras import require_extra
from drive_il.runs.folder import Run
from drive_il.scene.scene import Scene
from drive_il.scene.tables import LANES, TRACKS, lane_table, track_table

Scenes = Scene | Iterable[Scene] | str | os.PathLike


def tracks_frame(scenes: Scenes) -> Any:
    """The columns of `inspect --tracks`, for a scene, several, or a path that `read` takes."""
    return _joined(scenes, track_table, TRACKS)


def lanes_frame(scenes: Scenes) -> Any:
    """The columns of `inspect --lanes`."""
    return _joined(scenes, lane_table, LANES)


def episodes_frame(run: str | os.PathLike) -> Any:
    """A row for each drive of a run's test, indexed by its number in the report."""
    from drive_il.report.episode_rows import episode_rows  # it needs PyTorch

    require_extra("pandas", "A data frame", "pandas")
    return pa.Table.from_pylist(episode_rows(Run(Path(run).expanduser()))).to_pandas().set_index("episode")


def _joined(scenes: Scenes, table_of: Callable[[Scene], pa.Table], schema: pa.Schema) -> Any:
    require_extra("pandas", "A data frame", "pandas")
    if isinstance(scenes, str | os.PathLike):
        scenes = read(Path(scenes))
    tables = map(table_of, [scenes] if isinstance(scenes, Scene) else scenes)
    return pa.concat_tables([schema.empty_table(), *tables]).to_pandas()
