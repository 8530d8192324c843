"""A camera log in our units, and the scenes that it holds: one for each run."""

import hashlib
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from drive_il.datasets.films import FilmMaker
from drive_il.datasets.source import Options
from drive_il.datasets.tables import UNREADABLE, Table
from drive_il.errors import UserError
from drive_il.scene.footage import Film, Footage
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S, Scene

MPS_PER_MPH = 0.44704
SMOOTHING_S = 0.5  # each way, for the slope of the speed
MAX_FRAMES = 3000  # of a scene, which is held in memory with its pictures
NO_MAP = RoadMap.blank("no map")

Folder = Path | zipfile.Path


@dataclass(frozen=True)
class CameraLog:
    """Arrays and lists have a row for each of the table's."""

    table: Table
    source: str
    info: dict[str, Any]
    lines: np.ndarray  # in the file
    time: np.ndarray  # s
    jump_s: float  # a longer step in time starts a new run
    pictures: dict[str, list[str]]  # by camera: paths from the table's folder, or "" for none
    speed: np.ndarray  # m/s
    curvature: np.ndarray  # 1/m, to the left
    acceleration: np.ndarray | None = None  # m/s²
    command: np.ndarray | None = None  # int8, Command
    controls: np.ndarray | None = None  # (rows, 3) float32
    # By camera, where known: its intrinsics as shares of the width and height, and its mount, as in a Film.
    optics: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


def scenes_of(log: CameraLog, options: Options) -> Iterator[Scene]:
    with _folder_of(log.table) as folder:
        for rows in _runs(log):
            yield _scene(log, rows, folder, options)


@contextmanager
def _folder_of(table: Table) -> Iterator[Folder]:
    if table.member is None:
        yield table.path.parent
    else:
        with zipfile.ZipFile(table.path) as archive:
            yield zipfile.Path(archive, table.member[: table.member.rfind("/") + 1])


def _runs(log: CameraLog) -> Iterator[np.ndarray]:
    steps = np.diff(log.time)
    stalls = np.flatnonzero(steps <= 0)
    if len(stalls) > max(2, len(steps) / 4):
        raise UserError(
            f"{log.table}, line {log.lines[stalls[0] + 1]}: time does not advance here, nor on "
            f"{len(stalls) - 1} more lines. Sort the rows by time, and keep its fractions of a second."
        )
    for run in np.split(np.arange(len(log.time)), np.flatnonzero((steps <= 0) | (steps > log.jump_s)) + 1):
        yield from np.array_split(run, math.ceil(len(run) / MAX_FRAMES))


def _scene(log: CameraLog, rows: np.ndarray, folder: Folder, options: Options) -> Scene:
    time, speed = np.round(log.time[rows] - log.time[rows[0]], 9), log.speed[rows]
    acceleration = slope(time, speed) if log.acceleration is None else log.acceleration[rows]
    films, notes = _films(log, rows, folder, options)
    footage = Footage(
        time,
        films,
        speed=speed.astype(np.float32),
        action=np.column_stack([acceleration, log.curvature[rows]]).astype(np.float32),
        labelled=np.zeros(1, bool) if len(rows) == 1 and log.acceleration is None else None,
        command=None if log.command is None else log.command[rows],
        controls=None if log.controls is None else log.controls[rows],
    )
    info = {**log.info, "notes": notes}
    steps = round(time[-1] / STEP_S) + 1
    return Scene(_identity(log, rows, folder), log.source, steps, NO_MAP, info=info, footage=footage)


def slope(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of a straight line fitted within SMOOTHING_S of each row, and at least through its neighbours."""
    index = np.arange(len(time))
    first = np.minimum(np.searchsorted(time, time - SMOOTHING_S), np.maximum(index - 1, 0))
    end = np.maximum(np.searchsorted(time, time + SMOOTHING_S, "right"), np.minimum(index + 2, len(time)))
    sums = np.pad(np.cumsum([time, values, time * time, time * values], axis=1), [(0, 0), (1, 0)])
    t, v, tt, tv = (sums[:, end] - sums[:, first]) / (end - first)
    return (tv - t * v) / np.maximum(tt - t * t, 1e-9)


def _identity(log: CameraLog, rows: np.ndarray, folder: Folder) -> str:
    """The first picture's name, and a digest that tells runs with the same names apart."""
    name = next((names[row] for row in rows for names in log.pictures.values() if names[row]), "")
    numbers = np.array([log.time[rows] - log.time[rows[0]], log.speed[rows], log.curvature[rows]])
    digest = hashlib.sha256((numbers.astype(np.float32) + 0).tobytes())  # adding turns -0 into 0
    digest.update(_picture(log, folder, name) or b"")
    return f"{PurePosixPath(name).stem.removeprefix('center_') or 'run'}-{digest.hexdigest()[:8]}"


def _films(
    log: CameraLog, rows: np.ndarray, folder: Folder, options: Options
) -> tuple[tuple[Film, ...], list[str]]:
    films, notes = [], []
    for camera in filter(options.wants, log.pictures):
        maker, missing = FilmMaker(camera, options), []
        for frame, row in enumerate(rows):
            name, where = log.pictures[camera][row], f"{log.table}, line {log.lines[row]}"
            if (picture := _picture(log, folder, name)) is not None:
                maker.add(frame, picture, f"{where}, {name!r}")
            elif name:
                missing.append(f"{where}: the {camera} picture {name!r} is missing")
        if len(maker):
            shares, mount = log.optics.get(camera, (None, None))
            films.append(
                maker.film(None if shares is None else shares * np.tile(maker.recorded_size or 0, 2), mount)
            )
        if missing:
            notes.append(missing[0] + (f", as are {len(missing) - 1} more." if missing[1:] else "."))
    return tuple(films), notes


def _picture(log: CameraLog, folder: Folder, name: str) -> bytes | None:
    try:
        file = folder / name
        return file.read_bytes() if name and file.exists() and file.is_file() else None
    except UNREADABLE as error:
        raise UserError(f"{log.table}: the picture {name!r} cannot be read: {error}.") from error
