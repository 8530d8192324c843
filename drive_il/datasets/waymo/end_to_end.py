"""An End-to-End sequence as a Scene: pictures, and what the car did next. There is no map, and no track."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drive_il.datasets.peek import FLOAT
from drive_il.datasets.source import Options, Part
from drive_il.datasets.waymo import tfrecord
from drive_il.datasets.waymo.agents import check_numbers, check_steps
from drive_il.datasets.waymo.cameras import Cameras
from drive_il.datasets.waymo.recognition import split_of
from drive_il.datasets.waymo.sequences import NAMELESS
from drive_il.datasets.wire import Messages
from drive_il.scene.footage import Footage
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import STEP_S, Command, Scene

FUTURE_S = 0.25 * np.arange(1, 21)
COMMANDS = {1: Command.STRAIGHT, 2: Command.LEFT, 3: Command.RIGHT}
FITTED_POINTS = 4  # the acceleration is that of the next second
AIM_POINT, AIM_M = 1, 2.0  # the curvature aims half a second ahead, or as far as it takes to go this far
STANDING_M = 0.5  # over the whole future


class _Frame(NamedTuple):
    number: int
    speed: float
    command: Command
    future: np.ndarray  # (20, 2), zero where it is withheld
    labelled: bool


def read_sequence(part: Part, options: Options) -> Iterator[Scene]:
    faults, shards = tfrecord.Faults(), (part.path, *part.reads)
    if part.detail is None:
        tfrecord.check_framing(part.path)
        return
    name, entries = part.detail
    cameras, frames = Cameras(options, faults), list[_Frame]()
    for number, shard, record in entries:
        where = tfrecord.place(shards[shard], record)
        with faults.at(where), shards[shard].open("rb", buffering=0) as file:
            message = Messages.of(tfrecord.content(file, record))
            if name == NAMELESS:
                raise ValueError("its name is not of the form <sequence>-<frame>")
            if not frames or number != frames[-1].number:  # a second copy of a shard adds nothing
                frames.append(_frame(message, number))
                cameras.add_frame(message.one(1), len(frames) - 1, where)
    if frames:
        with faults.at(f"{part.path}, sequence {name}"):
            yield _scene(name, frames, cameras, part.path)
    faults.report()


def _frame(message: Messages, number: int) -> _Frame:
    vx, vy = (message.one(6).reals(field, FLOAT) for field in (4, 5))
    x, y = (message.one(5).reals(field, FLOAT) for field in (1, 2))
    if not (len(vx) and len(vy)):
        raise ValueError("it has no past velocity")
    if len(x) != len(y) or len(x) not in (0, len(FUTURE_S)):
        raise ValueError(
            f"its future has {len(x)} points of x and {len(y)} of y, not {len(FUTURE_S)} or none"
        )
    check_numbers(np.concatenate([vx[-1:], vy[-1:], x, y]), "its trajectory")
    future = np.column_stack([x, y]) if len(x) else np.zeros((len(FUTURE_S), 2))
    command = COMMANDS.get(int(message.integer(7)[0]), Command.FOLLOW)
    return _Frame(number, float(np.hypot(vx[-1], vy[-1])), command, future, len(x) > 0)


def _scene(name: str, frames: list[_Frame], cameras: Cameras, path: Path) -> Scene:
    number, speed, command, future, labelled = map(np.array, zip(*frames, strict=True))
    steps = int(number[-1] - number[0]) + 1
    check_steps(steps)
    footage = Footage(
        time=(number - number[0]) * STEP_S,
        films=cameras.films(),
        speed=speed.astype(np.float32),
        action=actions_of(future).astype(np.float32),
        labelled=labelled,
        command=command.astype(np.int8),
        future=future.astype(np.float32) if labelled.any() else None,
    )
    info = {"format": "E2EDFrame", "first_frame": int(number[0])}
    if absent := steps - len(frames):
        info["notes"] = [
            f"{path.name}, sequence {name}: the shards at hand lack {absent} of its {steps} frames."
        ]
    return Scene(
        name, "waymo_e2e", steps, RoadMap.blank(name), info=info, split=split_of(path), footage=footage
    )


def actions_of(future: np.ndarray) -> np.ndarray:
    """(frames, 2) acceleration and curvature, from (frames, 20, 2) positions of the rear axle."""
    strides = np.linalg.norm(np.diff(future[:, :FITTED_POINTS], axis=1, prepend=0), axis=2)
    time = FUTURE_S[:FITTED_POINTS]
    # The speed is fitted too, since the recorded one is a quarter of a second old.
    acceleration = np.cumsum(strides, axis=1) @ np.linalg.pinv(np.column_stack([time, time**2 / 2]))[1]
    reach = np.linalg.norm(future, axis=2)
    far = reach[:, AIM_POINT:] >= AIM_M
    aim = np.arange(len(future)), np.where(far.any(axis=1), AIM_POINT + far.argmax(axis=1), -1)
    curvature = 2 * future[aim][:, 1] / np.maximum(reach[aim], STANDING_M) ** 2
    return np.column_stack([acceleration, np.where(reach[aim] < STANDING_M, 0, curvature)])
