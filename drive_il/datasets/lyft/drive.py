"""One scene of the perception data set, from its tables and pictures."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from drive_il.datasets.films import FilmMaker
from drive_il.datasets.lyft import motion
from drive_il.datasets.lyft.boxes import AXLE_TO_CENTRE_M, CAR, KINDS, build_tracks, split_poses
from drive_il.datasets.lyft.tables import EGO_CHANNEL, Picture, Sample, Sensor, Tables, read_tables
from drive_il.datasets.source import Options
from drive_il.errors import UserError
from drive_il.scene.footage import Film, Footage
from drive_il.scene.roadmap import RoadMap
from drive_il.scene.scene import Scene

SOURCE = "lyft_perception"
# Columns: along the view, left and up, in a camera frame of x right, y down and z along the view.
VIEW_AXES = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])


def read_scene(folder: Path, token: str, name: str, images: Path, options: Options) -> Scene:
    tables, notes = read_tables(folder), []
    listed = sorted(tables.scenes.get(token, []), key=lambda number: tables.samples[number].time_us)
    numbers = [number for number in listed if tables.samples[number].pose]
    if unposed := len(listed) - len(numbers):
        notes.append(
            f"{folder / 'sample_data.json'}: left out {unposed} samples without a {EGO_CHANNEL} record."
        )
    samples = [tables.samples[number] for number in numbers]
    time = np.array([sample.time_us - samples[0].time_us for sample in samples]) / 1e6
    steps = motion.steps_at(time, f"{folder / 'sample.json'}, scene {name}")

    where = f"{folder / 'ego_pose.json'}, scene {name}"
    axle, rotation = split_poses(np.array([sample.pose for sample in samples]), where)
    ego = np.column_stack([axle + rotation @ AXLE_TO_CENTRE_M, motion.yaws(rotation)])
    where = f"{folder / 'sample_annotation.json'}, scene {name}"
    instance, frame, pose, size = _boxes(tables, token, numbers, where, notes)
    instances, agent = np.unique(instance, return_inverse=True)
    origin = np.rint(ego[0, :3])
    tracks = build_tracks(
        ids=[motion.EGO, *(tables.instances[number][0] for number in instances)],
        kind=np.array([CAR, *(KINDS[tables.instances[number][1]] for number in instances)]),
        agent=np.r_[np.zeros(len(ego), int), agent + 1],
        frame=np.r_[np.arange(len(ego)), frame],
        pose=np.vstack([ego, pose]) - np.r_[origin, 0],
        size=np.vstack([np.tile(motion.EGO_SIZE_M, (len(ego), 1)), size]),
        time=time,
        steps=steps,
    )
    films = _films(samples, images, options, f"{folder / 'calibrated_sensor.json'}, scene {name}", notes)
    return Scene(
        name, SOURCE, int(steps[-1]) + 1, replace(RoadMap.blank(SOURCE), origin=origin), tracks,
        info={"format": "tables", "notes": notes}, ego=0, footage=Footage(time, films) if films else None,
    )  # fmt: skip


def _boxes(
    tables: Tables, token: str, samples: list[int], where: str, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """By instance and then frame: each box's instance, frame, pose on the ground, and size."""
    rows, frames = tables.boxes[token], {sample: frame for frame, sample in enumerate(samples)}
    instance, sample = rows[:, :2].astype(int).T
    frame = np.array([frames.get(number, -1) for number in sample.tolist()], int)
    known = np.array([tables.instances[number][1] in KINDS for number in instance.tolist()], bool)
    usable = np.flatnonzero(known & (frame >= 0) & motion.plausible(rows[:, 9:]))
    kept = usable[np.unique(instance[usable] * len(samples) + frame[usable], return_index=True)[1]]
    if left_out := len(rows) - len(kept):
        causes = "an unknown category, a damaged size, no pose of the car, or a twin"
        notes.append(f"{where}: left out {left_out} boxes with {causes}.")
    if not len(kept):
        return instance[:0], frame[:0], np.zeros((0, 4)), np.zeros((0, 3))
    centre, rotation = split_poses(rows[kept, 2:9], where)
    size = rows[kept][:, [10, 9, 11]]
    pose = np.column_stack([centre[:, :2], centre[:, 2] - size[:, 2] / 2, motion.yaws(rotation)])
    return instance[kept], frame[kept], pose, size


def _films(
    samples: list[Sample], images: Path, options: Options, where: str, notes: list[str]
) -> tuple[Film, ...]:
    shots: dict[str, dict[int, Picture]] = defaultdict(dict)
    for frame, sample in enumerate(samples):
        for picture in sample.pictures:
            shots[picture.sensor.channel.lower().removeprefix("cam_")][frame] = picture
    films, missing = [], []
    for camera in sorted(filter(options.wants, shots)):
        maker = FilmMaker(camera, options)
        for frame, picture in shots[camera].items():
            path = images / PureWindowsPath(picture.filename).name  # its name alone cannot lead elsewhere
            if content := _content(path):
                maker.add(frame, content, f"{path}, of sample {samples[frame].token}")
            else:
                missing.append(f"{path}, of sample {samples[frame].token}")
        if len(maker):
            films.append(maker.film(np.array(picture.sensor.intrinsics), _mount(picture.sensor, where)))
    if missing:
        notes.append(f"Pictures missing or empty: {len(missing)}. The first is {missing[0]}.")
    return tuple(films)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error


def _mount(sensor: Sensor, where: str) -> np.ndarray:
    """(4, 4) from the camera to the car's frame, whose origin is the ground under the middle of its box."""
    (position,), (rotation,) = split_poses(np.array([sensor.pose]), where)
    mount = np.eye(4)
    mount[:3, :3], mount[:3, 3] = rotation @ VIEW_AXES, position - AXLE_TO_CENTRE_M
    return mount
