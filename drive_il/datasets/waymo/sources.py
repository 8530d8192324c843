"""Waymo's five formats as sources. Their decoders load Numba, so each is imported when it first reads."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from drive_il.datasets.source import Options, Part
from drive_il.datasets.waymo import tfrecord
from drive_il.datasets.waymo.recognition import Content, content_of
from drive_il.registry import register
from drive_il.scene.scene import Scene

PART_BYTES = 32 << 20


def _stretches(files: Sequence[Path], *contents: Content) -> list[Part]:
    """Each part is the records that start within a stretch of a file."""
    shards = [path for path in files if content_of(path) in contents]
    return [
        Part(path, range(start, start + PART_BYTES))
        for path in shards
        for start in range(0, max(path.stat().st_size, 1), PART_BYTES)
    ]


def _scene_by_record(part: Part, scene_of: Callable[[bytes], Scene]) -> Iterator[Scene]:
    faults = tfrecord.Faults()
    for where, record in tfrecord.read(part.path, faults, part.detail):
        with faults.at(where):
            yield scene_of(record)
    faults.report()


@register("source", "waymo_scenario")
class ScenarioSource:
    description = "Waymo Motion Scenario records"
    rank = 0

    def find(self, files: Sequence[Path]) -> list[Part]:
        return _stretches(files, Content.SCENARIO, Content.DAMAGED)

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.waymo.motion import decode_scenario, scene_of

        return _scene_by_record(part, lambda record: scene_of(decode_scenario(record), part.path))
