"""Perception v2: join a segment's components by their keys."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from drive_il.datasets.source import Options, Part
from drive_il.datasets.waymo import parquet
from drive_il.datasets.waymo.agents import check_numbers
from drive_il.datasets.waymo.cameras import Cameras
from drive_il.datasets.waymo.features import rows_of
from drive_il.datasets.waymo.parquet import (
    BOX,
    CALIBRATION,
    CAMERA,
    IMAGE,
    POSE,
    STATS,
    TIME,
    numbers,
    read_table,
)
from drive_il.datasets.waymo.recognition import split_of
from drive_il.datasets.waymo.segments import CONDITIONS, Labels, Segment, scene_of
from drive_il.datasets.waymo.tfrecord import Faults
from drive_il.scene.scene import Scene

ABSENT = {
    POSE: "vehicle_pose, so it has no tracks",
    BOX: "lidar_box, so it has no agent but the ego",
    IMAGE: "camera_image, so it has no pictures",
}


def read_components(part: Part, options: Options) -> Iterator[Scene]:
    name, components = part.detail
    paths: dict[str, Path] = {}
    faults = Faults()
    for component, path in zip(components, (part.path, *part.reads), strict=True):
        paths.setdefault(component, path)
        if component == parquet.DAMAGED:
            with faults.at(path):
                read_table(path, name, [])
    joiner = _Joiner(name, Cameras(options, faults))
    for component, join in joiner.steps.items():
        if component in paths:
            with faults.at(paths[component]):
                join(paths[component])
    if len(joiner.micros):
        with faults.at(part.path):
            lacks = [f"the download has no {lack}" for key, lack in ABSENT.items() if key not in paths]
            lacks += ["what is damaged in its tables is left out"] * bool(faults.messages)
            yield scene_of(joiner.segment(part.path, lacks))
    elif not faults.messages:
        faults.add(part.path, f"the segment {name} has no poses. Download its vehicle_pose table too")
    faults.report()


class _Joiner:
    """The poses set the frames; without them, the pictures do."""

    def __init__(self, name: str, cameras: Cameras) -> None:
        self.name, self.cameras = name, cameras
        self.micros, self.velocity = np.zeros(0, np.int64), np.zeros((0, 2))
        self.poses: np.ndarray | None = None
        self.labels = Labels.none()
        self.conditions: dict[str, str] = {}
        self.steps = {
            POSE: self._poses,
            BOX: self._boxes,
            CALIBRATION: self._calibrations,
            IMAGE: self._images,
            STATS: self._stats,
        }

    def segment(self, path: Path, lacks: list[str]) -> Segment:
        return Segment(
            name=self.name,
            format="v2 Parquet",
            path=path,
            split=split_of(path, folders=2),
            micros=self.micros,
            poses=self.poses,
            velocity=self.velocity,
            labels=self.labels,
            films=self.cameras.films(),
            conditions=self.conditions,
            lacks=lacks,
        )

    def _set_frames(self, micros: np.ndarray) -> np.ndarray:
        """Returns the first row of each."""
        self.micros, rows = np.unique(micros.astype(np.int64), return_index=True)
        self.velocity = np.full((len(rows), 2), np.nan)
        return rows

    def _frames(self, micros: np.ndarray) -> np.ndarray:
        frames = rows_of(self.micros, micros)
        if (frames < 0).any():
            raise ValueError(f"row {np.argmin(frames) + 1} is of a time for which there is no pose")
        return frames

    def _poses(self, path: Path) -> None:
        column = f"{POSE}.world_from_vehicle.transform"
        table = read_table(path, self.name, [TIME, column])
        poses = parquet.matrices(table, column)
        check_numbers(poses, "a pose")
        if len(poses):
            self.poses = poses[self._set_frames(numbers(table, TIME)[:, 0])].reshape(-1, 4, 4)

    def _boxes(self, path: Path) -> None:
        if self.poses is None:
            return
        box = [f"{BOX}.box.{part}.{axis}" for part in ("center", "size") for axis in "xyz"] + [
            f"{BOX}.box.heading"
        ]
        speed, key, kind = [f"{BOX}.speed.x", f"{BOX}.speed.y"], "key.laser_object_id", f"{BOX}.type"
        table = read_table(path, self.name, [TIME, key, kind, *box], optional=speed)
        values, ids = numbers(table, *box, *speed), np.array(list(map(str, table[key].to_pylist())), object)
        check_numbers(values[:, :7], "a box")
        self.labels = Labels(
            self._frames(numbers(table, TIME)[:, 0]), ids, numbers(table, kind)[:, 0], values
        )

    def _calibrations(self, path: Path) -> None:
        intrinsic = [f"{CALIBRATION}.intrinsic.{name}" for name in ("f_u", "f_v", "c_u", "c_v")]
        extrinsic = f"{CALIBRATION}.extrinsic.transform"
        table = read_table(path, self.name, [CAMERA, extrinsic, *intrinsic])
        for row, matrix in zip(
            numbers(table, CAMERA, *intrinsic), parquet.matrices(table, extrinsic), strict=True
        ):
            self.cameras.calibrate(int(row[0]), row[1:], matrix)

    def _images(self, path: Path) -> None:
        linear = [f"{IMAGE}.velocity.linear_velocity.{axis}" for axis in "xy"]
        table = read_table(path, self.name, [TIME, CAMERA], optional=linear)
        micros, camera = numbers(table, TIME, CAMERA).astype(np.int64).T
        if self.poses is None:
            self._set_frames(micros)
        frames, order = (
            self._frames(micros),
            np.argsort(-camera),
        )  # the front camera's velocity is written last
        self.velocity[frames[order]] = numbers(table, *linear)[order]
        wanted = set(filter(self.cameras.wants, camera.tolist()))
        for row, time, number, jpeg in parquet.pictures(path, self.name, wanted):
            self.cameras.add(number, int(np.searchsorted(self.micros, time)), jpeg, f"{path}, row {row}")

    def _stats(self, path: Path) -> None:
        for row in read_table(path, self.name, [], [f"{STATS}.{key}" for key in CONDITIONS])[:1].to_pylist():
            self.conditions = {key: str(row[f"{STATS}.{key}"] or "") for key in CONDITIONS}
