"""OpenDRIVE maps as a source: a scene without time for each."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from drive_il.datasets.source import Options, Part
from drive_il.registry import register
from drive_il.scene.scene import Scene


@register("source", "opendrive")
class Maps:
    description = "an OpenDRIVE map, or a folder of .xodr files"
    rank = 0
    has_cameras = False

    def find(self, files: Sequence[Path]) -> list[Part]:
        """A map is known by its file's name, so only the topmost level that holds maps is read."""
        maps = [file for file in files if file.suffix.lower() == ".xodr"]
        if len(files) == 1 and not maps:
            with files[0].open("rb") as file:
                maps = [files[0]] if b"<OpenDRIVE" in file.read(4096) else []
        top = min((len(file.parts) for file in maps), default=0)
        return [Part(file) for file in maps if len(file.parts) == top]

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.opendrive import read_opendrive

        road_map = read_opendrive(part.path)
        yield Scene(id=road_map.name, source="opendrive", steps=0, road_map=road_map)
