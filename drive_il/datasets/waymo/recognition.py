"""Tell which of Waymo's messages a file holds from its content, and its split from its name."""

import os
import re
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO

from drive_il.datasets import peek
from drive_il.datasets.peek import BYTES, DOUBLE, VARINT
from drive_il.datasets.waymo import tfrecord

EXAMPLE_KEYS = ("state/", "roadgraph_samples/", "traffic_light_state/", "scenario/", "path_samples/")
SHARD_NAME = re.compile(r"^[^.].*\.tfrecords?(-\d+-of-\d+)?$")  # and not a note or an index beside one
FRAME_NAME = re.compile(r"([\w-]+)-(\d{1,6})", re.ASCII)  # End-to-End: a sequence, and a frame of it
# The short forms are End-to-End's, which a date follows.
SPLIT_IN_FILE = re.compile(r"(?<![a-z])(training|validation|testing|(?:val|test)(?=_\d{8}))(?![a-z])")
SPLIT_IN_FOLDER = re.compile(r"^(training|validation|testing)(?:_|$)")
SPLITS = {
    "training": "train",
    "validation": "validation",
    "val": "validation",
    "testing": "test",
    "test": "test",
}


class Content(Enum):
    SCENARIO = auto()
    EXAMPLE = auto()
    FRAME = auto()
    END_TO_END = auto()
    DAMAGED = auto()  # a TFRecord file, too damaged to tell


def content_of(path: Path) -> Content | None:
    named = bool(SHARD_NAME.search(path.name.lower()))
    try:
        with path.open("rb", buffering=512) as file:
            length = tfrecord.stated_length(file.read(tfrecord.HEADER.size))
            if length is None:
                return Content.DAMAGED if named else None
            return _first_sound_content(file, length)
    except OSError:
        return Content.DAMAGED if named else None


def is_parquet(path: Path) -> bool:
    """Or is named as one, and may be damaged."""
    try:
        with path.open("rb", buffering=0) as file:
            return file.read(4) == b"PAR1" or path.suffix == ".parquet"
    except OSError:
        return path.suffix == ".parquet"


def _first_sound_content(file: BinaryIO, length: int) -> Content | None:
    start = tfrecord.HEADER.size
    if found := _content(file, start, min(start + length, os.fstat(file.fileno()).st_size)):
        return found
    try:
        for record in tfrecord.index(file):
            if found := _content(file, record.start, record.stop):
                return found
            if record.number > 1:
                break
        tfrecord.content(file, tfrecord.Record(1, start, start + length))
    except ValueError:
        return Content.DAMAGED
    return None


def _content(file: BinaryIO, start: int, stop: int) -> Content | None:
    keys = set()
    for number, wire, *_ in peek.fields(file, start, stop):
        if (number, wire) in ((1, DOUBLE), (2, BYTES)):  # times, tracks
            return Content.SCENARIO
        keys.add((number, wire))
        if keys >= {(1, BYTES), (2, VARINT), (3, BYTES)}:  # context, time, pose
            return Content.FRAME
    text = peek.first_text(file, start, stop, depth=3)
    if text.startswith(EXAMPLE_KEYS):
        return Content.EXAMPLE
    return Content.END_TO_END if FRAME_NAME.fullmatch(text) and len(keys) > 1 else None


def split_of(path: Path, folders: int = 1) -> str | None:
    """By the file's name, else by those of the nearest `folders`, of which only Waymo's own names count."""
    names = SPLIT_IN_FILE.findall(path.name.lower())[-1:]
    for folder in path.absolute().parents[:folders]:
        names += SPLIT_IN_FOLDER.findall(folder.name.lower())
    return SPLITS[names[0]] if names else None
