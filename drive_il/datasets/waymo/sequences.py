"""Where each End-to-End sequence's frames lie. They are shuffled across all the shards of a split."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from drive_il.datasets import peek
from drive_il.datasets.source import Part
from drive_il.datasets.waymo import tfrecord
from drive_il.datasets.waymo.recognition import FRAME_NAME
from drive_il.datasets.waymo.tfrecord import Record

NAMELESS = ""  # the sequence of the records whose names cannot be read


class Entry(NamedTuple):
    frame: int
    shard: int  # among the part's path and reads
    record: Record


def find_sequences(shards: Sequence[Path]) -> list[Part]:
    """A part's detail is a sequence's name and its entries in order, or None for a shard that is damaged."""
    sequences: dict[str, list[tuple[int, Path, Record]]] = defaultdict(list)
    damaged = []
    for path in shards:
        try:
            for name, frame, record in _names(path):
                sequences[name].append((frame, path, record))
        except tfrecord.FramingError:
            damaged.append(Part(path))
    return [_part(name, found) for name, found in sorted(sequences.items())] + damaged


def _names(path: Path) -> Iterator[tuple[str, int, Record]]:
    with path.open("rb", buffering=512) as file:
        for record in tfrecord.index(file):
            name = FRAME_NAME.fullmatch(peek.first_text(file, record.start, record.stop, depth=3))
            yield (name[1], int(name[2]), record) if name else (NAMELESS, 0, record)


def _part(name: str, found: list[tuple[int, Path, Record]]) -> Part:
    shards = {path: row for row, path in enumerate(dict.fromkeys(path for _, path, _ in found))}
    entries = tuple(sorted(Entry(frame, shards[path], record) for frame, path, record in found))
    first, *others = shards
    return Part(first, (name, entries), tuple(others))
