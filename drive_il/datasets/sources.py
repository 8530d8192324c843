"""Scenes from whatever a path holds."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from drive_il.datasets.opendrive import read_opendrive
from drive_il.errors import UserError
from drive_il.scene.scene import Scene
from drive_il.scene.store import MANIFEST, SceneStore

EPISODES = "episodes"


class Source(NamedTuple):
    description: str
    recognises: Callable[[Path], bool]
    read: Callable[[Path], Sequence[Scene]]


def read(path: str | Path) -> Sequence[Scene]:
    """The scenes in a store, a run folder, an OpenDRIVE file or a folder of those. Stores are read lazily."""
    path = Path(path).expanduser()
    try:
        path.stat()
        source = next((source for source in SOURCES if source.recognises(path)), None)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error
    if source is None:
        raise UserError(f"{path} is none of: {'; '.join(source.description for source in SOURCES)}.")
    return source.read(path)


def _is_store(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def _is_map(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".xodr" or b"<OpenDRIVE" in file.read(4096)


def _map_files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.suffix.lower() == ".xodr")
    return [path] if _is_map(path) else []


def _map_scenes(path: Path) -> list[Scene]:
    maps = map(read_opendrive, _map_files(path))
    return [Scene(id=road_map.name, source="opendrive", steps=0, road_map=road_map) for road_map in maps]


# The first source that recognises a path reads it.
SOURCES = [
    Source("a scene store", _is_store, SceneStore),
    Source(
        "a run with episodes", lambda run: _is_store(run / EPISODES), lambda run: SceneStore(run / EPISODES)
    ),
    Source("an OpenDRIVE map, or a folder of .xodr files", lambda path: bool(_map_files(path)), _map_scenes),
]
