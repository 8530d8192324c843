"""Lyft's perception data set as a source: a folder of JSON tables, beside one of pictures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from drive_il.datasets.lyft.motion import split_named
from drive_il.datasets.lyft.tables import NEEDED, read_table
from drive_il.datasets.source import Options, Part
from drive_il.errors import UserError
from drive_il.registry import register
from drive_il.scene.scene import Scene

TABLE_FILES = {f"{name}.json" for name in NEEDED}
FEWEST_TABLES = 5  # with these, it is a download that lacks the others


@register("source", "lyft_perception")
class LyftPerception:
    description = "the folder of JSON tables of Lyft's perception data set"
    rank = 0

    def find(self, files: Sequence[Path]) -> list[Part]:
        counts = Counter(file.parent for file in files if file.name in TABLE_FILES)
        folders = sorted(folder for folder, count in counts.items() if count >= FEWEST_TABLES)
        return [part for folder in folders if not _is_nuscenes(folder) for part in _parts(folder)]

    def read(self, part: Part, options: Options) -> Iterator[Scene]:
        from drive_il.datasets.lyft.drive import read_scene  # SciPy is slow to import

        token, name = part.detail or _scenes(part.path)[0]
        scene = read_scene(part.path, token, name, _images(part.path), options)
        yield replace(scene, split=_split(part.path))


def _scenes(folder: Path) -> list[tuple[str, str]]:
    """The token and name of each."""
    scenes = list(read_table(folder, "scene", lambda record: (str(record["token"]), str(record["name"]))))
    if not scenes:
        raise UserError(f"{folder / 'scene.json'} lists no scenes.")
    return scenes


def _parts(folder: Path) -> list[Part]:
    reads = tuple(filter(Path.is_dir, [_images(folder)]))
    try:
        return [Part(folder, scene, reads) for scene in _scenes(folder)]
    except UserError:
        return [Part(folder, None, reads)]  # reading it gives the message


def _is_nuscenes(folder: Path) -> bool:
    """nuScenes has the same tables, and another car, rate and set of categories."""
    try:
        return "vehicle.car" in read_table(folder, "category", lambda record: record["name"])
    except UserError:
        return False


def _images(folder: Path) -> Path:
    """The tables say images/, but Kaggle's download has train_images/ beside train_data/."""
    places = [
        place
        for tables in (folder.absolute(), folder.resolve())
        for place in (tables.parent / f"{tables.name.removesuffix('data')}images", tables.parent / "images")
    ]
    return next(
        filter(Path.is_dir, [*places, folder / "images"]), places[0 if folder.name.endswith("data") else 1]
    )


def _split(folder: Path) -> str | None:
    """By the folder's name, or by its parent's where that is the release's, as in v1.02-train/data."""
    folder = folder.resolve()
    release = folder.parent.name.startswith("v1.")
    return split_named(folder.name) or (split_named(folder.parent.name) if release else None)
