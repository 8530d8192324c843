"""Waymo's five formats as sources. Their decoders load Numba, so each is imported when it first reads."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from drive_il.datasets.source import Options, Part
from drive_il.datasets.waymo import tfrecord
from drive_il.datasets.waymo.recognition import Content, content_of, is_parquet
from drive_il.datasets.waymo.sequences import find_sequences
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
    has_cameras = False

    def find(self, files: Sequence[Path]) -> list[Part]:
        return _stretches(files, Content.SCENARIO, Content.DAMAGED)

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.waymo.motion import decode_scenario, scene_of

        return _scene_by_record(part, lambda record: scene_of(decode_scenario(record), part.path))


@register("source", "waymo_example")
class ExampleSource:
    description = "Waymo Motion tf.Example records"
    rank = 1  # it lacks lane links and speed limits, and drops what does not fit its arrays
    has_cameras = False

    def find(self, files: Sequence[Path]) -> list[Part]:
        return _stretches(files, Content.EXAMPLE)

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.waymo.example import decode_example
        from drive_il.datasets.waymo.motion import scene_of

        return _scene_by_record(part, lambda record: scene_of(decode_example(record), part.path))


@register("source", "waymo_perception_v1")
class PerceptionV1Source:
    description = "Waymo Perception v1 segments"
    rank = 0

    def find(self, files: Sequence[Path]) -> list[Part]:
        return [Part(path) for path in files if content_of(path) == Content.FRAME]

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.waymo.frames import read_frames

        return read_frames(part.path, options)


@register("source", "waymo_perception_v2")
class PerceptionV2Source:
    description = "Waymo Perception v2 Parquet tables"
    rank = 1  # it has no maps

    def find(self, files: Sequence[Path]) -> list[Part]:
        if not (tables := list(filter(is_parquet, files))):
            return []
        from drive_il.datasets.waymo.parquet import find_segments

        return find_segments(tables)

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.waymo.components import read_components

        return read_components(part, options)


@register("source", "waymo_e2e")
class EndToEndSource:
    description = "Waymo End-to-End records"
    rank = 0

    def find(self, files: Sequence[Path]) -> list[Part]:
        return find_sequences([path for path in files if content_of(path) == Content.END_TO_END])

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.waymo.end_to_end import read_sequence

        return read_sequence(part, options)
