"""The JSON tables of the perception data set, joined once in a process and kept as arrays by scene."""

import functools
import json
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from drive_il.errors import UserError

NEEDED = (
    "scene", "sample", "sample_data", "ego_pose", "calibrated_sensor", "sensor", "sample_annotation",
    "instance", "category",
)  # fmt: skip
BLOCK_CHARACTERS = 1 << 20  # also the limit on one record, which has under a thousand
BOX_COLUMNS = 12
EGO_CHANNEL = "LIDAR_TOP"
_BETWEEN = re.compile(r"\s*([\[,\]])\s*")

Value = TypeVar("Value")


class Sensor(NamedTuple):
    channel: str
    pose: list[float]  # on the car: x, y, z, then a quaternion's w, x, y, z
    intrinsics: list[float]  # fu, fv, cu and cv of a camera, else empty


class Picture(NamedTuple):
    sensor: Sensor
    filename: str


@dataclass
class Sample:
    token: str
    time_us: float
    pose: list[float] | None = None  # the car's, when its top lidar swept
    pictures: list[Picture] = field(default_factory=list)


@dataclass
class Tables:
    samples: list[Sample]
    scenes: dict[str, list[int]]  # by token: its samples' numbers
    instances: list[tuple[str, str]]  # token and category
    boxes: dict[str, np.ndarray]  # by scene, (boxes, 12): instance, sample, pose (7), width, length, height


def records(path: Path) -> Iterator[Any]:
    """The items of a JSON list, one at a time: the annotations would take gigabytes as Python objects."""
    decode = json.JSONDecoder().raw_decode
    with path.open(encoding="utf-8-sig") as file:
        text, at, expected = "", 0, "["
        while True:
            if len(text) - at < BLOCK_CHARACTERS and (more := file.read(2 * BLOCK_CHARACTERS)):
                text, at = text[at:] + more, 0
            between = _BETWEEN.match(text, at)
            if not between or between[1] not in expected:
                raise ValueError("the list does not go on")
            if between[1] == "]" or text.startswith("]", between.end()):
                return
            record, at = decode(text, between.end())
            expected = ",]"
            yield record


def read_table(folder: Path, name: str, read: Callable[[Any], Value]) -> Iterator[Value]:
    """What `read` makes of each record. Its failures become messages that name the record."""
    path, number = folder / f"{name}.json", 0
    try:
        for record in records(path):
            yield read(record)
            number += 1
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error
    except KeyError as error:
        raise UserError(f"{path}, record {number}: found no field or token {error}.") from error
    except (ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise UserError(f"{path}, record {number}: the file is cut or damaged ({cause}).") from error


def read_tables(folder: Path) -> Tables:
    try:
        stats = [(folder / f"{name}.json").stat() for name in NEEDED]
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}.") from error
    tables = _read_tables(folder, tuple((stat.st_mtime_ns, stat.st_size) for stat in stats))
    if isinstance(tables, str):
        raise UserError(tables)
    return tables


@functools.lru_cache(maxsize=1)
def _read_tables(folder: Path, versions: tuple) -> Tables | str:
    """A failure's message is kept too, or each scene would read the tables again to find it."""
    try:
        return _join(folder)
    except UserError as error:
        return str(error)


def _join(folder: Path) -> Tables:
    """Samples are grouped by `scene_token`: in a subset, `prev` and `next` lead to absent records."""

    def by_token(name: str, read: Callable[[Any], Value]) -> dict[str, Value]:
        return dict(read_table(folder, name, lambda record: (str(record["token"]), read(record))))

    listed = by_token("sample", lambda record: (str(record["scene_token"]), float(record["timestamp"])))
    samples = [Sample(token, time_us) for token, (_, time_us) in listed.items()]
    sample_numbers = {token: number for number, token in enumerate(listed)}
    scenes = defaultdict(list)
    for number, (scene, _) in enumerate(listed.values()):
        scenes[scene].append(number)

    channels = by_token("sensor", lambda record: str(record["channel"]))
    sensors = by_token("calibrated_sensor", lambda record: _sensor(record, channels[record["sensor_token"]]))
    poses = by_token("ego_pose", _pose)

    def attach(record: dict) -> None:
        if record["is_key_frame"]:
            sample = samples[sample_numbers[record["sample_token"]]]
            sensor = sensors[record["calibrated_sensor_token"]]
            if sensor.channel == EGO_CHANNEL:
                sample.pose = poses[record["ego_pose_token"]]
            elif sensor.intrinsics:
                sample.pictures.append(Picture(sensor, str(record["filename"])))

    list(read_table(folder, "sample_data", attach))

    categories = by_token("category", lambda record: str(record["name"]))
    instances = by_token("instance", lambda record: categories[record["category_token"]])
    instance_numbers = {token: number for number, token in enumerate(instances)}

    def box(record: dict) -> tuple[str, list[float]]:
        sample = record["sample_token"]
        numbers = instance_numbers[record["instance_token"]], sample_numbers[sample]
        return listed[sample][0], [*numbers, *_pose(record), *_numbers(record, "size", 3)]

    values = {scene: array("d") for scene in scenes}
    for scene, row in read_table(folder, "sample_annotation", box):
        values[scene].extend(row)
    boxes = {scene: np.array(rows).reshape(-1, BOX_COLUMNS) for scene, rows in values.items()}
    return Tables(samples, dict(scenes), list(instances.items()), boxes)


def _numbers(record: dict, name: str, count: int) -> list[float]:
    if len(record[name]) != count:
        raise ValueError(f"its {name} is not {count} numbers")
    return list(map(float, record[name]))


def _pose(record: dict) -> list[float]:
    return _numbers(record, "translation", 3) + _numbers(record, "rotation", 4)


def _sensor(record: dict, channel: str) -> Sensor:
    matrix = record["camera_intrinsic"]
    places = ((0, 0), (1, 1), (0, 2), (1, 2)) if matrix else ()
    return Sensor(channel, _pose(record), [float(matrix[row][column]) for row, column in places])
