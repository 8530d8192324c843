"""Perception v1: a file of Frame records is one segment."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drive_il.datasets.peek import DOUBLE, FLOAT
from drive_il.datasets.source import Options
from drive_il.datasets.waymo import tfrecord
from drive_il.datasets.waymo.agents import check_numbers
from drive_il.datasets.waymo.bulk import XYZ, decode_features
from drive_il.datasets.waymo.cameras import Cameras
from drive_il.datasets.waymo.recognition import split_of
from drive_il.datasets.waymo.segments import CONDITIONS, Labels, Segment, scene_of
from drive_il.datasets.waymo.tfrecord import Faults
from drive_il.datasets.wire import Messages
from drive_il.scene.scene import Scene

BOX = tuple((number, DOUBLE) for number in (1, 2, 3, 5, 4, 6, 7))  # the width is stored before the length


class _Frame(NamedTuple):
    micros: int
    pose: np.ndarray
    velocity: np.ndarray
    labels: Labels


def read_frames(path: Path, options: Options) -> Iterator[Scene]:
    faults = Faults()
    for name, records in groupby(_named_records(path, faults), key=lambda record: record[0]):
        with faults.at(path):
            if segment := _segment(name, records, path, Cameras(options, faults), faults):
                yield scene_of(segment)
    faults.report()


def _named_records(path: Path, faults: Faults) -> Iterator[tuple[str, str, Messages]]:
    for where, record in tfrecord.read(path, faults):
        with faults.at(where):
            message = Messages.of(record)
            yield message.one(1).one(1).texts()[0], where, message


def _segment(
    name: str, records: Iterator[tuple[str, str, Messages]], path: Path, cameras: Cameras, faults: Faults
) -> Segment | None:
    frames: list[_Frame] = []
    features, conditions, earlier_faults = None, dict[str, str](), len(faults.messages)
    for _, where, message in records:
        with faults.at(where):
            frame = _frame(message, len(frames))
            if frames and frame.micros <= frames[-1].micros:
                raise ValueError("its time is not after that of the frame before it")
            if features is None and len(mapped := message.each(10)):
                features = decode_features(mapped)
            stats = message.one(1).one(4)
            conditions = conditions or {
                key: stats.one(2 + row).texts()[0] for row, key in enumerate(CONDITIONS)
            }
            cameras.add_frame(message, len(frames), where)
            frames.append(frame)
    if not frames:
        return None
    micros, poses, velocity, labels = zip(*frames, strict=True)
    lacks = ["it holds no map"] * (features is None)
    lacks += ["its damaged frames and pictures are left out"] * (len(faults.messages) > earlier_faults)
    return Segment(
        name=name,
        format="v1 TFRecord",
        path=path,
        split=split_of(path),
        micros=np.array(micros),
        poses=np.array(poses),
        velocity=np.array(velocity),
        labels=Labels(*map(np.concatenate, zip(*labels, strict=True))),
        films=cameras.films(),
        conditions=conditions,
        features=features,
        lacks=lacks,
    )


def _frame(message: Messages, index: int) -> _Frame:
    pose = message.one(3).reals(1, DOUBLE)
    if len(pose) != 16:
        raise ValueError("it is not a Frame with a pose of 16 numbers")
    pose = pose.reshape(4, 4)
    pose[:3, 3] += message.one(11).table(*XYZ)[0]  # which lines the world up with the map
    check_numbers(pose, "its pose")
    stated = message.each(4).each(4).table((1, FLOAT), (2, FLOAT))
    labels = message.each(6)
    metadata = labels.one(2)
    values = np.hstack([labels.one(1).table(*BOX), metadata.table((1, DOUBLE), (2, DOUBLE))])
    check_numbers(values, "a box")
    values[metadata.sizes == 0, 7:] = np.nan
    ids = np.array(labels.one(4).texts(), object)
    return _Frame(
        int(message.integer(2)[0]),
        pose,
        stated[0] if len(stated) else np.full(2, np.nan),
        Labels(np.full(len(labels), index), ids, labels.integer(3), values),
    )
