"""A plain CSV for anyone's own car. Its column names carry the units, so nothing is guessed."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from drive_il.datasets.camera_logs.log import MPS_PER_MPH, CameraLog, scenes_of
from drive_il.datasets.source import Options, Part
from drive_il.datasets.table_layout import key
from drive_il.datasets.tables import PICTURES, Block, Table, find_tables, open_table
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.scene.scene import Command, Scene

TIME = {"time_s": 1.0, "time_ms": 1e-3, "time_us": 1e-6, "time_ns": 1e-9}
SPEED = {"speed_mps": 1.0, "speed_kmh": 1 / 3.6, "speed_mph": MPS_PER_MPH}
STEERING = {"curvature_per_m": 1.0, "wheel_angle_rad": 1.0, "wheel_angle_deg": np.pi / 180}
KNOWN = [*TIME, *SPEED, *STEERING, "wheelbase_m", "acceleration_mps2", "command", "image_front"]
CAMERA = re.compile(r"image[\W_]+([a-z][a-z0-9_ ]*)")
JUMP_S, JUMP_STEPS = 0.5, 5  # a run ends at a step in time that is longer than both
MAX_STEP_S = 2.0
MAX_SPEED_MPS, MAX_ACCELERATION_MPS2, MAX_CURVATURE, MAX_WHEEL_ANGLE_RAD = 150.0, 100.0, 10.0, np.radians(60)


@register("source", "camera_log")
class PlainCameraLogs:
    description = "a camera log with the columns time_s, image_front, speed_mps and curvature_per_m"
    rank = 0

    def find(self, files: Sequence[Path]) -> list[Part]:
        return [_with_pictures(part) for part in find_tables(files, _is_plain, KNOWN)]

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        return scenes_of(_log(open_table(part, KNOWN)), options)


def _is_plain(table: Table) -> bool:
    """Loosely, so that a log with a column misnamed is told so."""
    pictured = any(cell.lower().endswith(PICTURES) for cell in table.layout.first_row)
    return table.has("image_front") or (pictured and sum(map(table.has, KNOWN)) >= 3)


def _cameras(table: Table) -> dict[str, int]:
    """The column of each camera, the front one first."""
    found = {at: CAMERA.fullmatch(name.lower()) for at, name in enumerate(table.layout.names)}
    cameras = {match[1].replace(" ", "_"): at for at, match in found.items() if match}
    return dict(sorted(cameras.items(), key=lambda item: (item[0] != "front", item[0])))


def _inside(path: str) -> bool:
    parsed = PureWindowsPath(path)  # which takes both kinds of slash
    return not parsed.anchor and ".." not in parsed.parts


def _with_pictures(part: Part) -> Part:
    """Pictures lie in the folders that the first row names, or else beside the log."""
    if part.detail is not None:
        return part
    table, folder = open_table(part, KNOWN), part.path.parent
    cells = [cell for at, cell in enumerate(table.layout.first_row) if at in _cameras(table).values()]
    tops = {PureWindowsPath(cell).parent.parts[:1] for cell in cells if cell and _inside(cell)}
    folders = sorted(folder.joinpath(*top) for top in tops)
    return dataclasses.replace(part, reads=tuple(filter(Path.is_dir, folders)))


def _one_of(table: Table, units: dict[str, float]) -> tuple[int, str]:
    found = [(at, name) for name in units if (at := table.column(name)) is not None]
    if len(found) != 1:
        raise UserError(
            f"{table}: the header needs one of {', '.join(units)}, and has {len(found)}. "
            "The name gives the unit."
        )
    return found[0]


def _quantity(block: Block, units: dict[str, float], limit: float) -> np.ndarray:
    column, name = _one_of(block.table, units)
    values = block.numbers(column) * units[name]
    block.require(np.abs(values) <= limit, column, f"is beyond ±{limit / units[name]:.3g}: check its unit")
    return values


def _log(table: Table) -> CameraLog:
    cameras = _cameras(table)
    if "front" not in cameras:
        raise UserError(f"{table}: the header has no column image_front, for the forward camera's pictures.")
    block = table.whole([*cameras.values(), *(at for at in map(table.column, KNOWN) if at is not None)])
    time, step_s = _times(block)
    acceleration, command = table.column("acceleration_mps2"), table.column("command")
    return CameraLog(
        table,
        source="camera_log",
        info={"format": "csv"},
        lines=block.lines,
        time=time,
        jump_s=max(JUMP_S, JUMP_STEPS * step_s),
        pictures={camera: _paths(block, column) for camera, column in cameras.items()},
        speed=_quantity(block, SPEED, MAX_SPEED_MPS),
        curvature=_curvature(block),
        acceleration=(
            None
            if acceleration is None
            else _quantity(block, {"acceleration_mps2": 1}, MAX_ACCELERATION_MPS2)
        ),
        command=None if command is None else _commands(block, command),
    )


def _times(block: Block) -> tuple[np.ndarray, float]:
    """(rows,) seconds from the first row, and the usual step."""
    column, name = _one_of(block.table, TIME)
    logged = block.numbers(column)
    time = (logged - logged[0]) * TIME[name]
    step_s = float(np.median(np.diff(time))) if len(time) > 1 else 0.0
    if step_s > MAX_STEP_S or 0 < step_s < 1e-3:
        raise UserError(f"{block.table}: by {name}, the rows are {step_s:.3g} s apart. Check its unit.")
    return time, step_s


def _paths(block: Block, column: int) -> list[str]:
    paths = block.texts(column)
    block.require(np.array(list(map(_inside, paths))), column, "must be a path within the log's folder")
    return [path and PureWindowsPath(path).as_posix() for path in paths]


def _curvature(block: Block) -> np.ndarray:
    _, name = _one_of(block.table, STEERING)
    if name == "curvature_per_m":
        return _quantity(block, STEERING, MAX_CURVATURE)
    column = block.table.column("wheelbase_m")
    if column is None:
        raise UserError(f"{block.table}: {name} needs a column wheelbase_m beside it.")
    wheelbase = block.numbers(column)
    block.require((wheelbase > 0.05) & (wheelbase < 20), column, "is no wheelbase in metres")
    return np.tan(_quantity(block, STEERING, MAX_WHEEL_ANGLE_RAD)) / wheelbase


def _commands(block: Block, column: int) -> np.ndarray:
    by_key = {"": Command.FOLLOW} | {key(command.name): command for command in Command}
    commands = np.array([by_key.get(key(text), -1) for text in block.texts(column)], np.int8)
    block.require(
        commands >= 0, column, f"is none of {', '.join(command.name.lower() for command in Command)}"
    )
    return commands
