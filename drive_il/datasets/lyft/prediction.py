"""Lyft's prediction data set as a source: .zarr folders, and the semantic map that they share."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from drive_il.datasets.lyft.motion import split_named
from drive_il.datasets.lyft.zarr import ZarrArray
from drive_il.datasets.source import Options, Part
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.scene.scene import Scene

SCENES_A_PART = 20  # about 45 MB of agents, unpacked
MAX_SCENES = 10_000_000
ARRAYS = ("scenes", "frames", "agents")
SCENES = {"frame_index_interval": ("iu", (2,)), "host": ("U", ())}
MAP, META = "semantic_map.pb", "meta.json"
LEVELS_UP = 4


@register("source", "lyft_prediction")
class LyftPrediction:
    description = "a .zarr folder of Lyft's prediction data set"
    rank = 0
    has_cameras = False

    def find(self, files: Sequence[Path]) -> list[Part]:
        arrays = {file.parent for file in files}
        groups = {array.parent for array in arrays if array.name in ARRAYS}
        # sample.zarr repeats scenes of a split, and the first to supply a scene names its split.
        ordered = sorted(filter(_is_lyft, groups), key=lambda group: (_split(group) is None, group))
        return [part for group in ordered for part in _parts(group)]

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.lyft.recording import Recording  # SciPy is slow to import
        from drive_il.datasets.lyft.semantic_map import read_city

        first, stop = part.detail
        records = _scenes(part.path).read(first, stop)
        if missing := [name for name in (MAP, META) if name not in (file.name for file in part.reads)]:
            city = None
            notes = [f"{part.path} has no {' or '.join(missing)} beside or above it, so no map or lights."]
        else:
            city = read_city(*part.reads)
            notes = list(city.notes)
        recording, failures = Recording(part.path, city, notes), []
        for number, record in enumerate(records, first):
            try:
                yield recording.scene(record, _split(part.path))
            except UserError as error:
                failures.append((number, error))
        if failures:
            numbers = ", ".join(str(number) for number, _ in failures)
            raise UserError(f"{part.path}, scene{'s' * (len(failures) > 1)} {numbers}: {failures[0][1]}")


def _is_lyft(group: Path) -> bool:
    """Two of the three arrays are enough, so that a cut download is told what it lacks."""
    arrays = [group / name for name in ARRAYS if (group / name).is_dir()]
    return len(arrays) >= 2 and (
        group.suffix == ".zarr" or any((array / ".zarray").is_file() for array in arrays)
    )


def _split(group: Path) -> str | None:
    return split_named(group.resolve().name)


def _scenes(group: Path) -> ZarrArray:
    scenes = ZarrArray(group / "scenes", SCENES)
    if not 0 < scenes.rows <= MAX_SCENES:
        raise UserError(f"{scenes.folder} lists no scenes, or over {MAX_SCENES:,}.")
    return scenes


def _parts(group: Path) -> list[Part]:
    reads = tuple(file for file in (_above(group, MAP), _above(group, META)) if file)
    try:
        count = _scenes(group).rows
    except UserError:
        count = 1  # reading it gives the message
    firsts = range(0, count, SCENES_A_PART)
    return [Part(group, (first, min(first + SCENES_A_PART, count)), reads) for first in firsts]


def _above(group: Path, name: str) -> Path | None:
    """The nearest file of that name, in a folder above `group` or in that folder's semantic_map/."""
    folders = [*group.absolute().parents[:LEVELS_UP], *group.resolve().parents[:LEVELS_UP]]
    places = (place for folder in folders for place in (folder / "semantic_map" / name, folder / name))
    return next((place for place in places if place.is_file()), None)
